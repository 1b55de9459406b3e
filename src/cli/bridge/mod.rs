//! `longarm stdio`: MCP on standard input and output, carried to the server over HTTP.
//!
//! One bridge is one chat. Each request is forwarded by a task of its own, so answers may overtake
//! each other. If no server runs, the bridge starts one. A form that the server sends while a call
//! waits is passed to the client, and the client's response goes back as a request of its own.
//!
//! The server is not handed the client's pipes: if it died, nobody would know which requests it had
//! taken from them, and those would never be answered.

mod connection;
#[cfg(target_os = "linux")]
mod linux;

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use axum::body::{Body, to_bytes};
use bytes::Bytes;
use futures_util::StreamExt;
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use hyper::{Method, Response, StatusCode};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::sync::Mutex;
use tokio::task::{AbortHandle, JoinSet};

use self::connection::{Pool, SendError};
use super::context::CliContext;
use super::lifecycle::{self, StartedBy};
use crate::owner::WORKSPACE_HEADER;
use crate::server::{self, CHAT_HEADER, SESSION_HEADER};
use crate::{config, text};

/// How long a server that has gone is given to come back, before the bridge starts one.
const RESTART_TIMEOUT: Duration = Duration::from_secs(2);
/// How long answers are still passed on after the client has closed its end.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(3);
const NOTIFY_TIMEOUT: Duration = Duration::from_secs(1);
const SEND_ATTEMPTS: usize = 50;
const RETRY_DELAY: Duration = Duration::from_millis(200);
const WENT_AWAY: &str = "Longarm went away during this call; check what it did before repeating it";
// JSON-RPC's error codes.
const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const INTERNAL_ERROR: i32 = -32603;

struct Bridge {
    context: CliContext,
    pool: Pool,
    /// They name this chat and its workspace, and go with every message.
    headers: HeaderMap,
    /// The server gives one to a client that shows forms, and wants it back with every message.
    session_id: OnceLock<HeaderValue>,
    /// Held while a server is started, so that concurrent requests start only one.
    starting: Mutex<()>,
}

/// A line from the client, as far as the bridge must understand it.
enum Message {
    Request {
        id: Value,
        is_ping: bool,
    },
    Cancellation {
        request_id: Value,
    },
    /// To a request of the server's.
    Response,
    /// A notification that a stateless server has no use for.
    Other,
    /// Neither a request nor a response, though its sender may wait for an answer.
    Invalid {
        id: Value,
    },
}

/// The fields that tell one kind of [`Message`] from another.
#[derive(Deserialize)]
struct Envelope {
    id: Option<Value>,
    method: Option<Value>,
    #[serde(default, rename = "result", deserialize_with = "is_present")]
    has_result: bool,
    #[serde(default, rename = "error", deserialize_with = "is_present")]
    has_error: bool,
}

/// Unlike an `Option`, this counts a field that is `null`.
fn is_present<'de, D: Deserializer<'de>>(field: D) -> Result<bool, D::Error> {
    IgnoredAny::deserialize(field).map(|_| true)
}

pub async fn bridge(context: &CliContext, workspace: Option<&Path>) -> Result<()> {
    let bridge = Arc::new(Bridge {
        context: context.clone(),
        pool: Pool::new(context.client.clone()),
        headers: chat_headers(workspace)?,
        session_id: OnceLock::new(),
        starting: Mutex::default(),
    });
    if context.client.has_server() {
        warn_of_another_policy(context).await;
    } else {
        start_server(context).await?;
    }
    if context.client.server_is_another_version() {
        eprintln!(
            "longarm: the running server is another version, and its tools are the ones served; \
             `longarm restart` updates it"
        );
    }

    // Many clients end their bridge with a signal.
    let told_to_stop = crate::process::told_to_stop()?;
    tokio::select! {
        () = relay(&bridge) => {}
        () = told_to_stop => {}
    }
    bridge.notify(Method::DELETE, String::new()).await;
    Ok(())
}

