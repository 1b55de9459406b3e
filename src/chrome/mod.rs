//! Starting Chrome, and talking to it. It listens on no port, so no other program can drive it.

mod connection;
mod everyday;
mod keys;
mod launch;
mod mouse;
mod program;
mod relay;

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

pub use connection::{CdpSession, Event};
pub use everyday::everyday_profile;
pub use keys::Chord;
pub use launch::{Chrome, plain_command};
pub use mouse::Point;
pub use program::find_program;
