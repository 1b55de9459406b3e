//! What each of the owner's orders does.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::watch;

use super::dashboard::{self, Passes};
use super::{ControlRequest, ServerStatus};
use crate::app::App;
use crate::auth::{OAuth, Owner};
use crate::blocking::blocking;
use crate::config::PolicyChoice;
use crate::failure::{Result, fail, failure};
use crate::files::{Author, ChangeId};
use crate::gate::{GrantScope, Permission, Policy, Scope};
use crate::sandbox;
use crate::tunnel::TunnelState;

const MESSAGE_LIMIT: usize = 8000;
const QUEUED_MESSAGES: usize = 32;
const LONG_POLL: Duration = Duration::from_secs(25);

pub struct Control {
    pub app: Arc<App>,
    pub port: u16,
    pub proxy_address: Option<String>,
    pub is_oauth_only: bool,
    pub tunnel: watch::Receiver<TunnelState>,
    pub started_by_bridge: bool,
    /// Whether the stop that was ordered is to be followed by a start.
    pub restarts: AtomicBool,
    pub(super) passes: Passes,
    /// How many `approvals --watch` commands are waiting.
    pub(super) watchers: AtomicUsize,
}

impl Control {
    /// With no ports and no tunnel, as for an order given while no server runs.
    pub fn new(app: Arc<App>) -> Self {
        let (tunnel, passes, watchers) = (
            watch::channel(TunnelState::Off).1,
            Passes::default(),
            AtomicUsize::new(0),
        );
        Self {
            app,
            port: 0,
            proxy_address: None,
            is_oauth_only: false,
            tunnel,
            started_by_bridge: false,
            restarts: AtomicBool::new(false),
            passes,
            watchers,
        }
    }

    pub async fn handle(&self, order: ControlRequest) -> Result<Value> {
        crate::blocking::may_block(self.answer(order)).await
    }

    async fn answer(&self, order: ControlRequest) -> Result<Value> {
        let gate = self.app.gate();
        self.app.refresh_policy();
        Ok(match order {
            ControlRequest::Status => json!(self.status()),
            ControlRequest::Approvals => json!(gate.approvals.pending()),
            ControlRequest::WatchApprovals { known } => self.watch_approvals(&known).await,
            ControlRequest::Grants => self.grants()?,
            ControlRequest::DashboardLink => json!(self.dashboard_link()?),
            ControlRequest::Overview { job, change } => dashboard::overview(self, job, change),
            ControlRequest::Undo { change } => json!(self.undo(change).await?),
            ControlRequest::CloseBrowsers => {
                self.app.subagents().close_unless_busy().await?;
                json!(self.app.browser().close().await)
            }
            ControlRequest::Stop => {
                self.app.stopping().cancel();
                json!("Stopped.")
            }
            ControlRequest::Restart => {
                let checked = self.app.check_settings();
                checked.map_err(|error| {
                    failure!(Failed, "the server goes on as it is, since it could not start again: {error:#}")
                })?;
                self.restarts.store(true, Ordering::SeqCst);
                self.app.stopping().cancel();
                json!("Restarting.")
            }
            ControlRequest::Answer { id, answer } => {
                self.recorded("answer", format!("request {id}: {answer:?}"), || gate.answer(id, answer))?
            }
            ControlRequest::Revoke { id } => self.recorded("revoke", format!("grant {id}"), || self.revoke(id))?,
            ControlRequest::Allow { folder } => {
                self.recorded("allow", folder.display().to_string(), || self.allow(&folder))?
            }
            ControlRequest::Say { text, chat } => {
                self.recorded("say", text.clone(), || self.say(text, chat.as_deref()))?
            }
            ControlRequest::Pause { paused } => {
                self.recorded(if paused { "pause" } else { "resume" }, String::new(), || {
                    gate.paused.store(paused, Ordering::SeqCst);
                    Ok(if paused {
                        "Paused: every call is refused until `longarm resume`. Running commands go on."
                    } else {
                        "Resumed."
                    }
                    .into())
                })?
            }
        })
    }

    pub fn status(&self) -> ServerStatus {
        let (app, tunnel) = (&self.app, self.tunnel.borrow().clone());
        let policy = app.gate().policy();
        ServerStatus {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            pid: std::process::id(),
            started_by_bridge: self.started_by_bridge,
            local_url: format!("http://127.0.0.1:{}/mcp", self.port),
            remote_address: tunnel
                .url()
                .map(str::to_owned)
                .or(self.proxy_address.clone()),
            is_oauth_only: self.is_oauth_only,
            tunnel,
            owner: Owner::new(&app.home().state)
                .describe()
                .unwrap_or_else(|error| error.to_string()),
            workspace: app.chats().workspace.display().to_string(),
            policy: policy.name.clone(),
            policy_fault: app.policy_fault(),
            sandbox: sandbox::describe(&policy),
            paused: app.gate().paused.load(Ordering::SeqCst),
            chats: app.chats().all().len(),
            running_commands: app.shells().running().len(),
            pending_approvals: app.gate().approvals.pending().len(),
        }
    }