/// Carries messages until the client closes its end.
async fn relay(bridge: &Arc<Bridge>) {
    let mut lines = BufReader::new(standard_input()).split(b'\n');
    let mut calls = JoinSet::new();
    let mut calls_by_id: HashMap<String, AbortHandle> = HashMap::new();
    while let Ok(Some(bytes)) = lines.next_segment().await {
        let line = String::from_utf8_lossy(&bytes);
        if line.trim().is_empty() {
            continue;
        }
        while calls.try_join_next().is_some() {}
        calls_by_id.retain(|_, call| !call.is_finished());
        let line = line.trim_start_matches('\u{feff}').to_owned();
        match Message::parse(&line) {
            // Passed on, its text would reach files and commands with characters replaced.
            Ok(Message::Request { id, .. }) if std::str::from_utf8(&bytes).is_err() => {
                let message = "The request is not UTF-8, so nothing was done; send it as UTF-8.";
                emit(&error_response(&id, PARSE_ERROR, message));
            }
            // A client's keep-alives must not start a server that the owner has stopped.
            Ok(Message::Request { id, is_ping: true }) if !bridge.context.client.has_server() => {
                emit(&json!({ "jsonrpc": "2.0", "id": id, "result": {} }).to_string());
            }
            Ok(Message::Request { id, .. }) => {
                let key = id.to_string();
                let call = calls.spawn(bridge.clone().answer(id, line));
                calls_by_id.insert(key, call);
            }
            Ok(Message::Cancellation { request_id }) => {
                if let Some(call) = calls_by_id.remove(&request_id.to_string()) {
                    call.abort();
                }
                // The server must know before the next line, which may be the same call again.
                bridge.notify(Method::POST, line).await;
            }
            Ok(Message::Response) => {
                calls.spawn(bridge.clone().pass_response(line));
            }
            Ok(Message::Other) => {}
            Ok(Message::Invalid { id }) => {
                let message = "The message has no method name, result or error, so nothing was \
                               done. Send one JSON-RPC object a line.";
                emit(&error_response(&id, INVALID_REQUEST, message));
            }
            Err(error) => {
                let message = format!("The line is not a JSON-RPC message ({error}).");
                emit(&error_response(&Value::Null, PARSE_ERROR, &message));
            }
        }
    }

    let all_answered = async { while calls.join_next().await.is_some() {} };
    let _ = tokio::time::timeout(DRAIN_TIMEOUT, all_answered).await;
}

fn standard_input() -> Box<dyn AsyncRead + Send + Unpin> {
    #[cfg(target_os = "linux")]
    if let Some(input) = linux::WatchedInput::open() {
        return Box::new(input);
    }
    Box::new(tokio::io::stdin())
}

impl Message {
    fn parse(line: &str) -> serde_json::Result<Self> {
        let envelope: Envelope = serde_json::from_str(line)?;
        let method = match envelope.method {
            Some(Value::String(method)) => method,
            None if envelope.has_result || envelope.has_error => return Ok(Self::Response),
            _ => {
                let id = envelope.id.filter(|id| id.is_string() || id.is_number());
                let id = id.unwrap_or_default();
                return Ok(Self::Invalid { id });
            }
        };
        if let Some(id) = envelope.id {
            let is_ping = method == "ping";
            return Ok(Self::Request { id, is_ping });
        }
        if method == "notifications/cancelled" {
            let whole: Value = serde_json::from_str(line)?;
            let request_id = whole["params"]["requestId"].clone();
            return Ok(Self::Cancellation { request_id });
        }
        Ok(Self::Other)
    }
}

impl Bridge {
    /// Gives the client the server's response to a request, or an error in its place.
    async fn answer(self: Arc<Self>, id: Value, line: String) {
        match self.forward(&id, line).await {
            Ok(response) => emit(&response),
            Err(error) => emit(&error_response(&id, INTERNAL_ERROR, &format!("{error:#}"))),
        }
    }

    async fn pass_response(self: Arc<Self>, line: String) {
        // With no session, the server has asked nothing.
        if self.session_id.get().is_some()
            && let Err(error) = self.forward(&Value::Null, line).await
        {
            eprintln!("longarm: an answer in a form did not reach the server: {error:#}");
        }
    }

    /// A message is sent again only if it cannot have been acted on.
    async fn forward(&self, id: &Value, line: String) -> Result<String> {
        let mut headers = server::mcp_headers(&line);
        headers.extend(self.headers.clone());
        if let Some(session_id) = self.session_id.get() {
            headers.insert(SESSION_HEADER, session_id.clone());
        }
        let body = Bytes::from(line);
        for _ in 0..SEND_ATTEMPTS {
            let sending = self.pool.send(Method::POST, headers.clone(), body.clone());
            match sending.await {
                Ok((response, connection)) if response.status().is_success() => {
                    if let Some(session_id) = response.headers().get(SESSION_HEADER) {
                        self.session_id.get_or_init(|| session_id.clone());
                    }
                    let text = read_response(response).await?;
                    self.pool.keep(connection);
                    return Ok(text);
                }
                Ok((response, _connection)) if response.status() != StatusCode::UNAUTHORIZED => {
                    return refusal_with_id(read_text(response).await?, id);
                }
                Err(SendError::NoServer) => self.replace_lost_server().await?,
                Err(SendError::Lost(error)) => return Err(error).context(WENT_AWAY),
                // The server is restarting: its port is closed, or its token is new.
                Ok(_) | Err(SendError::NotSent) => tokio::time::sleep(RETRY_DELAY).await,
            }
        }
        bail!("Longarm does not answer; see `longarm status`")
    }

