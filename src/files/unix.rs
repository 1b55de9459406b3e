//! Modes, owners and extended attributes on Unix.

use std::fs::{File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, Metadata, MetadataExt, OpenOptions, OpenOptionsExt};
use rustix::fs::{
    Access, AtFlags, RenameFlags, XattrFlags, accessat, fgetxattr, flistxattr, fsetxattr,
    renameat_with,
};
use rustix::io::Errno;
use rustix::process::{getegid, geteuid, getgroups};

use super::file_system::{Attributes, FileSystem, RenameKind};
use crate::gate::real_spelling;

/// The file system of Linux or macOS.
pub struct Native;

impl FileSystem for Native {
    fn attributes(metadata: &Metadata) -> Attributes {
        Attributes {
            mode: metadata.mode() & 0o7777,
            owner: Some((metadata.uid(), metadata.gid())),
        }
    }

    fn set_attributes(file: &File, attributes: Attributes) -> io::Result<()> {
        // Only root can give a file away. An edit of another user's file is made in place, and
        // never comes here.
        if let Some((user, group)) = attributes.owner
            && let Err(error) = fchown(file, Some(user), Some(group))
        {
            tracing::debug!("cannot set a file's owner: {error}");
        }
        // Some file systems, such as FAT, have no modes.
        ignoring(
            &[ErrorKind::Unsupported, ErrorKind::PermissionDenied],
            file.set_permissions(Permissions::from_mode(attributes.mode)),
        )
    }

    fn copy_extended_attributes(from: &File, to: &File) {
        let mut names = vec![0; 4096];
        let length = flistxattr(from, &mut names[..]).unwrap_or(0);
        let names = names[..length].split(|byte| *byte == 0);
        for name in names.filter(|name| !name.is_empty()) {
            let mut value = vec![0; 64 * 1024];
            let copied = fgetxattr(from, name, &mut value[..])
                .and_then(|size| fsetxattr(to, name, &value[..size], XattrFlags::empty()));
            if let Err(error) = copied {
                tracing::debug!("cannot copy an extended attribute: {error}");
            }
        }
    }

    fn create_as_private(options: &mut OpenOptions) {
        options.mode(0o600);
    }

    fn is_replaceable(metadata: &Metadata) -> bool {
        let user = geteuid();
        let can_keep_owner =
            user.is_root() || (metadata.uid() == user.as_raw() && is_in_group(metadata.gid()));
        metadata.nlink() == 1 && can_keep_owner
    }

    fn check_writable(folder: &Dir, name: &Path) -> io::Result<()> {
        Ok(accessat(folder, name, Access::WRITE_OK, AtFlags::empty())?)
    }

    fn make_link(folder: &Dir, name: &Path, target: &Path) -> io::Result<()> {
        folder.symlink_contents(target, name)
    }

    fn rename(
        old_folder: &Dir,
        old_name: &Path,
        new_folder: &Dir,
        new_name: &Path,
        kind: RenameKind,
    ) -> io::Result<()> {
        let flags = match kind {
            RenameKind::NoReplace => RenameFlags::NOREPLACE,
            RenameKind::Exchange => RenameFlags::EXCHANGE,
        };
        // Some containers answer a call that they do not know as if it were forbidden.
        let unsupported = [Errno::INVAL, Errno::NOSYS, Errno::NOTSUP, Errno::PERM];
        match renameat_with(old_folder, old_name, new_folder, new_name, flags) {
            Err(error) if unsupported.contains(&error) => Err(ErrorKind::Unsupported.into()),
            other => Ok(other?),
        }
    }

    fn sync_folder(folder: &Dir) -> io::Result<()> {
        // Network file systems may not sync folders, and a folder may be writable but not readable.
        ignoring(
            &[
                ErrorKind::InvalidInput,
                ErrorKind::Unsupported,
                ErrorKind::PermissionDenied,
            ],
            folder.open(".").and_then(|handle| handle.sync_all()),
        )
    }

    /// macOS finds a name in any letter case and Unicode form, so there a path is judged as the
    /// disk spells it.
    fn normalize_spelling(path: PathBuf) -> io::Result<PathBuf> {
        if !cfg!(target_os = "macos") {
            return Ok(path);
        }
        Ok(match (path.parent(), path.file_name()) {
            // Rules fold ASCII themselves, and a move may be meant to change only a name's case.
            (Some(parent), Some(name)) if path.is_symlink() || name.is_ascii() => {
                real_spelling(parent).join(name)
            }
            _ => real_spelling(&path),
        })
    }

    #[cfg(target_os = "linux")]
    fn open_folder_directly(real: &Path) -> Option<Dir> {
        use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let folder = openat2(CWD, real, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS).ok()?;
        Some(folder.into())
    }

    #[cfg(not(target_os = "linux"))]
    fn open_folder_directly(_: &Path) -> Option<Dir> {
        None
    }
}

fn is_in_group(group: u32) -> bool {
    getegid().as_raw() == group
        || getgroups().is_ok_and(|all| all.iter().any(|own| own.as_raw() == group))
}

fn ignoring(harmless: &[ErrorKind], result: io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if harmless.contains(&error.kind()) => Ok(()),
        other => other,
    }
}
