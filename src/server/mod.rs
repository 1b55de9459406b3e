//! HTTP in, a caller and a call out. The entrance that a request came by decides its trust, never a header.

mod cancellation;
mod headers;
mod local;
mod mcp;
mod oauth;
mod peer;
mod remote;

use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
pub use headers::mcp_headers;
pub use local::{Connection, guard_local_port, local_router};
pub use mcp::{AnswerBy, CHAT_HEADER, Mcp};
pub use oauth::{Authority, Issuer};
pub use peer::Peer;
pub use remote::Remote;

/// A refusal in the shape of a JSON-RPC error, which MCP clients show to their users.
pub fn refusal(status: StatusCode, message: &str) -> Response {
    let code = if status == StatusCode::BAD_REQUEST {
        -32700
    } else {
        -32600
    };
    (
        status,
        axum::Json(serde_json::json!({ "jsonrpc": "2.0", "id": null, "error": { "code": code, "message": message } })),
    )
        .into_response()
}

/// From the `Authorization` header.
pub fn credentials<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    let (given, credentials) = headers
        .get(header::AUTHORIZATION)?
        .to_str()
        .ok()?
        .split_once(' ')?;
    given
        .eq_ignore_ascii_case(scheme)
        .then_some(credentials.trim())
}
