//! Keeping the tabs' state up to date from Chrome's events.

use std::sync::Arc;

use chromiumoxide::cdp::browser_protocol::emulation::{
    SetDeviceMetricsOverrideParams, SetFocusEmulationEnabledParams,
};
use chromiumoxide::cdp::browser_protocol::network::{ErrorReason, ResourceType};
use chromiumoxide::cdp::browser_protocol::target::{CloseTargetParams, SetAutoAttachParams};
use chromiumoxide::cdp::browser_protocol::{fetch, log, network, page};
use chromiumoxide::cdp::js_protocol::runtime;

use super::tab::{Tab, TabState, Tabs};
use crate::chrome::{CdpSession, Event};
use crate::{text, web};

const VIEWPORT: (i64, i64) = (1280, 800);

/// Each new page, frame and worker waits until it has been prepared.
pub fn attach_to_children() -> SetAutoAttachParams {
    SetAutoAttachParams {
        flatten: Some(true),
        ..SetAutoAttachParams::new(true, true)
    }
}

pub fn follow(tabs: &Tabs, browser: &CdpSession, event: &Event) {
    let by_session = |id: &str| {
        tabs.first(|tab| {
            tab.sessions()
                .iter()
                .any(|session| session.id.as_deref() == Some(id))
        })
    };
    let by_target = |id: &str| tabs.first(|tab| tab.target == id);
    let source = event
        .session
        .as_deref()
        .and_then(|id| Some((by_session(id)?, browser.child(id))));
    match (event.method.as_str(), source) {
        ("Target.attachedToTarget", source) => {
            let session = browser.child(event.text("/sessionId"));
            match (event.text("/targetInfo/type"), source) {
                ("page", None) => adopt(tabs, browser, &session, event),
                ("iframe", Some((tab, _))) => {
                    tab.state
                        .send_modify(|state| state.frame_sessions.push(session.clone()));
                    prepare(&session);
                }
                _ => {}
            }
            session.send_no_wait(runtime::RunIfWaitingForDebuggerParams {});
        }
        ("Target.detachedFromTarget", Some((tab, _))) => tab.state.send_modify(|state| {
            state
                .frame_sessions
                .retain(|session| session.id.as_deref() != Some(event.text("/sessionId")));
        }),
        ("Target.targetDestroyed" | "Target.targetCrashed", None) => {
            if let Some(tab) = by_target(event.text("/targetId")) {
                tabs.remove(&tab);
                browser.send_no_wait(CloseTargetParams::new(tab.target.clone()));
            }
        }
        ("Target.targetInfoChanged", None) => {
            if let Some(tab) = by_target(event.text("/targetInfo/targetId")) {
                tab.state.send_modify(|state| {
                    state.url = text::clip(event.text("/targetInfo/url"), 1000).into_owned();
                });
            }
        }
        ("Browser.downloadWillBegin", None) => {
            // A frame's download goes to the chat that acted last.
            let tab = by_target(event.text("/frameId"))
                .or_else(|| tabs.first(|tab| tab.chat().is_some()));
            tabs.downloads
                .begin(tab.and_then(|tab| tab.chat()), browser, event);
        }
        ("Browser.downloadProgress", None) => tabs.downloads.advance(browser, event),
        ("Fetch.requestPaused", Some((tab, session))) => judge(tab, session, event),
        // Nobody is there to answer for a page that is only being rendered.
        ("Page.javascriptDialogOpening", Some((tab, session))) if tab.chat().is_none() => {
            session.send_no_wait(page::HandleJavaScriptDialogParams::new(false));
        }
        (_, Some((tab, session))) => {
            tab.state
                .send_modify(|state| update(state, &tab.target, session, event));
        }
        _ => {}
    }
}

