//! Starting Chrome, and talking to it in the Chrome DevTools Protocol (CDP).
//!
//! [`Chrome::launch`] starts a Chrome that takes commands over a pair of pipes. It listens on no
//! port, so no other program can drive it. [`Chrome::attach`] instead connects by WebSocket to a
//! Chrome that the owner started. Either way, a [`CdpSession`] sends commands and gets their typed
//! replies, and a callback gets each [`Event`].
//!
//! Commands are chromiumoxide's types, and so are the replies that hold only plain values. Events
//! and the other replies are small structs of our own, since chromiumoxide's reject any enum value
//! that is newer than they are. Its page driver is not used: it would attach to every tab of the
//! owner's Chrome.
//!
//! One task for each Chrome owns the transport, matches replies to commands and runs the callback,
//! which therefore must not block. A launched Chrome also has a thread for each pipe, and a task
//! that drains its standard error.

mod event;
mod keys;
mod launch;
mod mouse;
mod network_event;
mod profiles;
mod program;
mod script;
mod session;
mod system;
mod transport;
mod tree_parts;

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

pub use event::{
    ConsoleCall, DownloadBegin, DownloadProgress, DownloadState, Event, EventKind, FrameInfo,
    LogEntry, PausedRequest, TargetInfo,
};
pub use keys::Chord;
pub use launch::{Chrome, plain_command};
pub use mouse::{ClickKind, Point};
pub use network_event::{
    Headers, NetworkEvent, RequestSent, ResponseReceived, WebSocketFrame, WireHeaders,
};
pub use profiles::everyday_profile;
pub use program::find_program;
pub use script::{ExceptionDetails, RemoteObject, ScriptReply};
pub use session::CdpSession;

/// Is called before a long page is read, so that [`release_memory`] can give all of it back.
pub fn keep_no_big_blocks() {
    <platform::Native as system::System>::keep_no_big_blocks();
}

/// Gives the system back the memory that reading a long page took.
pub fn release_memory() {
    <platform::Native as system::System>::release_memory();
}
