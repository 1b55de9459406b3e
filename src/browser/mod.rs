//! The browser that a model drives: one Chrome with a lasting profile, whose tabs belong to their chats.

mod call;
mod downloads;
mod element;
mod engine;
mod events;
mod frames;
mod log;
mod outline;
mod proxy;
mod render;
mod steps;
mod tab;
mod timeout;
mod view;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::sleep;
use url::Url;

pub use self::call::{BrowserCall, BrowserCaller};
pub use self::downloads::Download;
use self::engine::Engine;
pub use self::engine::profile_command;
pub use self::steps::{Direction, Step, Upload};
pub use self::tab::TabId;
pub use self::view::{PageView, ViewKind};
use crate::chrome;
use crate::config::BrowserSettings;
use crate::failure::Result;
use crate::gate::Permit;

pub struct Browser {
    program: Option<PathBuf>,
    folder: PathBuf,
    idle_limit: Duration,
    running: Mutex<Option<Arc<Engine>>>,
    /// Held while Chrome starts or closes, since two cannot share a profile.
    changing: tokio::sync::Mutex<()>,
}

impl Browser {
    pub fn new(state: &Path, settings: &BrowserSettings) -> Arc<Self> {
        Arc::new(Self {
            program: settings.program.clone(),
            folder: Self::folder(state),
            idle_limit: settings.idle_limit,
            running: Mutex::default(),
            changing: tokio::sync::Mutex::default(),
        })
    }

    pub fn folder(state: &Path) -> PathBuf {
        state.join("chrome").join("browser")
    }

    pub fn program(&self) -> Result<PathBuf> {
        chrome::find_program(self.program.as_deref())
    }

    /// What a tab shows, in its page and its frames. With no `tab`, the chat's current one.
    pub fn addresses(&self, chat: &str, tab: Option<TabId>) -> Vec<Url> {
        let tab = self
            .live()
            .and_then(|engine| engine.tabs.find(chat, tab).ok());
        tab.map(|tab| tab.addresses()).unwrap_or_default()
    }

    /// Each tab of a chat with its address and title, and whether it is the current one.
    pub fn list(&self, chat: &str) -> Vec<(TabId, String, String, bool)> {
        let Some(engine) = self.live() else {
            return Vec::new();
        };
        let current = engine.tabs.find(chat, None).ok().map(|tab| tab.id);
        let describe = |tab: Arc<tab::Tab>| {
            let state = tab.state.borrow();
            (
                tab.id,
                state.url.clone(),
                state.title.clone(),
                Some(tab.id) == current,
            )
        };
        let mut listed: Vec<_> = engine.tabs.of(chat).into_iter().map(describe).collect();
        listed.sort();
        listed
    }

    pub fn visit(
        self: &Arc<Self>,
        visitor: BrowserCaller,
        tab: Option<TabId>,
        _: &Permit,
    ) -> BrowserCall {
        BrowserCall::new(self.clone(), visitor, tab)
    }

    pub fn forget_chat(&self, chat: &str) {
        if let Some(engine) = self.live() {
            engine
                .tabs
                .of(chat)
                .iter()
                .for_each(|tab| engine.close_tab(tab));
            engine.tabs.downloads.forget(chat, &engine.chrome.session);
        }
    }

    pub async fn close(&self) {
        self.close_if(|_| true).await;
    }

    fn live(&self) -> Option<Arc<Engine>> {
        self.running
            .lock()
            .clone()
            .filter(|engine| engine.chrome.session.is_connected())
    }

    /// Starts Chrome if it is not running.
    async fn engine(self: &Arc<Self>) -> Result<Arc<Engine>> {
        let _changing = self.changing.lock().await;
        if let Some(engine) = self.live() {
            return Ok(engine);
        }
        let dead = self.running.lock().take();
        if let Some(dead) = dead {
            dead.chrome.close().await;
        }
        let engine = Arc::new(Engine::start(&self.program()?, &self.folder).await?);
        *self.running.lock() = Some(engine.clone());
        let (browser, watched) = (self.clone(), Arc::downgrade(&engine));
        tokio::spawn(async move {
            while let Some(idle) = watched.upgrade().map(|engine| engine.idle_time()) {
                sleep(
                    browser
                        .idle_limit
                        .saturating_sub(idle)
                        .max(browser.idle_limit / 10),
                )
                .await;
                browser
                    .close_if(|engine| {
                        Arc::strong_count(engine) == 1 && engine.idle_time() >= browser.idle_limit
                    })
                    .await;
            }
        });
        Ok(engine)
    }

    async fn close_if(&self, is_due: impl Fn(&Arc<Engine>) -> bool) {
        let _changing = self.changing.lock().await;
        let due = self.running.lock().take_if(|engine| is_due(engine));
        if let Some(engine) = due {
            engine.chrome.close().await;
        }
    }
}
