//! The one path of a call: recognise a re-send, parse, declare effects, pass the gate, run, add notices.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::{Map, Value};
use tokio::time::Instant;
use tracing::Instrument;

use super::{Call, Entry, REGISTRY, Workbench};
use crate::chat::{Caller, Identity, Visit};
use crate::failure::{Failure, Result, fail, failure};
use crate::gate::{Approval, Docket, Intent, Passage};
use crate::reply::Reply;
use crate::text;

const ERROR_LIMIT: usize = 12_000;

impl Workbench {
    /// The result, and the notices that were waiting for the chat. Dropping this stops no change and loses no notice.
    pub async fn call(
        self: &Arc<Self>,
        caller: &Caller,
        name: &str,
        arguments: Map<String, Value>,
    ) -> (Result<Reply>, Vec<String>) {
        self.note_call();
        let chat = match self.chats.enter(caller) {
            Ok((chat, dropped)) => {
                dropped.inspect(|id| self.forget_chat(id));
                chat
            }
            Err(failure) => return (Err(self.refuse(caller, name, failure)), Vec::new()),
        };
        let arguments = tidied(arguments.into());
        let result = match find(name) {
            Ok(tool) if tool.is_read_only() => {
                self.clone().perform(chat.clone(), tool, arguments, self.deadline(caller)).await
            }
            Ok(tool) => self.perform_once(caller, &chat, tool, arguments).await,
            Err(failure) => Err(self.refuse(caller, name, failure)),
        };
        self.note_call();
        let mut notices: Vec<String> =
            chat.messages.lock().drain(..).map(|text| format!("Message from the owner: {text}")).collect();
        notices.extend(chat.desk.take_finished().iter().map(super::jobs::announce));
        notices.extend(self.subagents.take_finished(&chat.id).iter().map(super::subagent::announce));
        (
            result.map_err(|failure| Failure {
                message: text::clip(&failure.message, ERROR_LIMIT).into_owned(),
                ..failure
            }),
            notices,
        )
    }

    /// Records a call that got no further than its entrance or its name.
    pub fn refuse(&self, caller: &Caller, name: &str, failure: Failure) -> Failure {
        self.gate
            .docket(caller.entrance.name(), &self.chats.id_of(caller), &text::clip(name, 64), String::new())
            .failed(&failure);
        failure
    }

