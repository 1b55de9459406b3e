//! Moving state into and out of a shell that has no command. The caller holds its reservation.

use std::ffi::OsString;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::declarations;
use super::launch::OUTER_TERMINAL_VARIABLES;
use super::permissions::ShellPermissions;
use super::session::ShellSession;
use super::state::{Occasion, SavedState};
use crate::blocking::blocking;
use crate::failure::{Result, failure};

/// bash reads a pipe byte by byte, at about a megabyte a second.
const RECEIVING_TIME: Duration = Duration::from_secs(120);
const HAND_OVER_TIME: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_millis(1);

impl ShellSession {
    /// Gives a new shell the state of another. If that fails, the shell is closed.
    pub async fn restore(self: &Arc<Self>, mut saved: SavedState) -> Result<()> {
        let mut pieces = std::mem::take(&mut saved.variables);
        pieces.extend(saved.definitions.take().unwrap_or_default());
        self.give(pieces).await?;
        self.scratch.state.continue_from(saved);
        Ok(())
    }

    /// Has the shell report all that another would need. What it does not tell in time is missing
    /// from its saved state.
    pub async fn hand_over(self: &Arc<Self>) -> Result<()> {
        let session = self.clone();
        blocking(move || {
            let scratch = &session.scratch;
            scratch.state.await_next(Occasion::Last);
            match scratch.instruct(session.program.hand_over_instruction()) {
                Ok(()) if scratch.wait_for_report(HAND_OVER_TIME) => {}
                outcome => tracing::debug!("a shell did not hand its state over: {outcome:?}"),
            }
            Ok(())
        })
        .await
    }

    /// Records that the shell now has `permissions`, which its sandbox must already match, and
    /// gives it the variables that they newly pass. One that it has already stays as it is.
    pub async fn adopt_permissions(self: &Arc<Self>, permissions: &ShellPermissions) -> Result<()> {
        let previous = self.replace_permissions(permissions.clone());
        let mut pieces = Vec::new();
        for (name, value) in permissions.variables_beyond(&previous) {
            if !OUTER_TERMINAL_VARIABLES.iter().any(|outer| name == *outer)
                && let Some((listed_name, piece)) =
                    declarations::export(self.program.dialect, &name, &value)
                && !self.scratch.state.has_variable(&listed_name)
            {
                pieces.push(piece);
            }
        }
        self.give(pieces).await
    }

    /// Sets `variables` in the shell. They do not count as set by the chat.
    pub async fn export(self: &Arc<Self>, variables: Vec<(OsString, OsString)>) -> Result<()> {
        let exports = variables
            .iter()
            .filter_map(|(name, value)| declarations::export(self.program.dialect, name, value));
        self.give(exports.map(|(_, piece)| piece).collect()).await
    }

    /// Has the shell evaluate each of `pieces` by itself, so that one which fails costs no other.
    async fn give(self: &Arc<Self>, mut pieces: Vec<Vec<u8>>) -> Result<()> {
        pieces.retain(|piece| !piece.is_empty());
        if pieces.is_empty() {
            return Ok(());
        }
        // An empty piece is the last.
        pieces.push(Vec::new());
        let terminator = self.program.piece_terminator();
        let mut bytes = pieces.join(&terminator);
        bytes.push(terminator);

        let session = self.clone();
        blocking(move || {
            session.send_and_wait(&bytes).map_err(|error| {
                session.close("it could not take its variables");
                failure!(
                    Unavailable,
                    "the shell could not be given its variables, so nothing ran: {error}. Try \
                     again, or reset it with shell_stop and its shell_name."
                )
            })
        })
        .await
    }

    fn send_and_wait(&self, mut bytes: &[u8]) -> io::Result<()> {
        let deadline = Instant::now() + RECEIVING_TIME;
        self.scratch.state.await_next(Occasion::Received);
        self.scratch.instruct(self.program.receive_instruction())?;
        while !bytes.is_empty() && !self.has_ended() && Instant::now() < deadline {
            match self.scratch.offer(bytes)? {
                0 => std::thread::sleep(RETRY_PAUSE),
                count => bytes = &bytes[count..],
            }
        }
        let time_left = deadline.saturating_duration_since(Instant::now());
        if self.scratch.wait_for_report(time_left) {
            Ok(())
        } else {
            Err(io::Error::other("it ended, or does not answer"))
        }
    }
}
