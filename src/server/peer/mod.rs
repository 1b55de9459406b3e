//! Who holds the other end of a loopback connection.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

pub use platform::identify;

use crate::process::{self, Pid};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peer {
    /// A program of this account that Longarm did not start.
    Owner,
    OwnChild,
    /// Of this account, but no process can be seen to hold the socket.
    Hidden,
    /// Another account, or a connection that is already closed.
    Stranger,
}

/// For a process of this account.
fn classify(pid: Pid) -> Peer {
    match process::is_own_descendant(pid) {
        Some(true) => Peer::OwnChild,
        Some(false) => Peer::Owner,
        None => Peer::Hidden,
    }
}
