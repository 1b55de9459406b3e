//! The journal makes a change to several files all or nothing, and keeps what is needed to undo it.
//!
//! Each change is one file in the `undo` folder (`record`), written before anything else is. The
//! change then goes through its phases (`commit`): new content is staged beside its targets, the
//! targets are exchanged for it (`swap`), and what they displaced is deleted. After an error or a
//! kill, the record says enough to go back.
//!
//! One async lock guards the `JournalIndex`. Its holder does disk work on purpose: the lock is what
//! makes changes happen one after another. Nothing that only reads waits for it.

mod commit;
mod index;
mod record;
mod swap;
#[cfg(test)]
#[cfg(unix)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard};

pub use self::index::{Author, JournalIndex, NewChange};
pub use self::record::ChangeId;
use self::record::Header;
pub use self::swap::{Checkpoint, proceed};
use crate::config::store;
use crate::failure::{IoContext, Result};

/// The record of the changes that the file tools have made, shared by all chats.
pub struct Journal {
    folder: PathBuf,
    index: Arc<Mutex<JournalIndex>>,
}

impl Journal {
    /// Opens the journal, and takes back any change that was cut off. Also gives notices about that
    /// for the owner.
    ///
    /// The caller holds the instance lock.
    pub fn open(state: &Path) -> Result<(Self, Vec<String>)> {
        let folder = state.join("undo");
        store::create_private_folder(&folder).context("create", &folder)?;
        let mut index = JournalIndex::scan(&folder).context("list", &folder)?;
        let notices = index.recover(&proceed);
        let index = Arc::new(Mutex::new(index));
        Ok((Self { folder, index }, notices))
    }

    /// The latest changes, newest first. It does not wait for a change that is being made.
    pub fn recent(&self, count: usize) -> Vec<Header> {
        match JournalIndex::scan(&self.folder) {
            Ok(index) => index.headers().take(count).collect(),
            Err(error) => {
                tracing::debug!("cannot list the undo journal: {error}");
                Vec::new()
            }
        }
    }

    /// Waits until no other change is being planned or made.
    pub(super) async fn lock(&self) -> OwnedMutexGuard<JournalIndex> {
        let mut index = self.index.clone().lock_owned().await;
        // Normally there is nothing to do. A failure that left something was reported at the time.
        let notices = index.recover(&proceed);
        if !notices.is_empty() {
            tracing::debug!("the undo journal held an unfinished change");
        }
        index
    }
}
