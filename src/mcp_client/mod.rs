//! Longarm as an MCP client: of the owner's other servers, and of a Longarm on another machine.
//!
//! A [`Pool`] opens a [`Connection`] on first use, replaces one that has died or hung, and closes
//! one that is idle. `connection.rs` speaks the protocol through `rmcp`, and `program.rs` runs the
//! command behind it. [`Servers`] lists and calls the other servers' tools, and `calls.rs` keeps a
//! call's result until it has been collected.
//!
//! A request that may have acted is never sent again. Each connection has tasks of its own, and
//! with no connection there are none. The locks are held only for work in memory.

mod calls;
mod connection;
mod http;
mod output;
mod pool;
mod program;
mod servers;

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

pub use self::calls::{CallKey, ServerCall};
pub use self::connection::{Connection, Fault, Question, Step, ToolInfo};
pub use self::output::{Block, Flattened, ToolOutput};
pub use self::pool::Pool;
pub use self::servers::{Catalogue, NewCall, Servers};
