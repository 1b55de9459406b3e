//! Bringing remote requests in. A tunnel's connections are served in process; nothing forwards to the local port.

pub mod ngrok;
mod remedy;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", tag = "state")]
pub enum TunnelState {
    Off,
    Connecting,
    /// The address has no key in it.
    Connected {
        address: String,
    },
    /// With the cause and its remedy.
    Reconnecting {
        cause: String,
    },
}

impl std::fmt::Display for TunnelState {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Off => formatter.write_str("off"),
            Self::Connecting => formatter.write_str("connecting to ngrok"),
            Self::Connected { address } => write!(formatter, "connected at {address}"),
            Self::Reconnecting { cause } => write!(formatter, "reconnecting: {cause}"),
        }
    }
}
