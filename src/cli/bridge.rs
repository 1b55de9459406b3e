//! `longarm stdio`: MCP on standard input and output, carried to the server. One bridge is one chat.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::task::{AbortHandle, JoinSet};

use super::context::CliContext;
use super::input_lines;
use crate::config;
use crate::owner::WORKSPACE_HEADER;
use crate::server::{self, CHAT_HEADER};

const ROUTE: &str = "/control/mcp";
/// How long a server that has gone is given to come back, before this starts one.
const RESTART_TIME: Duration = Duration::from_secs(2);
/// How long answers are still passed on after the client has closed its end.
const PARTING_TIME: Duration = Duration::from_secs(3);

struct Bridge {
    context: CliContext,
    headers: HeaderMap,
    starting: Mutex<()>,
}

/// What tells a request from a cancellation.
#[derive(Deserialize)]
struct Envelope {
    id: Option<Value>,
    method: Option<String>,
    params: Option<Parameters>,
}

#[derive(Deserialize)]
struct Parameters {
    #[serde(rename = "requestId")]
    request_id: Option<Value>,
}

pub async fn bridge(context: &CliContext, workspace: Option<&Path>) -> Result<()> {
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, "application/json".parse()?);
    headers.insert(
        CHAT_HEADER,
        format!("{:016x}", getrandom::u64().map_err(std::io::Error::other)?).parse()?,
    );
    if let Some(folder) = own_workspace(workspace)? {
        headers.insert(
            WORKSPACE_HEADER,
            utf8_percent_encode(&folder.to_string_lossy(), NON_ALPHANUMERIC)
                .to_string()
                .parse()?,
        );
    }
    let bridge = Arc::new(Bridge {
        context: context.clone(),
        headers,
        starting: Mutex::default(),
    });
    bridge.ensure_server(Duration::ZERO).await?;
    if context.client.server_is_another_version() {
        eprintln!(
            "longarm: the running server is another version, and its tools are the ones served; `longarm restart` updates it"
        );
    }
    let (mut lines, mut calls) = (input_lines(), JoinSet::new());
    let mut in_flight: HashMap<String, AbortHandle> = HashMap::new();
    while let Some(line) = lines.recv().await {
        while calls.try_join_next().is_some() {}
        in_flight.retain(|_, call| !call.is_finished());
        let line = line.trim_start_matches('\u{feff}').to_owned();
        match serde_json::from_str::<Envelope>(&line) {
            Err(error) => emit(&error_reply(
                &Value::Null,
                -32700,
                &format!("The line is not a JSON-RPC message ({error})."),
            )),
            Ok(Envelope {
                id: Some(id),
                method: Some(_),
                ..
            }) => {
                let bridge = bridge.clone();
                in_flight.insert(
                    id.to_string(),
                    calls.spawn(async move { emit(&bridge.answer(&id, line).await) }),
                );
            }
            // A stateless server needs no other notification.
            Ok(Envelope {
                method: Some(method),
                params:
                    Some(Parameters {
                        request_id: Some(id),
                    }),
                ..
            }) if method == "notifications/cancelled" => {
                if let Some(call) = in_flight.remove(&id.to_string()) {
                    call.abort();
                }
                // Before the next line, which may be the same call again.
                bridge.notify(Method::POST, line).await;
            }
            Ok(_) => {}
        }
    }
    let _ = tokio::time::timeout(PARTING_TIME, async {
        while calls.join_next().await.is_some() {}
    })
    .await;
    bridge.notify(Method::DELETE, String::new()).await;
    Ok(())
}

impl Bridge {
    /// Tells a running server of a cancellation or of the chat's end. One that misses it lets either expire by itself.
    async fn notify(&self, method: Method, body: String) {
        if let Some(request) = self.context.client.request(method, ROUTE) {
            let _ = request
                .headers(self.headers.clone())
                .body(body)
                .timeout(Duration::from_secs(1))
                .send()
                .await;
        }
    }

    async fn answer(&self, id: &Value, line: String) -> String {
        self.forward(id, line)
            .await
            .unwrap_or_else(|error| error_reply(id, -32603, &format!("{error:#}")))
    }

    /// A message is sent again only if it cannot have been acted on.
    async fn forward(&self, id: &Value, line: String) -> Result<String> {
        let mut headers = server::mcp_headers(&line);
        headers.extend(self.headers.clone());
        let body = bytes::Bytes::from(line);
        for _ in 0..50 {
            let Some(request) = self.context.client.request(Method::POST, ROUTE) else {
                self.ensure_server(RESTART_TIME).await?;
                continue;
            };
            match request
                .headers(headers.clone())
                .body(body.clone())
                .send()
                .await
            {
                Ok(response) if response.status().is_success() => {
                    return Ok(String::from_utf8(response.bytes().await?.into())?);
                }
                Ok(response) if response.status() != StatusCode::UNAUTHORIZED => {
                    let text = response.text().await?;
                    let mut reply = serde_json::from_str::<Value>(&text)
                        .ok()
                        .filter(|reply| reply["error"].is_object())
                        .context(text)?;
                    reply["id"] = id.clone();
                    return Ok(reply.to_string());
                }
                Err(error) if !error.is_connect() => {
                    return Err(error.without_url()).context(
                        "Longarm went away during this call; check what it did before repeating it",
                    );
                }
                _ => tokio::time::sleep(Duration::from_millis(200)).await,
            }
        }
        bail!("Longarm does not answer; see `longarm status`")
    }

    async fn ensure_server(&self, patience: Duration) -> Result<()> {
        let _only_one = self.starting.lock().await;
        if self.context.client.has_server()
            || (!patience.is_zero() && self.context.client.await_server(patience).await)
        {
            return Ok(());
        }
        // It starts away from this bridge's workspace, which is for this chat alone.
        self.context
            .start_in_background(&["--tunnel", "none", "--for-bridge"], &config::user_home())
            .await?;
        eprintln!(
            "longarm: started a server in the background, with no tunnel; `longarm stop` ends it"
        );
        Ok(())
    }
}

/// `None` leaves the chat with the server's workspace, as when a desktop client starts this in `/` or at home.
fn own_workspace(asked: Option<&Path>) -> Result<Option<PathBuf>> {
    let from_variable = std::env::var_os("LONGARM_WORKSPACE")
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from);
    match asked.or(from_variable.as_deref()) {
        Some(asked) => config::choose_workspace(Some(asked)).map(Some),
        None => Ok(dunce::canonicalize(".")
            .ok()
            .filter(|current| !config::is_too_broad(current))),
    }
}

fn error_reply(id: &Value, code: i32, message: &str) -> String {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } }).to_string()
}

fn emit(message: &str) {
    // A client that has closed this end closes the other too, which ends the bridge.
    let _ = std::io::stdout().write_all(format!("{message}\n").as_bytes());
}
