//! Starting programs on macOS.

use std::path::Path;
use std::process::Command;

use crate::desktop::backend::{Invocation, LaunchBackend};
use crate::failure::{Failure, failure};
use crate::process;

/// macOS's way of starting programs.
pub struct Launcher;

impl LaunchBackend for Launcher {
    /// A Mac's disk ignores letter case, so a search of PATH for the application Mail finds the
    /// command `mail`. A bare name must therefore be spelled as its file is.
    fn is_meant(name: &Path, program: &Path) -> bool {
        if name.components().count() > 1 {
            return true;
        }
        let Some(entries) = program.parent().and_then(|folder| folder.read_dir().ok()) else {
            return true;
        };
        entries
            .flatten()
            .any(|entry| entry.file_name() == name.as_os_str())
    }

    /// Any name is accepted here. `open` looks for the application, and fails if there is none.
    fn find_application(name: &Path, is_visible: bool) -> Option<Invocation> {
        // -g leaves it in the background, and -j hides it.
        let flags = if is_visible { "-a" } else { "-gja" };
        Some(Invocation {
            program: "/usr/bin/open".into(),
            arguments: [flags, name.to_str()?, "--args"].map(str::to_owned).into(),
        })
    }

    fn application_failure() -> Option<Failure> {
        Some(failure!(
            NotFound,
            "there is no such program, and macOS opened no application of that name. Give its \
             path, or its name as in /Applications."
        ))
    }

    fn detach(command: &mut Command, _is_visible: bool) {
        process::detach(command);
    }
}
