//! The two requests to OpenAI's control plane: polling for commands, and posting an answer.

use std::time::{Duration, SystemTime};

use anyhow::Context;
use bytes::Bytes;
use reqwest::header::{self, HeaderMap, HeaderValue};
use reqwest::{Client, Response, StatusCode, redirect};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep};

use super::backoff::Backoff;
use super::command::Command;
use crate::config::OpenAiSettings;
use crate::text;
use crate::tunnel::error::TunnelError;

/// Shells and tabs live in this process, so a chat's calls must all come here.
const SERVER_INFO: &str = r#"{"version":1,"channels":[{"name":"main","proc_affinity":true}]}"#;
const MAX_BATCH: usize = 25;
/// When a poll takes this much longer than its own wait, the connection counts as dead.
const POLL_GRACE: Duration = Duration::from_secs(15);
const POST_TIMEOUT: Duration = Duration::from_secs(30);
const POST_ATTEMPTS: usize = 8;
/// Between polls, when only the owner can cure the cause.
const LONG_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(5 * 60);

/// The client for one tunnel at OpenAI.
pub struct ControlPlane {
    http: Client,
    tunnel_url: String,
    key: String,
}

#[derive(Deserialize)]
struct Batch {
    /// Each is parsed by itself, so that one that is malformed does not cost the others.
    commands: Vec<Box<RawValue>>,
}

#[derive(Deserialize)]
struct ErrorBody {
    error: ErrorDetails,
}

/// The error's message is not read, since it may quote part of the key.
#[derive(Deserialize)]
struct ErrorDetails {
    code: String,
}

