//! Telling what a command moved into the covered files from what it made.
//!
//! An undo deletes what is new. If that came from an uncovered place, it is the only copy.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use cap_std::fs::Metadata;

use super::index::{Entry, Index};
use super::platform;
use super::stamp::nanoseconds;
use crate::files::handles;
use crate::files::node::{Node, Step};

/// How far a file's time of birth may lag behind the system's clock.
const CLOCK_LAG: Duration = Duration::from_millis(25);

/// Stays the same through a rename. The time of birth is a part, since inode numbers are reused.
pub fn lasting_identity(metadata: &Metadata) -> u64 {
    let born = birth(metadata).map_or(0, nanoseconds).unsigned_abs();
    platform::stamp(metadata).identity.wrapping_add(born)
}

/// The topmost paths in `steps` that now hold something which `index` did not cover. It has one of
/// the `departed` identities, or is older than the scan that made the index.
pub fn moved_in(
    index: &Index,
    steps: &BTreeMap<PathBuf, Step>,
    departed: &HashSet<u64>,
    last_scan: SystemTime,
) -> Vec<PathBuf> {
    let mut covered = None;
    let mut found: Vec<PathBuf> = Vec::new();
    for (path, step) in steps {
        let is_inside = found.last().is_some_and(|top| path.starts_with(top));
        let stays_folder = step.before.is_folder() && step.after.is_folder();
        if is_inside || stays_folder || step.after == Node::Absent {
            continue;
        }
        let Ok(Some(metadata)) = handles::metadata(path) else {
            continue;
        };
        // Elsewhere a copy or an unpacked file may be given the birth of its original.
        let born = birth(&metadata).filter(|_| cfg!(target_os = "linux"));
        let is_old = born.is_some_and(|born| born + CLOCK_LAG < last_scan);
        let identity = platform::stamp(&metadata).identity;
        let was_uncovered = is_old
            && !covered
                .get_or_insert_with(|| identities(index))
                .contains(&identity);
        if was_uncovered || departed.contains(&lasting_identity(&metadata)) {
            found.push(path.clone());
        }
    }
    found
}

/// Adds `more` to `all`. Past a limit, the project's `root` stands for them.
pub fn gather(all: &mut Vec<PathBuf>, more: &[PathBuf], root: &Path) {
    const KEPT_PATHS: usize = 100;
    all.extend_from_slice(more);
    if all.len() > KEPT_PATHS {
        *all = vec![root.to_owned()];
    }
}

/// Some file systems give zero for a time that they do not keep.
fn birth(metadata: &Metadata) -> Option<SystemTime> {
    let born = metadata.created().ok()?.into_std();
    (born > SystemTime::UNIX_EPOCH).then_some(born)
}

fn identities(index: &Index) -> HashSet<u64> {
    let folders = index.folders.values().filter_map(|folder| folder.stamp);
    let leaves = index.entries().filter_map(|entry| match entry {
        Entry::Leaf { stamp, .. } => Some(*stamp),
        Entry::Folder | Entry::Omitted { .. } => None,
    });
    folders.chain(leaves).map(|stamp| stamp.identity).collect()
}
