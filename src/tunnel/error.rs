//! Why a tunnel is down, and how soon trying again could help.

use std::time::Duration;

/// A failure to open a tunnel, or to keep it open.
pub struct TunnelError {
    /// For the owner, with its remedy.
    pub cause: String,
    /// How long to wait, when trying again soon cannot help.
    pub long_pause: Option<Duration>,
}

impl TunnelError {
    /// A failure that may pass by itself.
    pub fn network(cause: impl std::fmt::Display) -> Self {
        Self {
            cause: format!("{cause}. Check the network; Longarm keeps trying."),
            long_pause: None,
        }
    }
}