    /// Takes a call through the gate, and runs it.
    pub(super) fn perform(
        self: Arc<Self>,
        chat: Visit,
        tool: &'static Entry,
        arguments: Value,
        deadline: Instant,
    ) -> BoxFuture<'static, Result<Reply>> {
        async move {
            let mut docket = self.gate.docket(chat.entrance.name(), &chat.id, tool.name, glimpse(&arguments));
            // At this level the span is kept under any filter, so that a warning or a panic names its call.
            let span = tracing::error_span!("call", id = docket.call_id(), tool = tool.name, chat = &*chat.id);
            span.in_scope(|| tracing::debug!("began"));
            let work = AssertUnwindSafe(self.pass_and_run(&chat, tool, &arguments, deadline, &mut docket));
            let result =
                work.catch_unwind().instrument(span.clone()).await.unwrap_or_else(|_| Err(Failure::own_fault()));
            let _in_span = span.enter();
            match &result {
                Ok(reply) => docket.succeeded(&reply.outcome()),
                Err(failure) => docket.failed(failure),
            }
            result
        }
        .boxed()
    }

    fn deadline(&self, caller: &Caller) -> Instant {
        let usual = Instant::now() + self.max_wait;
        caller.answer_by.map_or(usual, |limit| limit.min(usual))
    }

    async fn perform_once(
        self: &Arc<Self>,
        caller: &Caller,
        chat: &Visit,
        tool: &'static Entry,
        arguments: Value,
    ) -> Result<Reply> {
        let request_id = arguments["request_id"].as_str().map(|id| blake3::hash(id.as_bytes()).to_string());
        let identity = Identity { fingerprint: fingerprint(tool, &arguments), request_id };
        let (ticket, promise) =
            chat.resends.join(identity).map_err(|failure| self.refuse(caller, tool.name, failure))?;
        let Some(promise) = promise else {
            self.gate.docket(chat.entrance.name(), &chat.id, tool.name, glimpse(&arguments)).replayed();
            return ticket.collect().await.map(|reply| reply.with("replayed", true));
        };
        let work = self.clone().perform(chat.clone(), tool, arguments, self.deadline(caller));
        self.work.spawn(work.map(|result| promise.keep(result)));
        ticket.collect().await
    }

    async fn pass_and_run(
        self: &Arc<Self>,
        chat: &Visit,
        tool: &'static Entry,
        arguments: &Value,
        deadline: Instant,
        docket: &mut Docket,
    ) -> Result<Reply> {
        loop {
            if self.stopping.is_cancelled() {
                fail!(Unavailable, "Longarm is stopping, so nothing was done. Send the call again once it is back.");
            }
            self.refresh_policy();
            self.gate.screen(tool.name, tool.is_read_only())?;
            let scope = self.scope(chat);
            let call =
                Call { bench: self.clone(), chat: chat.clone(), tool: tool.name, scope: scope.clone(), deadline };
            let action = (tool.prepare)(arguments, call)?.await.map_err(|mut failure| {
                // Past its first line a failure may quote a file, which this policy shows only with approval.
                if scope.policy.approval == Approval::Always {
                    failure.message.truncate(failure.message.find('\n').unwrap_or(failure.message.len()));
                }
                failure
            })?;
            let intent = Intent {
                scope: &scope,
                chat: &chat.id,
                project: &action.elsewhere.clone().unwrap_or_else(|| chat.folder()),
                tool: tool.name,
                read_only: tool.is_read_only(),
                fingerprint: &|| fingerprint(tool, arguments),
                summary: &action.summary,
                detail: &action.detail,
                effects: &action.effects,
            };
            let id = match self.gate.pass(&intent, docket)? {
                Passage::Go(permit) => return (action.run)(permit).await,
                Passage::Wait(id) => id,
            };
            // A planned change holds the write lock, and is planned afresh once the owner has answered.
            drop(action);
            if self.stopping.run_until_cancelled(self.gate.approvals.answered(id, deadline)).await == Some(false) {
                let reasons =
                    self.gate.approvals.find(id).map(|request| request.reasons.join("; ")).unwrap_or_default();
                fail!(
                    ApprovalPending,
                    "nothing was done yet: the owner must approve {reasons}. Ask them to run `longarm approve {id}` within \
                     five minutes, then send the same call again."
                );
            }
        }
    }
}

pub(super) fn find(name: &str) -> Result<&'static Entry> {
    REGISTRY.iter().find(|tool| tool.name == name).ok_or_else(|| {
        let (suggestion, all) = (text::suggestion(name, super::names()), super::names().join(", "));
        failure!(InvalidArgument, "there is no tool `{}`.{suggestion} The tools are {all}.", text::clip(name, 64))
    })
}

/// `null` means absent, `5.0` means 5, and the order of keys means nothing.
fn tidied(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            let mut fields: Map<String, Value> = fields
                .into_iter()
                .filter(|(_, field)| !field.is_null())
                .map(|(key, field)| (key, tidied(field)))
                .collect();
            fields.sort_keys();
            fields.into()
        }
        Value::Number(number) => match number.as_f64() {
            Some(whole) if number.is_f64() && whole.fract() == 0.0 => (whole as i64).into(),
            _ => number.into(),
        },
        other => other,
    }
}

fn fingerprint(tool: &Entry, arguments: &Value) -> blake3::Hash {
    let mut hasher = blake3::Hasher::new();
    hasher.update(tool.name.as_bytes());
    let has_request_id = arguments["request_id"].is_string();
    for (name, value) in arguments.as_object().into_iter().flatten() {
        // An attachment's address differs each time it is sent. A retry under one request_id may wait differently.
        let value = if tool.attachment == Some(name) { &value["file_id"] } else { value };
        if !(has_request_id && ["wait_ms", "max_bytes", "until"].contains(&name.as_str())) {
            hasher.update(format!("\0{name}\0{value}").as_bytes());
        }
    }
    hasher.finalize()
}

/// What a call is about, for the audit line of one that fails early. Content and typed input stay out.
fn glimpse(arguments: &Value) -> String {
    let subject = ["command", "path", "query"].iter().find_map(|name| arguments[name].as_str());
    text::clip(subject.unwrap_or_default(), 8000).into_owned()
}
