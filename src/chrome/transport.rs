//! Carrying CDP messages to and from Chrome, over its pipes or over a WebSocket.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read, Write};
use std::sync::LazyLock;
use std::thread;

use chromiumoxide::cdp::browser_protocol::target::SessionId;
use chromiumoxide::error::CdpError;
use chromiumoxide::types::{CallId, Error, EventMessage, Message, MethodCall, MethodId};
use chromiumoxide::{Connection, Method};
use futures_util::StreamExt;
use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use tokio::sync::mpsc;

use super::tree_parts::take_part;
use crate::failure::{Result, failure};

/// Ends each message on a pipe. JSON cannot contain it.
const END_OF_MESSAGE: u8 = 0;
/// With this many messages unhandled, the pipe is not read, so a flood stays on Chrome's side.
const READ_AHEAD: usize = 16;
const READ_SIZE: usize = 64 * 1024;

/// The link to one Chrome. Dropping it closes the link, and a Chrome on pipes then exits.
pub enum Transport {
    Pipes(Pipes),
    WebSocket(Box<Connection<RawEvent>>),
}

/// The queues of the two threads that serve Chrome's pipes.
pub struct Pipes {
    outgoing: std::sync::mpsc::Sender<Vec<u8>>,
    incoming: mpsc::Receiver<String>,
    next_id: usize,
}

/// An event whose parameters are still JSON.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RawEvent {
    pub method: String,
    pub session_id: Option<SessionId>,
    #[serde(default)]
    pub params: Value,
}

/// A reply whose result is still text, since a tree of JSON values would be many times its size.
pub struct RawReply {
    pub id: CallId,
    pub result: Option<Box<RawValue>>,
    pub error: Option<Error>,
    /// More replies with this id follow. See `tree_parts.rs`.
    pub is_partial: bool,
}

/// A message from Chrome.
pub enum Incoming {
    Event(RawEvent),
    Answer(RawReply),
}

/// The fields of both kinds of message, so that one pass reads either.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    id: Option<CallId>,
    result: Option<Box<RawValue>>,
    error: Option<Error>,
    #[serde(default)]
    partial: bool,
    method: Option<String>,
    session_id: Option<SessionId>,
    #[serde(default)]
    params: Value,
}

impl Transport {
    /// Anonymous pipes cannot be awaited on Windows, so each gets a thread.
    pub fn over_pipes(from_chrome: PipeReader, to_chrome: PipeWriter) -> io::Result<Self> {
        let (outgoing, to_write) = std::sync::mpsc::channel();
        thread::Builder::new()
            .name("chrome-write".to_owned())
            .spawn(move || write_messages(to_chrome, to_write))?;
        let (read, incoming) = mpsc::channel(READ_AHEAD);
        thread::Builder::new()
            .name("chrome-read".to_owned())
            .spawn(move || read_messages(from_chrome, read))?;
        Ok(Self::Pipes(Pipes {
            outgoing,
            incoming,
            next_id: 0,
        }))
    }

    pub async fn over_websocket(url: &str) -> Result<Self> {
        let connection = Connection::connect(url)
            .await
            .map_err(|error| failure!(Unavailable, "cannot connect to Chrome: {error}."))?;
        Ok(Self::WebSocket(Box::new(connection)))
    }

    /// Queues a command, and gives the id that its reply will have. `None` if the link is broken.
    pub fn submit(
        &mut self,
        method: MethodId,
        session: Option<SessionId>,
        params: Value,
    ) -> Option<CallId> {
        match self {
            Self::Pipes(pipes) => pipes.submit(method, session, params),
            Self::WebSocket(connection) => connection.submit_command(method, session, params).ok(),
        }
    }

