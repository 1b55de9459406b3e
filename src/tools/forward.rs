//! A call of any tool on another machine: passing it on, carrying its requests for approval to this
//! machine's owner, and giving its result as this machine's own.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::{Map, Value, json};
use tokio::time::Instant;

use super::mcp::McpCall;
use super::perform::Invocation;
use super::values::variant_name;
use super::{Action, Call, Tool, ToolEntry, command_requests, registry};
use crate::config::Endpoint;
use crate::failure::{Code, Failure, Result};
use crate::gate::{Answer, CallLabel, Effect, FarRequest, Permit, RelayStatus};
use crate::machines::CallId;
use crate::mcp_client::{Block, Step, ToolOutput};
use crate::reply::{Image, Reply};
use crate::text;

/// Holds the machine's name among a call's arguments. No tool has an argument like it.
pub const MACHINE: &str = "@machine";
const BACK_HOME: &str = "project_open with machine=local puts the chat on this computer.";

/// A call on its way to another machine.
struct Forwarded {
    call: Call,
    tool: &'static ToolEntry,
    machine: String,
    endpoint: Endpoint,
    arguments: Map<String, Value>,
    fingerprint: blake3::Hash,
    /// It changes something, and the model has given it no id of its own.
    needs_id: bool,
}

/// The arguments are the far machine's to check.
pub fn prepare(routed: &Value, call: Call) -> Result<BoxFuture<'static, Result<Action>>> {
    let tool = registry::find(call.tool)?;
    let machine = routed[MACHINE].as_str().unwrap_or_default().to_owned();
    let endpoint = call.app.machines().pool.endpoint(&machine);
    let endpoint = endpoint.map_err(|failure| failure.followed_by(BACK_HOME))?;
    let mut arguments = routed.as_object().cloned().unwrap_or_default();
    arguments.shift_remove(MACHINE);

    let mut effects = Vec::new();
    let mut subject = tool.subject.and_then(|name| routed[name].as_str());
    // This machine's rule for a server's tool holds there too.
    let server_tool = (routed["server"].as_str())
        .zip(routed["tool"].as_str())
        .filter(|_| tool.name == McpCall::NAME)
        .map(|(server, tool)| format!("{server}/{tool}"));
    if let Some(server_tool) = &server_tool {
        effects.push(Effect::CallServer(server_tool.clone()));
        subject = Some(server_tool.as_str());
    }
    effects.push(Effect::Forward(machine.clone()));
    let subject = text::clip(subject.unwrap_or_default(), 8000);
    let summary = format!("on {machine}: {subject}");

    let identity = tool.identity(routed);
    let detail = format!(
        "{:#}",
        Value::Object(without_address(arguments.clone(), tool))
    );
    let forwarded = Forwarded {
        call,
        tool,
        machine,
        endpoint,
        arguments,
        fingerprint: identity.fingerprint,
        needs_id: !tool.is_read_only() && identity.request_id.is_none(),
    };
    let action = Action::new(summary, effects, move |permit| forwarded.run(permit));
    Ok(std::future::ready(Ok(action.with_detail(detail))).boxed())
}

/// An attachment's address differs each time that it is sent, and would make a new request of it.
fn without_address(mut arguments: Map<String, Value>, tool: &ToolEntry) -> Map<String, Value> {
    let attachment = tool.attachment.and_then(|name| arguments.get_mut(name));
    if let Some(Value::Object(fields)) = attachment {
        fields.shift_remove("download_url");
    }
    arguments
}

