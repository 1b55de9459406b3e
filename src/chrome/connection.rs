//! Commands to Chrome, and its events.
//!
//! This uses chromiumoxide's connection and typed commands, but not its page driver, which attaches to every tab of an
//! owner's Chrome and drops any event that is newer than its own list. Replies and events are plain JSON here.

use std::collections::HashMap;

use chromiumoxide::cdp::js_protocol::runtime::EvaluateParams;
use chromiumoxide::error::CdpError;
use chromiumoxide::types::{CallId, EventMessage, Message, MethodId};
use chromiumoxide::{Command, Connection, Method};
use futures_util::StreamExt;
use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use crate::failure::{Failure, Result, fail, failure};
use crate::text;

/// The browser itself, or one of its pages.
#[derive(Clone, Debug)]
pub struct CdpSession {
    pub id: Option<String>,
    outbox: mpsc::UnboundedSender<Outgoing>,
}

#[derive(Debug, Deserialize)]
pub struct Event {
    pub method: String,
    #[serde(rename = "sessionId")]
    pub session: Option<String>,
    #[serde(default)]
    pub params: Value,
}

#[derive(Debug)]
enum Outgoing {
    Call {
        method: MethodId,
        session: Option<String>,
        params: Value,
        reply: oneshot::Sender<Result<Value>>,
    },
    HangUp,
}

impl CdpSession {
    /// `on_event` gets the browser's session too. It has seen every earlier event by the time that a reply is given.
    pub(super) async fn connect(
        url: &str,
        on_event: impl FnMut(&Self, Event) + Send + 'static,
    ) -> Result<Self> {
        let connection = Connection::connect(url)
            .await
            .map_err(|error| failure!(Unavailable, "cannot connect to Chrome: {error}."))?;
        let (outbox, commands) = mpsc::unbounded_channel();
        let browser = Self { id: None, outbox };
        tokio::spawn(exchange(connection, commands, browser.clone(), on_event));
        Ok(browser)
    }

    pub fn child(&self, id: &str) -> Self {
        Self {
            id: Some(id.to_owned()),
            outbox: self.outbox.clone(),
        }
    }

    /// The command is sent at once, whether or not its reply is awaited.
    pub fn send<C: Command>(&self, command: C) -> impl Future<Output = Result<Value>> + use<C> {
        let ((reply, answer), params) = (oneshot::channel(), serde_json::json!(command));
        // With the connection gone, `reply` is dropped, which is the answer.
        let _ = self.outbox.send(Outgoing::Call {
            method: command.identifier(),
            session: self.id.clone(),
            params,
            reply,
        });
        async { answer.await.unwrap_or_else(|_| Err(gone())) }
    }

    pub fn send_no_wait(&self, command: impl Command) {
        drop(self.send(command));
    }

    /// The value of an expression in the page, awaited if it is a promise.
    pub async fn evaluate(&self, expression: &str) -> Result<Value> {
        let params = EvaluateParams::new(expression);
        Self::value_of(
            self.send(EvaluateParams {
                await_promise: Some(true),
                return_by_value: Some(true),
                ..params
            })
            .await?,
        )
    }

    /// The value in a script's reply, or what it threw.
    pub fn value_of(mut reply: Value) -> Result<Value> {
        let thrown = &reply["exceptionDetails"]["exception"];
        if !thrown.is_null() {
            let cause = thrown["description"]
                .as_str()
                .map_or_else(|| thrown["value"].to_string(), str::to_owned);
            fail!(Failed, "the script threw {}", text::clip(&cause, 1000));
        }
        Ok(reply["result"]["value"].take())
    }

    pub fn is_connected(&self) -> bool {
        !self.outbox.is_closed()
    }

    pub async fn disconnected(&self) -> Failure {
        self.outbox.closed().await;
        gone()
    }

    pub(super) fn hang_up(&self) {
        let _ = self.outbox.send(Outgoing::HangUp);
    }
}

impl Event {
    /// The text at a JSON pointer into the parameters; empty if there is none.
    pub fn text(&self, pointer: &str) -> &str {
        self.params
            .pointer(pointer)
            .and_then(Value::as_str)
            .unwrap_or_default()
    }
}

impl Method for Event {
    fn identifier(&self) -> MethodId {
        self.method.clone().into()
    }
}

impl EventMessage for Event {
    fn session_id(&self) -> Option<&str> {
        self.session.as_deref()
    }
}

async fn exchange(
    mut connection: Connection<Event>,
    mut commands: mpsc::UnboundedReceiver<Outgoing>,
    browser: CdpSession,
    mut on_event: impl FnMut(&CdpSession, Event),
) -> Option<()> {
    let mut waiting: HashMap<CallId, oneshot::Sender<Result<Value>>> = HashMap::new();
    loop {
        let message = tokio::select! {
            command = commands.recv() => {
                let Outgoing::Call { method, session, params, reply } = command? else { return None };
                // A page that hangs or closes never answers.
                waiting.retain(|_, reply| !reply.is_closed());
                waiting.insert(connection.submit_command(method, session.map(Into::into), params).ok()?, reply);
                continue;
            }
            message = connection.next() => match message? {
                Ok(message) => Some(message),
                Err(CdpError::InvalidMessage(json, _)) => without_lone_surrogates(&json),
                Err(_) => return None,
            },
        };
        match message {
            Some(Message::Event(event)) => on_event(&browser, event),
            Some(Message::Response(response)) => {
                let result = match response.error {
                    Some(error) => Err(failure!(
                        Failed,
                        "Chrome said: {}.",
                        error.message.trim_end_matches('.')
                    )),
                    None => Ok(response.result.unwrap_or_default()),
                };
                waiting.remove(&response.id).map(|reply| reply.send(result));
            }
            None => {}
        }
    }
}

/// A page that cuts an emoji in half makes Chrome send a string that Rust cannot hold.
fn without_lone_surrogates(json: &str) -> Option<Message<Event>> {
    let escapes = Regex::new(r"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)").ok()?;
    let mend = |found: &Captures<'_>| {
        if found.get(1).is_some() {
            "\u{fffd}".to_owned()
        } else {
            found[0].to_owned()
        }
    };
    serde_json::from_str(&escapes.replace_all(json, mend)).ok()
}

fn gone() -> Failure {
    failure!(
        Unavailable,
        "Chrome has closed or crashed, and its tabs are gone. The next call starts it again."
    )
}
