//! Reading credentials from a request's headers, and making the headers that MCP requires.

use axum::http::{HeaderMap, HeaderValue, header};
use serde::Deserialize;

/// The parts of an MCP message that HTTP repeats in headers.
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

/// What the `Authorization` header holds, if it uses `scheme`.
pub fn credentials<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    let authorization = headers.get(header::AUTHORIZATION)?.to_str().ok()?;
    let (given_scheme, credentials) = authorization.split_once(' ')?;
    given_scheme
        .eq_ignore_ascii_case(scheme)
        .then_some(credentials.trim())
}

/// The headers for a message that arrived without them, as over stdio or OpenAI's tunnel.
///
/// What the message lacks, or a header cannot hold, is left out. The server then says what is
/// wrong.
pub fn mcp_headers(message: &str) -> HeaderMap {
    let message: Message = serde_json::from_str(message).unwrap_or_default();
    let parameters = message.params.unwrap_or_default();
    let version = parameters.meta.and_then(|meta| meta.version);
    let repeated = [
        ("mcp-protocol-version", version),
        ("mcp-method", message.method),
        ("mcp-name", parameters.name.or(parameters.uri)),
    ];
    let mut headers = HeaderMap::new();
    for (name, text) in repeated {
        if let Some(text) = text
            && let Ok(value) = HeaderValue::from_str(&text)
        {
            headers.insert(name, value);
        }
    }
    headers
}
