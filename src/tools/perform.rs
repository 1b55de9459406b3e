//! The one path of a call through the gate: prepare, pass, run, and the audit log's lines.
//!
//! A call that must wait for the owner drops what it prepared. Once they answer it is prepared
//! afresh, and passes only if it comes out the same.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::instructions::announce_nested;
use super::{Action, Call, ToolEntry};
use crate::app::App;
use crate::chat::{CallIdentity, ChatGuard, Outcome};
use crate::failure::{Code, Failure, Result, fail, failure};
use crate::gate::{
    ApprovalMode, AuditGuard, CallLabel, GateOutcome, Intent, Patience, Permit, RequestId, Scope,
};
use crate::reply::Reply;
use crate::text;

/// One tool, to be called once for one chat.
pub struct Invocation {
    pub app: Arc<App>,
    pub chat: ChatGuard,
    pub tool: &'static ToolEntry,
    /// Normalized.
    pub arguments: Value,
    /// No wait goes past this.
    pub deadline: Instant,
    /// Once this is set, a call that has not passed the gate never does.
    pub cancelled: CancellationToken,
}

/// Who is asked when a call needs approval. A sender is given the id of each request.
#[derive(Clone)]
pub enum Asking {
    /// The owner alone.
    Owner(Patience),
    /// The client's user too, while the call waits.
    Meanwhile(UnboundedSender<RequestId>),
    /// The client's user too, once the call has failed as pending, which it does at once.
    Instead(UnboundedSender<RequestId>),
}

