//! Waiting for a page, which may be slow, hang, open a dialog or crash at any moment.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::page::StopLoadingParams;
use chromiumoxide::cdp::js_protocol::runtime::TerminateExecutionParams;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use super::tab::{Tab, TabState};
use super::tabs::Tabs;
use crate::chrome::CdpSession;
use crate::failure::{Failure, Result, fail, failure};

/// How long a page may take to answer.
const PAGE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a site may take to send a page, as a dev server does that builds it first.
const SITE_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a page that keeps loading is waited for.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(3);
/// A page that takes longer than this over the simplest script is taken to hang.
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);

const AWAIT_QUIET: &str = concat!("(", include_str!("settle.js"), ")()");

/// `work`'s result, or `None` if a dialog has stopped the page. Fails if the tab or Chrome goes
/// away, or if time runs out; a page that hangs is then unblocked or closed.
pub async fn run_guarded<T>(
    tabs: &Tabs,
    tab: &Tab,
    deadline: Instant,
    work: impl Future<Output = Result<T>>,
) -> Result<Option<T>> {
    let interrupted = tab.wait_until(|state| state.dialog.is_some() || state.is_gone);
    tokio::select! {
        biased;
        failure = tab.session.disconnected() => return Err(failure),
        () = interrupted => {}
        result = work => return result.map(Some),
        () = wait_until_overdue(tab, deadline) => return Err(give_up(tabs, tab).await),
    }
    if tab.is_gone() {
        fail!(
            Failed,
            "the tab has closed or crashed. An open step starts afresh."
        );
    }
    Ok(None)
}

/// Stops whatever keeps the page from answering. Gives whether the tab is still open.
pub async fn unblock_or_close(tabs: &Tabs, tab: &Tab) -> bool {
    tab.session.send_no_wait(StopLoadingParams {});
    for session in tab.sessions() {
        if answers(&session).await {
            continue;
        }
        session.send_no_wait(TerminateExecutionParams {});
        if !answers(&session).await {
            tabs.close(tab);
            return false;
        }
    }
    true
}

/// Waits until what was asked for since `began` has loaded, and the page is still.
pub async fn settle(tab: &Tab, began: Instant) {
    let has_loaded =
        |state: &TabState| !state.is_loading && !state.log.network.is_fetching_since(began);
    tab.wait_until(|state| !state.awaits_site).await;
    let deadline = Instant::now() + SETTLE_TIMEOUT;
    loop {
        let loaded = timeout_at(deadline, tab.wait_until(has_loaded)).await;
        if loaded.is_err() || Instant::now() >= deadline {
            return;
        }
        if tab.session.evaluate(AWAIT_QUIET).await.is_err() {
            // A new page has replaced the one that the script ran in.
            sleep(Duration::from_millis(10)).await;
        } else if has_loaded(&tab.state.borrow()) {
            return;
        }
    }
}

/// A tab that is waiting for its site, or whose page is long, gets longer than one that is slow.
async fn wait_until_overdue(tab: &Tab, deadline: Instant) {
    let site_deadline = deadline.min(Instant::now() + SITE_TIMEOUT);
    sleep_until(deadline.min(Instant::now() + PAGE_TIMEOUT)).await;
    let is_long_read = tab.state.borrow().long_read.is_some();
    if is_long_read {
        return sleep_until(deadline).await;
    }
    if !tab.awaits_site() {
        return;
    }
    let site_answered = tab.wait_until(|state| !state.awaits_site);
    if timeout_at(site_deadline, site_answered).await.is_ok() {
        sleep_until(site_deadline.min(Instant::now() + PAGE_TIMEOUT)).await;
    }
}

async fn give_up(tabs: &Tabs, tab: &Tab) -> Failure {
    // Such a page is busy with Chrome's own work, and answers again once that is done.
    if let Some(elements) = tab.take(|state| &mut state.long_read) {
        return failure!(
            Timeout,
            "the page has {elements} elements, and Chrome did not describe them all in time. Use \
             a screenshot or an evaluate step, or open a shorter page."
        );
    }
    let awaited_site = tab.awaits_site();
    let is_open = unblock_or_close(tabs, tab).await;
    let cause = if !is_open {
        "the page hangs, so its tab was closed. An open step starts afresh."
    } else if awaited_site {
        "the site did not answer in time, so the page was not loaded."
    } else {
        "the page did not answer in time, and any script that held it was stopped. It may need a \
         reload."
    };
    failure!(Timeout, "{cause}")
}

async fn answers(session: &CdpSession) -> bool {
    timeout(PROBE_TIMEOUT, session.evaluate("0")).await.is_ok()
}
