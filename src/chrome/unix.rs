//! Chrome on Linux and macOS.

use std::io::{self, PipeReader, PipeWriter};
use std::path::{Path, PathBuf};
use std::process::Command;

use command_fds::{CommandFdExt, FdMapping};

pub fn usual_places() -> Vec<PathBuf> {
    let folders = [PathBuf::from("/Applications"), crate::config::user_home().join("Applications")];
    let bundles = ["Google Chrome", "Chromium", "Microsoft Edge"]
        .into_iter()
        .flat_map(|name| folders.iter().map(move |folder| folder.join(format!("{name}.app/Contents/MacOS/{name}"))));
    bundles.chain([Path::new("/opt/google/chrome/chrome").to_owned()]).collect()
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
    let pipes = [(input.into(), 3), (output.into(), 4)].map(|(parent_fd, child_fd)| FdMapping { parent_fd, child_fd });
    command.fd_mappings(pipes.into()).map_err(io::Error::other)?;
    // Ctrl-C in the server's terminal must not reach Chrome before it has saved its cookies.
    crate::process::detach(&mut command);
    tokio::process::Command::from(command).spawn()
}
