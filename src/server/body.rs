//! Reading the body of an MCP request, up to a limit.

use std::time::Duration;

use axum::body::{Body, BodyDataStream, Bytes};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use serde::de::IgnoredAny;

use super::refusal::refusal;

pub const BODY_LIMIT: usize = 16 * 1024 * 1024;
/// How long the rest of a body that is too large is still read.
const DRAIN_TIME: Duration = Duration::from_secs(2);

/// Why a body cannot be used.
pub enum BodyError {
    TooLarge,
    /// The client went away, or stopped sending.
    BrokeOff(axum::Error),
    NotJson(serde_json::Error),
}

/// The whole body, which is known to be JSON.
pub async fn read_json(headers: &HeaderMap, body: Body) -> Result<Bytes, BodyError> {
    let announced = content_length(headers).unwrap_or(0);
    let mut chunks = body.into_data_stream();
    let mut bytes = Vec::new();
    while announced <= BODY_LIMIT && bytes.len() <= BODY_LIMIT {
        let Some(chunk) = chunks.next().await else {
            serde_json::from_slice::<IgnoredAny>(&bytes).map_err(BodyError::NotJson)?;
            return Ok(Bytes::from(bytes));
        };
        let chunk = chunk.map_err(BodyError::BrokeOff)?;
        bytes.extend_from_slice(&chunk);
    }
    // A client that is still sending would otherwise see a reset connection, and not the answer.
    tokio::spawn(tokio::time::timeout(DRAIN_TIME, drain(chunks)));
    Err(BodyError::TooLarge)
}

fn content_length(headers: &HeaderMap) -> Option<usize> {
    let length = headers.get(header::CONTENT_LENGTH)?;
    length.to_str().ok()?.parse().ok()
}

async fn drain(mut chunks: BodyDataStream) {
    while let Some(Ok(_)) = chunks.next().await {}
}

impl IntoResponse for BodyError {
    fn into_response(self) -> Response {
        match self {
            Self::TooLarge => refusal(
                StatusCode::PAYLOAD_TOO_LARGE,
                "The body is over 16 MiB; write a large file in parts with append=true.",
            ),
            Self::BrokeOff(error) => refusal(
                StatusCode::BAD_REQUEST,
                &format!("The body broke off ({error}); send it again."),
            ),
            Self::NotJson(error) => refusal(
                StatusCode::BAD_REQUEST,
                &format!("The body is not JSON ({error}); send one JSON-RPC message."),
            ),
        }
    }
}
