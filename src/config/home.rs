//! The folders that hold Longarm's settings and state.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use etcetera::BaseStrategy;

use super::{platform, store};

#[derive(Clone, Debug)]
pub struct Home {
    pub config: PathBuf,
    pub state: PathBuf,
}

impl Home {
    /// Finds the folders, creating them for the owner alone.
    pub fn open() -> Result<Self> {
        let (config, state) = match std::env::var_os("LONGARM_HOME").filter(|folder| !folder.is_empty()) {
            Some(folder) => (expand_tilde(Path::new(&folder)), expand_tilde(Path::new(&folder))),
            None => {
                let base = etcetera::choose_base_strategy().context("there is no home folder; set LONGARM_HOME")?;
                let state = base.state_dir().unwrap_or_else(|| base.cache_dir());
                (base.config_dir().join("longarm"), state.join("longarm"))
            }
        };
        let prepare = |folder: PathBuf| {
            let is_new = !folder.exists();
            store::create_private_folder(&folder)
                .and_then(|()| if is_new { platform::close_to_others(&folder) } else { Ok(()) })
                .and_then(|()| dunce::canonicalize(&folder))
                .with_context(|| format!("cannot use {}; set LONGARM_HOME to a folder that you own", folder.display()))
        };
        Ok(Self { config: prepare(config)?, state: prepare(state)? })
    }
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
