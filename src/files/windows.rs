//! Attributes, spellings and locked files on Windows.

use std::fs::File;
use std::io;
use std::path::{Component, Path, PathBuf, Prefix};

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, Metadata, OpenOptions};

use super::file_system::{Attributes, FileSystem, RenameKind};
use crate::config::plain_spelling;
use crate::gate::real_spelling;

/// The file system of Windows.
pub struct Native;

impl FileSystem for Native {
    /// The read-only flag is kept as a Unix mode.
    fn attributes(metadata: &Metadata) -> Attributes {
        let is_read_only = metadata.permissions().readonly();
        Attributes {
            mode: if is_read_only { 0o444 } else { 0o666 },
            owner: None,
        }
    }

    fn set_attributes(file: &File, attributes: Attributes) -> io::Result<()> {
        let metadata = file.metadata()?;
        let is_writable = attributes.mode & 0o200 != 0;
        if metadata.is_dir() || is_writable {
            return Ok(());
        }
        let mut permissions = metadata.permissions();
        permissions.set_readonly(true);
        file.set_permissions(permissions)
    }

    /// Nothing to carry over, since files are edited in place.
    fn copy_extended_attributes(_: &File, _: &File) {}

    /// A new file takes its folder's access list.
    fn create_as_private(_: &mut OpenOptions) {}

    /// A new file would lose this one's access list and streams, so every edit is made in place.
    fn is_replaceable(_: &Metadata) -> bool {
        false
    }

    fn check_writable(folder: &Dir, name: &Path) -> io::Result<()> {
        let metadata = folder.symlink_metadata(name)?;
        if metadata.is_file() && metadata.permissions().readonly() {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        Ok(())
    }

    fn make_link(folder: &Dir, name: &Path, target: &Path) -> io::Result<()> {
        folder.symlink(target, name)
    }

    fn rename(_: &Dir, _: &Path, _: &Dir, _: &Path, _: RenameKind) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// NTFS journals its own folder entries, and has no call to flush them.
    fn sync_folder(_: &Dir) -> io::Result<()> {
        Ok(())
    }

    /// Expands short names, such as `PROGRA~1`.
    fn normalize_spelling(path: PathBuf) -> io::Result<PathBuf> {
        let path = plain_spelling(path);
        if !path.is_absolute() || !path.components().all(is_ordinary) {
            let cause = "it is a network path, lacks the slash after its drive, names a stream or \
                         a device such as NUL, or has a name that ends with a dot or a space";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
        }
        Ok(match (path.parent(), path.file_name()) {
            (Some(parent), Some(name))
                if path.is_symlink() || !name.to_string_lossy().contains('~') =>
            {
                real_spelling(parent).join(name)
            }
            _ => real_spelling(&path),
        })
    }

    fn open_folder_directly(_: &Path) -> Option<Dir> {
        None
    }
}

/// Whether Windows takes this part of a path to mean just what it says.
fn is_ordinary(component: Component<'_>) -> bool {
    match component {
        Component::Prefix(prefix) => matches!(prefix.kind(), Prefix::Disk(_)),
        Component::Normal(name) => name.to_str().is_some_and(|name| {
            !name.contains(':') && !name.ends_with(['.', ' ']) && !is_device(name)
        }),
        _ => true,
    }
}

/// A device's name means the device with any extension too.
fn is_device(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name);
    let stem = stem.trim_end().to_ascii_uppercase();
    let port = stem
        .strip_prefix("COM")
        .or(stem.strip_prefix("LPT"))
        .and_then(|number| number.parse::<char>().ok());
    port.is_some_and(|number| "123456789¹²³".contains(number))
        || ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"].contains(&stem.as_str())
}
