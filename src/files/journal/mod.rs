//! The journal makes a change to several files all or nothing, and keeps what is needed to undo it.
//!
//! Each change is one file in the `undo` folder (`record`), written before anything else is. The
//! change then goes through its phases (`commit`): new content is staged beside its targets, the
//! targets are exchanged for it (`swap`), and what they displaced is deleted. After an error or a
//! kill, the record says enough to go back.
//!
//! A command's change has been made before it is known, so it is only recorded (`command`). Its
//! content is in the checkpoints' store. `history` picks out the changes that are still in effect.
//!
//! One async lock guards the `JournalIndex`. Its holder does disk work on purpose: the lock is what
//! makes changes happen one after another. Nothing that only reads waits for it.

mod command;
mod commit;
mod folder_modes;
mod history;
mod index;
mod record;
mod swap;
#[cfg(test)]
#[cfg(unix)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, OwnedMutexGuard};

pub use self::command::{CommandChange, CommandOrigin, Doubt};
pub use self::folder_modes::FolderMode;
pub use self::history::{Stretch, undone_changes};
pub use self::index::{Author, JournalIndex, NewChange, Undoing};
pub use self::record::{ChangeId, Header, SavedChange};
pub use self::swap::{Checkpoint, proceed};
use super::checkpoint::Checkpoints;
use crate::config::store;
use crate::failure::{IoContext, Result};
use crate::gate::real_spelling;

/// How long the end of a command waits for a change that is being made.
const LOCK_WAIT: Duration = Duration::from_secs(120);
const LOCK_POLL: Duration = Duration::from_micros(500);

/// The record of the changes that tools and commands have made, shared by all chats.
#[derive(Clone)]
pub struct Journal {
    folder: PathBuf,
    index: Arc<Mutex<JournalIndex>>,
    pub(super) checkpoints: Arc<Checkpoints>,
}

impl Journal {
    /// Opens the journal, and takes back any change that was cut off. Also gives notices about that
    /// for the owner.
    ///
    /// The caller holds the instance lock.
    pub fn open(state: &Path) -> Result<(Self, Vec<String>)> {
        let folder = state.join("undo");
        store::create_private_folder(&folder).context("create", &folder)?;
        let checkpoints = Arc::new(Checkpoints::open(&real_spelling(state)));
        let mut index = JournalIndex::scan(&folder, &checkpoints).context("list", &folder)?;
        let notices = index.recover(&proceed);
        let journal = Self {
            folder,
            index: Arc::new(Mutex::new(index)),
            checkpoints,
        };
        Ok((journal, notices))
    }

    /// The latest changes, newest first. It does not wait for a change that is being made.
    pub fn recent(&self, count: usize) -> Vec<Header> {
        match self.snapshot() {
            Ok(index) => index.headers().take(count).collect(),
            Err(failure) => {
                tracing::debug!("cannot list the undo journal: {failure}");
                Vec::new()
            }
        }
    }

    /// The changes that there are now, to be read without the lock.
    pub(super) fn snapshot(&self) -> Result<JournalIndex> {
        JournalIndex::scan(&self.folder, &self.checkpoints).context("list", &self.folder)
    }

    /// As [`Self::lock`], for any thread that may block. None if the change before it is stuck.
    pub(super) fn lock_from_thread(&self) -> Option<OwnedMutexGuard<JournalIndex>> {
        let began = Instant::now();
        // Tokio's own blocking lock has no time limit, and panics inside a runtime.
        while began.elapsed() < LOCK_WAIT {
            if let Ok(index) = self.index.clone().try_lock_owned() {
                return Some(index);
            }
            std::thread::sleep(LOCK_POLL);
        }
        None
    }

    /// Waits until no other change is being planned or made.
    pub(super) async fn lock(&self) -> OwnedMutexGuard<JournalIndex> {
        self.sweep_if_due();
        let mut index = self.index.clone().lock_owned().await;
        // Normally there is nothing to do. A failure that left something was reported at the time.
        let notices = index.recover(&proceed);
        if !notices.is_empty() {
            tracing::debug!("the undo journal held an unfinished change");
        }
        index
    }
}
