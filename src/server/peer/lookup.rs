//! What each system must be able to say about a loopback connection.

use std::net::SocketAddr;

use crate::process::Pid;

/// A system's way from a TCP connection to the process at its other end.
pub trait SocketLookup {
    /// Who holds the socket at `client` that is connected to `server`. This may block. When the
    /// account cannot be established, the answer is [`SocketHolder::Stranger`].
    fn holder(client: SocketAddr, server: SocketAddr) -> SocketHolder;
}

/// What the system shows of a socket's holder.
pub enum SocketHolder {
    /// A process of this account.
    Process(Pid),
    /// The socket is this account's, but no process can be seen to hold it.
    #[cfg_attr(
        not(target_os = "linux"),
        allow(dead_code, reason = "only Linux names a socket's account")
    )]
    Hidden,
    /// The socket is another account's, or is closed.
    Stranger,
}
