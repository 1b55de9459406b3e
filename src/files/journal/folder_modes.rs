//! Setting the modes of folders that stay where they are. Only an undo does that.
//!
//! It is not a step, since a step replaces a folder with all that is in it. Nor is it recovered
//! after a kill: no content is at stake, and the undo can be repeated.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::failure::{IoContext, Result};
use crate::files::checkpoint::set_folder_mode;
use crate::files::file_system::Attributes;
use crate::files::node::{Node, Step, StoredPath};

const OWNER_RIGHTS: u32 = 0o700;

/// A folder's change of mode. This is part of the journal's stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FolderMode {
    pub path: StoredPath,
    pub before: u32,
    pub after: u32,
}

impl FolderMode {
    /// In the form that a command's change has for it.
    pub fn to_step(&self) -> (PathBuf, Step) {
        let folder = |mode| Node::Folder {
            attributes: Some(Attributes { mode, owner: None }),
        };
        let step = Step::new(folder(self.before), folder(self.after));
        (self.path.path().to_owned(), step)
    }
}

/// Runs `commit` with the folders open to their owner. Then gives them their new modes, or their
/// old ones if it failed. `modes` has parents first.
pub fn with_folder_modes<T>(modes: &[FolderMode], commit: impl FnOnce() -> Result<T>) -> Result<T> {
    let open = |folder: &FolderMode| {
        let path = folder.path.path();
        set_folder_mode(path, folder.after | OWNER_RIGHTS).context("set the mode of", path)
    };
    let outcome = modes.iter().try_for_each(open).and_then(|()| commit());
    for folder in modes.iter().rev() {
        let mode = if outcome.is_ok() {
            folder.after
        } else {
            folder.before
        };
        if let Err(error) = set_folder_mode(folder.path.path(), mode) {
            tracing::debug!("cannot set a folder's mode: {error}");
        }
    }
    outcome
}
