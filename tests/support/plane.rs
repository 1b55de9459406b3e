//! A stand-in for the control plane of OpenAI's tunnel.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use parking_lot::{Condvar, Mutex};
use tokio::sync::Notify;

use super::chat::MODERN;
use super::site::Site;
use super::{Chat, Machine, Value, json};

pub const KEY: &str = "sk-synthetic-key";

#[derive(Default)]
pub struct Plane {
    pub ledger: Mutex<Ledger>,
    queued: Notify,
    posted: Condvar,
}

#[derive(Default)]
pub struct Ledger {
    commands: Vec<Value>,
    pub polls: Vec<(Instant, HeaderMap)>,
    /// The shard token, the body, and the status that it was given.
    pub posts: Vec<(String, Value, u16)>,
    /// Statuses for the next polls and posts.
    pub poll_faults: VecDeque<u16>,
    pub post_faults: VecDeque<u16>,
}

impl Plane {
    /// Points the machine at it.
    pub fn serve(machine: &mut Machine) -> Arc<Self> {
        let plane = Arc::<Self>::default();
        let routes = Router::new()
            .route("/poll", get(poll))
            .route("/response", post(take))
            .with_state(plane.clone());
        let url = Site::serve(Router::new().nest("/v1/tunnels/tunnel_1", routes)).url;
        let settings = [
            ("TUNNEL", "auto"),
            ("OPENAI_TUNNEL_ID", "tunnel_1"),
            ("OPENAI_TUNNEL_KEY", KEY),
            ("OPENAI_BASE_URL", &url),
        ];
        machine
            .env
            .extend(settings.map(|(name, value)| (format!("LONGARM_{name}"), value.to_owned())));
        plane
    }

    pub fn deliver(&self, commands: impl IntoIterator<Item = Value>) {
        self.ledger.lock().commands.extend(commands);
        self.queued.notify_one();
    }

    #[track_caller]
    pub fn answer(&self, shard: &str) -> Value {
        let mut ledger = self.ledger.lock();
        loop {
            if let Some((_, body, _)) = ledger
                .posts
                .iter()
                .rfind(|post| post.0 == shard && post.2 == 200)
            {
                return body.clone();
            }
            assert!(
                !self
                    .posted
                    .wait_for(&mut ledger, Duration::from_secs(60))
                    .timed_out(),
                "no answer for {shard}"
            );
        }
    }

    pub fn attempts(&self, shard: &str) -> Vec<u16> {
        self.ledger
            .lock()
            .posts
            .iter()
            .filter(|post| post.0 == shard)
            .map(|post| post.2)
            .collect()
    }
}

/// `name` is both its request id and its shard token.
pub fn command(name: &str, chat: &Chat, tool: &str, arguments: Value) -> Value {
    json!({
        "request_id": name, "shard_token": name, "command_type": "jsonrpc", "channel": "main",
        "created_at": "2026-01-01T00:00:00Z", "response_timeout": "60s",
        "headers": { "Mcp-Protocol-Version": [MODERN], "Mcp-Method": ["tools/call"], "Mcp-Name": [tool] },
        "jsonrpc": chat.message("tools/call", json!({ "name": tool, "arguments": arguments })),
    })
}

async fn poll(State(plane): State<Arc<Plane>>, headers: HeaderMap) -> Response {
    let is_known = headers["authorization"] == format!("Bearer {KEY}");
    plane.ledger.lock().polls.push((Instant::now(), headers));
    if let Some(status) = plane
        .ledger
        .lock()
        .poll_faults
        .pop_front()
        .or((!is_known).then_some(401))
    {
        let error = Json(json!({ "error": { "message": format!("Something about {KEY}") } }));
        return (
            StatusCode::from_u16(status).unwrap(),
            [("retry-after", "2")],
            error,
        )
            .into_response();
    }
    drop(tokio::time::timeout(Duration::from_millis(500), plane.queued.notified()).await);
    match std::mem::take(&mut plane.ledger.lock().commands) {
        commands if commands.is_empty() => StatusCode::NO_CONTENT.into_response(),
        commands => Json(json!({ "commands": commands })).into_response(),
    }
}

async fn take(
    State(plane): State<Arc<Plane>>,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> StatusCode {
    let mut ledger = plane.ledger.lock();
    let status = ledger.post_faults.pop_front().unwrap_or(200);
    ledger.posts.push((
        headers["x-tunnel-shard-token"].to_str().unwrap().to_owned(),
        body,
        status,
    ));
    plane.posted.notify_all();
    StatusCode::from_u16(status).unwrap()
}
