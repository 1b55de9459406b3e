//! Owner-only files and system folders on Unix.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::file_system::FileSystem;

/// These belong to the system, with all below them.
const SYSTEM_TREES: [&str; 11] = [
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
/// These belong to the system, but a project may be below them.
const SYSTEM_FOLDERS: [&str; 17] = [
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

/// This system's files.
pub struct Native;

impl FileSystem for Native {
    fn private_folder() -> DirBuilder {
        let mut builder = DirBuilder::new();
        builder.mode(0o700);
        builder
    }

    /// The folder was made with the owner's mode.
    fn close_to_others(_folder: &Path) -> io::Result<()> {
        Ok(())
    }

    fn private_file() -> OpenOptions {
        let mut options = OpenOptions::new();
        options.mode(0o600);
        options
    }

    fn sync_folder(folder: &Path) -> io::Result<()> {
        File::open(folder)?.sync_all()
    }

    /// A path has one form here.
    fn plain_spelling(path: PathBuf) -> PathBuf {
        path
    }

    fn is_system_folder(folder: &Path) -> bool {
        // Containers often keep their project under /usr/src.
        let is_project = folder
            .parent()
            .is_some_and(|parent| parent.starts_with("/usr/src"));
        (folder.starts_with("/usr") && !is_project)
            || SYSTEM_TREES.iter().any(|tree| folder.starts_with(tree))
            || SYSTEM_FOLDERS.iter().any(|own| folder == Path::new(own))
    }

    /// No lock keeps a file from being opened or renamed here.
    fn retry_while_locked<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        attempt()
    }
}