    /// Tells a running server of a cancellation, or of the chat's end.
    async fn notify(&self, method: Method, body: String) {
        let sending = self.pool.send(method, self.headers.clone(), body.into());
        // A server that misses it lets the call or the chat expire by itself.
        let _ = tokio::time::timeout(NOTIFY_TIMEOUT, sending).await;
    }

    async fn replace_lost_server(&self) -> Result<()> {
        let _starting = self.starting.lock().await;
        if self.context.client.await_server(RESTART_TIMEOUT).await {
            return Ok(());
        }
        start_server(&self.context).await
    }
}

/// Gives the response to the request. What the server sends before that goes to the client.
async fn read_response(response: Response<Incoming>) -> Result<String> {
    let kind = response.headers().get(CONTENT_TYPE);
    if kind.is_none_or(|kind| kind != "text/event-stream") {
        return read_text(response).await;
    }
    let mut line = Vec::new();
    let mut chunks = Body::new(response.into_body()).into_data_stream();
    while let Some(Ok(chunk)) = chunks.next().await {
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            line.extend_from_slice(piece);
            if !line.ends_with(b"\n") {
                continue;
            }
            // The server writes each message as one line of data.
            let text = String::from_utf8(std::mem::take(&mut line))?;
            let Some(message) = text.strip_prefix("data:").map(str::trim) else {
                continue;
            };
            if matches!(Message::parse(message)?, Message::Response) {
                return Ok(message.to_owned());
            }
            emit(message);
        }
    }
    bail!(WENT_AWAY)
}

async fn read_text(response: Response<Incoming>) -> Result<String> {
    let bytes = to_bytes(Body::new(response.into_body()), usize::MAX).await;
    Ok(String::from_utf8(bytes.context(WENT_AWAY)?.into())?)
}

/// A client may have been given a policy of its own, but a server has one for all its chats.
async fn warn_of_another_policy(context: &CliContext) {
    let asked = std::env::var("LONGARM_POLICY").unwrap_or_default();
    if asked.is_empty() {
        return;
    }
    // A policy is a preset's name, or a file.
    let real = |policy: &str| {
        let path = config::expand_tilde(Path::new(policy));
        dunce::canonicalize(&path).unwrap_or(path)
    };
    if let Ok(status) = context.server_status().await
        && real(&status.policy) != real(&asked)
    {
        eprintln!(
            "longarm: LONGARM_POLICY has no effect, since a server runs already, under the policy \
             {}. After `longarm stop`, start this client first.",
            text::visible(&status.policy)
        );
    }
}

async fn start_server(context: &CliContext) -> Result<()> {
    lifecycle::start_in_background(context, StartedBy::Bridge).await?;
    eprintln!(
        "longarm: started a server in the background, with no tunnel; `longarm stop` ends it"
    );
    Ok(())
}

fn chat_headers(workspace: Option<&Path>) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, "application/json".parse()?);
    let chat = getrandom::u64().map_err(io::Error::other)?;
    headers.insert(CHAT_HEADER, format!("{chat:016x}").parse()?);
    if let Some(folder) = chat_workspace(workspace)? {
        let encoded = utf8_percent_encode(&folder.to_string_lossy(), NON_ALPHANUMERIC).to_string();
        headers.insert(WORKSPACE_HEADER, encoded.parse()?);
    }
    Ok(headers)
}

/// `None` leaves the chat with the server's workspace, as when a desktop client starts the bridge
/// in `/` or in the home folder.
fn chat_workspace(from_flag: Option<&Path>) -> Result<Option<PathBuf>> {
    let from_variable = std::env::var_os("LONGARM_WORKSPACE")
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from);
    if let Some(asked) = from_flag.or(from_variable.as_deref()) {
        return Ok(Some(config::choose_workspace(Some(asked))?));
    }
    let current = dunce::canonicalize(".").ok();
    Ok(current.filter(|folder| !config::is_too_broad(folder)))
}

/// The server refuses some requests unread, so its error lacks the id that the client waits for.
fn refusal_with_id(body: String, id: &Value) -> Result<String> {
    match serde_json::from_str::<Map<String, Value>>(&body) {
        Ok(mut refusal) if refusal.get("error").is_some_and(Value::is_object) => {
            refusal.insert("id".to_owned(), id.clone());
            Ok(Value::Object(refusal).to_string())
        }
        _ => bail!("{body}"),
    }
}

fn error_response(id: &Value, code: i32, message: &str) -> String {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } }).to_string()
}

fn emit(message: &str) {
    // A client that has closed this end closes the other too, which ends the bridge.
    let _ = io::stdout().write_all(format!("{message}\n").as_bytes());
}
