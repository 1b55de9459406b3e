//! The Chrome that holds the owner's ChatGPT sign-in, and its tabs. No other tool can reach it.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::emulation::SetFocusEmulationEnabledParams;
use chromiumoxide::cdp::browser_protocol::target::{
    AttachToTargetParams, CloseTargetParams, CreateTargetParams, SessionId, TargetId,
};
use chromiumoxide::cdp::browser_protocol::{network, page};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::time::timeout;
use url::Url;

use crate::chrome::{self, CdpSession, Chrome, Event, EventKind, NetworkEvent};
use crate::config::ChatGptSettings;
use crate::failure::{Result, fail};

const OPEN_TIMEOUT: Duration = Duration::from_secs(30);
/// Chrome loads nothing until it has the key to its cookies.
const NO_ANSWER: &str =
    "no answer in time; Chrome may be waiting for the owner to unlock the keyring on the desktop";

/// Where each tab's network events go.
type Listeners = Arc<Mutex<HashMap<SessionId, mpsc::UnboundedSender<NetworkEvent>>>>;

/// A running Chrome that is signed in to ChatGPT.
pub struct ChatGptWindow {
    pub chrome: Chrome,
    listeners: Listeners,
}

/// A background tab of that Chrome. It closes when this is dropped.
pub struct ChatGptTab {
    pub session: CdpSession,
    session_id: SessionId,
    target: TargetId,
    listeners: Listeners,
}

/// The queue of one tab's network events.
pub struct NetworkListener {
    events: mpsc::UnboundedReceiver<NetworkEvent>,
    session: CdpSession,
}

/// The command for a Chrome in the subagents' profile.
pub fn profile_command(
    state: &Path,
    program: Option<&Path>,
    settings: &ChatGptSettings,
) -> Result<Command> {
    let folder = state.join("chrome").join("chatgpt");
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
        let shared = listeners.clone();
        let on_event = move |browser: &CdpSession, event: Event| route(&shared, browser, event);
        let chrome = match &settings.existing_chrome {
            Some(address) => Chrome::attach(address, on_event).await?,
            None => Chrome::launch(profile_command(state, program, settings)?, on_event).await?,
        };
        Ok(Self { chrome, listeners })
    }

    /// A blank tab in the background, which takes no focus from the owner.
    pub async fn open_tab(&self) -> Result<ChatGptTab> {
        let browser = &self.chrome.session;
        let create = CreateTargetParams {
            background: Some(true),
            ..CreateTargetParams::new("about:blank")
        };
        let target = browser.send(create).await?.target_id;
        let attach = AttachToTargetParams {
            flatten: Some(true),
            ..AttachToTargetParams::new(target.clone())
        };
        let session_id = browser.send(attach).await?.session_id;
        let session = browser.child(session_id.clone());
        session.send_no_wait(network::EnableParams::default());
        session.send_no_wait(page::EnableParams::default());
        // A hidden window would swallow clicks.
        session.send_no_wait(SetFocusEmulationEnabledParams::new(true));
        let tab = ChatGptTab {
            session,
            session_id,
            target,
            listeners: self.listeners.clone(),
        };
        // Chrome's renderer can hang if a tab navigates while those commands are on their way.
        let Ok(ready) = timeout(OPEN_TIMEOUT, tab.session.evaluate("0")).await else {
            fail!(
                Timeout,
                "Chrome opened a tab that does not answer. Try again."
            );
        };
        ready?;
        Ok(tab)
    }
}

impl ChatGptTab {
    /// The tab's network events from now on.
    pub fn listen(&self) -> NetworkListener {
        let (sender, events) = mpsc::unbounded_channel();
        let id = self.session_id.clone();
        self.listeners.lock().insert(id, sender);
        NetworkListener {
            events,
            session: self.session.clone(),
        }
    }

    /// Gives the reason if the page did not load.
    pub async fn navigate(&self, address: &Url) -> Result<Option<String>> {
        let command = page::NavigateParams::new(address.as_str());
        match timeout(OPEN_TIMEOUT, self.session.send(command)).await {
            Ok(reply) => Ok(reply?.error_text),
            Err(_) => Ok(Some(NO_ANSWER.to_owned())),
        }
    }
}

impl Drop for ChatGptTab {
    fn drop(&mut self) {
        self.listeners.lock().remove(&self.session_id);
        let close = CloseTargetParams::new(self.target.clone());
        self.session.browser().send_no_wait(close);
    }
}

impl NetworkListener {
    /// `None` once the tab has closed or crashed, or its Chrome has gone.
    pub async fn next(&mut self) -> Option<NetworkEvent> {
        tokio::select! {
            biased;
            event = self.events.recv() => event,
            _ = self.session.disconnected() => None,
        }
    }
}

fn route(listeners: &Listeners, browser: &CdpSession, event: Event) {
    match (event.kind, event.session) {
        (EventKind::TargetDetached(detached), None) => {
            listeners.lock().remove(&detached.session_id);
        }
        (EventKind::SessionCrashed, Some(id)) => {
            listeners.lock().remove(&id);
        }
        (EventKind::DialogOpened(_), Some(id)) => {
            let dismiss = page::HandleJavaScriptDialogParams::new(false);
            browser.child(id).send_no_wait(dismiss);
        }
        (EventKind::Network(event), Some(id)) => {
            if let Some(listener) = listeners.lock().get(&id) {
                // A tab that is kept for a follow-up has nobody listening.
                let _ = listener.send(event);
            }
        }
        _ => {}
    }
}
