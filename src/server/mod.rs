//! HTTP, MCP and OAuth: turns a request into a caller and a tool call.
//!
//! The entrance that a request came by decides how far it is trusted; a header never does.
//!
//! 1. `http.rs` accepts connections, and closes those that never finish a request.
//! 2. The entrance's router admits the request. `local.rs` asks `peer/` which program is calling.
//!    `remote.rs` wants the owner's key, or a token from `oauth/`.
//! 3. `mcp.rs` reads the message, works out its chat and user, and hands the call to `tools/`.
//! 4. If the call needs approval and its client is local, `elicitation.rs` asks that client's user.
//!
//! Each listener is one future, which its caller spawns, and each connection is a task. Whatever
//! touches the disk here runs inside `may_block`, or on a blocking thread.

mod body;
mod cancellation;
mod card;
mod connection;
mod elicitation;
mod event_stream;
mod form;
mod headers;
mod http;
mod identity;
mod local;
mod mcp;
mod oauth;
mod peer;
mod refusal;
mod remote;

pub use self::connection::Connection;
pub use self::elicitation::SESSION_HEADER;
pub use self::headers::{credentials, mcp_headers};
pub use self::http::{HttpServer, serve};
pub use self::identity::CHAT_HEADER;
pub use self::local::{guard_local_port, local_router};
pub use self::mcp::{AnswerBy, Mcp};
pub use self::oauth::Authority;
pub use self::peer::Peer;
pub use self::refusal::refusal;
pub use self::remote::Remote;
