//! The last folder of each of a chat's named shells, kept across restarts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};

use crate::config::store::{self, Stored};

/// The name of the shell that runs a command which names none. Its folder is never forgotten.
pub const MAIN: &str = "main";
const MAX_BOOKMARKS: usize = 64;

/// One chat's file of shell names and folders.
pub struct Bookmarks {
    file: PathBuf,
    /// Read on first use, since a chat is opened under a lock that all chats share.
    folders: OnceLock<Mutex<Folders>>,
}

#[derive(Default, Serialize, Deserialize)]
struct Folders {
    shells: BTreeMap<String, PathBuf>,
}

impl Stored for Folders {
    const VERSION: u32 = 1;
}

impl Bookmarks {
    pub fn new(file: PathBuf) -> Self {
        Self {
            file,
            folders: OnceLock::new(),
        }
    }

    pub fn get(&self, name: &str) -> Option<PathBuf> {
        self.lock().shells.get(name).cloned()
    }

    pub fn all(&self) -> BTreeMap<String, PathBuf> {
        self.lock().shells.clone()
    }

    pub fn set(&self, name: &str, folder: &Path) {
        let mut folders = self.lock();
        let previous = folders.shells.insert(name.to_owned(), folder.to_owned());
        if previous.as_deref() == Some(folder) {
            return;
        }
        if folders.shells.len() > MAX_BOOKMARKS {
            folders.forget_one_except(name);
        }
        // On a full disk the shell goes on, and only a restart would forget its folder.
        if let Err(error) = store::write(&self.file, &*folders) {
            tracing::debug!("cannot save a shell's folder: {error}");
        }
    }

    fn lock(&self) -> MutexGuard<'_, Folders> {
        self.folders.get_or_init(|| Mutex::new(self.read())).lock()
    }

    /// A damaged file costs only the folders that the shells start in.
    fn read(&self) -> Folders {
        match store::read::<Folders>(&self.file) {
            Ok(folders) => folders.unwrap_or_default(),
            Err(error) => {
                tracing::debug!("cannot read the shells' folders: {}", error.kind());
                Folders::default()
            }
        }
    }
}

impl Folders {
    fn forget_one_except(&mut self, kept: &str) {
        let mut names = self.shells.keys();
        let forgotten = names.find(|name| *name != kept && *name != MAIN).cloned();
        if let Some(name) = forgotten {
            self.shells.remove(&name);
        }
    }
}
