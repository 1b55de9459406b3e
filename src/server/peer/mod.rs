//! Who holds the other end of a loopback connection.
//!
//! Each system's file finds the process that holds the client's socket, as `lookup.rs` specifies.
//! [`identify`] then follows that process's parents, to see whether Longarm started it.
//!
//! All of this blocks. The only shared state is Linux's short list of recent clients.

mod lookup;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

use std::net::SocketAddr;

use self::lookup::{SocketHolder, SocketLookup};
use self::platform::Sockets;
use crate::process;

/// The kind of program at the other end of a loopback connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peer {
    /// A program of this account that Longarm did not start.
    Owner,
    /// A program that Longarm started, directly or not.
    OwnChild,
    /// A program of this account, but the system does not show which, or who started it.
    Hidden,
    /// Another account, or a connection that is already closed.
    Stranger,
}

pub fn identify(client: SocketAddr, server: SocketAddr) -> Peer {
    match Sockets::holder(client, server) {
        SocketHolder::Process(pid) => match process::is_own_descendant(pid) {
            Some(true) => Peer::OwnChild,
            Some(false) => Peer::Owner,
            None => Peer::Hidden,
        },
        SocketHolder::Hidden => Peer::Hidden,
        SocketHolder::Stranger => Peer::Stranger,
    }
}
