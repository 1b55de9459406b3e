//! Windows has no sandbox that Longarm can use.

use std::path::PathBuf;
use std::{fmt, io};

use super::{SandboxMounts, SandboxPaths, Wrapped};

pub const LIMITS: &str = "";

pub fn shared_temp() -> Vec<PathBuf> {
    Vec::new()
}

#[derive(Debug)]
pub enum Sandbox {}

impl Sandbox {
    pub(super) fn probe() -> Result<Self, String> {
        Err("Longarm has no sandbox on Windows; WSL2 has one".to_owned())
    }

    pub(super) fn wrap(&self, _: &SandboxPaths, _: &SandboxMounts<'_>) -> io::Result<Wrapped> {
        match *self {}
    }
}

impl fmt::Display for Sandbox {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {}
    }
}
