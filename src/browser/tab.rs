//! One tab, and what is known of it without asking its page.

use std::sync::atomic::{AtomicU64, Ordering};

use chromiumoxide::cdp::browser_protocol::dom::{BackendNodeId, ResolveNodeParams};
use chromiumoxide::cdp::browser_protocol::emulation::SetDeviceMetricsOverrideParams;
use chromiumoxide::cdp::browser_protocol::page::FrameId;
use chromiumoxide::cdp::browser_protocol::target::TargetId;
use chromiumoxide::cdp::js_protocol::runtime::RemoteObjectId;
use parking_lot::Mutex;
use serde::Deserialize;
use tempfile::TempDir;
use tokio::sync::watch;
use url::Url;

use super::log::TabLog;
use super::references::References;
use super::screenshot::{Area, MAX_SIDE};
use super::tree::KeptTree;
use crate::chrome::{CdpSession, RemoteObject, TargetInfo};
use crate::failure::{Failure, Result, fail};
use crate::id::numeric_id;
use crate::web::NetworkAllowlist;

numeric_id! {
    /// Numbers a tab for the chat that opened it.
    TabId
}

/// A tab of the browser.
pub struct Tab {
    pub id: TabId,
    /// Chrome's id of the tab.
    pub target: TargetId,
    /// For a popup, the tab that opened it.
    pub opener: Option<TargetId>,
    pub session: CdpSession,
    pub owner: Mutex<TabOwner>,
    pub state: watch::Sender<TabState>,
    pub references: Mutex<References>,
    pub kept_tree: Mutex<Option<KeptTree>>,
    /// Copies of uploaded files, the newest first. Chrome reads one only when its form is sent.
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

/// What Chrome has reported about a tab.
#[derive(Default)]
pub struct TabState {
    pub url: String,
    pub title: String,
    /// As they were when last looked at.
    pub frame_urls: Vec<String>,
    /// Of the frames that run in other processes.
    pub frame_sessions: Vec<CdpSession>,
    pub is_loading: bool,
    /// The site has not yet answered a request for a new page.
    pub awaits_site: bool,
    /// The tab has closed or crashed.
    pub is_gone: bool,
    pub dialog: Option<Dialog>,
    /// The file input that was clicked, and is waiting for files.
    pub file_chooser: Option<DomNode>,
    /// Why the tab's own page was not loaded.
    pub refusal: Option<Failure>,
    pub log: TabLog,
    pub viewport: Viewport,
    /// What the latest screenshot showed, unless that was the viewport.
    pub screenshot_area: Option<Area>,
    /// While a long page is being read, the number of its elements.
    pub long_read: Option<u64>,
}

/// The size of a tab's viewport, in CSS pixels.
#[derive(Clone, Copy)]
pub struct Viewport {
    pub(super) width: u32,
    pub(super) height: u32,
}

/// A dialog that a script has opened. The page is stopped until it is answered.
#[derive(Clone)]
pub struct Dialog {
    /// Such as `alert` or `confirm`.
    pub kind: String,
    pub message: String,
}

/// A node of a page, with the session in which its id has meaning.
#[derive(Clone)]
pub struct DomNode {
    pub session: CdpSession,
    pub id: BackendNodeId,
}

/// Chrome's reply to `DOM.resolveNode`.
#[derive(Deserialize)]
struct ResolvedNode {
    object: RemoteObject,
}

impl DomNode {
    /// A handle to the node's JavaScript object, for the caller to release.
    pub async fn resolve(&self) -> Result<RemoteObjectId> {
        let command = ResolveNodeParams {
            backend_node_id: Some(self.id),
            ..Default::default()
        };
        let resolved: ResolvedNode = self.session.send_as(command).await?;
        match resolved.object.object_id {
            Some(object) => Ok(object),
            None => fail!(NotFound, "the element has gone."),
        }
    }
}

impl Viewport {
    pub fn new(width: u32, height: u32) -> Result<Self> {
        let sides = 1..=MAX_SIDE;
        if !sides.contains(&width) || !sides.contains(&height) {
            fail!(
                InvalidArgument,
                "its width and height must be 1 to {MAX_SIDE}."
            );
        }
        Ok(Self { width, height })
    }

    /// The command that gives a tab this size.
    pub(super) fn command(self) -> SetDeviceMetricsOverrideParams {
        SetDeviceMetricsOverrideParams::new(self.width, self.height, 1.0, false)
    }
}

impl Default for Viewport {
    fn default() -> Self {
        Self {
            width: 1280,
            height: 800,
        }
    }
}

impl Tab {
    pub fn new(target: TargetInfo, session: CdpSession, owner: TabOwner) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        // A tab that no chat sees uses up no number.
        let id = if owner.chat.is_some() {
            TabId(NEXT_ID.fetch_add(1, Ordering::Relaxed))
        } else {
            TabId(0)
        };
        Self {
            id,
            target: target.target_id,
            opener: target.opener_id,
            session,
            owner: Mutex::new(owner),
            state: watch::Sender::default(),
            references: Mutex::default(),
            kept_tree: Mutex::default(),
            uploads: Mutex::default(),
        }
    }

    pub fn chat(&self) -> Option<String> {
        self.owner.lock().chat.clone()
    }

    pub fn allowlist(&self) -> NetworkAllowlist {
        self.owner.lock().allowlist.clone()
    }

    /// A tab and its main frame have the same id.
    pub fn is_main_frame(&self, frame: &FrameId) -> bool {
        frame.inner() == self.target.inner()
    }

    pub fn has_dialog(&self) -> bool {
        self.state.borrow().dialog.is_some()
    }

    pub fn is_gone(&self) -> bool {
        self.state.borrow().is_gone
    }

    pub fn awaits_site(&self) -> bool {
        self.state.borrow().awaits_site
    }

    /// Of the page and its frames, each once.
    pub fn origins(&self) -> Vec<Url> {
        let state = self.state.borrow();
        let urls = state.frame_urls.iter();
        let mut origins: Vec<Url> = urls.filter_map(|url| origin_of(url)).collect();
        origins.sort();
        origins.dedup();
        origins
    }

    /// The page's own, then those of its frames.
    pub fn sessions(&self) -> Vec<CdpSession> {
        let mut sessions = vec![self.session.clone()];
        sessions.extend_from_slice(&self.state.borrow().frame_sessions);
        sessions
    }

    /// Changes the state, and wakes those who wait on it.
    pub fn update(&self, change: impl FnOnce(&mut TabState)) {
        self.state.send_modify(change);
    }

    /// Takes a value out of the state, and leaves its default.
    pub fn take<T: Default>(&self, field: impl FnOnce(&mut TabState) -> &mut T) -> T {
        let mut taken = T::default();
        self.update(|state| std::mem::swap(&mut taken, field(state)));
        taken
    }

    pub async fn wait_until(&self, is_ready: impl FnMut(&TabState) -> bool) {
        let mut changes = self.state.subscribe();
        // This cannot fail while `self` holds the sender.
        let _ = changes.wait_for(is_ready).await;
    }

    /// Fails, once, if the policy has kept the tab from loading a page.
    pub fn report_refusal(&self) -> Result<()> {
        match self.take(|state| &mut state.refusal) {
            Some(refusal) => Err(refusal),
            None => Ok(()),
        }
    }
}

/// `None` for an address with no host, such as `about:blank`.
pub fn origin_of(url: &str) -> Option<Url> {
    let origin = Url::parse(url).ok()?.origin();
    Url::parse(&origin.ascii_serialization()).ok()
}
