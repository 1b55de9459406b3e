//! Starting the browser's Chrome behind its proxy, and opening tabs in it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::browser::{
    BrowserContextId, SetDownloadBehaviorBehavior, SetDownloadBehaviorParams,
};
use chromiumoxide::cdp::browser_protocol::target::{CreateTargetParams, SetDiscoverTargetsParams};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::downloads::Downloads;
use super::events::{EventHandler, attach_to_children};
use super::proxy::{NO_BYPASS, Proxy};
use super::tab::{Tab, TabOwner};
use super::tabs::Tabs;
use super::timeout::run_guarded;
use crate::chrome::{self, Chrome};
use crate::config::store;
use crate::failure::{IoContext, Result, fail};

const POLICY_FLAGS: [&str; 3] = [
    // Nothing may go round the proxy.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    // Going back must load the page again, so that its address is checked.
    "--disable-back-forward-cache",
];

/// A dev server signs its own certificate. This covers loopback addresses and `localhost` alone.
const LOCAL_CERTIFICATES_FLAG: &str = "--allow-insecure-localhost";

const OPEN_TIMEOUT: Duration = Duration::from_secs(10);

/// A running Chrome, with its proxy, its tabs and its downloads.
pub struct BrowserInstance {
    pub chrome: Chrome,
    pub tabs: Arc<Tabs>,
    pub downloads: Arc<Downloads>,
    /// Holds uploads and downloads on their way into and out of pages.
    pub transit_folder: PathBuf,
    last_used: Mutex<Instant>,
    /// Tabs open one at a time, since Chrome's event for a new tab does not say who asked for it.
    opening: tokio::sync::Mutex<()>,
    _proxy: Proxy,
}

/// The command for a Chrome in the browser's profile.
pub fn profile_command(program: &Path, folder: &Path) -> Result<Command> {
    let mut command = chrome::plain_command(program, folder)?;
    // On Linux, Chrome would otherwise load no page until someone had unlocked the keyring.
    command.arg("--password-store=basic");
    Ok(command)
}

impl BrowserInstance {
    pub async fn start(program: &Path, folder: &Path) -> Result<Self> {
        let transit_folder = folder.with_file_name("transit");
        create_empty_folder(&transit_folder)?;
        let tabs = Arc::new(Tabs::default());
        let downloads = Arc::new(Downloads::new(transit_folder.clone()));

        let tabs_for_proxy = tabs.clone();
        let proxy = Proxy::start(move || tabs_for_proxy.joint_allowlist()).await?;
        let mut command = profile_command(program, folder)?;
        command
            .args(POLICY_FLAGS)
            .arg(LOCAL_CERTIFICATES_FLAG)
            .arg(format!("--proxy-server={}", proxy.url))
            .arg(format!("--proxy-bypass-list={NO_BYPASS}"));
        let handler = EventHandler {
            tabs: tabs.clone(),
            downloads: downloads.clone(),
        };
        let chrome = Chrome::launch(command, move |browser, event| {
            handler.handle(browser, event)
        })
        .await?;

        let download_to_transit = SetDownloadBehaviorParams {
            download_path: Some(transit_folder.to_string_lossy().into_owned()),
            events_enabled: Some(true),
            ..SetDownloadBehaviorParams::new(SetDownloadBehaviorBehavior::AllowAndName)
        };
        tokio::try_join!(
            chrome.session.send(download_to_transit),
            chrome.session.send(SetDiscoverTargetsParams::new(true)),
            chrome.session.send(attach_to_children()),
        )?;
        Ok(Self {
            chrome,
            tabs,
            downloads,
            transit_folder,
            last_used: Mutex::new(Instant::now()),
            opening: tokio::sync::Mutex::default(),
            _proxy: proxy,
        })
    }

    /// Opens a blank tab. With no `context`, it has the profile's cookies.
    pub async fn open_tab(
        &self,
        owner: TabOwner,
        context: Option<BrowserContextId>,
    ) -> Result<Arc<Tab>> {
        let _opening = self.opening.lock().await;
        self.tabs.check_room(owner.chat.as_deref())?;
        let create = CreateTargetParams {
            // Only the front tab of a window is painted.
            new_window: Some(true),
            browser_context_id: context,
            ..CreateTargetParams::new("about:blank")
        };
        // The event handler adds the tab, before Chrome's reply arrives.
        *self.tabs.next_owner.lock() = Some(owner);
        let created = self.chrome.session.send(create).await;
        *self.tabs.next_owner.lock() = None;
        let Some(tab) = self.tabs.with_target(&created?.target_id) else {
            fail!(Failed, "the new tab closed at once. Try again.");
        };
        // A page that is left before it has been prepared loses events, and can crash.
        let deadline = Instant::now() + OPEN_TIMEOUT;
        run_guarded(&self.tabs, &tab, deadline, tab.session.evaluate("0")).await?;
        Ok(tab)
    }

    pub fn mark_used(&self) {
        *self.last_used.lock() = Instant::now();
    }

    pub fn idle_time(&self) -> Duration {
        self.last_used.lock().elapsed()
    }
}

fn create_empty_folder(folder: &Path) -> Result<()> {
    store::unless_missing(std::fs::remove_dir_all(folder)).context("empty", folder)?;
    store::create_private_folder(folder).context("create", folder)
}
