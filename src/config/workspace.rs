//! Choosing the workspace, without ever handing over a whole account unasked.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::file_system::FileSystem;
use super::platform::Native;
use super::{expand_tilde, user_home};

/// The folder that was asked for; else the current one, if it is fit to be a workspace.
pub fn choose_workspace(asked: Option<&Path>) -> Result<PathBuf> {
    if let Some(asked) = asked {
        let folder = dunce::canonicalize(expand_tilde(asked)).with_context(|| {
            format!(
                "cannot open the workspace {}; create it, or name another with --workspace",
                asked.display()
            )
        })?;
        ensure!(
            folder.is_dir(),
            "the workspace {} is a file; name a folder with --workspace",
            folder.display()
        );
        return Ok(folder);
    }
    if let Ok(current) = dunce::canonicalize(".")
        && !is_too_broad(&current)
    {
        return Ok(current);
    }
    let fallback = user_home().join("longarm-workspace");
    std::fs::create_dir_all(&fallback)
        .and_then(|()| dunce::canonicalize(&fallback))
        .with_context(|| {
            format!(
                "cannot create {}; name a folder with --workspace",
                fallback.display()
            )
        })
}

/// Whether `folder` is home, a folder above it, or part of the system.
pub fn is_too_broad(folder: &Path) -> bool {
    folder.parent().is_none() || user_home().starts_with(folder) || Native::is_system_folder(folder)
}
