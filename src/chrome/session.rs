//! Sending commands to Chrome, and the task that hands out its replies and events.

use std::collections::HashMap;

use chromiumoxide::Command;
use chromiumoxide::cdp::browser_protocol::target::SessionId;
use chromiumoxide::cdp::js_protocol::runtime::EvaluateParams;
use chromiumoxide::types::{CallId, MethodId};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::event::Event;
use super::script::ScriptReply;
use super::transport::{Incoming, RawReply, Transport};
use crate::failure::{Failure, Result, fail, failure};

/// A handle for sending commands to the browser itself, or to one of its pages or frames.
#[derive(Clone, Debug)]
pub struct CdpSession {
    /// `None` for the browser itself.
    id: Option<SessionId>,
    outbox: mpsc::UnboundedSender<Outgoing>,
}

enum Outgoing {
    Command {
        method: MethodId,
        session: Option<SessionId>,
        params: Value,
        waiter: Waiter,
    },
    Disconnect,
}

type PartHandler = Box<dyn FnMut(RawReply) + Send>;

/// Where the reply to a command goes.
struct Waiter {
    reply_to: oneshot::Sender<RawReply>,
    /// Gets all parts but the last, if the reply comes in parts.
    on_part: Option<PartHandler>,
}

impl CdpSession {
    /// Starts the connection's task, and gives the browser's session, which `on_event` gets too.
    /// By the time that a reply is given, `on_event` has seen every earlier event.
    pub(super) fn start(
        transport: Transport,
        on_event: impl FnMut(&Self, Event) + Send + 'static,
    ) -> Self {
        let (outbox, commands) = mpsc::unbounded_channel();
        let browser = Self { id: None, outbox };
        tokio::spawn(run_connection(
            transport,
            commands,
            browser.clone(),
            on_event,
        ));
        browser
    }

    /// The session of a page or a frame in the same Chrome.
    pub fn child(&self, id: SessionId) -> Self {
        Self {
            id: Some(id),
            outbox: self.outbox.clone(),
        }
    }

    /// The session of the browser itself.
    pub fn browser(&self) -> Self {
        Self {
            id: None,
            outbox: self.outbox.clone(),
        }
    }

    pub fn has_id(&self, id: &SessionId) -> bool {
        self.id.as_ref() == Some(id)
    }

    /// Sends the command at once, whether or not its reply is awaited.
    pub fn send<C: Command>(
        &self,
        command: C,
    ) -> impl Future<Output = Result<C::Response>> + use<C> {
        read_reply(command.identifier(), self.submit(command, None))
    }

    /// Like [`Self::send`], but reads the reply as `R`. For a reply whose generated type holds an
    /// enum, to which a newer Chrome may have added.
    pub fn send_as<R: DeserializeOwned, C: Command>(
        &self,
        command: C,
    ) -> impl Future<Output = Result<R>> + use<R, C> {
        read_reply(command.identifier(), self.submit(command, None))
    }

    /// Like [`Self::send_as`], for an accessibility tree. Each part is read as `R` when it arrives,
    /// so the whole reply is never held.
    pub async fn send_in_parts<R, C>(&self, command: C) -> Result<Vec<R>>
    where
        R: DeserializeOwned + Send + 'static,
        C: Command,
    {
        let method = command.identifier();
        let (part_sender, earlier_parts) = std::sync::mpsc::channel::<Result<R>>();
        let method_of_parts = method.clone();
        let on_part: PartHandler = Box::new(move |part| {
            // The caller may have stopped waiting.
            let _ = part_sender.send(parse_reply(&method_of_parts, part));
        });
        let reply = self.submit(command, Some(on_part));
        let last: R = read_reply(method, reply).await?;
        earlier_parts.try_iter().chain([Ok(last)]).collect()
    }

    pub fn send_no_wait(&self, command: impl Command) {
        drop(self.submit(command, None));
    }

    /// The value of an expression in the page, awaited if it is a promise.
    pub async fn evaluate(&self, expression: &str) -> Result<Value> {
        let command = EvaluateParams {
            await_promise: Some(true),
            return_by_value: Some(true),
            ..EvaluateParams::new(expression)
        };
        let reply: ScriptReply = self.send_as(command).await?;
        reply.into_value()
    }

    pub fn is_connected(&self) -> bool {
        !self.outbox.is_closed()
    }

    /// Waits until Chrome has gone, and gives the failure that says so.
    pub async fn disconnected(&self) -> Failure {
        self.outbox.closed().await;
        chrome_is_gone()
    }

    pub(super) fn disconnect(&self) {
        // This fails only if the connection has ended already.
        let _ = self.outbox.send(Outgoing::Disconnect);
    }

    fn submit(
        &self,
        command: impl Command,
        on_part: Option<PartHandler>,
    ) -> oneshot::Receiver<RawReply> {
        let (reply_to, reply) = oneshot::channel();
        // If the connection has ended, `reply_to` is dropped, which its receiver sees.
        let _ = self.outbox.send(Outgoing::Command {
            method: command.identifier(),
            session: self.id.clone(),
            params: json!(command),
            waiter: Waiter { reply_to, on_part },
        });
        reply
    }
}

