//! Running a page's scripts for `web_fetch`, with no cookies and a proxy of its own.

use std::sync::Arc;
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::browser::{
    BrowserContextId, SetDownloadBehaviorBehavior, SetDownloadBehaviorParams,
};
use chromiumoxide::cdp::browser_protocol::target::{
    CreateBrowserContextParams, DisposeBrowserContextParams,
};
use tokio::time::{Instant, sleep};
use url::Url;

use super::Browser;
use super::engine::Engine;
use super::proxy::{NO_BYPASS, Proxy};
use super::steps::navigate;
use super::tab::TabOwner;
use super::timeout::settle;
use crate::failure::{Result, failure};
use crate::gate::Permit;
use crate::web::{NetworkAllowlist, SHELL_TEXT};

/// How long a page that still shows next to nothing is given to fill.
const FILL_TIME: Duration = Duration::from_secs(2);
/// The page as it is shown: with its shadow trees in place, and without what its styles hide.
const FLATTENED: &str = "(() => {
    const copies = (node) => {
        if (node instanceof HTMLSlotElement && node.getRootNode() !== document) return node.assignedNodes({ flatten: true }).flatMap(copies);
        if (node instanceof Element && document.body?.contains(node) && getComputedStyle(node).display === 'none') return [];
        const copy = inert.importNode(node);
        for (const child of (node.shadowRoot ?? node).childNodes) copy.append(...copies(child));
        return [copy];
    };
    const inert = document.implementation.createHTMLDocument();
    return copies(document.documentElement)[0].outerHTML.slice(0, 16 << 20);
})()";

/// Its pages close when this is dropped.
struct Context {
    engine: Arc<Engine>,
    id: BrowserContextId,
}

impl Browser {
    /// The page's HTML once its scripts have built it.
    pub async fn render(
        self: &Arc<Self>,
        url: &Url,
        allowlist: &NetworkAllowlist,
        time: Duration,
        _: &Permit,
    ) -> Result<String> {
        let (engine, judged) = (self.engine().await?, allowlist.clone());
        let proxy = Proxy::start(move || judged.clone()).await?;
        let context = Context::open(engine.clone(), &proxy).await?;
        let holder = TabOwner {
            allowlist: allowlist.clone(),
            ..TabOwner::default()
        };
        let (tab, began) = (
            engine.open_tab(holder, Some(context.id.clone())).await?,
            Instant::now(),
        );
        let read = async {
            navigate(&tab, url).await?;
            settle(&tab, began).await;
            let (fill_deadline, is_empty) = (
                Instant::now() + FILL_TIME,
                format!("document.body?.innerText.length < {SHELL_TEXT}"),
            );
            while Instant::now() < fill_deadline
                && tab
                    .session
                    .evaluate(&is_empty)
                    .await
                    .ok()
                    .is_none_or(|empty| empty == true)
            {
                sleep(Duration::from_millis(100)).await;
            }
            settle(&tab, began).await;
            tab.take_refusal().map_or(Ok(()), Err)?;
            tab.session.evaluate(FLATTENED).await
        };
        let html = engine
            .run_guarded(&tab, began + time, read)
            .await?
            .unwrap_or_default();
        html.as_str()
            .map(str::to_owned)
            .ok_or_else(|| failure!(Failed, "the page has no HTML to read. Use render=never."))
    }
}

impl Context {
    async fn open(engine: Arc<Engine>, proxy: &Proxy) -> Result<Self> {
        let (proxy_server, proxy_bypass_list) =
            (Some(proxy.url.clone()), Some(NO_BYPASS.to_owned()));
        let wanted = CreateBrowserContextParams {
            proxy_server,
            proxy_bypass_list,
            ..Default::default()
        };
        let created = engine.chrome.session.send(wanted).await?;
        let id = BrowserContextId::new(created["browserContextId"].as_str().unwrap_or_default());
        let refuse = SetDownloadBehaviorParams::new(SetDownloadBehaviorBehavior::Deny);
        engine
            .chrome
            .session
            .send_no_wait(SetDownloadBehaviorParams {
                browser_context_id: Some(id.clone()),
                ..refuse
            });
        Ok(Self { engine, id })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.engine.mark_used();
        self.engine
            .chrome
            .session
            .send_no_wait(DisposeBrowserContextParams::new(self.id.clone()));
    }
}
