//! Stamps and folders' modes on Windows.

use std::io;
use std::path::Path;

use cap_std::fs::Metadata;

use super::stamp::{Stamp, nanoseconds};
use crate::files::handles;

pub fn stamp(metadata: &Metadata) -> Stamp {
    let modified = metadata
        .modified()
        .map_or(0, |time| nanoseconds(time.into_std()));
    let created = metadata
        .created()
        .map_or(0, |time| nanoseconds(time.into_std()));
    // Setting the read-only flag moves none of the times, so it counts as a part of the identity.
    let flag = u64::from(metadata.permissions().readonly());
    Stamp {
        size: metadata.len(),
        modified,
        changed: modified,
        identity: (created.unsigned_abs() << 1) | flag,
        is_racy: false,
    }
}

/// A folder's mode stands for its read-only flag.
pub fn set_folder_mode(real: &Path, mode: u32) -> io::Result<()> {
    let (parent, name) = handles::parent(real)?;
    let metadata = parent.symlink_metadata(name)?;
    if !metadata.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    let mut permissions = metadata.permissions();
    permissions.set_readonly(mode & 0o200 == 0);
    parent.set_permissions(name, permissions)
}
