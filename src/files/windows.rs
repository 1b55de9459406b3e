//! Attributes and spellings on Windows.

use std::fs::File;
use std::io;
use std::path::{Component, Path, PathBuf, Prefix};

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, Metadata, OpenOptions};

use super::node::Attributes;

pub fn attributes(metadata: &Metadata) -> Attributes {
    Attributes {
        mode: if metadata.permissions().readonly() {
            0o444
        } else {
            0o666
        },
        owner: None,
    }
}

pub fn set_attributes(file: &File, attributes: Attributes) -> io::Result<()> {
    let metadata = file.metadata()?;
    if metadata.is_dir() || attributes.mode & 0o200 != 0 {
        return Ok(());
    }
    let mut permissions = metadata.permissions();
    permissions.set_readonly(true);
    file.set_permissions(permissions)
}

/// A new file takes its folder's access list.
pub fn start_private(_: &mut OpenOptions) {}

/// A new file would lose this one's access list and streams, so every edit is made in place.
pub fn is_replaceable(_: &Metadata) -> bool {
    false
}

/// Nothing to carry over, since files are edited in place.
pub fn copy_extended_attributes(_: &File, _: &File) {}

pub fn make_link(folder: &Dir, name: &Path, target: &Path) -> io::Result<()> {
    folder.symlink(target, name)
}

/// NTFS journals its own folder entries, and has no call to flush them.
pub fn sync_folder(_: &Dir) -> io::Result<()> {
    Ok(())
}

/// Refuses the spellings under which a file could slip past a rule, and expands short names.
pub fn settle_spelling(path: PathBuf) -> io::Result<PathBuf> {
    let path = crate::config::plain_spelling(path);
    let is_plain = |component: Component<'_>| match component {
        Component::Prefix(prefix) => matches!(prefix.kind(), Prefix::Disk(_)),
        Component::Normal(name) => name.to_str().is_some_and(|name| {
            !name.contains(':') && !name.ends_with(['.', ' ']) && !is_device(name)
        }),
        _ => true,
    };
    if !path.is_absolute() || !path.components().all(is_plain) {
        let cause = "it is a network path, lacks the slash after its drive, names a stream or a device such as NUL, or \
                     has a name that ends with a dot or a space";
        return Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
    }
    Ok(match (path.parent(), path.file_name()) {
        (Some(parent), Some(name))
            if path.is_symlink() || !name.to_string_lossy().contains('~') =>
        {
            crate::gate::real_spelling(parent).join(name)
        }
        _ => crate::gate::real_spelling(&path),
    })
}

/// Virus scanners and indexers hold a file for a moment after it changes.
pub fn despite_locks<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    const DENIED_OR_LOCKED: [i32; 3] = [5, 32, 33];
    for pause in [10, 20, 50, 100, 200, 400, 800] {
        match attempt() {
            Err(error)
                if error
                    .raw_os_error()
                    .is_some_and(|code| DENIED_OR_LOCKED.contains(&code)) =>
            {
                std::thread::sleep(std::time::Duration::from_millis(pause));
            }
            other => return other,
        }
    }
    attempt()
}

/// With any extension too.
fn is_device(name: &str) -> bool {
    let stem = name
        .split('.')
        .next()
        .unwrap_or(name)
        .trim_end()
        .to_ascii_uppercase();
    let port = stem
        .strip_prefix("COM")
        .or(stem.strip_prefix("LPT"))
        .and_then(|number| number.parse::<char>().ok());
    port.is_some_and(|number| "123456789¹²³".contains(number))
        || ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"].contains(&stem.as_str())
}

pub fn check_writable(folder: &Dir, name: &Path) -> io::Result<()> {
    let metadata = folder.symlink_metadata(name)?;
    if metadata.is_file() && metadata.permissions().readonly() {
        Err(io::ErrorKind::PermissionDenied.into())
    } else {
        Ok(())
    }
}
