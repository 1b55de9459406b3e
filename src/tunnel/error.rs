//! Why a tunnel is down, and how soon trying again could help.

use std::time::Duration;

pub struct TunnelError {
    /// With its remedy.
    pub cause: String,
    /// Present when trying again soon cannot help.
    pub long_pause: Option<Duration>,
}

impl TunnelError {
    pub fn network(cause: impl std::fmt::Display) -> Self {
        Self {
            cause: format!("{cause}. Check the network; Longarm keeps trying."),
            long_pause: None,
        }
    }
}
