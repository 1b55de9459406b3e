//! Opening a real path one name at a time, refusing every link on the way.

use std::fs::File;
use std::io;
use std::path::{Component, Path, PathBuf};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, Metadata, OpenOptions};

pub fn folder(real: &Path) -> io::Result<Dir> {
    // Where the kernel can do the whole walk, it is one call. The walk below also names the cause of a failure.
    #[cfg(target_os = "linux")]
    if let Ok(folder) = super::platform::open_folder_without_links(real) {
        return Ok(folder);
    }
    let root = real.ancestors().last().ok_or(io::ErrorKind::InvalidInput)?;
    let mut folder = Dir::open_ambient_dir(root, cap_std::ambient_authority())?;
    for component in real.components() {
        if let Component::Normal(name) = component {
            folder = folder.open_dir_nofollow(name)?;
        }
    }
    Ok(folder)
}

/// The folder that holds `real`, and its name there.
pub fn parent(real: &Path) -> io::Result<(Dir, &Path)> {
    let (parent, name) = split(real);
    Ok((folder(parent)?, name))
}

/// `None` when nothing is there. A link is described, not followed.
pub fn metadata(real: &Path) -> io::Result<Option<Metadata>> {
    crate::config::store::unless_missing(
        parent(real).and_then(|(folder, name)| folder.symlink_metadata(name)),
    )
}

pub fn file(real: &Path) -> io::Result<File> {
    let (folder, name) = parent(real)?;
    file_in(&folder, name, OpenOptions::new().read(true))
}

/// Opens a regular file. It does not block on a pipe that was swapped in.
pub fn file_in(folder: &Dir, name: &Path, options: &mut OpenOptions) -> io::Result<File> {
    let options = options.follow(FollowSymlinks::No).nonblock(true);
    let file = super::platform::despite_locks(|| folder.open_with(name, options))?.into_std();
    if file.metadata()?.is_file() {
        Ok(file)
    } else {
        Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            "it is not a regular file",
        ))
    }
}

/// Saves the walk from the root when many paths in a row share a folder.
#[derive(Default)]
pub struct LastFolder(Option<(PathBuf, Dir)>);

impl LastFolder {
    pub fn parent<'a>(&mut self, real: &'a Path) -> io::Result<(&Dir, &'a Path)> {
        let (parent, name) = split(real);
        let held = match self.0.take() {
            Some(held) if held.0.as_os_str() == parent.as_os_str() => held,
            _ => (parent.to_owned(), folder(parent)?),
        };
        Ok((&self.0.insert(held).1, name))
    }
}

fn split(real: &Path) -> (&Path, &Path) {
    match (real.parent(), real.file_name()) {
        (Some(parent), Some(name)) => (parent, Path::new(name)),
        _ => (real, Path::new(".")),
    }
}
