//! The state of a running server: everything that tools work with.
//!
//! There is one [`App`], shared by every call. Each part of it has its own locks, and none is held
//! across another's work. `housekeeping.rs` has what happens between calls.

mod checkpoints;
mod guards;
mod housekeeping;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::browser::Browser;
use crate::chat::{Caller, Chat, ChatGuard, Chats};
use crate::config::{Flags, Home, Settings};
use crate::console;
use crate::desktop::Desktop;
use crate::failure::Failure;
use crate::files::Journal;
use crate::gate::audit::Audit;
use crate::gate::{CallLabel, Gate, Grants, PolicySource, Scope, TempFolder};
use crate::machines::Machines;
use crate::mcp_client::Servers;
use crate::sandbox::{self, WallWatches};
use crate::shell::{ShellPermissions, Shells};
use crate::subagent::Subagents;
use crate::text;
use crate::web::PageCache;

/// The parts of a server, and its lifetime.
pub struct App {
    home: Home,
    gate: Gate,
    chats: Chats,
    shells: Arc<Shells>,
    wall_watches: WallWatches,
    journal: Journal,
    page_cache: PageCache,
    servers: Servers,
    machines: Machines,
    browser: Arc<Browser>,
    subagents: Arc<Subagents>,
    desktop: Desktop,
    max_wait: Duration,
    shows_card: bool,
    policy_source: Mutex<PolicySource>,
    stopping: CancellationToken,
    /// The changing calls in progress, which outlive their requests.
    changes: TaskTracker,
    /// Wakes the housekeeping.
    called: Notify,
    last_call: Mutex<Option<Instant>>,
    is_wanted: watch::Sender<bool>,
}

/// The result of [`App::open`].
pub struct OpenedApp {
    pub app: Arc<App>,
    /// What the owner should hear of the last run's unfinished changes.
    pub news: Vec<String>,
}

