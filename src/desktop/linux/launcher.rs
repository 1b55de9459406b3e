//! Starting programs on Linux.

use std::path::Path;
use std::process::Command;

use super::session;
use crate::desktop::backend::{Invocation, LaunchBackend, Variables};
use crate::process;

/// Linux's way of starting programs.
pub struct Launcher;

impl LaunchBackend for Launcher {
    /// Here every application is a program on PATH.
    fn find_application(_name: &Path, _is_visible: bool) -> Option<Invocation> {
        None
    }

    fn detach(command: &mut Command, _is_visible: bool) {
        process::detach(command);
    }

    async fn session_variables() -> Variables {
        session::variables().await
    }
}
