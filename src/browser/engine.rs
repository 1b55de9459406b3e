//! A running Chrome, with its proxy and its tabs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::browser::{
    BrowserContextId, SetDownloadBehaviorBehavior, SetDownloadBehaviorParams,
};
use chromiumoxide::cdp::browser_protocol::target::{
    CloseTargetParams, CreateTargetParams, SetDiscoverTargetsParams,
};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::events;
use super::proxy::{NO_BYPASS, Proxy};
use super::tab::{Tab, TabOwner, Tabs};
use crate::chrome::{self, Chrome};
use crate::config::store;
use crate::failure::{IoContext, Result, failure};

/// Nothing may go round the proxy, and going back must load the page again so that its address is judged.
const CONTAINED: [&str; 3] = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-back-forward-cache",
];

const OPENING_TIME: Duration = Duration::from_secs(10);

pub struct Engine {
    pub chrome: Chrome,
    pub tabs: Arc<Tabs>,
    /// Holds files on their way into and out of pages.
    pub transit: PathBuf,
    last_used: Mutex<Instant>,
    opening: tokio::sync::Mutex<()>,
    _proxy: Proxy,
}

/// On Linux, Chrome would otherwise load no page until someone had unlocked the keyring.
pub fn profile_command(program: &Path, folder: &Path) -> Result<Command> {
    let mut command = chrome::plain_command(program, folder)?;
    command.arg("--password-store=basic");
    Ok(command)
}

impl Engine {
    pub async fn start(program: &Path, folder: &Path) -> Result<Self> {
        let transit = folder.with_file_name("transit");
        store::unless_missing(std::fs::remove_dir_all(&transit)).context("empty", &transit)?;
        store::create_private_folder(&transit).context("create", &transit)?;
        let tabs = Arc::new(Tabs::new(transit.clone()));
        let (judged, followed) = (tabs.clone(), tabs.clone());
        let proxy = Proxy::start(move || judged.joint_allowlist()).await?;
        let mut command = profile_command(program, folder)?;
        command.args(CONTAINED).args([
            format!("--proxy-server={}", proxy.url),
            format!("--proxy-bypass-list={NO_BYPASS}"),
        ]);
        let chrome = Chrome::launch(command, move |browser, event| {
            events::follow(&followed, browser, &event)
        })
        .await?;
        let downloads = SetDownloadBehaviorParams {
            download_path: Some(transit.to_string_lossy().into_owned()),
            events_enabled: Some(true),
            ..SetDownloadBehaviorParams::new(SetDownloadBehaviorBehavior::AllowAndName)
        };
        tokio::try_join!(
            chrome.session.send(downloads),
            chrome.session.send(SetDiscoverTargetsParams::new(true)),
            chrome.session.send(events::attach_to_children()),
        )?;
        let (last_used, opening) = (Mutex::new(Instant::now()), tokio::sync::Mutex::default());
        Ok(Self {
            chrome,
            tabs,
            transit,
            last_used,
            opening,
            _proxy: proxy,
        })
    }

    pub async fn open_tab(
        &self,
        holder: TabOwner,
        context: Option<BrowserContextId>,
    ) -> Result<Arc<Tab>> {
        let _opening = self.opening.lock().await;
        self.tabs.check_room(holder.chat.as_deref())?;
        *self.tabs.expected.lock() = Some(holder);
        // Only the front tab of a window is painted.
        let blank = CreateTargetParams::new("about:blank");
        let created = self
            .chrome
            .session
            .send(CreateTargetParams {
                new_window: Some(true),
                browser_context_id: context,
                ..blank
            })
            .await;
        self.tabs.expected.lock().take();
        let target = created?["targetId"].take();
        let tab = self
            .tabs
            .first(|tab| tab.target == target)
            .ok_or_else(|| failure!(Failed, "the new tab closed at once. Try again."))?;
        // A page that is left before it has been prepared loses events, and can crash.
        self.run_guarded(
            &tab,
            Instant::now() + OPENING_TIME,
            tab.session.evaluate("0"),
        )
        .await?;
        Ok(tab)
    }

    pub fn close_tab(&self, tab: &Tab) {
        self.tabs.remove(tab);
        self.chrome
            .session
            .send_no_wait(CloseTargetParams::new(tab.target.clone()));
    }

    pub fn mark_used(&self) {
        *self.last_used.lock() = Instant::now();
    }

    pub fn idle_time(&self) -> Duration {
        self.last_used.lock().elapsed()
    }
}
