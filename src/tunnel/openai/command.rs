//! One command: from the tunnel's JSON to a request for the router, and back.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderName, HeaderValue, Method, StatusCode, Uri, header};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::time::Instant;
use tower::ServiceExt;

use crate::server::{AnswerBy, mcp_headers};

/// For a command with no deadline, and one beyond any use.
const LONGEST: Duration = Duration::from_secs(60 * 60);
/// Time to post an answer.
const MARGIN: Duration = Duration::from_secs(3);

pub struct Command {
    pub request_id: String,
    pub shard_token: String,
    pub deadline: Instant,
    channel: Option<String>,
    headers: BTreeMap<String, Vec<String>>,
    kind: Kind,
}

enum Kind {
    Message(Box<RawValue>),
    SessionEnd,
    OAuthDiscovery,
}

#[derive(Deserialize)]
struct Polled {
    request_id: String,
    shard_token: String,
    command_type: Option<String>,
    channel: Option<String>,
    #[serde(default)]
    response_timeout: Value,
    headers: Option<BTreeMap<String, Vec<String>>>,
    jsonrpc: Option<Box<RawValue>>,
}

#[derive(Serialize)]
struct Answer<'a> {
    request_id: &'a str,
    channel: &'a str,
    resp_type: &'static str,
    resp_code: u16,
    #[serde(skip_serializing_if = "Option::is_none")]
    resp_json: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resp_headers: Option<Value>,
}

/// What an answer needs of the message. A notification has no id.
#[derive(Default, Deserialize)]
struct Envelope {
    id: Option<Value>,
}

impl Command {
    /// Nothing for a command that is malformed, or of a type that is not known.
    pub fn parse(polled: &RawValue, arrival: Instant) -> Option<Self> {
        let Polled {
            request_id,
            shard_token,
            command_type,
            channel,
            response_timeout,
            headers,
            jsonrpc,
        } = serde_json::from_str(polled.get()).ok()?;
        let kind = match command_type.as_deref().unwrap_or("jsonrpc") {
            "jsonrpc" => Kind::Message(jsonrpc.filter(|message| message.get().starts_with('{'))?),
            "session_termination" => Kind::SessionEnd,
            "oauth_discovery" => Kind::OAuthDiscovery,
            _ => return None,
        };
        HeaderValue::from_str(&shard_token).ok()?;
        let deadline = arrival
            + response_timeout
                .as_str()
                .and_then(parse_timeout)
                .unwrap_or(LONGEST)
                .min(LONGEST);
        Some(Self {
            request_id,
            shard_token,
            deadline,
            channel,
            headers: headers.unwrap_or_default(),
            kind,
        })
    }

    /// The body to post.
    pub async fn serve(&self, router: Router) -> Bytes {
        let channel = self.channel.as_deref().unwrap_or("main");
        let (resp_type, status, resp_json) = match &self.kind {
            // No session was ever opened.
            Kind::SessionEnd => ("session_termination_response", StatusCode::NO_CONTENT, None),
            // This entrance has no OAuth, and silence would leave ChatGPT waiting to learn that.
            Kind::OAuthDiscovery => ("oauth_discovery_response", StatusCode::NOT_FOUND, None),
            Kind::Message(message) => {
                let (status, body) = match channel {
                    "main" => self.call(router, message).await,
                    _ => (
                        StatusCode::NOT_FOUND,
                        Bytes::from_static(b"Longarm serves the main channel only."),
                    ),
                };
                match serde_json::from_str::<Envelope>(message.get())
                    .unwrap_or_default()
                    .id
                {
                    Some(id) => ("jsonrpc_response", status, as_reply(id, &body)),
                    None => ("notify_ack", status, None),
                }
            }
        };
        let resp_headers = resp_json
            .as_ref()
            .map(|_| json!({ "Content-Type": ["application/json"] }));
        let answer = Answer {
            request_id: &self.request_id,
            channel,
            resp_type,
            resp_code: status.as_u16(),
            resp_json,
            resp_headers,
        };
        serde_json::to_vec(&answer).unwrap_or_default().into()
    }

    async fn call(&self, router: Router, message: &RawValue) -> (StatusCode, Bytes) {
        let mut request = Request::new(Body::from(message.get().to_owned()));
        (*request.method_mut(), *request.uri_mut()) = (Method::POST, Uri::from_static("/mcp"));
        let pairs = self
            .headers
            .iter()
            .flat_map(|(name, values)| values.iter().map(move |value| (name, value)));
        let headers = request.headers_mut();
        headers.extend(pairs.filter_map(|(name, value)| {
            name.parse::<HeaderName>()
                .ok()
                .zip(value.parse::<HeaderValue>().ok())
        }));
        // The tunnel does not pass on every header that the protocol requires.
        for (name, value) in &mcp_headers(message.get()) {
            headers.entry(name).or_insert_with(|| value.clone());
        }
        headers.remove(header::CONTENT_LENGTH);
        headers.insert(
            header::CONTENT_TYPE,
            HeaderValue::from_static("application/json"),
        );
        headers.insert(header::HOST, HeaderValue::from_static("localhost"));
        // A wait ends in time to say that the command is still running. With only moments left, it is not worth cutting.
        if self.deadline > Instant::now() + 3 * MARGIN {
            request
                .extensions_mut()
                .insert(AnswerBy(self.deadline - MARGIN));
        }
        let Ok(response) = router.oneshot(request).await;
        (
            response.status(),
            axum::body::to_bytes(response.into_body(), usize::MAX)
                .await
                .unwrap_or_default(),
        )
    }
}

/// The router refuses some messages in plain text, and the tunnel carries only JSON-RPC.
fn as_reply(id: Value, body: &[u8]) -> Option<Box<RawValue>> {
    let reply = serde_json::from_slice::<Box<RawValue>>(body)
        .ok()
        .filter(|reply| reply.get().starts_with('{'));
    reply.or_else(|| {
        let error = json!({ "code": -32603, "message": String::from_utf8_lossy(body) });
        serde_json::value::to_raw_value(&json!({ "jsonrpc": "2.0", "id": id, "error": error })).ok()
    })
}

/// Digits and one unit. The contract counts anything else as no timeout.
fn parse_timeout(written: &str) -> Option<Duration> {
    let (count, unit) =
        written.split_at(written.find(|character: char| !character.is_ascii_digit())?);
    let nanoseconds: u64 = match unit {
        "ns" => 1,
        "us" => 1000,
        "ms" => 1_000_000,
        "s" => 1_000_000_000,
        "m" => 60_000_000_000,
        "h" => 3_600_000_000_000,
        _ => return None,
    };
    nanoseconds
        .checked_mul(count.parse().ok()?)
        .map(Duration::from_nanos)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeout_is_digits_and_one_unit() {
        assert_eq!(
            ["4500ms", "0s", "2m"].map(parse_timeout),
            [4500, 0, 120_000].map(|ms| Some(Duration::from_millis(ms)))
        );
        for malformed in [
            "",
            "s",
            "30",
            "4.5s",
            "-1s",
            "+1s",
            "1m30s",
            " 1s",
            "1s ",
            "1e3s",
            "30d",
            "99999999999999999999h",
        ] {
            assert_eq!(parse_timeout(malformed), None, "{malformed}");
        }
    }
}
