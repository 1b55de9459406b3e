//! Asking a local client's own user for an approval. A remote caller is never asked.
//!
//! Since revision 2026-07-28 each call says whether its client shows forms. The form takes the
//! result's place, and the client sends the call again with the answer.
//!
//! Before that revision a client says so only in its handshake. It is given a session id that means
//! just that, and repeats it with each call. The form then goes out on the call's event stream
//! while the call waits, and the answer comes as a request of its own, even after the call's end.
//!
//! Either way, an answer counts only with the secret ticket of its form, and only once.

use std::pin::pin;
use std::sync::Arc;

use axum::http::{HeaderMap, HeaderValue};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::mpsc::{self, UnboundedSender};

use super::form;
use crate::app::App;
use crate::auth::{new_secret, same_secret};
use crate::chat::Caller;
use crate::gate::RequestId;
use crate::tools::{self, Asking};

pub const SESSION_HEADER: &str = "mcp-session-id";
/// The form's name among a result's input requests.
pub const INPUT_NAME: &str = "approval";
const SESSION_PREFIX: &str = "forms-";
/// A handshake or an answer is small, so no large body is parsed a second time to look for one.
const SIZE_LIMIT: usize = 64 * 1024;

/// The forms that clients have been given and have not answered.
pub struct Forms {
    app: Arc<App>,
    /// At most one for each request that waits.
    open: Mutex<Vec<OpenForm>>,
}

struct OpenForm {
    ticket: String,
    request: RequestId,
}

/// A tool call as it arrived.
pub struct ToolCall<'a> {
    pub caller: &'a Caller,
    pub name: &'a str,
    pub arguments: Map<String, Value>,
}

/// What comes of a call from a client that takes a form in place of a result.
pub enum Round {
    Done(Box<tools::Response>),
    /// The JSON of an `input_required` result.
    InputRequired(Value),
}

/// A message that concerns the forms of the revisions with a handshake.
pub enum FormMessage {
    /// The handshake of a client that shows them.
    Offer,
    Response {
        ticket: String,
        result: Value,
    },
}

#[derive(Deserialize)]
struct Envelope {
    #[serde(default)]
    id: Value,
    method: Option<String>,
    #[serde(default)]
    params: Value,
    #[serde(default)]
    result: Value,
}

impl FormMessage {
    pub fn parse(body: &[u8]) -> Option<Self> {
        if body.len() > SIZE_LIMIT {
            return None;
        }
        let envelope: Envelope = serde_json::from_slice(body).ok()?;
        let Some(method) = envelope.method else {
            return Some(Self::Response {
                ticket: envelope.id.as_str()?.to_owned(),
                result: envelope.result,
            });
        };
        let is_offer = method == "initialize" && form::is_offered(&envelope.params["capabilities"]);
        is_offer.then_some(Self::Offer)
    }
}

/// The server keeps nothing under it, so it outlives a restart.
pub fn new_session_id() -> Option<HeaderValue> {
    let number = getrandom::u64().ok()?;
    HeaderValue::from_str(&format!("{SESSION_PREFIX}{number:016x}")).ok()
}

/// Removes the session id, and says whether it was one from [`new_session_id`].
pub fn take_session_id(headers: &mut HeaderMap) -> bool {
    let id = headers.remove(SESSION_HEADER);
    id.is_some_and(|id| id.as_bytes().starts_with(SESSION_PREFIX.as_bytes()))
}

impl Forms {
    pub fn new(app: Arc<App>) -> Self {
        Self {
            app,
            open: Mutex::default(),
        }
    }

    /// Makes the call, or gives a form if it needs approval.
    pub async fn call_or_ask(&self, call: ToolCall<'_>) -> Round {
        let (sender, mut requests) = mpsc::unbounded_channel();
        let response = self.call(call, Asking::Instead(sender)).await;
        let Some((ticket, form)) = requests.try_recv().ok().and_then(|id| self.issue(id)) else {
            return Round::Done(Box::new(response));
        };
        Round::InputRequired(json!({
            "resultType": "input_required",
            "inputRequests": { INPUT_NAME: form },
            "requestState": ticket,
        }))
    }

