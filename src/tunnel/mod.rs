//! Bringing remote requests in, through ngrok or through OpenAI's tunnel.
//!
//! Either tunnel is one `run` future, which connects outwards, keeps reconnecting, and serves the
//! router that it is given. Requests are served in process; nothing forwards to the local port.
//!
//! The caller owns that future, and follows its progress as a [`TunnelState`] on a watch channel.

mod error;
pub mod ngrok;
pub mod openai;
mod state;

pub use self::state::TunnelState;
