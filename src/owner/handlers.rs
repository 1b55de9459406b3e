//! What each control request does. Those about commands, changes, timelines and the dashboard's
//! news have files of their own.

use std::sync::atomic::Ordering;
use std::time::Duration;

use serde_json::Value;
use tokio::time::timeout;

use super::control::Control;
use super::overview::Overview;
use super::requests::{
    AllowFolder, AnswerApproval, CloseBrowsers, ControlRequest, GetOverview, GetStatus,
    ListApprovals, ListGrants, NewDashboardLink, Request, Restart, Revoke, Say, SetPaused, Stop,
    WatchApprovals,
};
use super::responses::{GrantSummary, ServerStatus};
use crate::app::App;
use crate::auth::{Devices, OAuth};
use crate::blocking::{blocking, may_block};
use crate::failure::{Result, fail, failure};
use crate::gate::{ApprovalRequest, GrantScope, Permission};

const MESSAGE_LIMIT: usize = 8000;
const QUEUED_MESSAGES: usize = 32;
const LONG_POLL: Duration = Duration::from_secs(25);
/// How long the response to a pause or a resume waits for its lines in the audit log.
const PAUSE_AUDIT_TIMEOUT: Duration = Duration::from_secs(1);

/// The server's side of a [`Request`].
pub trait Handler: Request {
    /// Whether the owner's edits to the policy are taken up first. That takes a lock and reads the
    /// settings, so a request that must work whatever else hangs goes without.
    const REFRESHES_POLICY: bool = true;

    /// Does what was asked. Callers go through [`Control::handle`].
    fn run(self, control: &Control) -> impl Future<Output = Result<Self::Response>> + Send;
}

impl Control {
    pub async fn handle<R: Handler>(&self, request: R) -> Result<R::Response> {
        may_block(async move {
            if R::REFRESHES_POLICY {
                self.app.refresh_policy();
            }
            request.run(self).await
        })
        .await
    }

    /// For a request that came as JSON.
    pub(super) async fn dispatch(&self, request: ControlRequest) -> Result<Value> {
        match request {
            ControlRequest::GetStatus(request) => self.handle_to_json(request).await,
            ControlRequest::Stop(request) => self.handle_to_json(request).await,
            ControlRequest::Restart(request) => self.handle_to_json(request).await,
            ControlRequest::ListApprovals(request) => self.handle_to_json(request).await,
            ControlRequest::WatchApprovals(request) => self.handle_to_json(request).await,
            ControlRequest::AnswerApproval(request) => self.handle_to_json(request).await,
            ControlRequest::ListGrants(request) => self.handle_to_json(request).await,
            ControlRequest::Revoke(request) => self.handle_to_json(request).await,
            ControlRequest::AllowFolder(request) => self.handle_to_json(request).await,
            ControlRequest::SetPaused(request) => self.handle_to_json(request).await,
            ControlRequest::Say(request) => self.handle_to_json(request).await,
            ControlRequest::Undo(request) => self.handle_to_json(request).await,
            ControlRequest::UndoChat(request) => self.handle_to_json(request).await,
            ControlRequest::GetDiff(request) => self.handle_to_json(request).await,
            ControlRequest::ListJobs(request) => self.handle_to_json(request).await,
            ControlRequest::GetLog(request) => self.handle_to_json(request).await,
            ControlRequest::Kill(request) => self.handle_to_json(request).await,
            ControlRequest::TypeInto(request) => self.handle_to_json(request).await,
            ControlRequest::GetTimeline(request) => self.handle_to_json(request).await,
            ControlRequest::GetNews(request) => self.handle_to_json(request).await,
            ControlRequest::NewDashboardLink(request) => self.handle_to_json(request).await,
            ControlRequest::CloseBrowsers(request) => self.handle_to_json(request).await,
            ControlRequest::GetOverview(request) => self.handle_to_json(request).await,
        }
    }

    async fn handle_to_json<R: Handler>(&self, request: R) -> Result<Value> {
        let response = self.handle(request).await?;
        serde_json::to_value(response)
            .map_err(|error| failure!(Failed, "cannot put the response into JSON: {error}."))
    }
}

impl Handler for GetStatus {
    async fn run(self, control: &Control) -> Result<ServerStatus> {
        Ok(control.status())
    }
}

impl Handler for Stop {
    const REFRESHES_POLICY: bool = false;

    async fn run(self, control: &Control) -> Result<String> {
        control.app.stopping().cancel();
        Ok("Stopped.".to_owned())
    }
}

