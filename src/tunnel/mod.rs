//! Bringing remote requests in. A tunnel's connections are served in process; nothing forwards to the local port.

mod error;
pub mod ngrok;
pub mod openai;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", tag = "state")]
pub enum TunnelState {
    Off,
    Connecting,
    /// ngrok's URL, with no key in it, or the id of OpenAI's tunnel.
    Connected {
        address: String,
    },
    /// With the cause and its remedy.
    Reconnecting {
        cause: String,
    },
    /// It was never started.
    Failed {
        cause: String,
    },
}

impl TunnelState {
    /// OpenAI's tunnel has none.
    pub fn url(&self) -> Option<&str> {
        match self {
            Self::Connected { address } if address.contains("://") => Some(address),
            _ => None,
        }
    }
}

impl std::fmt::Display for TunnelState {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Off => formatter.write_str("off"),
            Self::Connecting => formatter.write_str("connecting"),
            Self::Connected { address } => write!(formatter, "connected at {address}"),
            Self::Reconnecting { cause } => write!(formatter, "reconnecting: {cause}"),
            Self::Failed { cause } => write!(formatter, "not running: {cause}"),
        }
    }
}