    pub(super) fn grants(&self) -> Result<Value> {
        let mut all = OAuth::new(&self.app.home().state)
            .list()
            .map_err(|error| failure!(Failed, "{error}."))?;
        all.extend(
            self.app
                .gate()
                .grants
                .lock()
                .all()
                .iter()
                .map(|grant| (grant.id, grant.describe())),
        );
        all.sort();
        Ok(all
            .into_iter()
            .map(|(id, allows)| json!({ "id": id, "allows": allows }))
            .collect())
    }

    /// The code is in the fragment, which a browser sends to no server.
    pub(super) fn dashboard_link(&self) -> Result<String> {
        let code = self
            .passes
            .new_code()
            .map_err(|error| failure!(Failed, "cannot make a link: {error}."))?;
        Ok(format!("http://127.0.0.1:{}/dashboard#{code}", self.port))
    }

    /// These orders work even when the audit log does not: an owner must always be able to pause or revoke.
    fn recorded(
        &self,
        action: &str,
        summary: String,
        act: impl FnOnce() -> Result<String>,
    ) -> Result<Value> {
        match self.app.gate().owner_acts(action, summary, &[]) {
            Ok((audit_guard, _)) => audit_guard.close(act()),
            Err(_) => act(),
        }
        .map(Value::String)
    }

    async fn watch_approvals(&self, known: &[crate::gate::RequestId]) -> Value {
        struct Watching<'a>(&'a AtomicUsize);
        impl Drop for Watching<'_> {
            fn drop(&mut self) {
                self.0.fetch_sub(1, Ordering::SeqCst);
            }
        }
        self.watchers.fetch_add(1, Ordering::SeqCst);
        let _watching = Watching(&self.watchers);
        let approvals = &self.app.gate().approvals;
        let mut changes = approvals.changes();
        let differs = async {
            while approvals
                .pending()
                .iter()
                .map(|request| &request.id)
                .eq(known)
                && changes.changed().await.is_ok()
            {}
        };
        self.app
            .stopping()
            .run_until_cancelled(tokio::time::timeout(LONG_POLL, differs))
            .await;
        json!(approvals.pending())
    }

    fn allow(&self, folder: &Path) -> Result<String> {
        let grant = self.app.gate().grant(
            Permission::Folder(folder.to_owned()),
            GrantScope::Everywhere,
        )?;
        Ok(format!(
            "Grant {0} allows {1}. `longarm revoke {0}` ends it.",
            grant.id,
            grant.describe()
        ))
    }

    fn revoke(&self, id: u64) -> Result<String> {
        let ended = self
            .app
            .gate()
            .grants
            .lock()
            .revoke(id)
            .map_err(|error| failure!(Failed, "cannot save the grants: {error}."))?;
        let ended = match ended {
            Some(grant) => Some(grant.describe()),
            None => OAuth::new(&self.app.home().state)
                .revoke(id)
                .map_err(|error| failure!(Failed, "{error}."))?,
        };
        let ended = ended.ok_or_else(|| {
            failure!(
                NotFound,
                "there is no grant {id}. `longarm grants` lists them."
            )
        })?;
        self.app.end_shells_beyond_policy();
        Ok(format!("Ended grant {id}: {ended}."))
    }

    fn say(&self, text: String, wanted: Option<&str>) -> Result<String> {
        let chats = self.app.chats().all();
        let Some(chat) = chats
            .iter()
            .find(|chat| wanted.is_none_or(|id| chat.id.starts_with(id)))
        else {
            let ids: Vec<&str> = chats.iter().take(10).map(|chat| chat.id.as_str()).collect();
            fail!(
                NotFound,
                "there is no such chat to tell. The latest are: {}.",
                if ids.is_empty() {
                    "none".into()
                } else {
                    ids.join(", ")
                }
            );
        };
        let mut messages = chat.messages.lock();
        if text.trim().is_empty() || text.len() > MESSAGE_LIMIT || messages.len() >= QUEUED_MESSAGES
        {
            fail!(
                LimitExceeded,
                "a message is 1 to {MESSAGE_LIMIT} bytes, and at most {QUEUED_MESSAGES} wait for one chat."
            );
        }
        messages.push(text);
        Ok(format!(
            "The chat {} gets this with its next result.",
            chat.id
        ))
    }

    async fn undo(&self, change: Option<ChangeId>) -> Result<String> {
        let app = self.app.clone();
        // The owner's undo is not held to what the model may touch.
        let policy = Policy::load(&PolicyChoice::Preset("full"), &[])
            .map_err(|error| failure!(Failed, "{error}."))?;
        let scope = Scope {
            policy: Arc::new(policy),
            ..app
                .gate()
                .scope("owner", &app.chats().workspace, &app.chats().workspace)
        };
        let mut plan = app.journal().plan(scope).await;
        blocking(move || {
            let id = change.map_or_else(|| plan.last_change(None), Ok)?;
            plan.undo(id)?;
            let diff = plan.diff();
            let (audit_guard, permit) =
                app.gate()
                    .owner_acts("undo", diff.summary(), &plan.effects())?;
            let made = audit_guard.close(plan.commit(
                Author {
                    chat: "owner".to_owned(),
                    tool: "undo".to_owned(),
                },
                &diff,
                &permit,
            ))?;
            Ok(format!(
                "Undid change {id}, as change {made}.\n{}",
                diff.brief().trim_end()
            ))
        })
        .await
    }
}