impl Handler for Restart {
    async fn run(self, control: &Control) -> Result<String> {
        if let Err(error) = control.app.check_settings() {
            fail!(
                Failed,
                "the server goes on as it is, since it could not start again: {error:#}"
            );
        }
        control.restart();
        Ok("Restarting.".to_owned())
    }
}

impl Handler for ListApprovals {
    async fn run(self, control: &Control) -> Result<Vec<ApprovalRequest>> {
        Ok(control.app.gate().approvals.pending())
    }
}

impl Handler for WatchApprovals {
    async fn run(self, control: &Control) -> Result<Vec<ApprovalRequest>> {
        let watcher = control.watchers.add();
        let approvals = &control.app.gate().approvals;
        let mut changes = approvals.changes();
        let is_unchanged = || {
            let pending = approvals.pending();
            pending.iter().map(|request| &request.id).eq(&self.known)
        };
        let changed = async { while is_unchanged() && changes.changed().await.is_ok() {} };
        let stopping = control.app.stopping();
        stopping
            .run_until_cancelled(timeout(LONG_POLL, changed))
            .await;
        watcher.answer();
        Ok(approvals.pending())
    }
}

impl Handler for AnswerApproval {
    async fn run(self, control: &Control) -> Result<String> {
        let Self { id, answer } = self;
        let summary = format!("request {id}: {answer:?}");
        let request = control.app.gate().approvals.find(id);
        let chat = request.as_ref().map(|request| request.chat.as_str());
        audited_for(&control.app, "answer", summary, chat, || {
            control.app.gate().answer(id, answer)
        })
    }
}

impl Handler for ListGrants {
    async fn run(self, control: &Control) -> Result<Vec<GrantSummary>> {
        let mut faults = Vec::new();
        let grants = control.grants(&mut faults);
        // An empty list would say that nothing is granted.
        if grants.is_empty() && !faults.is_empty() {
            fail!(Failed, "{}", faults.join(" "));
        }
        Ok(grants)
    }
}

impl Handler for Revoke {
    async fn run(self, control: &Control) -> Result<String> {
        let app = &control.app;
        let summary = format!("grant {}", self.id);
        audited(app, "revoke", summary, || revoke(app, self.id))
    }
}

impl Handler for AllowFolder {
    async fn run(self, control: &Control) -> Result<String> {
        let app = &control.app;
        let summary = self.folder.display().to_string();
        let permission = Permission::Folder(self.folder);
        let grant = audited(app, "allow", summary, || {
            app.gate().grant(permission, GrantScope::Everywhere)
        })?;
        Ok(format!(
            "Grant {0} allows {1}. `longarm revoke {0}` ends it.",
            grant.id,
            grant.describe()
        ))
    }
}

impl Handler for SetPaused {
    const REFRESHES_POLICY: bool = false;

    async fn run(self, control: &Control) -> Result<String> {
        let paused = self.paused;
        control.app.gate().paused.store(paused, Ordering::SeqCst);

        // The audit log's disk may be what hangs, so it is written afterwards, by another thread.
        // For the same reason, running out of time is not logged.
        let app = control.app.clone();
        let action = if paused { "pause" } else { "resume" };
        let record = blocking(move || audited(&app, action, String::new(), || Ok(())));
        let _ = timeout(PAUSE_AUDIT_TIMEOUT, record).await;

        let report = if paused {
            "Paused: every call is refused until `longarm resume`. Running commands go on."
        } else {
            "Resumed."
        };
        Ok(report.to_owned())
    }
}

impl Handler for Say {
    async fn run(self, control: &Control) -> Result<String> {
        let app = &control.app;
        let chat = addressee(control, self.chat.as_deref());
        let concerns = chat.as_ref().ok().cloned();
        audited_for(app, "say", self.text.clone(), concerns.as_deref(), || {
            queue_message(app, &chat?, self.text)
        })
    }
}

impl Handler for NewDashboardLink {
    async fn run(self, control: &Control) -> Result<String> {
        control.new_dashboard_link()
    }
}

impl Handler for CloseBrowsers {
    async fn run(self, control: &Control) -> Result<()> {
        control.app.subagents().close_unless_busy().await?;
        control.app.browser().close().await;
        Ok(())
    }
}

impl Handler for GetOverview {
    async fn run(self, control: &Control) -> Result<Overview> {
        Ok(Overview::new(control, self.job, self.change))
    }
}

/// Tells a chat what the owner has done, which stands even if the chat cannot be told.
pub(super) fn tell_chat(app: &App, chat: &str, notice: String) {
    if let Err(failure) = app.chats().tell(chat, notice) {
        tracing::debug!("a chat is not told what the owner did: {failure}");
    }
}

