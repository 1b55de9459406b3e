//! Typing into a running command.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::job::Job;
use super::keys;
use super::pty::{InputMode, PseudoTerminal};
use super::record::JobId;
use super::session::ShellSession;
use crate::failure::{Failure, Result, fail, failure};
use crate::gate::{Confinement, Effect, Permit};

const RETRY_PAUSE: Duration = Duration::from_millis(5);
/// How long a terminal may take no input before the rest is given up.
const STALL_LIMIT: Duration = Duration::from_secs(2);

/// Input that has been checked, and can be sent.
pub struct PendingInput {
    /// How the terminal took input when this was prepared.
    pub mode: InputMode,
    job: Arc<Job>,
    session: Arc<ShellSession>,
    bytes: Vec<u8>,
}

impl PendingInput {
    /// Fails if a key is unknown, or the command has ended.
    pub fn prepare(job: Arc<Job>, text: &str, keys: &[String]) -> Result<Self> {
        let cursor_keys = job.output.state.lock().terminal.cursor_keys();
        let bytes = keys::encode(text, keys, cursor_keys)?;
        match job.session() {
            Some(session) if !job.has_ended() => Ok(Self {
                mode: session.pty.input_mode(),
                job,
                session,
                bytes,
            }),
            _ => Err(already_ended(job.id)),
        }
    }

    /// The confinement of the command that would get the input.
    pub fn confinement(&self) -> Confinement {
        self.session.permissions().confinement
    }

    /// Goes on past `deadline` for as long as the command keeps reading.
    pub async fn send(self, deadline: Instant, permit: &Permit) -> Result<()> {
        permit.require(&Effect::Input(self.confinement()))?;
        let bytes = self.session.pty.fit_to_line_buffer(self.bytes);
        let mut sent = 0;
        let mut last_progress = Instant::now();
        while sent < bytes.len() {
            // Checked before each write, so that nothing reaches the shell's next command.
            if self.job.has_ended() {
                if sent == 0 {
                    return Err(already_ended(self.job.id));
                }
                break;
            }
            self.job.output.state.lock().last_activity = Instant::now();
            let give_up_at = deadline.max(last_progress + STALL_LIMIT);
            match self.session.pty.write(&bytes[sent..]) {
                Ok(0) if Instant::now() < give_up_at => sleep(RETRY_PAUSE).await,
                Ok(count @ 1..) => {
                    sent += count;
                    last_progress = Instant::now();
                }
                _ => fail!(
                    Timeout,
                    "command {} is not reading its input: it took {sent} of {} bytes. See what it \
                     is doing with shell_poll.",
                    self.job.id,
                    bytes.len()
                ),
            }
        }
        Ok(())
    }
}

fn already_ended(id: JobId) -> Failure {
    failure!(
        Conflict,
        "command {id} has ended, so nothing was sent. shell_poll id={id} shows its last output."
    )
}
