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
    pub traffic: Mutex<Traffic>,
    queued: Notify,
    posted: Condvar,
}

/// What has passed through the plane, and what is to come.
#[derive(Default)]
pub struct Traffic {
    commands: Vec<Value>,
    pub polls: Vec<Poll>,
    pub posts: Vec<Post>,
    /// Statuses for the next polls and posts.
    pub poll_faults: VecDeque<u16>,
    pub post_faults: VecDeque<u16>,
}

/// Longarm's request for commands.
pub struct Poll {
    pub at: Instant,
    pub headers: HeaderMap,
}

/// Longarm's answer to a command.
pub struct Post {
    shard: String,
    body: Value,
    /// What the plane said to it.
    status: u16,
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
        self.traffic.lock().commands.extend(commands);
        self.queued.notify_one();
    }

    #[track_caller]
    pub fn answer(&self, shard: &str) -> Value {
        let mut traffic = self.traffic.lock();
        loop {
            let is_accepted = |post: &&Post| post.shard == shard && post.status == 200;
            if let Some(post) = traffic.posts.iter().rfind(is_accepted) {
                return post.body.clone();
            }
            let wait = self.posted.wait_for(&mut traffic, Duration::from_secs(60));
            assert!(!wait.timed_out(), "no answer for {shard}");
        }
    }

    pub fn attempts(&self, shard: &str) -> Vec<u16> {
        self.traffic
            .lock()
            .posts
            .iter()
            .filter(|post| post.shard == shard)
            .map(|post| post.status)
            .collect()
    }
}

/// `name` is both its request id and its shard token.
pub fn command(name: &str, chat: &Chat, tool: &str, arguments: Value) -> Value {
    json!({
        "request_id": name, "shard_token": name, "command_type": "jsonrpc", "channel": "main",
        "created_at": "2026-01-01T00:00:00Z", "response_timeout": "60s",
        "headers": {
            "Mcp-Protocol-Version": [MODERN], "Mcp-Method": ["tools/call"], "Mcp-Name": [tool],
        },
        "jsonrpc": chat.message("tools/call", json!({ "name": tool, "arguments": arguments })),
    })
}

async fn poll(State(plane): State<Arc<Plane>>, headers: HeaderMap) -> Response {
    let is_known = headers["authorization"] == format!("Bearer {KEY}");
    let at = Instant::now();
    plane.traffic.lock().polls.push(Poll { at, headers });
    let fault = plane.traffic.lock().poll_faults.pop_front();
    if let Some(status) = fault.or((!is_known).then_some(401)) {
        let error = Json(json!({ "error": { "message": format!("Something about {KEY}") } }));
        return (
            StatusCode::from_u16(status).unwrap(),
            [("retry-after", "2")],
            error,
        )
            .into_response();
    }
    drop(tokio::time::timeout(Duration::from_millis(500), plane.queued.notified()).await);
    match std::mem::take(&mut plane.traffic.lock().commands) {
        commands if commands.is_empty() => StatusCode::NO_CONTENT.into_response(),
        commands => Json(json!({ "commands": commands })).into_response(),
    }
}

async fn take(
    State(plane): State<Arc<Plane>>,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> StatusCode {
    let mut traffic = plane.traffic.lock();
    let status = traffic.post_faults.pop_front().unwrap_or(200);
    let shard = headers["x-tunnel-shard-token"].to_str().unwrap().to_owned();
    traffic.posts.push(Post {
        shard,
        body,
        status,
    });
    plane.posted.notify_all();
    StatusCode::from_u16(status).unwrap()
}
