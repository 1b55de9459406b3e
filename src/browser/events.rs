//! Handling Chrome's events: preparing new tabs, checking their requests and tracking their state.

use std::sync::Arc;

use chromiumoxide::cdp::browser_protocol::emulation::SetFocusEmulationEnabledParams;
use chromiumoxide::cdp::browser_protocol::network::{ErrorReason, ResourceType};
use chromiumoxide::cdp::browser_protocol::target::{CloseTargetParams, SetAutoAttachParams};
use chromiumoxide::cdp::browser_protocol::{fetch, log, network, page};
use chromiumoxide::cdp::js_protocol::runtime;
use url::Url;

use super::console;
use super::downloads::Downloads;
use super::tab::{Dialog, DomNode, Tab, TabOwner, TabState, Viewport};
use super::tabs::Tabs;
use crate::chrome::{CdpSession, Event, EventKind, NetworkEvent, PausedRequest, TargetInfo};
use crate::failure::Result;
use crate::{text, web};

/// How many bytes of a tab's bodies Chrome keeps for reading, in all and of one.
const KEPT_BODIES: i64 = 32 << 20;
const KEPT_BODY: i64 = 4 << 20;
/// A request's body of up to this size comes with its event, and so outlasts its page.
const SHORT_BODY: i64 = 16 << 10;

/// Applies Chrome's events to the tabs and the downloads. It must not block.
pub struct EventHandler {
    pub tabs: Arc<Tabs>,
    pub downloads: Arc<Downloads>,
}

/// The command that makes each new page, frame and worker wait until it has been prepared.
pub fn attach_to_children() -> SetAutoAttachParams {
    SetAutoAttachParams {
        flatten: Some(true),
        ..SetAutoAttachParams::new(true, true)
    }
}

impl EventHandler {
    pub fn handle(&self, browser: &CdpSession, event: Event) {
        if let Some(id) = event.session
            && let Some(tab) = self.tabs.with_session(&id)
        {
            handle_tab_event(tab, browser.child(id), event.kind);
        } else {
            self.handle_browser_event(browser, event.kind);
        }
    }

    fn handle_browser_event(&self, browser: &CdpSession, event: EventKind) {
        match event {
            EventKind::TargetAttached(attached) => {
                let session = browser.child(attached.session_id);
                if attached.target_info.kind == "page" {
                    self.add_tab(&session, attached.target_info);
                }
                session.send_no_wait(runtime::RunIfWaitingForDebuggerParams {});
            }
            EventKind::TargetGone(gone) => {
                if let Some(tab) = self.tabs.with_target(&gone.target_id) {
                    self.tabs.close(&tab);
                }
            }
            EventKind::TargetChanged(changed) => {
                let target = changed.target_info;
                if let Some(tab) = self.tabs.with_target(&target.target_id) {
                    tab.update(|state| state.url = text::clip(&target.url, 1000).into_owned());
                }
            }
            EventKind::DownloadBegin(download) => {
                let frame = download.frame_id.as_ref();
                let source = frame.and_then(|id| self.tabs.last_used(|tab| tab.is_main_frame(id)));
                // An inner frame's download goes to the chat that acted last.
                let tab = source.or_else(|| self.tabs.last_used_by_a_chat());
                self.downloads.begin(tab.as_deref(), browser, download);
            }
            EventKind::DownloadProgress(progress) => self.downloads.advance(browser, &progress),
            _ => {}
        }
    }

    fn add_tab(&self, session: &CdpSession, target: TargetInfo) {
        let Some(owner) = self.assign_owner(session, &target) else {
            return;
        };
        let tab = Tab::new(target, session.clone(), owner);
        self.tabs.add(tab);
        session.send_no_wait(Viewport::default().command());
        session.send_no_wait(SetFocusEmulationEnabledParams::new(true));
        enable_events(session);
    }

    /// A popup belongs to its opener's chat, and is closed if that has no room for it. A tab that
    /// the user opens by hand goes to the chat that acted last.
    fn assign_owner(&self, session: &CdpSession, target: &TargetInfo) -> Option<TabOwner> {
        let opener_id = target.opener_id.as_ref();
        let opener = opener_id.and_then(|id| self.tabs.with_target(id));
        if opener.is_none()
            && let Some(owner) = self.tabs.next_owner.lock().take()
        {
            return Some(owner);
        }
        let opener = opener.or_else(|| self.tabs.last_used_by_a_chat())?;
        let owner = opener.owner.lock().clone();
        if let Err(failure) = self.tabs.check_room(owner.chat.as_deref()) {
            let note = format!("A popup was closed: {}", failure.message);
            opener.update(|state| state.log.add_note(note));
            let close = CloseTargetParams::new(target.target_id.clone());
            session.browser().send_no_wait(close);
            return None;
        }
        Some(owner)
    }
}

