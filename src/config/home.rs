//! The folders that hold Longarm's settings and state.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::pointer::{self, Bases};
use super::{platform, store};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Home {
    pub config: PathBuf,
    pub state: PathBuf,
}

impl Home {
    /// Finds the folders, creating them for the owner alone.
    pub fn open() -> Result<Self> {
        if let Some(folder) = variable("LONGARM_HOME") {
            return Self {
                config: expand_tilde(&folder),
                state: expand_tilde(&folder),
            }
            .prepare();
        }
        if let Some(moved) = Self::moved().filter(|_| !Bases::usual().home().is_in_use()) {
            return Ok(moved);
        }
        let home = Bases::from_variables()
            .context("there is no home folder; set LONGARM_HOME")?
            .home()
            .prepare()?;
        // A command that only looks must not take the note from the owner's real folders.
        if home.has_settings() && Bases::noted().is_none_or(|noted| !noted.home().is_in_use()) {
            home.note();
        }
        Ok(home)
    }

    /// Where the owner's XDG variables last put the folders, if this process has no variable that says otherwise.
    pub fn moved() -> Option<Self> {
        let home = noted_bases()?.home();
        (home.config.is_dir() && home.state.is_dir()).then_some(home)
    }

    /// What leads a child to these folders, from whichever folder it starts in.
    pub fn variables(&self) -> Vec<(&'static str, PathBuf)> {
        match noted_bases().filter(|bases| bases.home() == *self) {
            Some(bases) => vec![
                ("XDG_CONFIG_HOME", bases.config_home),
                ("XDG_STATE_HOME", bases.state_home),
            ],
            None => Vec::from_iter(
                variable("LONGARM_HOME").map(|_| ("LONGARM_HOME", self.state.clone())),
            ),
        }
    }

    /// A server shows where the owner works now, unless it has no settings and the noted folders do.
    pub fn note_server(&self) {
        if self.has_settings() || Bases::noted().is_none_or(|noted| !noted.home().has_settings()) {
            self.note();
        }
    }

    /// Removes the note if it leads here, and its folder if that holds nothing else.
    pub fn remove_note(&self) -> std::io::Result<()> {
        let usual = Bases::usual().home();
        if Bases::noted().is_some_and(|bases| [&bases.home(), &usual].contains(&self)) {
            pointer::remove()?;
            let _ = std::fs::remove_dir(usual.state);
        }
        Ok(())
    }

    /// `LONGARM_HOME` leaves no trace outside itself.
    fn note(&self) {
        let is_by_xdg = cfg!(unix) && variable("LONGARM_HOME").is_none();
        if let Some(bases) =
            Bases::from_variables().filter(|bases| is_by_xdg && bases.home() == *self)
        {
            // Where the note cannot be written, clients must pass the variables on.
            let _ = bases.note();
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

    fn prepare(self) -> Result<Self> {
        let prepare = |folder: PathBuf| {
            let is_new = !folder.exists();
            store::create_private_folder(&folder)
                .and_then(|()| {
                    if is_new {
                        platform::close_to_others(&folder)
                    } else {
                        Ok(())
                    }
                })
                .and_then(|()| dunce::canonicalize(&folder))
                .with_context(|| {
                    format!(
                        "cannot use {}; set LONGARM_HOME to a folder that you own",
                        folder.display()
                    )
                })
        };
        Ok(Self {
            config: prepare(self.config)?,
            state: prepare(self.state)?,
        })
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name)
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from)
}

/// `None` for a process that has variables of its own.
fn noted_bases() -> Option<Bases> {
    (cfg!(unix) && variable("LONGARM_HOME").is_none() && !has_xdg_variable()).then(Bases::noted)?
}

fn has_xdg_variable() -> bool {
    variable("XDG_CONFIG_HOME").is_some() || variable("XDG_STATE_HOME").is_some()
}

/// The owner's home folder, by its real path.
pub fn user_home() -> PathBuf {
    let home = std::env::home_dir().unwrap_or_default();
    dunce::canonicalize(&home).unwrap_or(home)
}

pub fn expand_tilde(path: &Path) -> PathBuf {
    match path.strip_prefix("~") {
        Ok(rest) => user_home().join(rest),
        Err(_) => path.to_owned(),
    }
}