impl App {
    /// The caller holds the instance lock. `tools` are the names that a policy may have rules for.
    pub fn open(
        home: &Home,
        flags: &Flags,
        settings: &Settings,
        tools: Vec<&'static str>,
    ) -> Result<OpenedApp> {
        let mut policy_source = PolicySource::new(home.clone(), flags.clone(), tools);
        let (policy, closed) = policy_source.load(settings)?;
        let audit = Audit::new(&home.state, settings.secrets.clone());
        let gate = Gate::new(policy, closed, Grants::load(&home.state)?, audit);
        if let Some(port) = settings
            .chatgpt
            .existing_chrome
            .as_ref()
            .and_then(url::Url::port_or_known_default)
        {
            gate.ports.close(port);
        }
        let shells = Arc::new(Shells::new(&home.state, settings.shell.clone())?);
        let (journal, mut news) = Journal::open(&home.state)?;
        let stopping = CancellationToken::new();
        let app = Self {
            home: home.clone(),
            gate,
            chats: Chats::new(&home.state, settings.workspace.clone(), shells.clone())?,
            shells,
            wall_watches: WallWatches::default(),
            journal,
            page_cache: PageCache::default(),
            servers: Servers::new(home, &stopping),
            machines: Machines::new(home, &stopping),
            browser: Browser::new(&home.state, &settings.browser),
            subagents: Subagents::open(
                &home.state,
                &settings.browser,
                &settings.chatgpt,
                stopping.clone(),
            ),
            desktop: Desktop::new(&home.state),
            max_wait: settings.max_wait,
            shows_card: settings.shows_card,
            policy_source: Mutex::new(policy_source),
            stopping,
            changes: TaskTracker::new(),
            called: Notify::new(),
            last_call: Mutex::default(),
            is_wanted: watch::Sender::new(false),
        };
        news.extend(app.start_checkpoints());
        Ok(OpenedApp {
            app: Arc::new(app),
            news,
        })
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    pub fn gate(&self) -> &Gate {
        &self.gate
    }

    pub fn chats(&self) -> &Chats {
        &self.chats
    }

    pub fn shells(&self) -> &Shells {
        &self.shells
    }

    pub fn wall_watches(&self) -> &WallWatches {
        &self.wall_watches
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    pub fn page_cache(&self) -> &PageCache {
        &self.page_cache
    }

    pub fn servers(&self) -> &Servers {
        &self.servers
    }

    pub fn machines(&self) -> &Machines {
        &self.machines
    }

    pub fn browser(&self) -> &Arc<Browser> {
        &self.browser
    }

    pub fn subagents(&self) -> &Arc<Subagents> {
        &self.subagents
    }

    pub fn desktop(&self) -> &Desktop {
        &self.desktop
    }

    /// The longest that one call waits.
    pub fn max_wait(&self) -> Duration {
        self.max_wait
    }

    /// Whether `project_changes` offers its card to the client.
    pub fn shows_card(&self) -> bool {
        self.shows_card
    }

    /// Cancelled when the server is to stop.
    pub fn stopping(&self) -> &CancellationToken {
        &self.stopping
    }

    /// The caller's chat, which may push out an idle one.
    pub fn enter_chat(&self, caller: &Caller) -> Result<ChatGuard, Failure> {
        let entered = self.chats.enter(caller)?;
        if let Some(evicted) = entered.evicted {
            self.release_chat(&evicted);
        }
        Ok(entered.chat)
    }

    /// Frees a chat whose client has said that it is leaving.
    pub fn leave_chat(&self, caller: &Caller) {
        if let Some(chat) = self.chats.find(caller) {
            chat.dedup.cancel_all();
        }
        let id = self.chats.id_of(caller);
        self.expire_chats(|chat| chat.id == id);
    }

    /// The client's user has given up the call that it sent as `rpc_id`.
    pub fn cancel_call(&self, caller: &Caller, rpc_id: &str) {
        if let Some(chat) = self.chats.find(caller) {
            chat.dedup.cancel(rpc_id);
        }
    }

    /// The client will discard the answer to `rpc_id`, though it may keep its connection open.
    pub fn stop_listening(&self, caller: &Caller, rpc_id: &str) {
        if let Some(chat) = self.chats.find(caller) {
            chat.dedup.mark_unheard(rpc_id);
        }
    }

    /// Records a call that got no further than its entrance or its name, and hands the failure on.
    pub fn refuse(&self, caller: &Caller, tool: &str, failure: Failure) -> Failure {
        let label = CallLabel {
            entrance: caller.entrance.name(),
            chat: &self.chats.id_of(caller),
            tool: &text::clip(tool, 64),
            summary: String::new(),
        };
        self.gate.audit_guard(label).failed(&failure);
        failure
    }

    /// Runs a changing call to its end, whether or not its caller stays. The server waits for it
    /// before stopping.
    pub fn spawn_change(&self, change: impl Future<Output = ()> + Send + 'static) {
        self.changes.spawn(change);
    }

    pub fn scope(&self, chat: &Chat) -> Scope {
        let shared = &self.chats.workspace;
        let mut scope = self.gate.scope(&chat.id, &chat.workspace, shared);
        scope.temp = sandbox::in_use(&scope.policy).map(|sandbox| TempFolder {
            real: self.shells.temp_folder(&chat.id),
            replaces_tmp: sandbox.has_own_tmp(),
        });
        scope
    }

    /// Takes up the owner's edits to the policy.
    pub fn refresh_policy(&self) {
        // The lock is held until the new policy is in force, so that no call slips by on the old
        // one.
        let mut source = self.policy_source.lock();
        match source.reload() {
            Some(Ok((policy, closed))) => {
                console::say(format!(
                    "The policy is now {} ({}).",
                    policy.name, policy.digest
                ));
                self.gate.replace_policy(policy, closed);
                self.end_shells_beyond_policy();
            }
            Some(Err(error)) => console::say(format!("The old policy stays in force: {error:#}")),
            None => {}
        }
    }

    /// Why the owner's latest edit to the policy was not taken up.
    pub fn policy_fault(&self) -> Option<String> {
        self.policy_source.lock().fault.clone()
    }

    /// Whether a server could start from the settings as they are now.
    pub fn check_settings(&self) -> Result<()> {
        self.policy_source.lock().check()
    }

    pub fn end_shells_beyond_policy(&self) {
        for chat in self.chats.all() {
            self.shells.enforce(
                &chat.chat_shells,
                &ShellPermissions::usual(self.scope(&chat)),
            );
        }
    }

    /// Ends every shell and browser, and lets the changes in progress finish.
    pub async fn shut_down(&self) {
        self.stopping.cancel();
        self.changes.close();
        tokio::join!(
            self.shells.close_all(),
            self.browser.close(),
            self.subagents.close(),
            self.servers.pool.close(),
            self.machines.pool.close(),
            self.changes.wait()
        );
        self.chats.store_notices();
    }

    fn expire_chats(&self, is_over: impl Fn(&Chat) -> bool) {
        for id in self.chats.expire(is_over) {
            self.release_chat(&id);
        }
    }

    fn release_chat(&self, id: &str) {
        self.gate.grants.forget_chat(id);
        self.browser.forget_chat(id);
        self.desktop.forget_chat(id);
    }
}