impl Invocation {
    /// For a call that a running command makes, which would fail with it and so waits all it can.
    pub fn perform(self) -> BoxFuture<'static, Outcome<Reply>> {
        self.perform_asking(Asking::Owner(Patience::UntilDeadline))
    }

    /// Boxed, since a shell's `apply_patch` performs one call inside another.
    pub fn perform_asking(self, asking: Asking) -> BoxFuture<'static, Outcome<Reply>> {
        async move {
            let mut audit_guard = self.audit_guard();
            // At this level the span is kept under any filter, so that a warning or a panic names
            // its call.
            let span = tracing::error_span!(
                "call",
                id = audit_guard.call_id(),
                tool = self.tool.name,
                chat = &*self.chat.id
            );
            span.in_scope(|| tracing::debug!("began"));
            let work =
                AssertUnwindSafe(self.pass_and_run(&mut audit_guard, &asking)).catch_unwind();
            let result = work
                .instrument(span.clone())
                .await
                .unwrap_or_else(|_| Err(Failure::own_fault()));

            let found_shell_busy = result
                .as_ref()
                .is_err_and(|failure| failure.code == Code::ShellBusy);
            let may_have_acted = audit_guard.has_permit() && !found_shell_busy;
            span.in_scope(|| match &result {
                Ok(reply) => audit_guard.succeeded(&reply.outcome()),
                Err(failure) => audit_guard.failed(failure),
            });
            Outcome {
                result,
                may_have_acted,
            }
        }
        .boxed()
    }

    pub fn identity(&self) -> CallIdentity {
        self.tool.identity(&self.arguments)
    }

    pub fn audit_guard(&self) -> AuditGuard {
        // Content and typed input stay out of the audit log, so only the tool's subject goes in.
        let subject = self
            .tool
            .subject
            .and_then(|name| self.arguments[name].as_str());
        self.app.gate().audit_guard(CallLabel {
            entrance: self.chat.entrance.name(),
            chat: &self.chat.id,
            tool: self.tool.name,
            summary: text::clip(subject.unwrap_or_default(), 8000).into_owned(),
        })
    }

    async fn pass_and_run(&self, audit_guard: &mut AuditGuard, asking: &Asking) -> Result<Reply> {
        let gate = self.app.gate();
        loop {
            self.refuse_if_unwanted()?;
            self.app.refresh_policy();
            gate.screen(self.tool.name, self.tool.is_read_only())?;
            let scope = self.app.scope(&self.chat);
            let action = self.prepare(&scope, asking).await?;
            // Preparing may have waited for another change.
            self.refuse_if_unwanted()?;
            let intent = Intent {
                scope: &scope,
                chat: &self.chat.id,
                project: &action
                    .elsewhere
                    .clone()
                    .unwrap_or_else(|| self.chat.folder()),
                tool: self.tool.name,
                read_only: self.tool.is_read_only(),
                fingerprint: &|| self.identity().fingerprint,
                summary: &action.summary,
                detail: &action.detail,
                effects: &action.effects,
            };
            let request = match gate.pass(&intent, audit_guard)? {
                GateOutcome::Go(permit) => {
                    return self.run(action, self.call(&scope, asking), permit).await;
                }
                GateOutcome::Wait(request) => request,
            };
            // A planned change holds the journal's lock.
            drop(action);
            self.await_answer(request, asking).await?;
        }
    }

    async fn run(&self, action: Action, call: Call, permit: Permit) -> Result<Reply> {
        let reply = (action.run)(permit.clone()).await?;
        announce_nested(&call, &action.effects, &reply, &permit);
        Ok(reply)
    }

    fn call(&self, scope: &Scope, asking: &Asking) -> Call {
        Call {
            app: self.app.clone(),
            chat: self.chat.clone(),
            tool: self.tool.name,
            scope: scope.clone(),
            deadline: self.deadline,
            cancelled: self.cancelled.clone(),
            asking: asking.clone(),
        }
    }

    async fn prepare(&self, scope: &Scope, asking: &Asking) -> Result<Action> {
        (self.tool.prepare)(&self.arguments, self.call(scope, asking))?
            .await
            .map_err(|mut failure| {
                // Past its first line a failure may quote a file, which this policy shows only with
                // approval.
                if scope.policy.approval == ApprovalMode::Always {
                    failure
                        .message
                        .truncate(failure.message.find('\n').unwrap_or(failure.message.len()));
                }
                failure
            })
    }

    pub(super) fn refuse_if_unwanted(&self) -> Result<()> {
        if self.app.stopping().is_cancelled() {
            fail!(
                Unavailable,
                "Longarm is stopping, so nothing was done. Send the call again once it is back."
            );
        }
        if self.cancelled.is_cancelled() {
            fail!(
                Failed,
                "the call was cancelled before it began, so nothing was done."
            );
        }
        Ok(())
    }

    /// Fails if the wait ends first. Otherwise the call is to be tried again.
    pub(super) async fn await_answer(&self, request: RequestId, asking: &Asking) -> Result<()> {
        super::command_requests::note(self, request, asking);
        // A send fails only if the client has hung up, and the owner can answer all the same.
        let patience = match asking {
            Asking::Owner(patience) => *patience,
            Asking::Meanwhile(client) => {
                let _ = client.send(request);
                Patience::UntilDeadline
            }
            Asking::Instead(client) => {
                let _ = client.send(request);
                return Err(self.pending(request));
            }
        };
        let approvals = &self.app.gate().approvals;
        let is_in_time = tokio::select! {
            is_answered = approvals.answered(request, self.deadline, patience) => is_answered,
            () = self.app.stopping().cancelled() => true,
            () = self.cancelled.cancelled() => {
                approvals.withdraw_request(request);
                true
            }
        };
        if is_in_time {
            return Ok(());
        }
        Err(self.pending(request))
    }

    fn pending(&self, request: RequestId) -> Failure {
        let approvals = &self.app.gate().approvals;
        let reasons = approvals
            .find(request)
            .map(|waiting| waiting.reasons.join("; "))
            .unwrap_or_default();
        let command = format!("`longarm approve {request}`");
        let how = match approvals.link(request) {
            Some(link) => format!("open {link} with their passkey, or to run {command},"),
            None => format!("run {command}"),
        };
        failure!(
            ApprovalPending,
            "nothing was done yet: the owner must approve {reasons}. Ask them to {how} within \
             five minutes, then send the same call again."
        )
    }
}
