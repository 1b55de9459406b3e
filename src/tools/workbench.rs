//! Everything that tools work with, and its upkeep.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::browser::Browser;
use crate::chat::{Caller, Chat, Chats, IDLE_LIMIT};
use crate::clock::age;
use crate::config::{Flags, Home, Settings};
use crate::console;
use crate::desktop::Desktop;
use crate::files::Journal;
use crate::gate::audit::Audit;
use crate::gate::{Gate, Grants, PolicySource, Scope};
use crate::shell::{Shells, Terms};
use crate::subagent::Subagents;
use crate::web::Shelf;

/// How soon a changed policy reaches running shells when no call comes.
const POLICY_CHECK: Duration = Duration::from_secs(1);
/// For this long after a call, its chat is likely to make another.
const AWAKE_AFTER_CALL: Duration = Duration::from_secs(15 * 60);
const EXPIRY_CHECK: Duration = Duration::from_secs(60);

pub struct Workbench {
    pub home: Home,
    pub gate: Gate,
    pub chats: Chats,
    pub shells: Arc<Shells>,
    pub journal: Journal,
    pub shelf: Shelf,
    pub browser: Arc<Browser>,
    pub subagents: Arc<Subagents>,
    pub desktop: Desktop,
    pub max_wait: Duration,
    pub policy_source: Mutex<PolicySource>,
    /// Cancelled when the server is to stop.
    pub stopping: CancellationToken,
    /// Whether a command runs, or a chat was lately active.
    pub is_wanted: watch::Sender<bool>,
    /// The changing calls in progress, which outlive their requests.
    pub(super) work: TaskTracker,
    called: Notify,
    last_call: Mutex<Option<Instant>>,
}

impl Workbench {
    /// The caller holds the instance lock. Also gives what the owner should hear of the last run's loose ends.
    pub fn open(home: &Home, flags: &Flags, settings: &Settings) -> Result<(Arc<Self>, Vec<String>)> {
        let mut source = PolicySource::new(home.clone(), flags.clone(), super::names());
        let (policy, closed) = source.load(settings)?;
        let gate =
            Gate::new(policy, closed, Grants::load(&home.state)?, Audit::new(&home.state, settings.secrets.clone()));
        let shells = Arc::new(Shells::new(&home.state, settings.shell.clone())?);
        let (journal, news) = Journal::open(&home.state)?;
        let stopping = CancellationToken::new();
        settings
            .chatgpt
            .existing_chrome
            .iter()
            .filter_map(url::Url::port_or_known_default)
            .for_each(|port| gate.ports.close(port));
        let bench = Self {
            home: home.clone(),
            gate,
            chats: Chats::new(&home.state, settings.workspace.clone(), shells.clone())?,
            shells,
            journal,
            shelf: Shelf::default(),
            browser: Browser::new(&home.state, &settings.browser),
            subagents: Subagents::open(&home.state, &settings.browser, &settings.chatgpt, stopping.clone()),
            desktop: Desktop::default(),
            max_wait: settings.max_wait,
            policy_source: Mutex::new(source),
            stopping,
            is_wanted: watch::Sender::new(false),
            work: TaskTracker::new(),
            called: Notify::new(),
            last_call: Mutex::default(),
        };
        Ok((Arc::new(bench), news))
    }

    pub fn scope(&self, chat: &Chat) -> Scope {
        self.gate.scope(&chat.id, &chat.workspace, &self.chats.workspace)
    }

    /// Takes up the owner's edits to the policy.
    pub fn refresh_policy(&self) {
        // The lock is held until the new policy is in force, so that no call slips by on the old one.
        let mut source = self.policy_source.lock();
        match source.reload() {
            Some(Ok((policy, closed))) => {
                console::say(format!("The policy is now {} ({}).", policy.name, policy.digest));
                self.gate.replace_policy(policy, closed);
                self.end_shells_beyond_policy();
            }
            Some(Err(error)) => console::say(format!("The old policy stays in force: {error:#}")),
            None => {}
        }
    }

    pub fn end_shells_beyond_policy(&self) {
        for chat in self.chats.all() {
            self.shells.enforce(&chat.desk, &Terms::usual(self.scope(&chat)));
        }
    }

    /// Frees a chat whose client has said that it is leaving.
    pub fn farewell(&self, caller: &Caller) {
        let id = self.chats.id_of(caller);
        self.expire(|chat| chat.id == id);
    }

    /// Runs for as long as the server does. It wakes only after a call, while a command runs, and at a time limit.
    pub async fn upkeep(self: Arc<Self>) {
        let mut last_expiry = Timestamp::now();
        loop {
            let chats = self.chats.all();
            let idlest = chats.last().map(|chat| age(*chat.last_active.lock()));
            let is_at_work = chats.into_iter().any(|chat| chat.desk.is_at_work());
            let awake_for = self.last_call.lock().and_then(|call| AWAKE_AFTER_CALL.checked_sub(call.elapsed()));
            self.is_wanted.send_replace(is_at_work || awake_for.is_some());
            let until_expiry = idlest.map(|idle| IDLE_LIMIT.saturating_sub(idle).max(EXPIRY_CHECK));
            match until_expiry.into_iter().chain(awake_for).min() {
                _ if is_at_work => {}
                Some(pause) => drop(timeout(pause, self.called.notified()).await),
                None => self.called.notified().await,
            }
            tokio::time::sleep(POLICY_CHECK).await;
            self.refresh_policy();
            if age(last_expiry) >= EXPIRY_CHECK {
                last_expiry = Timestamp::now();
                self.expire(|chat| age(*chat.last_active.lock()) > IDLE_LIMIT);
                // What is left over is tried again next time.
                let _ = self.chats.forget_oldest();
            }
        }
    }

    /// Ends every shell and browser, and lets the changes in progress finish.
    pub async fn wind_down(&self) {
        self.stopping.cancel();
        self.work.close();
        tokio::join!(self.shells.close_all(), self.browser.close(), self.subagents.close(), self.work.wait());
    }

    /// At each end of a call, for the upkeep.
    pub(super) fn note_call(&self) {
        *self.last_call.lock() = Some(Instant::now());
        self.called.notify_one();
    }

    fn expire(&self, is_over: impl Fn(&Chat) -> bool) {
        self.chats.expire(is_over).iter().for_each(|id| self.forget_chat(id));
    }

    pub(super) fn forget_chat(&self, id: &str) {
        self.gate.grants.lock().forget_chat(id);
        self.browser.forget_chat(id);
        self.desktop.forget_chat(id);
    }
}
