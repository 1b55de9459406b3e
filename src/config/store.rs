//! Longarm's own small files: owner-only, versioned, and replaced atomically.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::file_system::FileSystem;
use super::platform::Native;

/// A stored format. Raising `VERSION` needs a migration in [`decode`].
pub trait Stored: Serialize + DeserializeOwned {
    const VERSION: u32;
    /// Whether a write must survive a power cut.
    const DURABLE: bool = false;
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    value: T,
}

/// `value` as one line of JSON.
pub fn encode<T: Stored>(value: &T) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(&Versioned {
        version: T::VERSION,
        value,
    })?;
    line.push(b'\n');
    Ok(line)
}

pub fn decode<T: Stored>(bytes: &[u8]) -> io::Result<T> {
    let Versioned { version, value } = serde_json::from_slice(bytes)?;
    if version != T::VERSION {
        return Err(io::Error::other(format!(
            "its format is version {version}, which needs a newer Longarm"
        )));
    }
    Ok(value)
}

/// `None` when the file does not exist; an error when it is damaged.
pub fn read<T: Stored>(path: &Path) -> io::Result<Option<T>> {
    unless_missing(retry_while_locked(|| fs::read(path)))?
        .map(|bytes| decode(&bytes))
        .transpose()
}

pub fn write<T: Stored>(path: &Path, value: &T) -> io::Result<()> {
    swap_in(path, &encode(value)?, T::DURABLE)
}

/// For a file in some other format.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    swap_in(path, bytes, true)
}

fn swap_in(path: &Path, bytes: &[u8], is_durable: bool) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    if is_durable {
        file.as_file().sync_all()?;
    }
    // Unlike `persist`, this replaces a file that a reader has open, on most of Windows's file
    // systems. On the others, and for a reader that shares nothing, it waits.
    let staged = file.into_temp_path().keep()?;
    if let Err(error) = retry_while_locked(|| fs::rename(&staged, path)) {
        if let Err(cause) = fs::remove_file(&staged) {
            tracing::debug!("{} is left behind: {cause}", staged.display());
        }
        return Err(error);
    }
    if is_durable {
        sync_folder(folder)?;
    }
    Ok(())
}

/// Reads, changes and writes a file that other processes may change too.
pub fn update<T: Stored + Default, R>(
    path: &Path,
    change: impl FnOnce(&mut T) -> R,
) -> io::Result<R> {
    let _lock = lock_beside(path)?;
    let mut value = read(path)?.unwrap_or_default();
    let result = change(&mut value);
    write(path, &value)?;
    Ok(result)
}

/// The lock is on a file of its own, since a write replaces the file at `path`.
pub fn lock_beside(path: &Path) -> io::Result<File> {
    let file = open_lock_file(&path.with_extension("lock"))?;
    file.lock()?;
    Ok(file)
}

pub fn create_private_folder(folder: &Path) -> io::Result<()> {
    Native::private_folder().recursive(true).create(folder)
}

/// Options that create a file for the owner alone.
pub fn private_file() -> OpenOptions {
    Native::private_file()
}

/// Makes the folder's latest entries survive a power cut.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    Native::sync_folder(folder)
}

pub fn open_lock_file(path: &Path) -> io::Result<File> {
    private_file()
        .read(true)
        .write(true)
        .create(true)
        .open(path)
}

/// See [`FileSystem::retry_while_locked`].
pub fn retry_while_locked<T>(attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    Native::retry_while_locked(attempt)
}

/// Turns "not found" into `None`.
pub fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Deletes all but the `count` most recently written files of `folder`.
pub fn keep_newest(folder: &Path, count: usize) -> io::Result<()> {
    let mut files: Vec<_> = fs::read_dir(folder)?
        .flatten()
        .filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path())))
        .collect();
    files.sort_unstable();
    for (_, path) in files.iter().rev().skip(count) {
        fs::remove_file(path)?;
    }
    Ok(())
}
