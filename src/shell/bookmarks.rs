//! What is kept of a chat's named shells across restarts: each one's last folder, and the names of
//! the variables that were set in it. Their values are never stored.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};

use crate::config::store::{self, Stored};
use crate::text;

/// The name of the shell that runs a command which names none. Its folder is never forgotten.
pub const MAIN: &str = "main";
const MAX_BOOKMARKS: usize = 64;
/// More than any message shows.
const MAX_VARIABLES: usize = 16;
const MAX_NAME_LENGTH: usize = 64;

/// One chat's file of shell names and folders.
pub struct Bookmarks {
    file: PathBuf,
    /// Read on first use, since a chat is opened under a lock that all chats share.
    folders: OnceLock<Mutex<Folders>>,
}

#[derive(Default, Serialize, Deserialize)]
struct Folders {
    shells: BTreeMap<String, PathBuf>,
    /// Older files lack this, and older releases ignore it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    variables: BTreeMap<String, Vec<String>>,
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
        self.write(&folders);
    }

    /// The names of some of the variables that the chat has set in the shell `name`.
    pub fn variables(&self, name: &str) -> Vec<String> {
        self.lock().variables.get(name).cloned().unwrap_or_default()
    }

    /// Gives the names that were there before.
    pub fn set_variables(&self, name: &str, mut variables: Vec<String>) -> Vec<String> {
        variables.truncate(MAX_VARIABLES);
        for variable in &mut variables {
            *variable = text::clip(variable, MAX_NAME_LENGTH).into_owned();
        }
        let mut folders = self.lock();
        let previous = folders.variables.remove(name).unwrap_or_default();
        let has_changed = previous != variables;
        if !variables.is_empty() {
            folders.variables.insert(name.to_owned(), variables);
        }
        if has_changed {
            self.write(&folders);
        }
        previous
    }

    /// On a full disk the shell goes on, and only a restart would forget this.
    fn write(&self, folders: &Folders) {
        if let Err(error) = store::write(&self.file, folders) {
            tracing::debug!("cannot save a shell's bookmark: {error}");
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
    /// Prefers a shell with no variables.
    fn forget_one_except(&mut self, kept: &str) {
        let names = self.shells.keys();
        let forgotten = names
            .filter(|name| *name != kept && *name != MAIN)
            .min_by_key(|name| self.variables.contains_key(*name))
            .cloned();
        if let Some(name) = forgotten {
            self.shells.remove(&name);
            self.variables.remove(&name);
        }
    }
}
