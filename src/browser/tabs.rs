//! The open tabs of all chats, and the limits on their number.

use std::sync::Arc;

use chromiumoxide::cdp::browser_protocol::target::{CloseTargetParams, SessionId, TargetId};
use parking_lot::Mutex;

use super::tab::{Tab, TabId, TabOwner};
use crate::failure::{Failure, Result, fail, failure};
use crate::gate::Zone;
use crate::web::NetworkAllowlist;

const TABS_PER_CHAT: usize = 8;
const MAX_TABS: usize = 32;

/// The tabs of one running Chrome. A chat's current tab is the one that it used last.
#[derive(Default)]
pub struct Tabs {
    /// The most recently used is last.
    open: Mutex<Vec<Arc<Tab>>>,
    /// Who has asked for a tab that Chrome has not yet reported.
    pub next_owner: Mutex<Option<TabOwner>>,
}

impl Tabs {
    pub fn add(&self, tab: Tab) {
        self.open.lock().push(Arc::new(tab));
    }

    pub fn close(&self, tab: &Tab) {
        self.remove(tab);
        tab.update(|state| state.is_gone = true);
        let close = CloseTargetParams::new(tab.target.clone());
        tab.session.browser().send_no_wait(close);
    }

    /// A popup's opener takes its place in the order, since that is where its work shows.
    fn remove(&self, tab: &Tab) {
        let mut open = self.open.lock();
        let place_of = |target: &TargetId| open.iter().position(|other| other.target == *target);
        let Some(place) = place_of(&tab.target) else {
            return;
        };
        let opener = tab.opener.as_ref().and_then(place_of);
        let emptied = opener.map_or(place, |opener| opener.min(place));
        open.swap(emptied, place);
        open.remove(emptied);
    }

    pub fn make_current(&self, tab: &Tab) {
        // The sort is stable, so it only moves this tab to the end.
        let mut open = self.open.lock();
        open.sort_by_key(|other| other.target == tab.target);
    }

    /// The most recently used is last.
    pub fn of_chat(&self, chat: &str) -> Vec<Arc<Tab>> {
        let mut tabs = self.open.lock().clone();
        tabs.retain(|tab| tab.owner.lock().chat.as_deref() == Some(chat));
        tabs
    }

    /// With no `id`, the chat's current tab.
    pub fn find(&self, chat: &str, id: Option<TabId>) -> Result<Arc<Tab>> {
        self.of_chat(chat)
            .into_iter()
            .rfind(|tab| id.is_none_or(|id| tab.id == id))
            .ok_or_else(|| no_such_tab(id))
    }

    pub fn with_target(&self, target: &TargetId) -> Option<Arc<Tab>> {
        self.last_used(|tab| tab.target == *target)
    }

    /// The tab whose page, or one of whose frames, has this session.
    pub fn with_session(&self, id: &SessionId) -> Option<Arc<Tab>> {
        self.last_used(|tab| tab.sessions().iter().any(|session| session.has_id(id)))
    }

    /// The current tab of the chat that acted last.
    pub fn last_used_by_a_chat(&self) -> Option<Arc<Tab>> {
        self.last_used(|tab| tab.chat().is_some())
    }

    pub fn last_used(&self, matches: impl Fn(&Tab) -> bool) -> Option<Arc<Tab>> {
        self.open.lock().iter().rfind(|tab| matches(tab)).cloned()
    }

    /// Fails if one more tab would be too many, for the chat or for the browser.
    pub fn check_room(&self, chat: Option<&str>) -> Result<()> {
        if chat.is_some_and(|chat| self.of_chat(chat).len() >= TABS_PER_CHAT) {
            fail!(
                LimitExceeded,
                "this chat has {TABS_PER_CHAT} tabs, which is the limit. Use close_tab, or open in \
                 one of them."
            );
        }
        if self.open.lock().len() >= MAX_TABS {
            fail!(
                LimitExceeded,
                "the browser has {MAX_TABS} tabs, which is the limit. Use close_tab, or try again \
                 later."
            );
        }
        Ok(())
    }

    /// The proxy cannot tell which tab a connection is for, so it admits what any tab may reach.
    pub fn joint_allowlist(&self) -> NetworkAllowlist {
        let mut joint = NetworkAllowlist::default();
        for tab in self.open.lock().iter() {
            let owner = tab.owner.lock();
            // A tab that renders for `web_fetch` has a proxy of its own.
            if owner.chat.is_none() {
                continue;
            }
            joint.zones.extend_from_slice(&owner.allowlist.zones);
            if owner.has_network {
                joint.zones.push(Zone::Public);
            }
            joint.named.extend_from_slice(&owner.allowlist.named);
            joint.closed = owner.allowlist.closed.clone();
        }
        joint
    }
}

pub fn no_such_tab(id: Option<TabId>) -> Failure {
    match id {
        Some(id) => failure!(
            NotFound,
            "this chat has no tab {id}. browser_read with view=tabs lists its tabs."
        ),
        None => failure!(
            NotFound,
            "this chat has no open tab; an idle or crashed browser loses its tabs. Start with an \
             open step of browser_act."
        ),
    }
}
