//! Modes, owners and extended attributes on Unix.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, Metadata, MetadataExt, OpenOptions, OpenOptionsExt};
use rustix::fs::{Access, AtFlags, XattrFlags, accessat, fgetxattr, flistxattr, fsetxattr};
use rustix::process::{getegid, geteuid, getgroups};

use super::node::Attributes;

pub fn attributes(metadata: &Metadata) -> Attributes {
    Attributes {
        mode: metadata.mode() & 0o7777,
        owner: Some((metadata.uid(), metadata.gid())),
    }
}

pub fn set_attributes(file: &File, attributes: Attributes) -> io::Result<()> {
    if let Some((user, group)) = attributes.owner {
        // Only root can give a file away. An edit of another user's file is made in place, and never comes here.
        let _ = fchown(file, Some(user), Some(group));
    }
    match file.set_permissions(Permissions::from_mode(attributes.mode)) {
        // Some file systems, such as FAT, have no modes.
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::Unsupported | io::ErrorKind::PermissionDenied
            ) =>
        {
            Ok(())
        }
        other => other,
    }
}

/// Keeps a file's content private until its mode has been set.
pub fn start_private(options: &mut OpenOptions) {
    options.mode(0o600);
}

/// Whether a new file renamed over this one could be the same in all but content.
pub fn is_replaceable(metadata: &Metadata) -> bool {
    let in_group = |group: u32| {
        getegid().as_raw() == group
            || getgroups().is_ok_and(|all| all.iter().any(|own| own.as_raw() == group))
    };
    metadata.nlink() == 1
        && (geteuid().is_root()
            || (metadata.uid() == geteuid().as_raw() && in_group(metadata.gid())))
}

/// Carries over access lists, labels and tags, as far as this user may set them.
pub fn copy_extended_attributes(from: &File, to: &File) {
    let mut names = vec![0; 4096];
    let length = flistxattr(from, &mut names[..]).unwrap_or(0);
    for name in names[..length]
        .split(|byte| *byte == 0)
        .filter(|name| !name.is_empty())
    {
        let mut value = vec![0; 64 * 1024];
        let _ = fgetxattr(from, name, &mut value[..])
            .and_then(|size| fsetxattr(to, name, &value[..size], XattrFlags::empty()));
    }
}

pub fn make_link(folder: &Dir, name: &Path, target: &Path) -> io::Result<()> {
    folder.symlink_contents(target, name)
}

pub fn sync_folder(folder: &Dir) -> io::Result<()> {
    match folder.open(".").and_then(|handle| handle.sync_all()) {
        // Network file systems may not sync folders, and a folder may be writable but not readable.
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::InvalidInput
                    | io::ErrorKind::Unsupported
                    | io::ErrorKind::PermissionDenied
            ) =>
        {
            Ok(())
        }
        other => other,
    }
}

/// macOS finds a name in any letter case and Unicode form, so there a path is judged as the disk spells it.
pub fn settle_spelling(path: PathBuf) -> io::Result<PathBuf> {
    if !cfg!(target_os = "macos") {
        return Ok(path);
    }
    Ok(match (path.parent(), path.file_name()) {
        // Rules fold ASCII themselves, and a move may be meant to change only a name's case.
        (Some(parent), Some(name)) if path.is_symlink() || name.is_ascii() => {
            crate::gate::real_spelling(parent).join(name)
        }
        _ => crate::gate::real_spelling(&path),
    })
}

pub fn check_writable(folder: &Dir, name: &Path) -> io::Result<()> {
    Ok(accessat(folder, name, Access::WRITE_OK, AtFlags::empty())?)
}

#[cfg(target_os = "linux")]
pub fn open_folder_without_links(real: &Path) -> io::Result<Dir> {
    use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    Ok(openat2(CWD, real, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?.into())
}

/// No lock keeps a file from being opened or renamed here.
pub fn despite_locks<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    attempt()
}
