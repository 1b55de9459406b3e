//! A sandbox that outlives its programs, so that all of a chat's shells can be in the same one.

#[cfg(unix)]
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::paths::SandboxPaths;
use crate::process::Pid;

/// A running sandbox. It ends, with all that is in it, when it is dropped.
#[cfg_attr(windows, allow(dead_code, reason = "Windows has no sandbox"))]
pub trait Container: Send + Sync {
    /// Whether the guards that were last applied are all still in place.
    fn is_intact(&self) -> bool;

    /// Confines the programs in it to `paths` from now on. Fails if it cannot be changed so.
    fn apply(&self, paths: &SandboxPaths) -> io::Result<()>;

    /// How a program outside reaches what is at the absolute path `inside`.
    fn path_from_outside(&self, inside: &Path) -> PathBuf;

    /// Starts a shell below a keeper of its own.
    fn spawn(&self, request: SpawnRequest) -> io::Result<Spawned>;

    /// Starts to end it, whatever its programs do about that.
    fn end(&self);
}

/// A shell to start in a container. The paths are as it sees them.
#[derive(Serialize, Deserialize)]
pub struct SpawnRequest {
    pub terminal: PathBuf,
    pub folder: OsString,
    pub command_line: Vec<OsString>,
    pub environment: Vec<(OsString, OsString)>,
}

/// A shell that runs in a container.
#[cfg_attr(windows, allow(dead_code, reason = "Windows has no sandbox"))]
pub struct Spawned {
    /// As the server numbers it. There is none if the shell has ended already.
    pub keeper: Option<Pid>,
    /// Blocks until the keeper has ended. Gives its status, unless it was killed.
    pub wait: Box<dyn FnOnce() -> Option<i32> + Send>,
}

impl SpawnRequest {
    #[cfg(unix)]
    pub fn new(
        terminal: &Path,
        folder: &Path,
        command_line: Vec<OsString>,
        environment: &BTreeMap<OsString, OsString>,
    ) -> Self {
        Self {
            terminal: terminal.to_owned(),
            folder: folder.into(),
            command_line,
            environment: environment.clone().into_iter().collect(),
        }
    }
}
