//! What a program needs from a sandbox, and the wrapper that it gets.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// What a sandboxed program needs from Longarm's state folder, which is otherwise hidden from it.
pub struct SandboxMounts<'a> {
    /// A folder that the program can read.
    pub scratch: &'a Path,
    /// The names of the files in `scratch` that it can write too.
    pub writable_files: &'a [&'a str],
    /// Its temporary folder.
    pub temp: &'a Path,
    /// The device of its terminal.
    pub terminal: Option<&'a Path>,
}

/// A wrapper for a command line, and where each of the [`SandboxMounts`] appears inside it.
pub struct Wrapped {
    /// The words to put in front of the command line.
    pub prefix: Vec<OsString>,
    pub scratch: PathBuf,
    pub temp: PathBuf,
    pub terminal: Option<PathBuf>,
    pub guards: Guards,
}

/// The files that a sandbox guards by mounting over them. Replacing one from outside takes its
/// mount away.
#[derive(Default)]
pub struct Guards(Vec<GuardedFile>);

struct GuardedFile {
    path: PathBuf,
    /// Tells the file from a replacement. An inode number would not: a file that is replaced twice
    /// often gets its first one back.
    created: Option<SystemTime>,
}

impl Wrapped {
    /// For a wrapper that leaves every path where it is.
    pub fn in_place(prefix: Vec<OsString>, mounts: &SandboxMounts<'_>) -> Self {
        Self {
            prefix,
            scratch: mounts.scratch.to_owned(),
            temp: mounts.temp.to_owned(),
            terminal: mounts.terminal.map(Path::to_owned),
            guards: Guards::default(),
        }
    }
}

impl Guards {
    /// Notes the files that are at `paths` now.
    #[cfg(target_os = "linux")]
    pub(super) fn over<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> Self {
        let files = paths.map(|path| GuardedFile {
            path: path.clone(),
            created: creation_time(path),
        });
        Self(files.collect())
    }

    /// Whether every file is still the one that was mounted over.
    pub fn hold(&self) -> bool {
        self.0
            .iter()
            .all(|file| creation_time(&file.path) == file.created)
    }
}

fn creation_time(path: &Path) -> Option<SystemTime> {
    let metadata = path.metadata().ok()?;
    match metadata.created() {
        Ok(created) => Some(created),
        // Not every file system records it. A folder's time of change would move with each entry.
        Err(_) if metadata.is_file() => metadata.modified().ok(),
        Err(_) => None,
    }
}