impl ControlPlane {
    pub fn new(settings: &OpenAiSettings) -> anyhow::Result<Self> {
        let mut client = Client::builder()
            .default_headers(default_headers(settings)?)
            .user_agent(concat!("longarm/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            // All requests share one HTTP/2 connection, which a laptop's sleep silently kills.
            .http2_keep_alive_interval(Duration::from_secs(20))
            .http2_keep_alive_timeout(Duration::from_secs(8));
        if settings.base_url.scheme() == "http" {
            client = client.no_proxy();
        }
        let base = settings.base_url.as_str().trim_end_matches('/');
        let base = base.trim_end_matches("/v1");
        Ok(Self {
            http: client.build()?,
            tunnel_url: format!("{base}/v1/tunnels/{}", settings.id),
            key: settings.key.clone(),
        })
    }

    /// Up to `room` commands. OpenAI holds the request for `wait` while it has none.
    pub async fn poll(&self, room: usize, wait: Duration) -> Result<Vec<Command>, TunnelError> {
        let url = format!(
            "{}/poll?limit={}&timeout_ms={}",
            self.tunnel_url,
            room.clamp(1, MAX_BATCH),
            wait.as_millis()
        );
        let request = self.http.get(url).bearer_auth(&self.key);
        let sent = request.timeout(wait + POLL_GRACE).send().await;
        let response = sent.map_err(unreachable)?;
        let arrival = Instant::now();
        match response.status() {
            StatusCode::NO_CONTENT => Ok(Vec::new()),
            StatusCode::OK => {
                let batch: Batch = response.json().await.map_err(unreachable)?;
                Ok(batch.parse(arrival))
            }
            _ => Err(self.explain_refusal(response).await),
        }
    }

    /// Posts an answer, trying a few times. Giving up is safe: the caller has timed out by then,
    /// and a call that is sent again gets the same result.
    pub async fn post(&self, shard_token: &str, answer: Bytes) {
        let mut backoff = Backoff::default();
        for _ in 0..POST_ATTEMPTS {
            let request = self
                .http
                .post(format!("{}/response", self.tunnel_url))
                .bearer_auth(&self.key)
                .timeout(POST_TIMEOUT)
                .header("x-tunnel-shard-token", shard_token)
                .header(header::CONTENT_TYPE, "application/json")
                .body(answer.clone());
            let asked_pause = match request.send().await {
                Ok(response) if is_temporary(response.status()) => retry_after(&response),
                Ok(response) => return finish_post(response).await,
                Err(error) => {
                    let cause = root_cause(error);
                    tracing::debug!("an answer did not reach OpenAI: {cause}");
                    None
                }
            };
            sleep(backoff.next_pause(asked_pause)).await;
        }
        tracing::debug!("an answer for OpenAI was given up after {POST_ATTEMPTS} attempts");
    }

    async fn explain_refusal(&self, response: Response) -> TunnelError {
        let status = response.status().as_u16();
        let asked_pause = retry_after(&response);
        let body = response.json::<ErrorBody>().await.ok();
        let code = body.map(|body| body.error.code);
        let (remedy, long_pause) = match (status, code.as_deref()) {
            (_, Some("tunnel_active_organization_required")) => (
                "The tunnel belongs to an organization. Set its id in LONGARM_OPENAI_ORGANIZATION",
                Some(LONG_PAUSE),
            ),
            (401 | 403, _) => (
                "OpenAI refused the key. Give Longarm one with Tunnels Read and Use for this \
                 tunnel, and start it again",
                Some(LONG_PAUSE),
            ),
            (408 | 429, _) => ("OpenAI asks for a pause; Longarm keeps trying", asked_pause),
            (..500, _) => (
                "OpenAI does not know this tunnel. Check LONGARM_OPENAI_TUNNEL_ID, and that the \
                 key is of the same organization",
                Some(LONG_PAUSE),
            ),
            _ => (
                "OpenAI's tunnel service is failing; Longarm keeps trying",
                asked_pause,
            ),
        };
        let cause = match code {
            Some(code) => {
                let code = code.replace(&self.key, "[secret]");
                format!("{remedy} (HTTP {status}, {}).", text::clip(&code, 80))
            }
            None => format!("{remedy} (HTTP {status})."),
        };
        TunnelError { cause, long_pause }
    }
}

impl Batch {
    fn parse(&self, arrival: Instant) -> Vec<Command> {
        let mut commands = Vec::new();
        for json in &self.commands {
            match Command::parse(json, arrival) {
                Some(command) => commands.push(command),
                None => tracing::debug!("a malformed or unknown command from OpenAI was skipped"),
            }
        }
        commands
    }
}

fn default_headers(settings: &OpenAiSettings) -> anyhow::Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (name, value) in [
        ("x-tunnel-client-name", "longarm"),
        ("x-tunnel-client-version", env!("CARGO_PKG_VERSION")),
        ("x-tunnel-mcp-server-info", SERVER_INFO),
    ] {
        headers.insert(name, HeaderValue::from_static(value));
    }
    if let Some(organization) = &settings.organization {
        let value = HeaderValue::from_str(organization)
            .context("LONGARM_OPENAI_ORGANIZATION has a stray character in it")?;
        headers.insert("openai-organization", value);
    }
    Ok(headers)
}

fn is_temporary(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 502..=504)
}

async fn finish_post(response: Response) {
    let status = response.status();
    if !status.is_success() {
        tracing::debug!("OpenAI refused an answer with HTTP {status}");
    }
    // Only the reading matters: it frees the connection for the next answer.
    drop(response.bytes().await);
}

/// The pause that `Retry-After` asks for, in seconds or as a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let written = response.headers().get(header::RETRY_AFTER)?.to_str().ok()?;
    let pause = match written.parse::<u64>() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => {
            let date = httpdate::parse_http_date(written).ok()?;
            date.duration_since(SystemTime::now()).ok()?
        }
    };
    Some(pause.min(LONGEST_RETRY_AFTER))
}

fn unreachable(error: reqwest::Error) -> TunnelError {
    TunnelError::network(format!("cannot reach OpenAI ({})", root_cause(error)))
}

fn root_cause(error: reqwest::Error) -> String {
    let error = anyhow::Error::from(error.without_url());
    error.root_cause().to_string()
}
