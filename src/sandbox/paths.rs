//! What a sandbox opens and closes, as paths that exist now.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::tracked::TrackedFile;
use crate::gate::{Mode, Scope, is_within};

/// What a sandbox opens and closes. The paths are real, and none is below another of its list.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(windows, allow(dead_code, reason = "Windows has no sandbox"))]
pub struct SandboxPaths {
    pub writable: Vec<PathBuf>,
    /// The system's temporary folders, where a sandbox cannot put its own in their place. Their
    /// sockets stay closed.
    pub shared_temp: Vec<PathBuf>,
    /// Exceptions inside the writable folders.
    pub read_only: Vec<PathBuf>,
    /// Neither readable nor writable.
    pub hidden: Vec<PathBuf>,
    /// The files at or below `hidden` that git tracks.
    pub tracked: Vec<TrackedFile>,
    /// The folders and links that lead to a guarded path. Renaming one would take the path out
    /// from under its guard. These may be below each other.
    pub pinned: BTreeSet<PathBuf>,
    pub network: bool,
    /// Longarm's own ports. macOS gives an orphan to launchd, so there a command could pass as the
    /// owner at them.
    pub closed_ports: Vec<u16>,
}

impl SandboxPaths {
    /// The part of `scope` that a container cannot change once it has started.
    pub fn fixed_by(scope: &Scope) -> Self {
        let everything = (scope.policy.mode == Mode::Full).then(|| PathBuf::from("/"));
        Self {
            writable: Vec::from_iter(everything),
            network: scope.policy.network,
            ..Self::default()
        }
    }

    /// The hidden files that may be read all the same.
    #[cfg(unix)]
    pub fn shown(&self) -> impl Iterator<Item = &PathBuf> {
        let unchanged = self.tracked.iter().filter(|file| file.is_unchanged);
        unchanged.map(|file| &file.path)
    }

    /// Takes off the guards at and below `opened`, and makes those paths writable.
    pub fn open(&mut self, opened: &[PathBuf]) {
        let is_guard_opened = |path: &PathBuf| is_in_any(path, opened);
        self.read_only.retain(|path| !is_guard_opened(path));
        self.hidden.retain(|path| !is_guard_opened(path));
        self.tracked.retain(|file| !is_guard_opened(&file.path));
        let guards = [&self.read_only[..], &self.hidden[..]].concat();
        self.pinned.retain(|folder| {
            let leads_to = |paths: &[PathBuf]| paths.iter().any(|path| is_within(path, folder));
            !is_guard_opened(folder) && (leads_to(&guards) || !leads_to(opened))
        });
        let folders = opened.iter().filter(|path| path.is_dir());
        self.writable = outermost(self.writable.iter().chain(folders).cloned().collect());
    }
}

/// Whether `path` is one of `folders`, or below one.
pub fn is_in_any(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| is_within(path, folder))
}

/// The real paths of those that exist, without any that is below another.
pub fn outermost(paths: Vec<PathBuf>) -> Vec<PathBuf> {
    without_nested(paths.iter().filter_map(|path| real_path(path)).collect())
}

pub fn without_nested(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths.sort();
    paths.dedup_by(|later, earlier| is_within(later, earlier));
    paths
}

/// A path in a folder that cannot be entered may still be there, and a command can open the folder
/// again.
fn real_path(path: &Path) -> Option<PathBuf> {
    match dunce::canonicalize(path) {
        Ok(real) => Some(real),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Some(path.to_owned()),
        Err(_) => None,
    }
}
