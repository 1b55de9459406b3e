//! Stamps and folders' modes on Unix.

use std::io;
use std::path::Path;

use cap_std::fs::{Metadata, MetadataExt, Permissions, PermissionsExt};

use super::stamp::{SECOND, Stamp};
use crate::files::handles;

pub fn stamp(metadata: &Metadata) -> Stamp {
    let time = |seconds: i64, rest: i64| seconds.saturating_mul(SECOND).saturating_add(rest);
    Stamp {
        size: metadata.len(),
        modified: time(metadata.mtime(), metadata.mtime_nsec()),
        changed: time(metadata.ctime(), metadata.ctime_nsec()),
        identity: metadata.ino(),
        is_racy: false,
    }
}

pub fn set_folder_mode(real: &Path, mode: u32) -> io::Result<()> {
    let (parent, name) = handles::parent(real)?;
    if !parent.symlink_metadata(name)?.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    parent.set_permissions(name, Permissions::from_mode(mode))
}
