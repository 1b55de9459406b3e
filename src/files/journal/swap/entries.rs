//! Creating, renaming and deleting the entries that a swap works with.

use std::fs::File;
use std::io;
use std::path::Path;

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsMaybeDirExt};
use cap_std::fs::OpenOptions;

use super::conflict::changed;
use crate::config::store::retry_while_locked;
use crate::files::file_system::{Attributes, FileSystem, RenameKind};
use crate::files::handles::{self, exists};
use crate::files::node::Node;
use crate::files::platform::Native;
use crate::files::source::Source;

/// Creates a file from `source`. Fails if that does not give the `planned` content.
pub fn create_file(real: &Path, source: &Source, planned: &Node) -> io::Result<File> {
    let (folder, name) = handles::parent(real)?;
    let mut options = OpenOptions::new();
    if planned.attributes().is_some() {
        Native::create_as_private(&mut options);
    }
    let mut file = handles::file_in(&folder, name, options.write(true).create_new(true))?;
    let copied = source.copy_to(&mut file)?;
    if !planned.is_file_with(&copied) {
        return Err(match source {
            Source::Path(original) => changed(original),
            _ => io::Error::other("its source changed while it was being copied"),
        });
    }
    if let Some(attributes) = planned.attributes() {
        Native::set_attributes(&file, attributes)?;
    }
    Ok(file)
}

/// Syncs a folder that has all its entries, and sets its attributes.
pub fn finish_folder(real: &Path, attributes: Option<Attributes>) -> io::Result<()> {
    let (parent, name) = handles::parent(real)?;
    Native::sync_folder(&parent.open_dir_nofollow(name)?)?;
    match attributes {
        Some(attributes) => set_folder_attributes(real, attributes),
        None => Ok(()),
    }
}

/// Fails if something is at `to`.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    match rename_atomically(from, to, RenameKind::NoReplace) {
        Ok(true) => return Ok(()),
        Ok(false) if !exists(to)? => {}
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
        _ => return Err(changed(to)),
    }
    let (old_folder, old_name) = handles::parent(from)?;
    let (new_folder, new_name) = handles::parent(to)?;
    retry_while_locked(|| old_folder.rename(old_name, &new_folder, new_name))
}

/// Gives false, having done nothing, where the file system has no such rename.
pub fn rename_atomically(from: &Path, to: &Path, kind: RenameKind) -> io::Result<bool> {
    let (old_folder, old_name) = handles::parent(from)?;
    let (new_folder, new_name) = handles::parent(to)?;
    match Native::rename(&old_folder, old_name, &new_folder, new_name, kind) {
        Err(error) if error.kind() == io::ErrorKind::Unsupported => Ok(false),
        other => other.map(|()| true),
    }
}

/// Deletes whatever is at `real`, if anything is, read-only folders included.
pub fn remove(real: &Path) -> io::Result<()> {
    let Some(metadata) = handles::metadata(real)? else {
        return Ok(());
    };
    let (folder, name) = handles::parent(real)?;
    if !metadata.is_dir() {
        return retry_while_locked(|| folder.remove_file_or_symlink(name));
    }
    match retry_while_locked(|| folder.remove_dir_all(name)) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            make_folders_writable(real)?;
            folder.remove_dir_all(name)
        }
        other => other,
    }
}

fn make_folders_writable(root: &Path) -> io::Result<()> {
    let writable = Attributes {
        mode: 0o700,
        owner: None,
    };
    let mut pending = vec![root.to_owned()];
    while let Some(folder) = pending.pop() {
        set_folder_attributes(&folder, writable)?;
        for entry in handles::entries(&folder)? {
            let entry = entry?;
            if entry.metadata()?.is_dir() {
                pending.push(folder.join(entry.file_name()));
            }
        }
    }
    Ok(())
}

fn set_folder_attributes(real: &Path, attributes: Attributes) -> io::Result<()> {
    let (parent, name) = handles::parent(real)?;
    let mut options = OpenOptions::new();
    options
        .read(true)
        .maybe_dir(true)
        .follow(FollowSymlinks::No);
    let handle = parent.open_with(name, &options)?;
    Native::set_attributes(&handle.into_std(), attributes)
}
