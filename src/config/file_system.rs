//! What settings and state need from each system's files. `unix.rs` and `windows.rs` provide it.

use std::fs::{DirBuilder, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

/// The file operations that differ by system.
pub trait FileSystem {
    /// Makes folders for the owner alone, as far as that can be said before they exist.
    fn private_folder() -> DirBuilder;

    /// Closes a folder that was just made, and all that will be made in it, to other accounts.
    fn close_to_others(folder: &Path) -> io::Result<()>;

    /// Creates files that only the owner can read, given a private folder.
    fn private_file() -> OpenOptions;

    /// Makes the folder's latest entries survive a power cut.
    fn sync_folder(folder: &Path) -> io::Result<()>;

    /// A canonical path in the form that compares with paths as people write them.
    fn plain_spelling(path: PathBuf) -> PathBuf;

    /// Whether a folder belongs to the system, and so is no fit workspace.
    fn is_system_folder(folder: &Path) -> bool;

    /// Runs `attempt`, and repeats it for a short while if another program has the file locked.
    fn retry_while_locked<T>(attempt: impl FnMut() -> io::Result<T>) -> io::Result<T>;
}
