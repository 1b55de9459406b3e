//! Telling cheaply whether a path is still the same file, and whether that has changed.

use std::fs::Metadata;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// The coarsest clock of a file system.
const TICK: Duration = Duration::from_secs(2);

/// A file's device and inode.
pub type FileId = (u64, u64);

/// Differs after any change to a file, or to a folder's entries, that is made in a later tick.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    id: FileId,
    length: u64,
    changed: SystemTime,
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        Some(Self {
            id: id(&metadata),
            length: metadata.len(),
            changed: change_time(&metadata)?,
        })
    }

    /// Whether the file's last change was so long ago that the next must show.
    pub fn is_settled(&self) -> bool {
        self.changed.elapsed().is_ok_and(|age| age > TICK)
    }
}

/// What `path` leads to, if anything.
pub fn id_of(path: &Path) -> Option<FileId> {
    path.metadata().ok().as_ref().map(id)
}

/// Whether this account could change the mode of `path`.
#[cfg(unix)]
pub fn is_own(path: &Path) -> bool {
    rustix::fs::lstat(path).is_ok_and(|status| status.st_uid == rustix::process::getuid().as_raw())
}

#[cfg(unix)]
fn id(metadata: &Metadata) -> FileId {
    use std::os::unix::fs::MetadataExt;
    (metadata.dev(), metadata.ino())
}

/// Unlike the time of modification, no command can set this.
#[cfg(unix)]
fn change_time(metadata: &Metadata) -> Option<SystemTime> {
    use std::os::unix::fs::MetadataExt;
    let seconds = metadata.ctime().try_into().ok()?;
    let nanoseconds = metadata.ctime_nsec().try_into().ok()?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::new(seconds, nanoseconds))
}

// Windows has no sandbox, so these need only compile.

#[cfg(windows)]
pub fn is_own(_: &Path) -> bool {
    true
}

#[cfg(windows)]
fn id(_: &Metadata) -> FileId {
    (0, 0)
}

#[cfg(windows)]
fn change_time(metadata: &Metadata) -> Option<SystemTime> {
    metadata.modified().ok()
}