async fn run_connection(
    mut transport: Transport,
    mut commands: mpsc::UnboundedReceiver<Outgoing>,
    browser: CdpSession,
    mut on_event: impl FnMut(&CdpSession, Event),
) {
    let mut waiting: HashMap<CallId, Waiter> = HashMap::new();
    loop {
        tokio::select! {
            outgoing = commands.recv() => {
                let Some(Outgoing::Command { method, session, params, waiter }) = outgoing else {
                    break;
                };
                let Some(id) = transport.submit(method, session, params) else {
                    break;
                };
                // A page that hangs or closes never answers, so its entries must go some other way.
                waiting.retain(|_, waiter| !waiter.reply_to.is_closed());
                waiting.insert(id, waiter);
            }
            incoming = transport.receive() => match incoming {
                Some(Incoming::Event(raw)) => {
                    if let Some(event) = Event::parse(raw) {
                        on_event(&browser, event);
                    }
                }
                Some(Incoming::Answer(reply)) => deliver(&mut waiting, reply),
                None => break,
            },
        }
    }
    // Before `waiting` is dropped, so that a caller whose command fails finds the session closed.
    commands.close();
    tracing::debug!("the connection to Chrome has ended");
}

fn deliver(waiting: &mut HashMap<CallId, Waiter>, reply: RawReply) {
    if reply.is_partial {
        let waiter = waiting.get_mut(&reply.id);
        if let Some(on_part) = waiter.and_then(|waiter| waiter.on_part.as_mut()) {
            on_part(reply);
        }
    } else if let Some(waiter) = waiting.remove(&reply.id) {
        // The caller may have stopped waiting.
        let _ = waiter.reply_to.send(reply);
    }
}

async fn read_reply<R: DeserializeOwned>(
    method: MethodId,
    reply: oneshot::Receiver<RawReply>,
) -> Result<R> {
    let reply = reply.await.map_err(|_| chrome_is_gone())?;
    parse_reply(&method, reply)
}

fn parse_reply<R: DeserializeOwned>(method: &str, reply: RawReply) -> Result<R> {
    if let Some(error) = reply.error {
        tracing::debug!(code = error.code, "Chrome refused {method}");
        let message = error.message.trim_end_matches('.');
        fail!(Failed, "Chrome said: {message}.");
    }
    let result = reply.result.as_ref().map_or("{}", |raw| raw.get());
    // The parser's own message is left out, since it could quote the page.
    serde_json::from_str(result).map_err(|_| {
        tracing::warn!("cannot read Chrome's reply to {method}");
        failure!(
            Failed,
            "Chrome's reply to {method} has a form that Longarm does not know."
        )
    })
}

fn chrome_is_gone() -> Failure {
    failure!(
        Unavailable,
        "Chrome has closed or crashed, and its tabs are gone. The next call starts it again."
    )
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};

    use chromiumoxide::cdp::browser_protocol::target::CreateTargetParams;

    use super::*;

    const EVENT: &str = r#"{"method":"Page.javascriptDialogClosed","params":{}}"#;
    const CREATED: &str = r#"{"id":0,"result":{"targetId":"T","addedLater":1}}"#;

    /// A session whose Chrome reads one command, writes `messages` and exits.
    fn session_with(messages: &'static [&'static str]) -> (CdpSession, mpsc::Receiver<Event>) {
        let (commands, to_chrome) = std::io::pipe().unwrap();
        let (from_chrome, mut output) = std::io::pipe().unwrap();
        std::thread::spawn(move || {
            let mut command = Vec::new();
            let mut commands = BufReader::new(commands);
            commands.read_until(0, &mut command).unwrap();
            for message in messages {
                write!(output, "{message}\0").unwrap();
            }
        });
        let (seen, events) = mpsc::channel(8);
        let transport = Transport::over_pipes(from_chrome, to_chrome).unwrap();
        let session = CdpSession::start(transport, move |_, event| drop(seen.try_send(event)));
        (session, events)
    }

    #[tokio::test]
    async fn an_event_is_handled_before_the_reply_that_follows_it() {
        let (session, mut events) = session_with(&[EVENT, CREATED]);
        session.send(CreateTargetParams::new("")).await.unwrap();
        assert!(events.try_recv().is_ok());
    }

    #[tokio::test]
    async fn an_unreadable_message_does_not_end_the_connection() {
        let (session, _events) = session_with(&["not JSON", CREATED]);
        let created = session.send(CreateTargetParams::new("")).await.unwrap();
        assert_eq!(created.target_id.inner(), "T");
    }

    #[tokio::test]
    async fn a_waiting_command_fails_when_chrome_exits() {
        let (session, _events) = session_with(&[]);
        let outcome = session.send(CreateTargetParams::new("")).await;
        assert_eq!(outcome.unwrap_err(), chrome_is_gone());
        assert!(!session.is_connected());
    }
}
