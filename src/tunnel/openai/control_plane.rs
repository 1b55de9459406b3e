//! The two requests to OpenAI's control plane, and when each is tried again.

use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{self, HeaderMap, HeaderValue};
use reqwest::{Client, Response, redirect};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep};

use super::command::Command;
use crate::config::OpenAiSettings;
use crate::text;
use crate::tunnel::error::TunnelError;

/// Shells and tabs live in this process, so a chat's calls must all come here.
const SERVER_INFO: &str = r#"{"version":1,"channels":[{"name":"main","proc_affinity":true}]}"#;
const MAX_BATCH: usize = 25;
/// Beyond a poll's own wait, the connection counts as dead.
const PATIENCE: Duration = Duration::from_secs(15);
const MAX_ATTEMPTS: usize = 8;
const FIRST_PAUSE: Duration = Duration::from_millis(400);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const OWNER_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(5 * 60);

pub struct Plane {
    http: Client,
    /// Of the tunnel.
    url: String,
    key: String,
}

#[derive(Default)]
pub struct Backoff {
    failures: u32,
}

#[derive(Deserialize)]
struct Batch {
    commands: Vec<Box<RawValue>>,
}

impl Plane {
    pub fn new(
        OpenAiSettings {
            id,
            key,
            organization,
            base_url,
        }: &OpenAiSettings,
    ) -> anyhow::Result<Self> {
        let mut headers = HeaderMap::new();
        headers.insert("x-tunnel-client-name", HeaderValue::from_static("longarm"));
        headers.insert(
            "x-tunnel-client-version",
            HeaderValue::from_static(env!("CARGO_PKG_VERSION")),
        );
        headers.insert(
            "x-tunnel-mcp-server-info",
            HeaderValue::from_static(SERVER_INFO),
        );
        if let Some(organization) = organization {
            headers.insert("openai-organization", organization.parse()?);
        }
        let mut client = Client::builder()
            .default_headers(headers)
            .user_agent(concat!("longarm/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            // All requests share one HTTP/2 connection, which a laptop's sleep leaves dead with no sign.
            .http2_keep_alive_interval(Duration::from_secs(20))
            .http2_keep_alive_timeout(Duration::from_secs(8));
        if base_url.scheme() == "http" {
            client = client.no_proxy();
        }
        let base = base_url
            .as_str()
            .trim_end_matches('/')
            .trim_end_matches("/v1");
        Ok(Self {
            http: client.build()?,
            url: format!("{base}/v1/tunnels/{id}"),
            key: key.clone(),
        })
    }

    pub async fn poll(&self, room: usize, wait: Duration) -> Result<Vec<Command>, TunnelError> {
        let url = format!(
            "{}/poll?limit={}&timeout_ms={}",
            self.url,
            room.clamp(1, MAX_BATCH),
            wait.as_millis()
        );
        let response = self
            .http
            .get(url)
            .bearer_auth(&self.key)
            .timeout(wait + PATIENCE)
            .send()
            .await
            .map_err(lost)?;
        let arrival = Instant::now();
        match response.status().as_u16() {
            204 => Ok(Vec::new()),
            200 => {
                let Batch { commands } = response.json().await.map_err(lost)?;
                Ok(commands
                    .iter()
                    .filter_map(|polled| Command::parse(polled, arrival))
                    .collect())
            }
            _ => Err(self.refusal(response).await),
        }
    }

    /// Gives up in silence: the caller has then timed out, and a call that is sent again gets the same result.
    pub async fn answer(&self, shard_token: &str, body: Bytes) {
        let mut backoff = Backoff::default();
        for _ in 0..MAX_ATTEMPTS {
            let request = self
                .http
                .post(format!("{}/response", self.url))
                .bearer_auth(&self.key)
                .timeout(2 * PATIENCE);
            let request = request
                .header("x-tunnel-shard-token", shard_token)
                .header(header::CONTENT_TYPE, "application/json");
            let asked_pause = match request.body(body.clone()).send().await {
                Ok(response) if matches!(response.status().as_u16(), 408 | 429 | 502..=504) => {
                    retry_after(&response)
                }
                // Reading to the end frees the connection for the next answer.
                Ok(response) => return drop(response.bytes().await),
                Err(_) => None,
            };
            sleep(backoff.pause(asked_pause)).await;
        }
    }

    async fn refusal(&self, response: Response) -> TunnelError {
        let (status, asked_pause) = (response.status().as_u16(), retry_after(&response));
        let error = response.json::<Value>().await.unwrap_or_default()["error"].take();
        let (remedy, long_pause) = match (status, error["code"].as_str()) {
            (_, Some("tunnel_active_organization_required")) => (
                "The tunnel belongs to an organization. Set its id in LONGARM_OPENAI_ORGANIZATION",
                Some(OWNER_PAUSE),
            ),
            (401 | 403, _) => (
                "OpenAI refused the key. Give Longarm one with Tunnels Read and Use for this tunnel, and start it again",
                Some(OWNER_PAUSE),
            ),
            (408 | 429, _) => ("OpenAI asks for a pause; Longarm keeps trying", asked_pause),
            (..500, _) => (
                "OpenAI does not know this tunnel. Check LONGARM_OPENAI_TUNNEL_ID, and that the key is of the same organization",
                Some(OWNER_PAUSE),
            ),
            _ => (
                "OpenAI's tunnel service is failing; Longarm keeps trying",
                asked_pause,
            ),
        };
        // Its own message may quote part of the key.
        let code = error["code"]
            .as_str()
            .map(|code| format!(", {}", text::clip(&code.replace(&self.key, "[secret]"), 80)));
        TunnelError {
            cause: format!("{remedy} (HTTP {status}{}).", code.unwrap_or_default()),
            long_pause,
        }
    }
}

impl Backoff {
    /// Doubles each time, with jitter, and is never less than `asked`.
    pub fn pause(&mut self, asked: Option<Duration>) -> Duration {
        let own = (FIRST_PAUSE * 2_u32.pow(self.failures.min(8))).min(LONGEST_PAUSE);
        self.failures = self.failures.saturating_add(1);
        let jitter = f64::from(getrandom::u32().unwrap_or_default()) / f64::from(u32::MAX);
        asked.unwrap_or_default() + own.mul_f64(0.5 + jitter / 2.0)
    }
}

/// In seconds, or as a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let written = response.headers().get(header::RETRY_AFTER)?.to_str().ok()?;
    let until = || {
        httpdate::parse_http_date(written)
            .ok()?
            .duration_since(std::time::SystemTime::now())
            .ok()
    };
    written
        .parse()
        .ok()
        .map(Duration::from_secs)
        .or_else(until)
        .map(|pause| pause.min(LONGEST_RETRY_AFTER))
}

fn lost(error: reqwest::Error) -> TunnelError {
    TunnelError::network(format!(
        "cannot reach OpenAI ({})",
        anyhow::Error::from(error.without_url()).root_cause()
    ))
}
