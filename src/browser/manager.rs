//! The browser's lifetime: Chrome starts on first use, again after a crash, and closes when idle.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::sleep;
use url::Url;

use super::instance::BrowserInstance;
use super::requests::LoggedRequest;
use super::tab::TabId;
use crate::chrome;
use crate::config::BrowserSettings;
use crate::failure::Result;

/// The server's one browser, whether or not its Chrome is running.
pub struct Browser {
    program: Option<PathBuf>,
    folder: PathBuf,
    idle_limit: Duration,
    instance: Mutex<Option<Arc<BrowserInstance>>>,
    /// Held while Chrome starts or closes, since two cannot share a profile.
    starting_or_closing: tokio::sync::Mutex<()>,
}

/// One entry in the list of a chat's tabs.
pub struct TabSummary {
    pub id: TabId,
    pub url: String,
    pub title: String,
    pub is_current: bool,
}

impl Browser {
    pub fn new(state: &Path, settings: &BrowserSettings) -> Arc<Self> {
        Arc::new(Self {
            program: settings.program.clone(),
            folder: Self::folder(state),
            idle_limit: settings.idle_limit,
            instance: Mutex::default(),
            starting_or_closing: tokio::sync::Mutex::default(),
        })
    }

    /// Where Chrome keeps the browser's profile.
    pub fn folder(state: &Path) -> PathBuf {
        state.join("chrome").join("browser")
    }

    pub fn program(&self) -> Result<PathBuf> {
        chrome::find_program(self.program.as_deref())
    }

    /// The origins of a tab's page and frames. With no `tab`, those of the chat's current one.
    pub fn addresses(&self, chat: &str, tab: Option<TabId>) -> Vec<Url> {
        let Some(instance) = self.running() else {
            return Vec::new();
        };
        let tab = instance.tabs.find(chat, tab);
        tab.map(|tab| tab.origins()).unwrap_or_default()
    }

    /// The origins of a tab's logged requests that match `wanted`, each once.
    pub fn request_addresses(&self, chat: &str, tab: Option<TabId>, wanted: &str) -> Vec<Url> {
        let instance = self.running();
        let Some(tab) = instance.and_then(|instance| instance.tabs.find(chat, tab).ok()) else {
            return Vec::new();
        };
        let requests = tab.state.borrow().log.network.matching(wanted);
        let mut origins: Vec<Url> = requests.iter().filter_map(LoggedRequest::origin).collect();
        origins.sort();
        origins.dedup();
        origins
    }

    /// A chat's tabs, the oldest first.
    pub fn list(&self, chat: &str) -> Vec<TabSummary> {
        let Some(instance) = self.running() else {
            return Vec::new();
        };
        let tabs = instance.tabs.of_chat(chat);
        let current = tabs.last().map(|tab| tab.id);
        let mut summaries = Vec::new();
        for tab in &tabs {
            let state = tab.state.borrow();
            summaries.push(TabSummary {
                id: tab.id,
                url: state.url.clone(),
                title: state.title.clone(),
                is_current: Some(tab.id) == current,
            });
        }
        summaries.sort_by_key(|summary| summary.id);
        summaries
    }

    /// Closes a chat's tabs, and discards its downloads.
    pub fn forget_chat(&self, chat: &str) {
        let Some(instance) = self.running() else {
            return;
        };
        for tab in instance.tabs.of_chat(chat) {
            instance.tabs.close(&tab);
        }
        instance.downloads.discard(chat, &instance.chrome.session);
    }

    pub async fn close(&self) {
        self.close_if(|_| true).await;
    }

    /// `None` if Chrome has not started, or has gone.
    pub(super) fn running(&self) -> Option<Arc<BrowserInstance>> {
        let instance = self.instance.lock().clone()?;
        instance.chrome.session.is_connected().then_some(instance)
    }

    pub(super) async fn start_unless_running(self: &Arc<Self>) -> Result<Arc<BrowserInstance>> {
        let _starting = self.starting_or_closing.lock().await;
        if let Some(instance) = self.running() {
            return Ok(instance);
        }
        let crashed = self.instance.lock().take();
        if let Some(crashed) = crashed {
            crashed.chrome.close().await;
        }
        let instance = Arc::new(BrowserInstance::start(&self.program()?, &self.folder).await?);
        *self.instance.lock() = Some(instance.clone());
        tokio::spawn(self.clone().close_when_idle(Arc::downgrade(&instance)));
        Ok(instance)
    }

    /// Ends when `watched` has been dropped.
    async fn close_when_idle(self: Arc<Self>, watched: Weak<BrowserInstance>) {
        let limit = self.idle_limit;
        while let Some(idle) = watched.upgrade().map(|instance| instance.idle_time()) {
            sleep(limit.saturating_sub(idle).max(limit / 10)).await;
            // A call that is under way holds a second reference.
            let is_idle = |instance: &Arc<BrowserInstance>| {
                Arc::strong_count(instance) == 1 && instance.idle_time() >= limit
            };
            self.close_if(is_idle).await;
        }
    }

    async fn close_if(&self, is_due: impl Fn(&Arc<BrowserInstance>) -> bool) {
        let _closing = self.starting_or_closing.lock().await;
        let due = self.instance.lock().take_if(|instance| is_due(instance));
        if let Some(instance) = due {
            instance.chrome.close().await;
        }
    }
}
