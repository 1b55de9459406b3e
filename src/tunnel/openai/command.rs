//! One command: from the tunnel's JSON to a request for the router, and back.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Uri, header};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::time::Instant;
use tower::ServiceExt;

use crate::server::{AnswerBy, mcp_headers};

/// For a command with no timeout, and for one whose timeout is beyond any use.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(60 * 60);
/// The part of a command's time that is kept for posting its answer.
const POSTING_TIME: Duration = Duration::from_secs(3);
const MAIN_CHANNEL: &str = "main";

/// Something that OpenAI wants answered: usually one MCP message.
pub struct Command {
    pub request_id: String,
    /// Routes the answer inside OpenAI. It is known to fit in a header.
    pub shard_token: String,
    /// When OpenAI stops waiting for the answer.
    pub deadline: Instant,
    channel: String,
    headers: BTreeMap<String, Vec<String>>,
    kind: CommandKind,
}

enum CommandKind {
    Message(Box<RawValue>),
    SessionEnd,
    OAuthDiscovery,
}

/// A command as a poll delivers it.
#[derive(Deserialize)]
struct RawCommand {
    request_id: String,
    shard_token: String,
    command_type: Option<String>,
    channel: Option<String>,
    /// Of any type, since one that is malformed must not cost the command.
    #[serde(default)]
    response_timeout: Value,
    headers: Option<BTreeMap<String, Vec<String>>>,
    jsonrpc: Option<Box<RawValue>>,
}

/// An answer as it is posted.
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
    pub fn parse(json: &RawValue, arrival: Instant) -> Option<Self> {
        let raw: RawCommand = serde_json::from_str(json.get()).ok()?;
        let kind = match raw.command_type.as_deref().unwrap_or("jsonrpc") {
            "jsonrpc" => CommandKind::Message(raw.jsonrpc.filter(|json| is_object(json))?),
            "session_termination" => CommandKind::SessionEnd,
            "oauth_discovery" => CommandKind::OAuthDiscovery,
            _ => return None,
        };
        HeaderValue::from_str(&raw.shard_token).ok()?;
        let timeout = raw.response_timeout.as_str().and_then(parse_timeout);
        let timeout = timeout.unwrap_or(LONGEST_TIMEOUT).min(LONGEST_TIMEOUT);
        Some(Self {
            request_id: raw.request_id,
            shard_token: raw.shard_token,
            deadline: arrival + timeout,
            channel: raw.channel.unwrap_or_else(|| MAIN_CHANNEL.to_owned()),
            headers: raw.headers.unwrap_or_default(),
            kind,
        })
    }

    pub fn has_expired(&self) -> bool {
        self.deadline <= Instant::now()
    }

    /// Carries the command out, and gives the body to post as its answer.
    pub async fn serve(&self, router: Router) -> Bytes {
        let answer = match &self.kind {
            CommandKind::Message(message) => self.answer_message(router, message).await,
            // The server is stateless, so there is no session to end.
            CommandKind::SessionEnd => {
                self.empty_answer("session_termination_response", StatusCode::NO_CONTENT)
            }
            // This entrance has no OAuth, and silence would leave ChatGPT waiting to learn that.
            CommandKind::OAuthDiscovery => {
                self.empty_answer("oauth_discovery_response", StatusCode::NOT_FOUND)
            }
        };
        Bytes::from(serde_json::to_vec(&answer).unwrap_or_default())
    }

    async fn answer_message(&self, router: Router, message: &RawValue) -> Answer<'_> {
        let (status, body) = self.call(router, message).await;
        let envelope: Envelope = serde_json::from_str(message.get()).unwrap_or_default();
        let Some(id) = envelope.id else {
            return self.empty_answer("notify_ack", status);
        };
        Answer {
            resp_json: as_json_rpc(&id, &body),
            resp_headers: Some(json!({ "Content-Type": ["application/json"] })),
            ..self.empty_answer("jsonrpc_response", status)
        }
    }

    fn empty_answer(&self, resp_type: &'static str, status: StatusCode) -> Answer<'_> {
        Answer {
            request_id: &self.request_id,
            channel: &self.channel,
            resp_type,
            resp_code: status.as_u16(),
            resp_json: None,
            resp_headers: None,
        }
    }

    /// The status and body with which the router answers `message`.
    async fn call(&self, router: Router, message: &RawValue) -> (StatusCode, Bytes) {
        if self.channel != MAIN_CHANNEL {
            let body = Bytes::from_static(b"Longarm serves the main channel only.");
            return (StatusCode::NOT_FOUND, body);
        }
        let request = self.request_for(message.get());
        let Ok(response) = router.oneshot(request).await;
        let status = response.status();
        let body = axum::body::to_bytes(response.into_body(), usize::MAX).await;
        (status, body.unwrap_or_default())
    }

    fn request_for(&self, message: &str) -> Request {
        let mut request = Request::new(Body::from(message.to_owned()));
        *request.method_mut() = Method::POST;
        *request.uri_mut() = Uri::from_static("/mcp");
        *request.headers_mut() = self.headers_for(message);
        // A wait ends in time to say that its work goes on. With only moments left, it is not
        // worth cutting short.
        if self.deadline > Instant::now() + 3 * POSTING_TIME {
            let answer_by = AnswerBy(self.deadline - POSTING_TIME);
            request.extensions_mut().insert(answer_by);
        }
        request
    }

    fn headers_for(&self, message: &str) -> HeaderMap {
        let mut headers = HeaderMap::new();
        for (name, values) in &self.headers {
            let Ok(name) = name.parse::<HeaderName>() else {
                continue;
            };
            for value in values {
                if let Ok(value) = value.parse::<HeaderValue>() {
                    headers.append(name.clone(), value);
                }
            }
        }
        // The tunnel does not pass on every header that the protocol requires.
        for (name, value) in &mcp_headers(message) {
            headers.entry(name).or_insert_with(|| value.clone());
        }
        headers.remove(header::CONTENT_LENGTH);
        let json = HeaderValue::from_static("application/json");
        headers.insert(header::CONTENT_TYPE, json);
        headers.insert(header::HOST, HeaderValue::from_static("localhost"));
        headers
    }
}

fn is_object(json: &RawValue) -> bool {
    json.get().starts_with('{')
}

/// The router refuses some messages in plain text, and the tunnel carries only JSON-RPC.
fn as_json_rpc(id: &Value, body: &[u8]) -> Option<Box<RawValue>> {
    if let Ok(json) = serde_json::from_slice::<Box<RawValue>>(body)
        && is_object(&json)
    {
        return Some(json);
    }
    let error = json!({ "code": -32603, "message": String::from_utf8_lossy(body) });
    serde_json::value::to_raw_value(&json!({ "jsonrpc": "2.0", "id": id, "error": error })).ok()
}

/// Digits and one unit. OpenAI's contract counts anything else as no timeout.
fn parse_timeout(written: &str) -> Option<Duration> {
    let unit_start = written.find(|character: char| !character.is_ascii_digit())?;
    let (count, unit) = written.split_at(unit_start);
    let count: u64 = count.parse().ok()?;
    let nanoseconds_each: u64 = match unit {
        "ns" => 1,
        "us" => 1000,
        "ms" => 1_000_000,
        "s" => 1_000_000_000,
        "m" => 60_000_000_000,
        "h" => 3_600_000_000_000,
        _ => return None,
    };
    let nanoseconds = count.checked_mul(nanoseconds_each)?;
    Some(Duration::from_nanos(nanoseconds))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeout_is_digits_with_one_unit() {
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
