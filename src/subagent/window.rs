//! The Chrome that holds the owner's ChatGPT sign-in. No other tool can reach it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::emulation::SetFocusEmulationEnabledParams;
use chromiumoxide::cdp::browser_protocol::target::{
    AttachToTargetParams, CloseTargetParams, CreateTargetParams,
};
use chromiumoxide::cdp::browser_protocol::{network, page};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::time::timeout;
use url::Url;

use crate::chrome::{self, CdpSession, Chrome, Event};
use crate::config::ChatGptSettings;
use crate::failure::{Result, failure};

const OPENING_TIME: Duration = Duration::from_secs(30);
/// Chrome loads nothing until it has the key to its cookies.
const STALLED: &str =
    "no answer in time; Chrome may be waiting for the owner to unlock the keyring on the desktop";

type Listeners = Arc<Mutex<HashMap<String, mpsc::UnboundedSender<Event>>>>;

pub struct ChatGptWindow {
    pub chrome: Chrome,
    listeners: Listeners,
}

/// It closes when this is dropped.
pub struct ChatGptTab {
    pub session: CdpSession,
    target: String,
    browser: CdpSession,
    listeners: Listeners,
}

/// Chrome in the profile for subagents.
pub fn profile_command(
    state: &Path,
    program: Option<&Path>,
    settings: &ChatGptSettings,
) -> Result<Command> {
    let folder: PathBuf = state.join("chrome").join("chatgpt");
    let mut command = chrome::plain_command(&chrome::find_program(program)?, &folder)?;
    command.arg(format!("--profile-directory={}", settings.profile));
    Ok(command)
}

impl ChatGptWindow {
    pub async fn open(
        state: &Path,
        program: Option<&Path>,
        settings: &ChatGptSettings,
    ) -> Result<Self> {
        let listeners = Listeners::default();
        let routes = listeners.clone();
        let on_event = move |browser: &CdpSession, event: Event| route(&routes, browser, event);
        let chrome = match &settings.existing_chrome {
            Some(address) => Chrome::attach(address, on_event).await?,
            None => Chrome::launch(profile_command(state, program, settings)?, on_event).await?,
        };
        Ok(Self { chrome, listeners })
    }

    /// A blank tab in the background, which takes no focus from the owner.
    pub async fn open_tab(&self) -> Result<ChatGptTab> {
        let browser = self.chrome.session.clone();
        let created = browser
            .send(CreateTargetParams {
                background: Some(true),
                ..CreateTargetParams::new("about:blank")
            })
            .await?;
        let target = created["targetId"].as_str().unwrap_or_default().to_owned();
        let attached = browser
            .send(AttachToTargetParams {
                flatten: Some(true),
                ..AttachToTargetParams::new(target.clone())
            })
            .await?;
        let session = browser.child(attached["sessionId"].as_str().unwrap_or_default());
        session.send_no_wait(network::EnableParams::default());
        session.send_no_wait(page::EnableParams::default());
        // A hidden window would swallow clicks.
        session.send_no_wait(SetFocusEmulationEnabledParams::new(true));
        let tab = ChatGptTab {
            session,
            target,
            browser,
            listeners: self.listeners.clone(),
        };
        // Chrome's renderer can hang if a tab navigates while those commands are on their way.
        let ready = timeout(OPENING_TIME, tab.session.evaluate("0")).await;
        ready.map_err(|_| {
            failure!(
                Timeout,
                "Chrome opened a tab that does not answer. Try again."
            )
        })??;
        Ok(tab)
    }
}

impl ChatGptTab {
    /// The tab's network events from now on. They end when the tab closes or crashes.
    pub fn listen(&self) -> mpsc::UnboundedReceiver<Event> {
        let (sender, receiver) = mpsc::unbounded_channel();
        self.listeners
            .lock()
            .extend(self.session.id.clone().map(|id| (id, sender)));
        receiver
    }

    /// `None` when the tab or its Chrome has gone.
    pub async fn next(&self, events: &mut mpsc::UnboundedReceiver<Event>) -> Option<Event> {
        tokio::select! {
            biased;
            event = events.recv() => event,
            _ = self.session.disconnected() => None,
        }
    }

    /// Gives the reason if the page did not load.
    pub async fn go_to(&self, address: &Url) -> Result<Option<String>> {
        let arrived = timeout(
            OPENING_TIME,
            self.session
                .send(page::NavigateParams::new(address.as_str())),
        )
        .await;
        let Ok(arrived) = arrived else {
            return Ok(Some(STALLED.to_owned()));
        };
        Ok(arrived?["errorText"].as_str().map(str::to_owned))
    }
}

impl Drop for ChatGptTab {
    fn drop(&mut self) {
        self.listeners
            .lock()
            .retain(|id, _| Some(id) != self.session.id.as_ref());
        self.browser
            .send_no_wait(CloseTargetParams::new(self.target.clone()));
    }
}

fn route(listeners: &Listeners, browser: &CdpSession, event: Event) {
    let mut listeners = listeners.lock();
    match (event.method.as_str(), event.session.clone()) {
        ("Target.detachedFromTarget", None) => drop(listeners.remove(event.text("/sessionId"))),
        ("Inspector.targetCrashed", Some(id)) => drop(listeners.remove(&id)),
        ("Page.javascriptDialogOpening", Some(id)) => browser
            .child(&id)
            .send_no_wait(page::HandleJavaScriptDialogParams::new(false)),
        (method, Some(id)) if method.starts_with("Network.") => {
            drop(listeners.get(&id).map(|listener| listener.send(event)))
        }
        _ => {}
    }
}
