//! This process: its program, signals, limits and terminal.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::LazyLock;

use super::platform::Control;
use super::system::ProcessControl;

/// This program's path as it was at the first call. After an upgrade, the system would name a
/// deleted file.
pub fn own_program() -> io::Result<&'static Path> {
    static PROGRAM: LazyLock<Option<PathBuf>> =
        LazyLock::new(|| std::env::current_exe().and_then(dunce::canonicalize).ok());
    PROGRAM
        .as_deref()
        .ok_or_else(|| io::Error::other("Longarm cannot find its own program"))
}

/// A path of this program that also leads to its next version. Homebrew installs each version in a
/// folder of its own, and deletes the last one.
pub fn lasting_program() -> io::Result<PathBuf> {
    let program = own_program()?;
    let linked = homebrew_link(program).filter(|link| link.exists());
    Ok(linked.unwrap_or_else(|| program.to_owned()))
}

/// `PREFIX/opt/NAME/REST` for `PREFIX/Cellar/NAME/VERSION/REST`.
fn homebrew_link(program: &Path) -> Option<PathBuf> {
    let cellar = program.ancestors().find(|up| up.ends_with("Cellar"))?;
    let mut below = program.strip_prefix(cellar).ok()?.components();
    let name = below.next()?;
    let _version = below.next()?;
    Some(cellar.with_file_name("opt").join(name).join(below))
}

/// Whether a program that is started from here can show a window.
pub fn has_desktop() -> bool {
    let is_set = |name: &str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    if cfg!(target_os = "linux") {
        is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")
    } else {
        !is_set("SSH_CONNECTION")
    }
}

/// See [`ProcessControl::prepare_self`].
pub fn prepare_self() {
    Control::prepare_self();
}

/// See [`ProcessControl::told_to_stop`].
pub fn told_to_stop() -> io::Result<impl Future<Output = ()>> {
    Control::told_to_stop()
}

/// See [`ProcessControl::owns_terminal`].
pub fn owns_terminal() -> bool {
    Control::owns_terminal()
}

/// See [`ProcessControl::limit_own_memory`].
pub fn limit_own_memory(bytes: u64) -> io::Result<()> {
    Control::limit_own_memory(bytes)
}

/// See [`ProcessControl::raise_file_limit`].
pub fn raise_file_limit() -> io::Result<()> {
    Control::raise_file_limit()
}

/// See [`ProcessControl::become_command`].
pub fn become_command(command: &mut Command) -> io::Result<ExitCode> {
    Control::become_command(command)
}
