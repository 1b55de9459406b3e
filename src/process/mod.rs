//! Child processes: finding a tree of them, ending it, and running short helpers within bounds.

mod helper;
#[cfg(unix)]
pub mod keeper;
#[cfg(unix)]
pub mod tree;

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "portable.rs")]
mod table;

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

pub use helper::run_helper;
pub use platform::{
    become_command, detach, limit_own_memory, owns_terminal, prepare_self, raise_file_limit,
    spawn_detached, told_to_stop,
};
#[cfg(target_os = "linux")]
pub use table::{all_pids, lower_thread_priority, status, work_done};
#[cfg(windows)]
pub use {platform::leave_console, table::parent};

pub type Pid = u32;

/// This program's path as it was at start; after an upgrade the system would report a deleted file.
pub fn own_program() -> io::Result<&'static Path> {
    static PROGRAM: LazyLock<Option<PathBuf>> =
        LazyLock::new(|| std::env::current_exe().and_then(dunce::canonicalize).ok());
    PROGRAM
        .as_deref()
        .ok_or_else(|| io::Error::other("Longarm cannot find its own program"))
}

/// Whether this process started `pid`, directly or not. `None` when the line of parents cannot be followed.
pub fn is_own_descendant(mut pid: Pid) -> Option<bool> {
    // Windows keeps the ids of dead parents, so a line can loop.
    for _ in 0..256 {
        match table::parent(pid)? {
            0 => return Some(false),
            parent if parent == std::process::id() => return Some(true),
            parent => pid = parent,
        }
    }
    None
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