impl Forwarded {
    async fn run(self, permit: Permit) -> Result<Reply> {
        let Call { app, chat, .. } = &self.call;
        let machines = app.machines();
        let mut id: Option<CallId> = None;
        let mut answered = None;
        let (output, link) = loop {
            // The link may have been cut while the owner decided.
            let linked_by = Instant::now() + self.call.work_time();
            let link = machines
                .link(&self.machine, &self.endpoint, &chat.id, linked_by, &permit)
                .await?;
            if self.needs_id && id.is_none() {
                id = Some(machines.call_id(&chat.id, self.fingerprint)?);
            }
            let sending = link.send(
                self.tool.name,
                self.arguments.clone(),
                id.as_ref(),
                answered.take(),
                self.call.deadline,
            );
            let step = command_requests::follow_during(&self.call, &link, sending).await?;
            let question = match step {
                Step::Done(output) => break (output, link),
                Step::Asks(question) => question,
            };
            let answer = self.ask_owner(&question.message).await?;
            answered = Some((question, json!({ "answer": answer })));
        };

        let approvals = &app.gate().approvals;
        let requests = &machines.requests;
        requests.withdraw_copy(approvals, &chat.id, self.fingerprint);
        let is_resent = id.as_ref().is_some_and(|id| id.is_reused);
        if let Some(id) = id {
            id.settle();
        }
        let mut reply = self.adopt(output)?;
        if reply.outcome().contains("status=running") {
            command_requests::follow(&self.call, &link);
        }
        if is_resent && reply.outcome().contains("replayed=true") {
            let notice = "This is the result of the same call, sent before the link failed. It \
                          was not run again; the next such call will be.";
            reply.notices.push(notice.to_owned());
        }
        Ok(reply)
    }

    /// Waits as a call does for this machine's own requests.
    async fn ask_owner(&self, message: &str) -> Result<Answer> {
        let Call { app, chat, .. } = &self.call;
        let waiting = Invocation {
            app: app.clone(),
            chat: chat.clone(),
            tool: self.tool,
            arguments: Value::Null,
            deadline: self.call.deadline,
            cancelled: self.call.cancelled.clone(),
        };
        let project = chat.folder();
        let request = FarRequest {
            machine: &self.machine,
            chat: &chat.id,
            project: &project,
            tool: self.tool.name,
            fingerprint: self.fingerprint,
            message,
        };
        let answer = loop {
            waiting.refuse_if_unwanted()?;
            app.refresh_policy();
            app.gate()
                .screen(self.tool.name, self.tool.is_read_only())?;
            match app.gate().relay(&request)? {
                RelayStatus::Answered(answer) => break answer,
                RelayStatus::Waiting(id) => {
                    let requests = &app.machines().requests;
                    requests.note_copy(&app.gate().approvals, &chat.id, self.fingerprint, id);
                    waiting.await_answer(id, &self.call.asking).await?;
                }
            }
        };
        record_answer(&self.call, &self.machine, answer, self.tool.name);
        Ok(answer)
    }

    /// A Longarm's first text is the result, and the others are notices.
    fn adopt(&self, output: ToolOutput) -> Result<Reply> {
        let mut reply = Reply::default().with("machine", &self.machine);
        let mut texts = Vec::new();
        for block in output.blocks {
            match block {
                Block::Text(text) => texts.push(text),
                Block::Image { base64, mime_type } => reply.add_image(Image {
                    base64,
                    mime_type: match mime_type.as_str() {
                        "image/png" => "image/png",
                        _ => "image/jpeg",
                    },
                }),
            }
        }
        let mut texts = texts.into_iter();
        let result = texts.next().unwrap_or_default();
        if output.is_error {
            self.call.chat.notices.lock().extend(texts);
            return Err(far_failure(&self.machine, &result));
        }
        let (head, body) = result.split_once('\n').unwrap_or((result.as_str(), ""));
        reply.far_head = head.to_owned();
        reply.body = body.to_owned();
        Ok(reply.noting(texts.collect()))
    }
}

/// Notes in the audit log that the owner's answer goes to `machine`.
pub fn record_answer(call: &Call, machine: &str, answer: Answer, asker: &str) {
    call.app.gate().record_event(CallLabel {
        entrance: call.chat.entrance.name(),
        chat: &call.chat.id,
        tool: "answer",
        summary: format!("on {machine}: {} for {asker}", variant_name(answer)),
    });
}

fn far_failure(machine: &str, text: &str) -> Failure {
    let coded = text.split_once(": ");
    let coded = coded.and_then(|(name, message)| Some((Code::named(name)?, message)));
    let (code, message) = coded.unwrap_or((Code::Failed, text));
    Failure {
        code,
        message: format!("machine={machine} {message}"),
        rule: None,
    }
}