/// `session` is the one that the event came from: the tab's own, or one of its frames'.
fn handle_tab_event(tab: Arc<Tab>, session: CdpSession, event: EventKind) {
    match event {
        EventKind::TargetAttached(attached) => {
            let child = session.child(attached.session_id);
            if attached.target_info.kind == "iframe" {
                tab.update(|state| state.frame_sessions.push(child.clone()));
                enable_events(&child);
            }
            child.send_no_wait(runtime::RunIfWaitingForDebuggerParams {});
        }
        EventKind::RequestPaused(paused) => {
            tokio::spawn(continue_if_allowed(tab, session, paused));
        }
        // Nobody is there to answer for a page that is only being rendered.
        EventKind::DialogOpened(_) if tab.chat().is_none() => {
            session.send_no_wait(page::HandleJavaScriptDialogParams::new(false));
        }
        EventKind::ConsoleCalled(call) => console::record_call(tab, session, call),
        EventKind::ExceptionThrown(thrown) => {
            console::record_exception(tab, session, thrown.exception_details);
        }
        event => tab.update(|state| apply_to_state(&tab, state, session, event)),
    }
}

fn apply_to_state(tab: &Tab, state: &mut TabState, session: CdpSession, event: EventKind) {
    match event {
        EventKind::TargetDetached(detached) => {
            let sessions = &mut state.frame_sessions;
            sessions.retain(|frame| !frame.has_id(&detached.session_id));
        }
        EventKind::FrameStartedLoading(loading) if tab.is_main_frame(&loading.frame_id) => {
            state.is_loading = true;
            state.awaits_site = true;
        }
        EventKind::FrameStoppedLoading(loading) if tab.is_main_frame(&loading.frame_id) => {
            state.is_loading = false;
            state.awaits_site = false;
        }
        EventKind::FrameNavigated(navigated) if tab.is_main_frame(&navigated.frame.id) => {
            state.awaits_site = false;
            state.screenshot_area = None;
            for url in &state.frame_urls {
                state.log.sites.show(url);
            }
            state.log.leave_page();
            state.log.sites.show(&navigated.frame.url);
            state.frame_urls = vec![navigated.frame.url];
        }
        EventKind::FrameNavigated(navigated) => state.log.sites.show(&navigated.frame.url),
        EventKind::DialogOpened(opened) => {
            state.dialog = Some(Dialog {
                kind: opened.kind,
                message: text::clip(&opened.message, 2000).into_owned(),
            });
        }
        EventKind::DialogClosed => state.dialog = None,
        EventKind::FileChooserOpened(opened) => {
            state.file_chooser = opened.backend_node_id.map(|id| DomNode { session, id });
        }
        EventKind::LogEntryAdded(added) => state.log.record_entry(&added.entry),
        EventKind::Network(event) => {
            if let NetworkEvent::ResponseReceived(received) = &event
                && received.resource_type.as_deref() == Some("Document")
                && let Some(frame) = &received.frame_id
                && tab.is_main_frame(frame)
            {
                state.log.status = received.response.status();
            }
            state.log.network.record(session, event);
        }
        EventKind::HeadersSent(wire) => state.log.network.record_sent_headers(wire),
        EventKind::HeadersReceived(wire) => state.log.network.record_received_headers(wire),
        _ => {}
    }
}

fn enable_events(session: &CdpSession) {
    let documents = fetch::RequestPattern {
        resource_type: Some(ResourceType::Document),
        ..Default::default()
    };
    session.send_no_wait(fetch::EnableParams {
        patterns: Some(vec![documents]),
        ..Default::default()
    });
    session.send_no_wait(page::EnableParams::default());
    session.send_no_wait(page::SetInterceptFileChooserDialogParams::new(true));
    session.send_no_wait(network::EnableParams {
        max_total_buffer_size: Some(KEPT_BODIES),
        max_resource_buffer_size: Some(KEPT_BODY),
        max_post_data_size: Some(SHORT_BODY),
        ..Default::default()
    });
    session.send_no_wait(runtime::EnableParams {});
    session.send_no_wait(log::EnableParams {});
    session.send_no_wait(attach_to_children());
}

/// Lets a page or a frame load only from where this tab may go.
async fn continue_if_allowed(tab: Arc<Tab>, session: CdpSession, paused: PausedRequest) {
    let address = &paused.request.url;
    let Err(failure) = check_address(&tab, address).await else {
        session.send_no_wait(fetch::ContinueRequestParams::new(paused.request_id));
        return;
    };
    // The failure goes in the audit log, so the address is given without its login.
    let shown = Url::parse(address).map(|url| web::display_url(&url));
    let shown = shown.unwrap_or_default();
    let failure = failure.followed_by(&format!("The address was {}", text::clip(&shown, 300)));
    if paused.frame_id.is_some_and(|id| tab.is_main_frame(&id)) {
        tab.update(|state| state.refusal = Some(failure));
    } else {
        let note = format!("A frame was not loaded: {}", failure.message);
        tab.update(|state| state.log.add_note(note));
    }
    // An aborted navigation leaves the old page in place.
    let abort = fetch::FailRequestParams::new(paused.request_id, ErrorReason::Aborted);
    session.send_no_wait(abort);
}

async fn check_address(tab: &Tab, address: &str) -> Result<()> {
    let url = web::parse_url(address)?;
    tab.allowlist().admit_url(&url).await?;
    Ok(())
}
