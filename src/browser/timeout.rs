//! Waiting for a page, which may be slow, hang, open a dialog or crash at any moment.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::page::StopLoadingParams;
use chromiumoxide::cdp::js_protocol::runtime::TerminateExecutionParams;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use super::engine::Engine;
use super::tab::{Tab, TabState};
use crate::chrome::CdpSession;
use crate::failure::{Result, fail};

/// How long a page may take to answer.
const PAGE_TIME: Duration = Duration::from_secs(10);
/// How long a site may take to send a page, as a dev server does that builds it first.
const SITE_TIME: Duration = Duration::from_secs(30);
/// How long a page that keeps loading is waited for.
const SETTLE_TIME: Duration = Duration::from_secs(3);
const PROBE_TIME: Duration = Duration::from_secs(1);
/// Resolves once the page has not changed for a moment, or has not stopped changing.
const QUIET: &str = "new Promise((done) => {
    const finish = () => done(observer.disconnect());
    let timer = setTimeout(finish, 30);
    const observer = new MutationObserver(() => (clearTimeout(timer), (timer = setTimeout(finish, 50))));
    observer.observe(document, { subtree: true, childList: true, characterData: true });
    setTimeout(finish, 500);
})";

impl Engine {
    /// `work`'s result, or `None` if a dialog has stopped the page. A page that hangs is freed.
    pub async fn run_guarded<T>(
        &self,
        tab: &Tab,
        deadline: Instant,
        work: impl Future<Output = Result<T>>,
    ) -> Result<Option<T>> {
        let interrupted = async {
            drop(
                tab.state
                    .subscribe()
                    .wait_for(|state| state.dialog.is_some() || state.is_gone)
                    .await,
            )
        };
        let overdue = async {
            let site_deadline = deadline.min(Instant::now() + SITE_TIME);
            sleep_until(deadline.min(Instant::now() + PAGE_TIME)).await;
            if tab.state.borrow().awaits_site {
                // Either way the time is up, but for a last moment.
                let _ = timeout_at(
                    site_deadline,
                    tab.state.subscribe().wait_for(|state| !state.awaits_site),
                )
                .await;
                sleep_until(site_deadline.min(Instant::now() + PAGE_TIME)).await;
            }
        };
        tokio::select! {
            biased;
            failure = self.chrome.session.disconnected() => return Err(failure),
            () = interrupted => {}
            result = work => return result.map(Some),
            () = overdue => return self.give_up(tab).await,
        }
        if tab.state.borrow().is_gone {
            fail!(
                Failed,
                "the tab has closed or crashed. An open step starts afresh."
            );
        }
        Ok(None)
    }

    /// Stops whatever keeps the page from answering. If nothing helps, closes the tab and gives `false`.
    pub async fn free(&self, tab: &Tab) -> bool {
        tab.session.send_no_wait(StopLoadingParams {});
        for session in tab.sessions() {
            if !answers(&session).await {
                session.send_no_wait(TerminateExecutionParams {});
                if !answers(&session).await {
                    self.close_tab(tab);
                    return false;
                }
            }
        }
        true
    }

    async fn give_up<T>(&self, tab: &Tab) -> Result<T> {
        let awaited_site = tab.state.borrow().awaits_site;
        match self.free(tab).await {
            true if awaited_site => fail!(
                Timeout,
                "the site did not answer in time, so the page was not loaded."
            ),
            true => fail!(
                Timeout,
                "the page did not answer in time, and any script that held it was stopped. It may need a reload."
            ),
            false => fail!(
                Timeout,
                "the page hangs, so its tab was closed. An open step starts afresh."
            ),
        }
    }
}

/// Waits until what was begun at `began` has loaded, and the page is still.
pub async fn settle(tab: &Tab, began: Instant) {
    let is_calm = |state: &TabState| !state.is_loading && !state.records.is_fetching_since(began);
    let mut changes = tab.state.subscribe();
    drop(changes.wait_for(|state| !state.awaits_site).await);
    let deadline = Instant::now() + SETTLE_TIME;
    while timeout_at(deadline, changes.wait_for(is_calm))
        .await
        .is_ok()
        && Instant::now() < deadline
    {
        // The script fails when a new page replaces the one that it runs in.
        match tab.session.evaluate(QUIET).await {
            Ok(_) if is_calm(&tab.state.borrow()) => return,
            Ok(_) => {}
            Err(_) => sleep(Duration::from_millis(10)).await,
        }
    }
}

async fn answers(session: &CdpSession) -> bool {
    timeout(PROBE_TIME, session.evaluate("0")).await.is_ok()
}
