//! What this folder needs from an operating system. `unix.rs` and `windows.rs` each provide it.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, Metadata, OpenOptions};
use serde::{Deserialize, Serialize};

/// The mode and owner of a file or folder. This is part of the journal's stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attributes {
    pub mode: u32,
    /// The user id and the group id.
    pub owner: Option<(u32, u32)>,
}

/// A rename that destroys nothing, whatever another program does at the same moment.
#[derive(Clone, Copy)]
pub enum RenameKind {
    /// Fails if the new name is taken.
    NoReplace,
    /// The two entries trade names.
    Exchange,
}

/// The file operations that differ by system. Callers use the one implementation, `Native`.
pub trait FileSystem {
    /// The mode and owner that `metadata` describes.
    fn attributes(metadata: &Metadata) -> Attributes;

    /// Gives an open file or folder this mode and owner, as far as its file system has them.
    fn set_attributes(file: &File, attributes: Attributes) -> io::Result<()>;

    /// Carries over access lists, labels and tags, as far as this user may set them.
    fn copy_extended_attributes(from: &File, to: &File);

    /// Keeps a file that `options` creates private until its mode has been set.
    fn create_as_private(options: &mut OpenOptions);

    /// Whether a new file renamed over this one could be the same in all but content.
    fn is_replaceable(metadata: &Metadata) -> bool;

    /// Fails if this user may not write to `name` in `folder`.
    fn check_writable(folder: &Dir, name: &Path) -> io::Result<()>;

    /// Creates `name` in `folder` as a symbolic link to `target`.
    fn make_link(folder: &Dir, name: &Path, target: &Path) -> io::Result<()>;

    /// Renames in one step. Fails with `Unsupported` where the file system cannot.
    fn rename(
        old_folder: &Dir,
        old_name: &Path,
        new_folder: &Dir,
        new_name: &Path,
        kind: RenameKind,
    ) -> io::Result<()>;

    /// Makes the changes to a folder's entries survive a power cut, where that is possible.
    fn sync_folder(folder: &Dir) -> io::Result<()>;

    /// The spelling under which the policy is to judge `path`. Fails for a spelling that could slip
    /// past a rule.
    fn normalize_spelling(path: PathBuf) -> io::Result<PathBuf>;

    /// Opens a folder in one system call that refuses every link on the way. `None` if that fails,
    /// or if the system has no such call.
    fn open_folder_directly(real: &Path) -> Option<Dir>;
}
