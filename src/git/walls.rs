//! Which files the sandbox keeps from git, found from inside it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::platform::is_read_only;

/// Those of `names`, which are relative to `work_tree`, that git could not replace, make or delete.
pub fn blocked(work_tree: &Path, mut names: Vec<String>) -> Vec<String> {
    let mut folders: HashMap<PathBuf, bool> = HashMap::new();
    names.sort();
    names.dedup();
    names.retain(|name| {
        let path = work_tree.join(name);
        let folder = existing_folder(&path);
        let is_in_closed_folder = *folders
            .entry(folder.to_owned())
            .or_insert_with(|| is_closed_folder(folder));
        is_in_closed_folder || (!path.is_symlink() && is_read_only(&path))
    });
    names
}

/// The existing folder in which `path` would be made, if the sandbox keeps that from being written.
pub fn closed_folder_above(path: &Path) -> Option<&Path> {
    Some(existing_folder(path)).filter(|folder| is_closed_folder(folder))
}

/// Whether a tracked file that looks changed does so only because the sandbox hides it.
pub fn is_hidden(path: &Path) -> bool {
    match path.symlink_metadata() {
        Ok(metadata) => {
            metadata.is_file()
                && is_read_only(path)
                && (metadata.len() == 0 || File::open(path).is_err())
        }
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let folder = existing_folder(path);
            let is_empty = || fs::read_dir(folder).is_ok_and(|mut all| all.next().is_none());
            is_read_only(folder) && (is_empty() || !is_read_only(existing_folder(folder)))
        }
        Err(_) => false,
    }
}

/// The first few of `names`, for a message.
pub fn name_some(names: &[String]) -> String {
    const SHOWN: usize = 5;
    let shown = names[..names.len().min(SHOWN)].join(", ");
    match names.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

fn is_closed_folder(folder: &Path) -> bool {
    // Landlock answers only a real attempt. On Linux this file never has a name.
    is_read_only(folder)
        || (cfg!(target_os = "linux")
            && tempfile::tempfile_in(folder)
                .is_err_and(|error| error.kind() == ErrorKind::PermissionDenied))
}

fn existing_folder(path: &Path) -> &Path {
    let mut above = path.ancestors().skip(1);
    above.find(|folder| folder.is_dir()).unwrap_or(path)
}
