//! The turn store as its tasks share it, and its file.

use std::io;
use std::path::{Path, PathBuf};

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::watch;

use super::turn_store::{TurnId, TurnStore};
use crate::blocking::may_block;
use crate::config::store;
use crate::failure::{Failure, IoContext, Result};

/// The [`TurnStore`] behind a lock. A change that must survive a restart, or that ends a turn, is
/// followed by [`Self::save`].
pub struct SharedTurnStore {
    file: PathBuf,
    /// Why the file cannot be read. It is then left as it is.
    load_failure: Option<Failure>,
    /// Every call of every chat takes this lock, so nothing slow is done under it.
    turns: Mutex<TurnStore>,
    /// Held while the file is written, so that an older state cannot replace a newer.
    writing: Mutex<()>,
    /// Signalled after each attempt to save.
    saved: watch::Sender<()>,
}

impl SharedTurnStore {
    pub fn load(state: &Path) -> Self {
        let file = state.join("subagents.json");
        let loaded = store::read::<TurnStore>(&file).context("read", &file);
        let load_failure = loaded.as_ref().err().cloned();
        let mut turns = loaded.ok().flatten().unwrap_or_default();
        turns.end_interrupted_turns();
        Self {
            file,
            load_failure,
            turns: Mutex::new(turns),
            writing: Mutex::default(),
            saved: watch::Sender::new(()),
        }
    }

    pub fn check_loaded(&self) -> Result<()> {
        match &self.load_failure {
            Some(failure) => Err(failure.clone()),
            None => Ok(()),
        }
    }

    pub fn lock(&self) -> MutexGuard<'_, TurnStore> {
        self.turns.lock()
    }

    /// When this succeeds, every earlier change is on disk.
    pub async fn save(&self) -> Result<()> {
        let written = may_block(async { self.write() }).await;
        self.saved.send_replace(());
        written.context("write", &self.file)
    }

    pub async fn wait_until_ended(&self, ids: &[TurnId]) {
        let mut saves = self.saved.subscribe();
        while self.is_any_running(ids) {
            // This cannot fail while `self` holds the sender.
            let _ = saves.changed().await;
        }
    }

    fn is_any_running(&self, ids: &[TurnId]) -> bool {
        let turns = self.lock();
        turns.running().any(|turn| ids.contains(&turn.id))
    }

    fn write(&self) -> io::Result<()> {
        let _writing = self.writing.lock();
        let snapshot = TurnStore::clone(&self.lock());
        store::write(&self.file, &snapshot)
    }
}
