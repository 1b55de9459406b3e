//! Finding programs that no sandboxed command can have put in place.
//!
//! The server's PATH may hold a project's folder, as after activating its virtual environment. What
//! one chat planted there would run outside the sandbox for any other, and after its grant has
//! ended. So the writable folders are kept for the whole process, and none is forgotten.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use parking_lot::Mutex;

use crate::config::expand_tilde;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;
/// An empty PATH would stand for the current folder.
const DEFAULT_PATH: &str = "/usr/bin:/bin";

static WRITABLE: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// Notes folders that commands can write, by their real paths.
pub fn distrust<'a>(folders: impl IntoIterator<Item = &'a PathBuf>) {
    let mut writable = WRITABLE.lock();
    for folder in folders {
        // Where commands can write everything, no program is safer than another.
        if folder.parent().is_some() && !writable.contains(folder) {
            writable.insert(folder.clone());
        }
    }
}

/// The first program of this name on PATH, or the one at this path, that no command can replace.
pub fn trusted_program(name: impl AsRef<Path>) -> io::Result<PathBuf> {
    let name = expand_tilde(name.as_ref());
    let candidates: Vec<PathBuf> = if name.is_absolute() {
        which::which(&name).into_iter().collect()
    } else {
        let on_path = which::which_all_global(&name);
        on_path.into_iter().flatten().collect()
    };
    let found = candidates.into_iter().find(|path| is_trusted(path));
    found.ok_or_else(|| io::ErrorKind::NotFound.into())
}

/// The server's PATH without the folders that commands can write, for a program that starts others.
pub fn trusted_path() -> OsString {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).filter(|folder| is_trusted(folder));
    let joined = env::join_paths(folders).ok();
    joined
        .filter(|path| !path.is_empty())
        .unwrap_or_else(|| DEFAULT_PATH.into())
}

fn is_trusted(path: &Path) -> bool {
    // A copy, so that the lock is not held while the disk is read.
    let writable = WRITABLE.lock().clone();
    let mut links_left = MAX_LINKS;
    path.is_absolute() && stays_outside(path, &writable, &mut links_left)
}

/// Whether each step on the way to `path` is outside `writable`. Its end alone does not tell, since
/// a command can point a link on the way at any other program.
fn stays_outside(path: &Path, writable: &BTreeSet<PathBuf>, links_left: &mut usize) -> bool {
    path.ancestors().all(|step| {
        if let Ok(target) = fs::read_link(step) {
            let Some(left) = links_left.checked_sub(1) else {
                return false;
            };
            *links_left = left;
            let folder = step.parent().unwrap_or(step);
            return stays_outside(&folder.join(target), writable, links_left);
        }
        let real = dunce::canonicalize(step).unwrap_or_else(|_| step.to_owned());
        !writable.iter().any(|folder| real.starts_with(folder))
    })
}
