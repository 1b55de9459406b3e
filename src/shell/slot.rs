//! A shell's place in its chat, which outlasts the sessions that run in it.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tokio::time::Instant;

use super::permissions::ShellPermissions;
use super::record::JobId;
use super::session::ShellSession;
use super::state::StateTracker;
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
    /// A shell that another took the name from after this command. It stays for its jobs.
    Retired(String, JobId),
}

impl fmt::Display for ShellKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => formatter.write_str(name),
            Self::Ephemeral(job) => write!(formatter, "job-{job}"),
            Self::Retired(name, job) => write!(formatter, "{name}-old-{job}"),
        }
    }
}

/// Holds a shell's session, if it has one at present.
pub struct ShellSlot {
    pub key: ShellKey,
    /// Held from the check that the shell is free until its command has started.
    pub reservation: tokio::sync::Mutex<()>,
    pub last_used: Mutex<Instant>,
    occupant: Mutex<Occupant>,
    /// Set when the shell is closed by name, for a command that is starting then.
    is_stopped: AtomicBool,
}

/// What is known of a slot's latest shell, whether that lives or not.
#[derive(Clone)]
pub struct LastShell {
    /// `None` while it is open.
    pub why_ended: Option<String>,
    pub permissions: ShellPermissions,
    pub state: Arc<StateTracker>,
}

#[derive(Clone)]
enum Occupant {
    Nobody,
    Session(Arc<ShellSession>),
    Ended(LastShell),
}

impl LastShell {
    fn of(session: &ShellSession) -> Self {
        Self {
            why_ended: session.why_ended(),
            permissions: session.permissions(),
            state: session.scratch.state.clone(),
        }
    }
}

impl ShellSlot {
    pub fn new(key: ShellKey) -> Self {
        Self {
            key,
            reservation: tokio::sync::Mutex::default(),
            last_used: Mutex::new(Instant::now()),
            occupant: Mutex::new(Occupant::Nobody),
            is_stopped: AtomicBool::new(false),
        }
    }

    /// Whether a command is about to start here.
    pub fn is_reserved(&self) -> bool {
        self.reservation.try_lock().is_err()
    }

    /// Whether a command waits here for its shell to start.
    pub fn is_starting(&self) -> bool {
        self.is_reserved() && self.open_session().is_none()
    }

    /// Keeps a command that is starting from running.
    pub fn note_stop(&self) {
        self.is_stopped.store(true, Ordering::SeqCst);
    }

    /// Whether a stop was noted since this was last asked.
    pub fn take_stop(&self) -> bool {
        self.is_stopped.swap(false, Ordering::SeqCst)
    }

    /// The session, even if it is being ended.
    pub fn session(&self) -> Option<Arc<ShellSession>> {
        match &*self.occupant.lock() {
            Occupant::Session(session) => Some(session.clone()),
            Occupant::Nobody | Occupant::Ended(_) => None,
        }
    }

    /// The session, unless it has ended or is being ended.
    pub fn open_session(&self) -> Option<Arc<ShellSession>> {
        self.session()
            .filter(|session| session.why_ended().is_none())
    }

    pub fn last_shell(&self) -> Option<LastShell> {
        let occupant = self.occupant.lock().clone();
        match occupant {
            Occupant::Nobody => None,
            Occupant::Session(session) => Some(LastShell::of(&session)),
            Occupant::Ended(last) => Some(last),
        }
    }

    /// Holds `session` until it ends, in place of the last shell and its state.
    pub fn fill(self: &Arc<Self>, session: Arc<ShellSession>) {
        let last = self.last_shell();
        self.replace(Occupant::Session(session.clone()));
        if let Some(last) = last {
            last.state.forget();
        }
        // Dropping a session deletes its scratch folder.
        tokio::spawn(may_block(self.clone().empty_when_ended(session)));
    }

    /// Drops the last shell's state on purpose. If that shell has ended, `why` is now the reason.
    pub fn reset(&self, why: &str) {
        if let Some(last) = self.last_shell() {
            last.state.forget();
        }
        if let Occupant::Ended(last) = &mut *self.occupant.lock() {
            last.why_ended = Some(why.to_owned());
        }
    }

    /// The previous occupant is dropped outside the lock, which other chats take too.
    fn replace(&self, occupant: Occupant) {
        let previous = std::mem::replace(&mut *self.occupant.lock(), occupant);
        drop(previous);
    }

    /// An ended session still holds its terminal and pipes, so it is not kept.
    async fn empty_when_ended(self: Arc<Self>, session: Arc<ShellSession>) {
        session.ended().await;
        let next = match self.key {
            ShellKey::Named(_) => Occupant::Ended(LastShell::of(&session)),
            ShellKey::Ephemeral(_) | ShellKey::Retired(..) => Occupant::Nobody,
        };
        let mut occupant = self.occupant.lock();
        if matches!(&*occupant, Occupant::Session(current) if Arc::ptr_eq(current, &session)) {
            *occupant = next;
        }
    }
}
