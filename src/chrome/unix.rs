//! Chrome on Linux and macOS.

use std::io::{self, PipeReader, PipeWriter};
use std::path::{Path, PathBuf};
use std::process::Command;

use command_fds::{CommandFdExt, FdMapping};

pub fn usual_places() -> Vec<PathBuf> {
    let folders = [
        PathBuf::from("/Applications"),
        crate::config::user_home().join("Applications"),
    ];
    let bundles = ["Google Chrome", "Chromium", "Microsoft Edge"]
        .into_iter()
        .flat_map(|name| {
            folders
                .iter()
                .map(move |folder| folder.join(format!("{name}.app/Contents/MacOS/{name}")))
        });
    bundles
        .chain([Path::new("/opt/google/chrome/chrome").to_owned()])
        .collect()
}

/// Where the browser keeps the owner's own profiles. `program` is its path in lower case.
pub fn everyday_folder(program: &str) -> PathBuf {
    let (on_macos, on_linux) = match program {
        _ if program.contains("chromium") => ("Chromium", "chromium"),
        _ if program.contains("edge") => ("Microsoft Edge", "microsoft-edge"),
        _ => ("Google/Chrome", "google-chrome"),
    };
    let home = crate::config::user_home();
    match cfg!(target_os = "macos") {
        true => home.join("Library/Application Support").join(on_macos),
        false => std::env::var_os("XDG_CONFIG_HOME")
            .map_or(home.join(".config"), PathBuf::from)
            .join(on_linux),
    }
}

/// Chrome does not start as root with its sandbox on.
pub fn needs_no_sandbox() -> bool {
    rustix::process::geteuid().is_root()
}

/// Chrome reads commands from descriptor 3, and answers on 4.
pub fn spawn_with_pipes(
    mut command: Command,
    input: PipeReader,
    output: PipeWriter,
) -> io::Result<tokio::process::Child> {
    let pipes = [(input.into(), 3), (output.into(), 4)].map(|(parent_fd, child_fd)| FdMapping {
        parent_fd,
        child_fd,
    });
    command
        .fd_mappings(pipes.into())
        .map_err(io::Error::other)?;
    // Ctrl-C in the server's terminal must not reach Chrome before it has saved its cookies.
    crate::process::detach(&mut command);
    tokio::process::Command::from(command).spawn()
}
