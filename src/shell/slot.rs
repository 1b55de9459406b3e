//! A shell's place in its chat, which outlasts the sessions that run in it.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::record::JobId;
use super::session::ShellSession;
use crate::blocking::may_block;

/// Which of a chat's shells is meant.
///
/// A name from a caller only ever becomes `Named`, however it is spelt. So no name can run a
/// command in an ephemeral shell, which may be outside the sandbox, or copy its variables.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ShellKey {
    Named(String),
    /// The shell that was started for this one command.
    Ephemeral(JobId),
}

impl fmt::Display for ShellKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => formatter.write_str(name),
            Self::Ephemeral(job) => write!(formatter, "job-{job}"),
        }
    }
}

/// Holds a shell's session, if it has one at present.
pub struct ShellSlot {
    pub key: ShellKey,
    /// Held from the check that the shell is free until its command has started.
    pub reservation: tokio::sync::Mutex<()>,
    pub last_used: Mutex<Instant>,
    session: Mutex<Option<Arc<ShellSession>>>,
    why_last_ended: Mutex<Option<String>>,
}

impl ShellSlot {
    pub fn new(key: ShellKey) -> Self {
        Self {
            key,
            reservation: tokio::sync::Mutex::default(),
            last_used: Mutex::new(Instant::now()),
            session: Mutex::default(),
            why_last_ended: Mutex::default(),
        }
    }

    /// Whether a command is about to start here.
    pub fn is_reserved(&self) -> bool {
        self.reservation.try_lock().is_err()
    }

    /// The session, even if it is being ended.
    pub fn session(&self) -> Option<Arc<ShellSession>> {
        self.session.lock().clone()
    }

    /// The session, unless it has ended or is being ended.
    pub fn open_session(&self) -> Option<Arc<ShellSession>> {
        self.session()
            .filter(|session| session.why_ended().is_none())
    }

    /// Holds `session` until it ends. Gives why the one before it ended.
    pub fn fill(self: &Arc<Self>, session: Arc<ShellSession>) -> Option<String> {
        let previous = self.session.lock().replace(session.clone());
        let why_previous_ended = previous
            .and_then(|previous| previous.why_ended())
            .or_else(|| self.why_last_ended.lock().take());
        // Dropping a session deletes its scratch folder.
        tokio::spawn(may_block(self.clone().empty_when_ended(session)));
        why_previous_ended
    }

    /// An ended session still holds its terminal and pipes, so it is not kept.
    async fn empty_when_ended(self: Arc<Self>, session: Arc<ShellSession>) {
        session.ended().await;
        *self.why_last_ended.lock() = session.why_ended();
        self.session
            .lock()
            .take_if(|current| Arc::ptr_eq(current, &session));
    }
}