    /// Makes the call, and sends the client a form for each approval that it waits for.
    pub async fn call_and_ask(
        &self,
        call: ToolCall<'_>,
        to_client: &UnboundedSender<Value>,
    ) -> tools::Response {
        let (sender, mut requests) = mpsc::unbounded_channel();
        let mut calling = pin!(self.call(call, Asking::Meanwhile(sender)));
        let mut asked = Vec::new();
        let response = loop {
            tokio::select! {
                biased;
                Some(id) = requests.recv() => {
                    self.send_form(id, to_client);
                    asked.push(id);
                }
                response = &mut calling => break response,
            }
        };
        for id in asked {
            // While the request waits, its form stays up and can be answered late.
            if self.app.gate().approvals.find(id).is_none() {
                self.take_back(id, to_client);
            }
        }
        response
    }

    /// Takes the client's `result` for a form, and says whether its user chose an answer. If they
    /// did not, the request goes on waiting for the owner. Writes the audit log.
    pub fn answer(&self, ticket: &str, result: &Value) -> bool {
        let closed = self.close(|open| same_secret(ticket, &open.ticket));
        let Some(answer) = form::answer_in(result) else {
            return false;
        };
        if let Some(OpenForm { request, .. }) = closed {
            let gate = self.app.gate();
            let summary = format!("request {request}: {answer:?}, in a local client's form");
            let audited = gate.owner_acts("answer", summary, &[]);
            let outcome = audited.and_then(|(mut guard, _)| {
                if let Some(waiting) = gate.approvals.find(request) {
                    guard.concern(&waiting.chat);
                }
                guard.close(gate.answer(request, answer))
            });
            if let Err(failure) = outcome {
                tracing::debug!("an answer in a form came to nothing: {failure}");
            }
        }
        true
    }

    async fn call(&self, call: ToolCall<'_>, asking: Asking) -> tools::Response {
        tools::call_asking(&self.app, call.caller, call.name, call.arguments, asking).await
    }

    /// A new form for a request that waits, and its ticket.
    fn issue(&self, id: RequestId) -> Option<(String, Value)> {
        let pending = self.app.gate().approvals.pending();
        let request = pending.iter().find(|request| request.id == id)?;
        let ticket = new_secret().ok()?;
        let is_waiting = |open: &OpenForm| pending.iter().any(|other| other.id == open.request);
        let mut forms = self.open.lock();
        forms.retain(|open| open.request != id && is_waiting(open));
        forms.push(OpenForm {
            ticket: ticket.clone(),
            request: id,
        });
        Some((ticket, form::ask(request)))
    }

    fn send_form(&self, id: RequestId, to_client: &UnboundedSender<Value>) {
        // The same call, sent earlier, may have left its form on the screen.
        self.take_back(id, to_client);
        if let Some((ticket, mut form)) = self.issue(id) {
            form["id"] = ticket.into();
            send(to_client, form);
        }
    }

    /// Tells the client to close the request's form, if it has one open.
    fn take_back(&self, id: RequestId, to_client: &UnboundedSender<Value>) {
        if let Some(closed) = self.close(|open| open.request == id) {
            let params = json!({ "requestId": closed.ticket });
            let message = json!({ "method": "notifications/cancelled", "params": params });
            send(to_client, message);
        }
    }

    fn close(&self, is_meant: impl Fn(&OpenForm) -> bool) -> Option<OpenForm> {
        let mut forms = self.open.lock();
        let index = forms.iter().position(is_meant)?;
        Some(forms.remove(index))
    }
}

fn send(to_client: &UnboundedSender<Value>, mut message: Value) {
    message["jsonrpc"] = "2.0".into();
    // If the client has hung up, the request waits for the owner as any other does.
    let _ = to_client.send(message);
}