    /// The next reply or event, or `None` once Chrome has gone. Cancelling this loses no message.
    pub async fn receive(&mut self) -> Option<Incoming> {
        loop {
            let json = match self {
                Self::Pipes(pipes) => pipes.incoming.recv().await?,
                Self::WebSocket(connection) => match connection.next().await? {
                    Ok(Message::Event(event)) => return Some(Incoming::Event(event)),
                    Ok(Message::Response(response)) => {
                        return Some(Incoming::Answer(RawReply {
                            id: response.id,
                            result: response.result.and_then(|value| to_raw_value(&value).ok()),
                            error: response.error,
                            is_partial: false,
                        }));
                    }
                    Err(CdpError::InvalidMessage(json, _)) => json,
                    Err(_) => return None,
                },
            };
            match parse_message(&json) {
                Some(message) => return Some(message),
                None => tracing::debug!(bytes = json.len(), "cannot parse a message from Chrome"),
            }
        }
    }
}

impl Pipes {
    fn submit(
        &mut self,
        method: MethodId,
        session: Option<SessionId>,
        params: Value,
    ) -> Option<CallId> {
        let id = CallId::new(self.next_id);
        self.next_id += 1;
        let call = MethodCall {
            id,
            method,
            session_id: session.map(String::from),
            params,
        };
        let mut message = serde_json::to_vec(&call).ok()?;
        message.push(END_OF_MESSAGE);
        self.outgoing.send(message).ok()?;
        Some(id)
    }
}

impl Method for RawEvent {
    fn identifier(&self) -> MethodId {
        self.method.clone().into()
    }
}

impl EventMessage for RawEvent {
    fn session_id(&self) -> Option<&str> {
        self.session_id.as_ref().map(|id| id.inner().as_str())
    }
}

fn read_messages(pipe: PipeReader, messages: mpsc::Sender<String>) {
    let mut reader = BufReader::with_capacity(READ_SIZE, pipe);
    let mut unfinished = Vec::new();
    loop {
        let mut chunk = reader.by_ref().take(READ_SIZE as u64);
        if let Ok(0) | Err(_) = chunk.read_until(END_OF_MESSAGE, &mut unfinished) {
            return;
        }
        let finished = match unfinished.pop_if(|byte| *byte == END_OF_MESSAGE) {
            Some(_) => Some(std::mem::take(&mut unfinished)),
            None => take_part(&mut unfinished),
        };
        let Some(bytes) = finished else {
            continue;
        };
        let message = String::from_utf8(bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
        if messages.blocking_send(message).is_err() {
            return;
        }
    }
}

fn write_messages(mut pipe: PipeWriter, messages: std::sync::mpsc::Receiver<Vec<u8>>) {
    for message in messages {
        if let Err(error) = pipe.write_all(&message) {
            tracing::debug!("cannot write to Chrome: {error}");
            return;
        }
    }
}

fn parse_message(json: &str) -> Option<Incoming> {
    let envelope: Envelope = serde_json::from_str(&without_lone_surrogates(json)?).ok()?;
    Some(match envelope.id {
        Some(id) => Incoming::Answer(RawReply {
            id,
            result: envelope.result,
            error: envelope.error,
            is_partial: envelope.partial,
        }),
        None => Incoming::Event(RawEvent {
            method: envelope.method?,
            session_id: envelope.session_id,
            params: envelope.params,
        }),
    })
}

/// A page that cuts an emoji in half makes Chrome send a string that Rust cannot hold.
fn without_lone_surrogates(json: &str) -> Option<Cow<'_, str>> {
    // An escaped backslash, a whole pair, or else (captured) half of a pair.
    static ESCAPES: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)").ok());
    if !json.contains(r"\ud") && !json.contains(r"\uD") {
        return Some(json.into());
    }
    let repair = |found: &Captures<'_>| match found.get(1) {
        Some(_) => char::REPLACEMENT_CHARACTER.to_string(),
        None => found[0].to_owned(),
    };
    Some(ESCAPES.as_ref()?.replace_all(json, repair))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_an_emoji_does_not_lose_its_message() {
        let json = r#"{"method":"A.b","params":"\ud83d \ud83d\ude00 \\ud83d"}"#;
        let Some(Incoming::Event(event)) = parse_message(json) else {
            panic!("the event was lost");
        };
        assert_eq!(event.params, "\u{fffd} 😀 \\ud83d");
    }
}
