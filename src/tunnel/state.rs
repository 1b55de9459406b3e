//! How a tunnel is doing, as the owner sees it.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Whether the tunnel is up, and if not, why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", tag = "state")]
pub enum TunnelState {
    Off,
    Connecting,
    /// The address is ngrok's URL, with no key in it, or the id of OpenAI's tunnel.
    Connected {
        address: String,
    },
    /// It is down, and will be tried again. The cause includes its remedy.
    Reconnecting {
        cause: String,
    },
    /// It could not be started, and will not be tried again.
    Failed {
        cause: String,
    },
}

impl TunnelState {
    /// The public URL, while connected. OpenAI's tunnel has none.
    pub fn url(&self) -> Option<&str> {
        match self {
            Self::Connected { address } if address.contains("://") => Some(address),
            _ => None,
        }
    }
}

impl fmt::Display for TunnelState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Off => formatter.write_str("off"),
            Self::Connecting => formatter.write_str("connecting"),
            Self::Connected { address } => write!(formatter, "connected at {address}"),
            Self::Reconnecting { cause } => write!(formatter, "reconnecting: {cause}"),
            Self::Failed { cause } => write!(formatter, "not running: {cause}"),
        }
    }
}
