//! Where turns get their tabs: a Chrome that starts on first use, and tabs kept for follow-ups.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::turn_store::Turn;
use super::window::{ChatGptTab, ChatGptWindow};
use crate::blocking::may_block;
use crate::chrome;
use crate::config::{BrowserSettings, ChatGptSettings};
use crate::failure::Result;

const KEPT_TABS: usize = 6;

/// The subagents' Chrome, whether or not it is running, and its idle tabs.
pub struct TabPool {
    state: PathBuf,
    program: Option<PathBuf>,
    settings: ChatGptSettings,
    /// Held while Chrome starts or closes.
    window: tokio::sync::Mutex<Option<Arc<ChatGptWindow>>>,
    /// The newest is first.
    kept: Mutex<Vec<KeptTab>>,
}

/// The tab of a finished turn, which still shows its agent's conversation.
struct KeptTab {
    turn: Turn,
    tab: ChatGptTab,
}

impl TabPool {
    pub fn new(state: &Path, browser: &BrowserSettings, settings: &ChatGptSettings) -> Self {
        Self {
            state: state.to_owned(),
            program: browser.program.clone(),
            settings: settings.clone(),
            window: tokio::sync::Mutex::default(),
            kept: Mutex::default(),
        }
    }

    /// Fails if there is no Chrome to start or to attach to.
    pub fn check_chrome(&self) -> Result<()> {
        if self.settings.existing_chrome.is_none() {
            chrome::find_program(self.program.as_deref())?;
        }
        Ok(())
    }

    pub async fn open_tab(&self) -> Result<ChatGptTab> {
        self.running_window().await?.open_tab().await
    }

    /// Keeps the tab for the next turn of the same agent.
    pub fn keep(&self, turn: &Turn, tab: ChatGptTab) {
        let turn = turn.clone();
        let mut kept = self.kept.lock();
        kept.insert(0, KeptTab { turn, tab });
        kept.truncate(KEPT_TABS);
    }

    /// The tab that an earlier turn of the same agent left.
    pub fn take_kept(&self, turn: &Turn) -> Option<ChatGptTab> {
        let mut kept = self.kept.lock();
        let index = kept.iter().position(|one| one.turn.has_same_agent(turn))?;
        Some(kept.remove(index).tab)
    }

    pub async fn close(&self) {
        let mut window = self.window.lock().await;
        self.kept.lock().clear();
        if let Some(window) = window.take() {
            window.chrome.close().await;
        }
    }

    async fn running_window(&self) -> Result<Arc<ChatGptWindow>> {
        let mut window = self.window.lock().await;
        if let Some(crashed) = window.take_if(|window| !window.chrome.session.is_connected()) {
            crashed.chrome.close().await;
        }
        if let Some(running) = &*window {
            return Ok(running.clone());
        }
        let opening = ChatGptWindow::open(&self.state, self.program.as_deref(), &self.settings);
        let opened = Arc::new(may_block(opening).await?);
        *window = Some(opened.clone());
        Ok(opened)
    }
}
