//! Where a call arrives: its chat and tool are found, a re-sent call is recognised, and waiting
//! notices are added.
//!
//! A read runs in its caller's task, and is dropped with it. A change runs in a task of its own, so
//! that it is never cut off half done, and its outcome waits in the chat for a caller who comes
//! back. `perform.rs` does the rest.

use std::sync::Arc;

use serde_json::{Map, Value};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::arguments::normalize;
use super::perform::{Asking, Invocation};
use super::routing::{self, Route};
use super::{ToolEntry, jobs, subagent};
use crate::app::App;
use crate::blocking::may_block;
use crate::chat::{Caller, Chat, Joined};
use crate::failure::{Code, Failure, Result};
use crate::gate::{Answer, ApprovalRequest, Patience};
use crate::reply::Reply;
use crate::text;

const ERROR_LIMIT: usize = 12_000;

/// All that a caller is told.
pub struct Response {
    pub result: Result<Reply>,
    /// What was waiting for the chat: the owner's messages, and jobs and subagents that have ended.
    pub notices: Vec<String>,
}

/// Dropping this stops no change and loses no notice.
pub async fn call(
    app: &Arc<App>,
    caller: &Caller,
    name: &str,
    arguments: Map<String, Value>,
) -> Response {
    let asking = Asking::Owner(Patience::WhileAttended);
    call_asking(app, caller, name, arguments, asking).await
}

/// As [`call`], for a client that can ask its own user for an approval.
pub async fn call_asking(
    app: &Arc<App>,
    caller: &Caller,
    name: &str,
    arguments: Map<String, Value>,
    asking: Asking,
) -> Response {
    let arguments = normalize(arguments.into());
    may_block(dispatch(app, caller, name, arguments, asking)).await
}

async fn dispatch(
    app: &Arc<App>,
    caller: &Caller,
    name: &str,
    mut arguments: Value,
    asking: Asking,
) -> Response {
    if let Some(response) = super::command_requests::reply(app, caller, name, &asking) {
        return response;
    }
    app.note_call();
    let chat = match app.enter_chat(caller) {
        Ok(chat) => chat,
        Err(failure) => {
            return Response {
                result: Err(app.refuse(caller, name, failure)),
                notices: Vec::new(),
            };
        }
    };
    let route = Route::find(app, caller, &chat, name, &mut arguments);
    let usual_deadline = Instant::now() + routing::longest_wait(app, caller);
    let invoke = |tool: &'static ToolEntry| Invocation {
        app: app.clone(),
        chat: chat.clone(),
        tool,
        arguments,
        deadline: caller
            .answer_by
            .map_or(usual_deadline, |limit| limit.min(usual_deadline)),
        cancelled: CancellationToken::new(),
    };
    let asks_instead = matches!(asking, Asking::Instead(_));
    let result = match route {
        Ok(route) => {
            let invocation = invoke(route.tool);
            let result = if route.tool.is_read_only() {
                invocation.perform_asking(asking).await.result
            } else {
                perform_once(caller, &chat, invocation, asking).await
            };
            route.finish(app, &chat, result)
        }
        Err(failure) => Err(app.refuse(caller, name, failure)),
    };
    app.note_call();
    let is_pending = matches!(&result, Err(failure) if failure.code == Code::ApprovalPending);
    // A form takes this result's place, and has no room for notices.
    let notices = if asks_instead && is_pending {
        Vec::new()
    } else {
        take_notices(app, &chat)
    };
    Response {
        result: result.map_err(clipped),
        notices,
    }
}

async fn perform_once(
    caller: &Caller,
    chat: &Chat,
    mut invocation: Invocation,
    asking: Asking,
) -> Result<Reply> {
    let app = invocation.app.clone();
    let joined = routing::join(caller, chat, invocation.identity());
    let Joined { waiter, completer } =
        joined.map_err(|failure| app.refuse(caller, invocation.tool.name, failure))?;
    let Some(completer) = completer else {
        invocation.audit_guard().replayed();
        return waiter
            .receive()
            .await
            .map(|reply| reply.with("replayed", true))
            .map_err(as_replayed);
    };
    invocation.cancelled = completer.cancellation();
    app.spawn_change(may_block(async move {
        completer.complete(invocation.perform_asking(asking).await)
    }));
    waiter.receive().await
}

fn as_replayed(failure: Failure) -> Failure {
    failure.followed_by("This is the outcome of the same call, sent earlier; it was not run again.")
}

fn clipped(failure: Failure) -> Failure {
    Failure {
        message: text::clip(&failure.message, ERROR_LIMIT).into_owned(),
        ..failure
    }
}

fn take_notices(app: &App, chat: &Chat) -> Vec<String> {
    app.report_guards(chat);
    let mut notices = chat.take_notices();
    for (request, answer) in app.gate().approvals.take_late_answers(&chat.id) {
        notices.push(announce_late_answer(&request, answer));
    }
    notices.extend(chat.chat_shells.take_finished().iter().map(jobs::announce));
    notices.extend(
        app.subagents()
            .take_finished(&chat.id)
            .iter()
            .map(subagent::announce),
    );
    notices
}

fn announce_late_answer(request: &ApprovalRequest, answer: Answer) -> String {
    let ApprovalRequest { id, tool, .. } = request;
    let call = format!(
        "request {id} ({tool} {})",
        text::quoted(&request.summary, 200)
    );
    match answer {
        Answer::Deny => format!("The owner has denied {call}. Ask them how to go on."),
        Answer::Once | Answer::Chat | Answer::Always => {
            format!("The owner has approved {call}. It has not run: send the same call again.")
        }
    }
}
