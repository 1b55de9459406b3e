//! The headers in which HTTP repeats parts of an MCP message, for carriers that have only the message.

use axum::http::{HeaderMap, HeaderValue};
use serde::Deserialize;

#[derive(Default, Deserialize)]
struct Message {
    method: Option<String>,
    params: Option<Parameters>,
}

#[derive(Default, Deserialize)]
struct Parameters {
    name: Option<String>,
    uri: Option<String>,
    #[serde(rename = "_meta")]
    meta: Option<Meta>,
}

#[derive(Deserialize)]
struct Meta {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    version: Option<String>,
}

/// What the message lacks, or a header cannot hold, is left out. The server then says what is wrong.
pub fn mcp_headers(message: &str) -> HeaderMap {
    let message: Message = serde_json::from_str(message).unwrap_or_default();
    let parameters = message.params.unwrap_or_default();
    let parts = [
        (
            "mcp-protocol-version",
            parameters.meta.and_then(|meta| meta.version),
        ),
        ("mcp-method", message.method),
        ("mcp-name", parameters.name.or(parameters.uri)),
    ];
    let mut headers = HeaderMap::new();
    for (name, text) in parts {
        if let Some(value) = text.and_then(|text| HeaderValue::from_str(&text).ok()) {
            headers.insert(name, value);
        }
    }
    headers
}
