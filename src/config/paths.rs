//! The owner's home folder, and the spelling of paths.

use std::path::{Path, PathBuf};

use super::file_system::FileSystem;
use super::platform::Native;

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

/// A canonical path in the form that compares with paths as people write them.
pub fn plain_spelling(path: PathBuf) -> PathBuf {
    Native::plain_spelling(path)
}
