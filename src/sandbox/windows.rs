//! Windows has no sandbox that Longarm can use.

use std::{fmt, io};

use super::backend::Backend;
use super::paths::SandboxPaths;
use super::wrapped::{SandboxMounts, Wrapped};

/// A type with no values, since there is never a sandbox.
#[derive(Debug)]
pub enum Sandbox {}

impl Backend for Sandbox {
    fn probe() -> Result<Self, String> {
        Err("Longarm has no sandbox on Windows; WSL2 has one".to_owned())
    }

    fn wrap(&self, _: &SandboxPaths, _: &SandboxMounts<'_>) -> io::Result<Wrapped> {
        match *self {}
    }
}

impl Sandbox {
    pub fn has_own_tmp(&self) -> bool {
        match *self {}
    }

    pub fn guards_protected_paths(&self) -> bool {
        match *self {}
    }
}

impl fmt::Display for Sandbox {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {}
    }
}
