//! What a program needs from a sandbox, and the wrapper that it gets.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::process;

/// What a sandboxed program needs from Longarm's state folder, which is otherwise hidden from it.
#[cfg_attr(windows, allow(dead_code, reason = "Windows has no sandbox"))]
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
#[derive(Clone)]
pub struct Wrapped {
    /// The words to put in front of the command line.
    pub prefix: Vec<OsString>,
    pub scratch: PathBuf,
    pub temp: PathBuf,
    pub terminal: Option<PathBuf>,
    /// Longarm's own binary.
    pub program: PathBuf,
}

impl Wrapped {
    /// For a wrapper that leaves every path where it is.
    pub fn in_place(prefix: Vec<OsString>, mounts: &SandboxMounts<'_>) -> Self {
        Self {
            prefix,
            scratch: mounts.scratch.to_owned(),
            temp: mounts.temp.to_owned(),
            terminal: mounts.terminal.map(Path::to_owned),
            program: process::own_program()
                .map(Path::to_owned)
                .unwrap_or_default(),
        }
    }
}
