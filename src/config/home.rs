//! The folders that hold Longarm's settings and state.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::file_system::FileSystem;
use super::platform::Native;
use super::pointer::{self, Bases};
use super::{expand_tilde, store};

/// Longarm's two folders, which `LONGARM_HOME` makes one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Home {
    /// What the owner writes.
    pub config: PathBuf,
    /// What Longarm writes.
    pub state: PathBuf,
}

impl Home {
    /// Finds the folders, creating them for the owner alone.
    pub fn open() -> Result<Self> {
        if let Some(folder) = variable("LONGARM_HOME") {
            let folder = prepare(&expand_tilde(&folder))?;
            return Ok(Self {
                config: folder.clone(),
                state: folder,
            });
        }
        if let Some(moved) = Self::moved()
            && !Self::usual().is_in_use()
        {
            return Ok(moved);
        }
        let bases = Bases::from_variables().context("there is no home folder; set LONGARM_HOME")?;
        let home = Self {
            config: prepare(&bases.config())?,
            state: prepare(&bases.state())?,
        };
        // A command that only looks must not take the note from the owner's real folders.
        if home.has_settings() && Self::noted().is_none_or(|noted| !noted.is_in_use()) {
            home.note();
        }
        Ok(home)
    }

    /// Where the owner's XDG variables last put the folders, if this process has no variable that
    /// says otherwise.
    pub fn moved() -> Option<Self> {
        let home = Self::under(&noted_bases()?);
        (home.config.is_dir() && home.state.is_dir()).then_some(home)
    }

    /// What leads a child to these folders, from whichever folder it starts in.
    pub fn variables(&self) -> Vec<(&'static str, PathBuf)> {
        if variable("LONGARM_HOME").is_some() {
            return vec![("LONGARM_HOME", self.state.clone())];
        }
        match noted_bases() {
            Some(bases) if Self::under(&bases) == *self => vec![
                ("XDG_CONFIG_HOME", bases.config_home),
                ("XDG_STATE_HOME", bases.state_home),
            ],
            _ => Vec::new(),
        }
    }

    /// A server shows where the owner works now, unless it has no settings and the noted folders
    /// do.
    pub fn note_server(&self) {
        if self.has_settings() || Self::noted().is_none_or(|noted| !noted.has_settings()) {
            self.note();
        }
    }

    /// Removes the note if it leads here, and its folder if that holds nothing else.
    pub fn remove_note(&self) -> io::Result<()> {
        let usual = Self::usual();
        if Self::noted().is_some_and(|noted| *self == noted || *self == usual) {
            pointer::remove()?;
            if let Err(error) = std::fs::remove_dir(&usual.state) {
                tracing::debug!("{} stays: {error}", usual.state.display());
            }
        }
        Ok(())
    }

    fn under(bases: &Bases) -> Self {
        Self {
            config: bases.config(),
            state: bases.state(),
        }
    }

    fn usual() -> Self {
        Self::under(&Bases::usual())
    }

    fn noted() -> Option<Self> {
        Bases::noted().as_ref().map(Self::under)
    }

    fn note(&self) {
        if uses_note()
            && let Some(bases) = Bases::from_variables()
            && Self::under(&bases) == *self
            && let Err(error) = bases.note()
        {
            tracing::debug!("clients must pass the XDG variables on, for want of a note: {error}");
        }
    }

    fn has_settings(&self) -> bool {
        ["config.toml", ".env"]
            .iter()
            .any(|name| self.config.join(name).exists())
    }

    fn is_in_use(&self) -> bool {
        let records = [
            "audit.jsonl",
            "owner.json",
            "credentials.json",
            "server.json",
        ];
        self.has_settings() || records.iter().any(|name| self.state.join(name).exists())
    }
}

/// Creates a folder for the owner alone if it is missing, and gives its real path.
fn prepare(folder: &Path) -> Result<PathBuf> {
    let create = || -> io::Result<PathBuf> {
        let is_new = !folder.exists();
        store::create_private_folder(folder)?;
        if is_new {
            Native::close_to_others(folder)?;
        }
        dunce::canonicalize(folder)
    };
    create().with_context(|| {
        format!(
            "cannot use {}; set LONGARM_HOME to a folder that you own",
            folder.display()
        )
    })
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name)
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from)
}

/// `LONGARM_HOME` leaves no trace outside itself.
fn uses_note() -> bool {
    cfg!(unix) && variable("LONGARM_HOME").is_none()
}

/// `None` for a process that has variables of its own.
fn noted_bases() -> Option<Bases> {
    let has_own = variable("XDG_CONFIG_HOME").is_some() || variable("XDG_STATE_HOME").is_some();
    if has_own || !uses_note() {
        return None;
    }
    Bases::noted()
}
