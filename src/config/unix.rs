//! Owner-only files and system folders on Unix.

use std::fs::{DirBuilder, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

pub fn private_folder() -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.mode(0o700);
    builder
}

/// The folder was made with the owner's mode.
pub fn close_to_others(_folder: &Path) -> std::io::Result<()> {
    Ok(())
}

/// A path has one form here.
pub fn plain_spelling(path: PathBuf) -> PathBuf {
    path
}

pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600);
    options
}

pub fn sync_folder(folder: &Path) -> std::io::Result<()> {
    std::fs::File::open(folder)?.sync_all()
}

pub fn is_system_folder(folder: &Path) -> bool {
    const TREES: [&str; 11] = [
        "/bin",
        "/boot",
        "/dev",
        "/etc",
        "/lib",
        "/proc",
        "/sbin",
        "/sys",
        "/System",
        "/Library",
        "/private/etc",
    ];
    const TOPS: [&str; 17] = [
        "/home",
        "/media",
        "/mnt",
        "/opt",
        "/run",
        "/srv",
        "/tmp",
        "/var",
        "/var/lib",
        "/var/log",
        "/var/tmp",
        "/Applications",
        "/Users",
        "/Volumes",
        "/private",
        "/private/tmp",
        "/private/var",
    ];
    // Containers often keep their project under /usr/src.
    let in_usr = folder.starts_with("/usr")
        && !folder
            .parent()
            .is_some_and(|parent| parent.starts_with("/usr/src"));
    in_usr
        || TREES.iter().any(|tree| folder.starts_with(tree))
        || TOPS.iter().any(|top| folder == Path::new(top))
}
