//! A note in the usual state folder that holds the owner's XDG variables.
//!
//! MCP clients and ssh start Longarm without those variables, and it must still find the owner's
//! settings and server.

use std::io;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};

use super::store::{self, Stored};
use super::user_home;

/// The folders in which Longarm's own two are made.
#[derive(Serialize, Deserialize, PartialEq)]
pub struct Bases {
    pub config_home: PathBuf,
    pub state_home: PathBuf,
}

impl Stored for Bases {
    const VERSION: u32 = 1;
}

impl Bases {
    /// Where they are when no variable moves them.
    pub fn usual() -> Self {
        Self {
            config_home: user_home().join(".config"),
            state_home: user_home().join(".local/state"),
        }
    }

    /// Where the system and this process's variables put them.
    pub fn from_variables() -> Option<Self> {
        let system = etcetera::choose_base_strategy().ok()?;
        let state_home = system.state_dir().unwrap_or_else(|| system.cache_dir());
        Some(Self {
            config_home: system.config_dir(),
            state_home,
        })
    }

    /// What the note holds. One that cannot be read is as good as none.
    pub fn noted() -> Option<Self> {
        store::read(&pointer_file()).ok()?
    }

    /// The usual folders need no note, so noting them removes it.
    pub fn note(&self) -> io::Result<()> {
        let usual = Self::usual();
        if self.config() == usual.config() && self.state() == usual.state() {
            return remove();
        }
        if Self::noted().as_ref() != Some(self) {
            store::create_private_folder(&usual.state())?;
            store::write(&pointer_file(), self)?;
        }
        Ok(())
    }

    pub fn config(&self) -> PathBuf {
        own_folder_in(&self.config_home)
    }

    pub fn state(&self) -> PathBuf {
        own_folder_in(&self.state_home)
    }
}

/// By its real path, if it exists.
fn own_folder_in(base: &Path) -> PathBuf {
    let folder = base.join("longarm");
    dunce::canonicalize(&folder).unwrap_or(folder)
}

/// Where the note is kept.
pub fn pointer_file() -> PathBuf {
    Bases::usual().state().join("folders.json")
}

pub fn remove() -> io::Result<()> {
    store::unless_missing(std::fs::remove_file(pointer_file())).map(drop)
}