/// Acts even when the audit log cannot be written: an owner must always be able to deny or revoke.
pub(super) fn audited<T>(
    app: &App,
    action: &str,
    summary: String,
    act: impl FnOnce() -> Result<T>,
) -> Result<T> {
    audited_for(app, action, summary, None, act)
}

/// As [`audited`], for an act that shows in the timeline of `chat`.
fn audited_for<T>(
    app: &App,
    action: &str,
    summary: String,
    chat: Option<&str>,
    act: impl FnOnce() -> Result<T>,
) -> Result<T> {
    match app.gate().owner_acts(action, summary, &[]) {
        Ok((mut audit_guard, _)) => {
            if let Some(chat) = chat {
                audit_guard.concern(chat);
            }
            audit_guard.close(act())
        }
        Err(failure) => {
            tracing::debug!(action, code = failure.code.name(), "acting unaudited");
            act()
        }
    }
}

fn revoke(app: &App, id: u64) -> Result<String> {
    let revoked = app.gate().grants.revoke(id);
    let revoked = revoked.map_err(|error| failure!(Failed, "cannot save the grants: {error}."))?;
    let state = &app.home().state;
    let ended = match revoked {
        Some(grant) => Ok(Some(grant.describe())),
        None => OAuth::new(state).revoke(id),
    };
    // A damaged file of OAuth grants matters only if the id is not a device's.
    let ended = match ended {
        Ok(Some(description)) => Ok(Some(description)),
        unfound => match Devices::new(state).revoke(id) {
            Ok(None) => unfound,
            device => device,
        },
    };
    let description = ended.map_err(|error| failure!(Failed, "{error}."))?;
    let Some(description) = description else {
        fail!(
            NotFound,
            "there is no grant {id}. `longarm grants` lists them."
        );
    };
    app.end_shells_beyond_policy();
    Ok(format!("Ended grant {id}: {description}."))
}

/// The id of the chat that a message is for.
fn addressee(control: &Control, start: Option<&str>) -> Result<String> {
    if let Some(start) = start {
        return Ok(control.chats.find(&control.app, start)?.id);
    }
    match control.app.chats().all().first() {
        Some(chat) => Ok(chat.id.clone()),
        None => fail!(NotFound, "no chat is open to tell. Name one with --chat."),
    }
}

fn queue_message(app: &App, id: &str, text: String) -> Result<String> {
    let chat = app.chats().get(id);
    let queued = chat.as_ref().map_or(0, |chat| chat.messages.lock().len());
    if text.trim().is_empty() || text.len() > MESSAGE_LIMIT || queued >= QUEUED_MESSAGES {
        fail!(
            LimitExceeded,
            "a message is 1 to {MESSAGE_LIMIT} bytes, and at most {QUEUED_MESSAGES} wait for one \
             chat."
        );
    }
    let Some(chat) = chat else {
        let notice = format!("Message from the owner: {text}");
        app.chats().tell(id, notice)?;
        return Ok(format!(
            "The chat {id} is not open now. It gets this with its next result, if it calls again."
        ));
    };
    chat.messages.lock().push(text);
    Ok(format!("The chat {id} gets this with its next result."))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::config::{Flags, Home, Settings};
    use crate::owner::ServerInfo;

    #[tokio::test]
    async fn urgent_requests_do_not_read_the_settings() {
        let folder = tempfile::tempdir().unwrap();
        let state = dunce::canonicalize(folder.path()).unwrap();
        let policy_file = state.join("policy.toml");
        fs::write(&policy_file, "# As the server found it.\n").unwrap();
        let home = Home {
            config: state.clone(),
            state,
        };
        let flags = Flags {
            policy: Some(policy_file.display().to_string()),
            ..Flags::for_one_command(&home)
        };
        let settings = Settings::load(&home, &flags).unwrap();
        let opened = App::open(&home, &flags, &settings, crate::tools::names()).unwrap();
        let control = Control::new(opened.app, ServerInfo::offline());
        let digest = || control.app.gate().policy().digest.clone();
        let first_digest = digest();
        fs::write(&policy_file, "# Edited.\n").unwrap();

        control.handle(SetPaused { paused: true }).await.unwrap();
        control.handle(SetPaused { paused: false }).await.unwrap();
        control.handle(Stop {}).await.unwrap();
        assert_eq!(digest(), first_digest);

        control.handle(ListApprovals {}).await.unwrap();
        assert_ne!(digest(), first_digest);
    }
}
