//! The open tabs, and what is known of each without asking its page.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::sync::watch;
use url::Url;

use super::downloads::Downloads;
use super::log::TabLog;
use super::outline::NodeIdentity;
use crate::chrome::CdpSession;
use crate::failure::{Failure, Result, fail, failure};
use crate::gate::Zone;
use crate::id::numeric_id;
use crate::web::NetworkAllowlist;

const TABS_PER_CHAT: usize = 8;
const MAX_TABS: usize = 32;

numeric_id! {
    /// Numbers a tab for the chat that opened it.
    TabId
}

pub struct Tab {
    pub id: TabId,
    /// Chrome's id of the tab, and of its main frame.
    pub target: String,
    pub session: CdpSession,
    pub holder: Mutex<TabOwner>,
    pub state: watch::Sender<TabState>,
    /// The elements of the last snapshot, with their references.
    pub references: Mutex<HashMap<NodeIdentity, u64>>,
    /// Chrome reads an upload only when its form is sent.
    pub uploads: Mutex<Vec<TempDir>>,
}

/// Whose a tab is, and where it may go.
#[derive(Clone, Default)]
pub struct TabOwner {
    /// `None` for a tab that renders one page for `web_fetch`.
    pub chat: Option<String>,
    /// For pages and frames.
    pub allowlist: NetworkAllowlist,
    /// Whether a page may load its scripts, images and data from public addresses.
    pub has_network: bool,
}

#[derive(Default)]
pub struct TabState {
    pub url: String,
    pub title: String,
    /// As they were when last looked at.
    pub frame_urls: Vec<String>,
    /// Of the frames that other processes show.
    pub frame_sessions: Vec<CdpSession>,
    pub is_loading: bool,
    /// The site has not yet answered a request for a new page.
    pub awaits_site: bool,
    pub is_gone: bool,
    /// Its kind and its message.
    pub dialog: Option<(String, String)>,
    /// The session and the node of a file input that was clicked.
    pub chooser: Option<(CdpSession, i64)>,
    /// Why the tab's own page was not loaded.
    pub refusal: Option<Failure>,
    pub records: TabLog,
}

pub struct Tabs {
    /// The most recently used is last.
    open: Mutex<Vec<Arc<Tab>>>,
    /// Who is waiting for a new tab.
    pub expected: Mutex<Option<TabOwner>>,
    pub downloads: Downloads,
}

impl Tab {
    pub fn addresses(&self) -> Vec<Url> {
        let state = self.state.borrow();
        let origin =
            |url: &String| Url::parse(&Url::parse(url).ok()?.origin().ascii_serialization()).ok();
        let mut origins: Vec<Url> = state.frame_urls.iter().filter_map(origin).collect();
        origins.sort();
        origins.dedup();
        origins
    }

    /// The page's own, then those of its frames.
    pub fn sessions(&self) -> Vec<CdpSession> {
        std::iter::once(&self.session)
            .chain(&self.state.borrow().frame_sessions)
            .cloned()
            .collect()
    }

    pub fn take_refusal(&self) -> Option<Failure> {
        let mut refusal = None;
        self.state
            .send_modify(|state| refusal = state.refusal.take());
        refusal
    }

    pub fn chat(&self) -> Option<String> {
        self.holder.lock().chat.clone()
    }
}

impl Tabs {
    pub fn new(transit: PathBuf) -> Self {
        Self {
            open: Mutex::default(),
            expected: Mutex::default(),
            downloads: Downloads::new(transit),
        }
    }

    pub fn add(&self, target: &str, session: CdpSession, holder: TabOwner) {
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        self.open.lock().push(Arc::new(Tab {
            id: TabId(if holder.chat.is_some() {
                LAST_ID.fetch_add(1, Ordering::Relaxed) + 1
            } else {
                0
            }),
            target: target.to_owned(),
            session,
            holder: Mutex::new(holder),
            state: watch::Sender::default(),
            references: Mutex::default(),
            uploads: Mutex::default(),
        }));
    }

    pub fn remove(&self, tab: &Tab) {
        self.open.lock().retain(|other| other.target != tab.target);
        tab.state.send_modify(|state| state.is_gone = true);
    }

    pub fn make_current(&self, tab: &Tab) {
        self.open
            .lock()
            .sort_by_key(|other| other.target == tab.target);
    }

    /// The most recently used tab that fits.
    pub fn first(&self, fits: impl Fn(&Tab) -> bool) -> Option<Arc<Tab>> {
        self.open.lock().iter().rfind(|tab| fits(tab)).cloned()
    }

    pub fn of(&self, chat: &str) -> Vec<Arc<Tab>> {
        self.open
            .lock()
            .iter()
            .filter(|tab| tab.holder.lock().chat.as_deref() == Some(chat))
            .cloned()
            .collect()
    }

    /// With no `id`, the chat's current tab.
    pub fn find(&self, chat: &str, id: Option<TabId>) -> Result<Arc<Tab>> {
        self.of(chat)
            .into_iter()
            .rfind(|tab| id.is_none_or(|id| tab.id == id))
            .ok_or_else(|| missing(id))
    }

    pub fn check_room(&self, chat: Option<&str>) -> Result<()> {
        if chat.is_some_and(|chat| self.of(chat).len() >= TABS_PER_CHAT) {
            fail!(
                LimitExceeded,
                "this chat has {TABS_PER_CHAT} tabs, which is the limit. Use close_tab, or open in one of them."
            );
        }
        if self.open.lock().len() >= MAX_TABS {
            fail!(
                LimitExceeded,
                "the browser has {MAX_TABS} tabs, which is the limit. Use close_tab, or try again later."
            );
        }
        Ok(())
    }

    /// The proxy cannot tell which tab a connection is for, so it admits what any of them may reach.
    pub fn joint_allowlist(&self) -> NetworkAllowlist {
        let mut joint = NetworkAllowlist::default();
        for holder in self
            .open
            .lock()
            .iter()
            .map(|tab| tab.holder.lock())
            .filter(|holder| holder.chat.is_some())
        {
            joint.zones.extend(
                holder
                    .allowlist
                    .zones
                    .iter()
                    .chain(holder.has_network.then_some(&Zone::Public)),
            );
            joint.named.extend_from_slice(&holder.allowlist.named);
            joint.closed = holder.allowlist.closed.clone();
        }
        joint
    }
}

pub fn missing(id: Option<TabId>) -> Failure {
    match id {
        Some(id) => failure!(
            NotFound,
            "this chat has no tab {id}. browser_read with view=tabs lists its tabs."
        ),
        None => failure!(
            NotFound,
            "this chat has no open tab; an idle or crashed browser loses its tabs. Start with an open step of browser_act."
        ),
    }
}
