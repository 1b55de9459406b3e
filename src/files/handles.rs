//! Opening a real path one name at a time, refusing every link on the way.
//!
//! Here and throughout this folder, a real path is an absolute one whose links have been resolved.

use std::fs::File;
use std::io;
use std::path::{Component, Path, PathBuf};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, Metadata, OpenOptions, ReadDir};

use super::file_system::FileSystem;
use super::platform::Native;
use crate::config::store;

pub fn folder(real: &Path) -> io::Result<Dir> {
    if let Some(folder) = Native::open_folder_directly(real) {
        return Ok(folder);
    }
    // Where the direct call failed, this finds the cause.
    let root = real.ancestors().last().ok_or(io::ErrorKind::InvalidInput)?;
    let mut folder = Dir::open_ambient_dir(root, cap_std::ambient_authority())?;
    for component in real.components() {
        if let Component::Normal(name) = component {
            folder = folder.open_dir_nofollow(name)?;
        }
    }
    Ok(folder)
}

/// The entries of the folder at `real`.
pub fn entries(real: &Path) -> io::Result<ReadDir> {
    folder(real)?.entries()
}

/// The folder that holds `real`, and its name there.
pub fn parent(real: &Path) -> io::Result<(Dir, &Path)> {
    let (parent, name) = split(real);
    Ok((folder(parent)?, name))
}

/// `None` when nothing is there. A link is described, not followed.
pub fn metadata(real: &Path) -> io::Result<Option<Metadata>> {
    store::unless_missing(parent(real).and_then(|(folder, name)| folder.symlink_metadata(name)))
}

pub fn exists(real: &Path) -> io::Result<bool> {
    Ok(metadata(real)?.is_some())
}

/// Opens a regular file for reading.
pub fn file(real: &Path) -> io::Result<File> {
    let (folder, name) = parent(real)?;
    file_in(&folder, name, OpenOptions::new().read(true))
}

/// Opens a regular file. It does not block on a pipe that was swapped in.
pub fn file_in(folder: &Dir, name: &Path, options: &mut OpenOptions) -> io::Result<File> {
    let options = options.follow(FollowSymlinks::No).nonblock(true);
    let file = store::retry_while_locked(|| folder.open_with(name, options))?.into_std();
    if !file.metadata()?.is_file() {
        let cause = "it is not a regular file";
        return Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
    }
    Ok(file)
}

/// Keeps the last folder open, which saves opening it again when many paths in a row share it.
#[derive(Default)]
pub struct FolderCache {
    last: Option<OpenFolder>,
}

struct OpenFolder {
    path: PathBuf,
    handle: Dir,
}

impl FolderCache {
    /// As [`parent`].
    pub fn parent<'a>(&mut self, real: &'a Path) -> io::Result<(&Dir, &'a Path)> {
        let (parent, name) = split(real);
        let open = match self.last.take() {
            Some(last) if last.path.as_os_str() == parent.as_os_str() => last,
            _ => OpenFolder {
                path: parent.to_owned(),
                handle: folder(parent)?,
            },
        };
        Ok((&self.last.insert(open).handle, name))
    }
}

/// A path's parent and its last name. A root is `.` in itself.
fn split(real: &Path) -> (&Path, &Path) {
    match (real.parent(), real.file_name()) {
        (Some(parent), Some(name)) => (parent, Path::new(name)),
        _ => (real, Path::new(".")),
    }
}