/// A popup belongs to its opener's chat. A tab that the owner opens by hand goes to the chat that acted last.
fn adopt(tabs: &Tabs, browser: &CdpSession, session: &CdpSession, event: &Event) {
    let target = event.text("/targetInfo/targetId");
    let opener = tabs.first(|tab| tab.target == event.text("/targetInfo/openerId"));
    let expected = if opener.is_none() {
        tabs.expected.lock().take()
    } else {
        None
    };
    let opener = opener
        .or_else(|| tabs.first(|tab| tab.chat().is_some()))
        .filter(|_| expected.is_none());
    if let Some(opener) = &opener {
        let chat = opener.chat();
        if let Err(failure) = tabs.check_room(chat.as_deref()) {
            opener.state.send_modify(|state| {
                state
                    .records
                    .send_no_wait(format!("A popup was closed: {}", failure.message))
            });
            return browser.send_no_wait(CloseTargetParams::new(target.to_owned()));
        }
    }
    let Some(holder) = expected.or_else(|| opener.map(|opener| opener.holder.lock().clone()))
    else {
        return;
    };
    tabs.add(target, session.clone(), holder);
    session.send_no_wait(SetDeviceMetricsOverrideParams::new(
        VIEWPORT.0, VIEWPORT.1, 1.0, false,
    ));
    session.send_no_wait(SetFocusEmulationEnabledParams::new(true));
    prepare(session);
}

fn prepare(session: &CdpSession) {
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
    // Bodies are never asked for, so Chrome need not keep them.
    let (no_bodies, defaults) = (Some(0), network::EnableParams::default());
    session.send_no_wait(network::EnableParams {
        max_total_buffer_size: no_bodies,
        max_post_data_size: no_bodies,
        ..defaults
    });
    session.send_no_wait(runtime::EnableParams {});
    session.send_no_wait(log::EnableParams {});
    session.send_no_wait(attach_to_children());
}

/// Lets a page or a frame load only from where this tab may go.
fn judge(tab: Arc<Tab>, session: CdpSession, event: &Event) {
    let (id, address) = (
        event.text("/requestId").to_owned(),
        event.text("/request/url").to_owned(),
    );
    let (is_main, allowlist) = (
        event.text("/frameId") == tab.target,
        tab.holder.lock().allowlist.clone(),
    );
    tokio::spawn(async move {
        let Err(failure) = (async { allowlist.admit_url(&web::parse_url(&address)?).await }).await
        else {
            return session.send_no_wait(fetch::ContinueRequestParams::new(id));
        };
        let failure =
            failure.followed_by(&format!("The address was {}", text::clip(&address, 300)));
        tab.state.send_modify(|state| match is_main {
            true => state.refusal = Some(failure),
            false => state
                .records
                .send_no_wait(format!("A frame was not loaded: {}", failure.message)),
        });
        // An aborted navigation leaves the old page in place.
        session.send_no_wait(fetch::FailRequestParams::new(id, ErrorReason::Aborted));
    });
}

fn update(state: &mut TabState, main_frame: &str, session: CdpSession, event: &Event) {
    let is_main = [event.text("/frameId"), event.text("/frame/id")].contains(&main_frame);
    match event.method.as_str() {
        "Page.frameStartedLoading" if is_main => {
            (state.is_loading, state.awaits_site) = (true, true)
        }
        "Page.frameStoppedLoading" if is_main => {
            (state.is_loading, state.awaits_site) = (false, false)
        }
        "Page.frameNavigated" if is_main => {
            (state.awaits_site, state.frame_urls) =
                (false, vec![event.text("/frame/url").to_owned()]);
        }
        "Page.javascriptDialogOpening" => {
            state.dialog = Some((
                event.text("/type").to_owned(),
                text::clip(event.text("/message"), 2000).into_owned(),
            ));
        }
        "Page.javascriptDialogClosed" => state.dialog = None,
        "Page.fileChooserOpened" => {
            state.chooser = event.params["backendNodeId"]
                .as_i64()
                .map(|node| (session, node))
        }
        _ => state.records.note(event, is_main),
    }
}
