//! Other machines: which one each chat is on, and carrying its calls there.
//!
//! A link is MCP over a command's pipes, with `longarm stdio` at the far end. All chats share a
//! machine's link. Each call names its chat in a [`LinkedCall`], so a chat's state there belongs to
//! the far server and outlives any link.
//!
//! `records.rs` keeps on disk where each chat is, and the ids of calls whose answers have not come,
//! so both outlive this server too. `requests.rs` notes, in memory, the requests for approval that
//! cross a link. Nothing here has a task of its own.

mod link;
mod linked_call;
mod records;
mod requests;

use std::path::PathBuf;

use tokio_util::sync::CancellationToken;

pub use self::link::Link;
pub use self::linked_call::LinkedCall;
pub use self::records::CallId;
use self::requests::Requests;
use crate::config::{EndpointKind, Home};
use crate::mcp_client::Pool;

/// The owner's other machines.
pub struct Machines {
    pub pool: Pool,
    pub requests: Requests,
    /// Made when a chat first moves.
    folder: PathBuf,
}

impl Machines {
    pub fn new(home: &Home, stopping: &CancellationToken) -> Self {
        Self {
            pool: Pool::new(EndpointKind::Machine, home, stopping),
            requests: Requests::default(),
            folder: home.state.join("machines"),
        }
    }
}
