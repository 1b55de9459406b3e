//! The state that control requests work on.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use tokio::sync::watch;

use super::chats::ChatDirectory;
use super::dashboard::DashboardAuth;
use super::responses::{GrantSummary, ServerStatus};
use super::watchers::Watchers;
use crate::app::App;
use crate::auth::{Devices, OAuth, Owner};
use crate::failure::{Result, failure};
use crate::sandbox;
use crate::tunnel::TunnelState;

/// A server as its owner controls it.
pub struct Control {
    pub app: Arc<App>,
    pub info: ServerInfo,
    pub(super) chats: ChatDirectory,
    pub(super) dashboard_auth: DashboardAuth,
    pub(super) watchers: Watchers,
    /// Whether the server is to start again once it has stopped.
    restarts: AtomicBool,
}

/// How a server was started, and where it is reached.
pub struct ServerInfo {
    pub port: u16,
    pub proxy_address: Option<String>,
    pub is_oauth_only: bool,
    pub tunnel: watch::Receiver<TunnelState>,
    pub started_by_bridge: bool,
}

impl ServerInfo {
    /// No ports and no tunnel, for a request that is handled while no server runs.
    pub fn offline() -> Self {
        let (_, tunnel) = watch::channel(TunnelState::Off);
        Self {
            port: 0,
            proxy_address: None,
            is_oauth_only: false,
            tunnel,
            started_by_bridge: false,
        }
    }
}

impl Control {
    pub fn new(app: Arc<App>, info: ServerInfo) -> Self {
        Self {
            app,
            info,
            chats: ChatDirectory::default(),
            dashboard_auth: DashboardAuth::default(),
            restarts: AtomicBool::new(false),
            watchers: Watchers::default(),
        }
    }

    /// Reads the disk, and waits for the policy's lock.
    pub fn status(&self) -> ServerStatus {
        let app = &self.app;
        let policy = app.gate().policy();
        let tunnel = self.info.tunnel.borrow().clone();
        let tunnel_url = tunnel.url().map(str::to_owned);
        let owner = Owner::new(&app.home().state).describe();
        ServerStatus {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            pid: std::process::id(),
            started_by_bridge: self.info.started_by_bridge,
            local_url: format!("http://127.0.0.1:{}/mcp", self.info.port),
            remote_address: tunnel_url.or_else(|| self.info.proxy_address.clone()),
            is_oauth_only: self.info.is_oauth_only,
            tunnel,
            owner: owner.unwrap_or_else(|error| error.to_string()),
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

    /// Whether the server is stopping in order to start again.
    pub fn is_restarting(&self) -> bool {
        self.restarts.load(Ordering::SeqCst)
    }

    pub(super) fn restart(&self) {
        self.restarts.store(true, Ordering::SeqCst);
        self.app.stopping().cancel();
    }

    /// The gate's grants, the OAuth grants and the devices, which share one series of ids.
    /// A file that cannot be read adds to `faults`, and the others are still listed.
    pub(super) fn grants(&self, faults: &mut Vec<String>) -> Vec<GrantSummary> {
        let state = &self.app.home().state;
        let mut summaries = Vec::new();
        for listed in [OAuth::new(state).list(), Devices::new(state).list()] {
            match listed {
                Ok(grants) => {
                    let grants = grants.into_iter();
                    summaries.extend(grants.map(|(id, allows)| GrantSummary { id, allows }));
                }
                Err(error) => faults.push(format!("{error}.")),
            }
        }
        for grant in self.app.gate().grants.all() {
            summaries.push(GrantSummary {
                id: grant.id,
                allows: grant.describe(),
            });
        }
        summaries.sort_by_key(|summary| summary.id);
        summaries
    }

    /// The code is in the fragment, which a browser sends to no server.
    pub(super) fn new_dashboard_link(&self) -> Result<String> {
        let code = self
            .dashboard_auth
            .new_code()
            .map_err(|error| failure!(Failed, "cannot make a link: {error}."))?;
        let port = self.info.port;
        Ok(format!("http://127.0.0.1:{port}/dashboard#{code}"))
    }

    /// Whether the owner would see a new approval request without a notification.
    pub(super) fn is_watched(&self) -> bool {
        self.watchers.any_at(Instant::now()) || self.dashboard_auth.is_in_use()
    }
}
