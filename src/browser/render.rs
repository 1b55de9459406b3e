//! Running a page's scripts for `web_fetch`, with no cookies and a proxy of its own.

use std::sync::Arc;
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::browser::{
    BrowserContextId, SetDownloadBehaviorBehavior, SetDownloadBehaviorParams,
};
use chromiumoxide::cdp::browser_protocol::target::{
    CreateBrowserContextParams, DisposeBrowserContextParams,
};
use serde_json::Value;
use tokio::time::{Instant, sleep};
use url::Url;

use super::actions::navigate;
use super::instance::BrowserInstance;
use super::manager::Browser;
use super::proxy::{NO_BYPASS, Proxy};
use super::step::is_site_of;
use super::tab::{Tab, TabOwner};
use super::timeout::{run_guarded, settle};
use crate::failure::{Result, fail};
use crate::gate::{Effect, Permit};
use crate::web::{NetworkAllowlist, SHELL_TEXT};

/// How long a page that still shows next to nothing is given to fill.
const FILL_TIMEOUT: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The page as it is shown: with its shadow trees in place, and without what its styles hide.
/// It gives the HTML's start, and whether there is more.
const SHOWN_HTML: &str = "(() => {
    const copies = (node) => {
        if (node instanceof HTMLSlotElement && node.getRootNode() !== document) {
            return node.assignedNodes({ flatten: true }).flatMap(copies);
        }
        const isInBody = node instanceof Element && document.body?.contains(node);
        const isStyledAway = isInBody && getComputedStyle(node).display === 'none';
        if (isStyledAway && !node.matches('[role=tabpanel], .tabbed-block, math *')) return [];
        const copy = inert.importNode(node);
        for (const child of (node.shadowRoot ?? node).childNodes) copy.append(...copies(child));
        return [copy];
    };
    const inert = document.implementation.createHTMLDocument();
    const html = copies(document.documentElement)[0].outerHTML;
    const limit = 16 << 20;
    const splitsCharacter = html.codePointAt(limit - 1) > 0xffff;
    return [html.slice(0, splitsCharacter ? limit - 1 : limit), html.length > limit];
})()";

/// A page once its scripts have built it.
pub struct RenderedPage {
    pub html: String,
    /// The page was too long, and `html` is only its start.
    pub is_cut: bool,
}

/// Like a private window. Its pages close when this is dropped.
struct PrivateContext {
    instance: Arc<BrowserInstance>,
    id: BrowserContextId,
}

impl Browser {
    /// The HTML of the page at `final_url`, once its scripts have built it.
    ///
    /// `permit` must cover a fetch of `requested_url`, whose redirects, if any, led to `final_url`.
    /// As for any redirect, `allowlist` decides whether that may be loaded.
    pub async fn render(
        self: &Arc<Self>,
        requested_url: &Url,
        final_url: &Url,
        allowlist: &NetworkAllowlist,
        time: Duration,
        permit: &Permit,
    ) -> Result<RenderedPage> {
        permit.require_any(
            "rendering a page",
            |effect| matches!(effect, Effect::Fetch(site) if is_site_of(site, requested_url)),
        )?;
        let instance = self.start_unless_running().await?;
        let allowlist_for_proxy = allowlist.clone();
        let proxy = Proxy::start(move || allowlist_for_proxy.clone()).await?;
        let context = PrivateContext::open(instance.clone(), &proxy).await?;
        let owner = TabOwner {
            allowlist: allowlist.clone(),
            ..TabOwner::default()
        };
        let tab = instance.open_tab(owner, Some(context.id.clone())).await?;
        let deadline = Instant::now() + time;
        let shown = run_guarded(&instance.tabs, &tab, deadline, load_html(&tab, final_url)).await?;
        match serde_json::from_value::<(String, bool)>(shown.unwrap_or_default()) {
            Ok((html, is_cut)) => Ok(RenderedPage { html, is_cut }),
            Err(_) => fail!(Failed, "the page has no HTML to read. Use render=never."),
        }
    }
}

async fn load_html(tab: &Tab, url: &Url) -> Result<Value> {
    let began = Instant::now();
    navigate(tab, url).await?;
    settle(tab, began).await;
    wait_for_content(tab).await;
    settle(tab, began).await;
    tab.report_refusal()?;
    tab.session.evaluate(SHOWN_HTML).await
}

async fn wait_for_content(tab: &Tab) {
    let deadline = Instant::now() + FILL_TIMEOUT;
    let is_nearly_empty = format!("document.body?.innerText.length < {SHELL_TEXT}");
    while Instant::now() < deadline {
        // The script fails while a new page replaces the old.
        if let Ok(Value::Bool(false)) = tab.session.evaluate(&is_nearly_empty).await {
            return;
        }
        sleep(POLL_INTERVAL).await;
    }
}

impl PrivateContext {
    async fn open(instance: Arc<BrowserInstance>, proxy: &Proxy) -> Result<Self> {
        let browser = &instance.chrome.session;
        let create = CreateBrowserContextParams {
            proxy_server: Some(proxy.url.clone()),
            proxy_bypass_list: Some(NO_BYPASS.to_owned()),
            ..Default::default()
        };
        let id = browser.send(create).await?.browser_context_id;
        browser.send_no_wait(SetDownloadBehaviorParams {
            browser_context_id: Some(id.clone()),
            // Chrome has one switch for all contexts, and turns it off if this is left out.
            events_enabled: Some(true),
            ..SetDownloadBehaviorParams::new(SetDownloadBehaviorBehavior::Deny)
        });
        Ok(Self { instance, id })
    }
}

impl Drop for PrivateContext {
    fn drop(&mut self) {
        self.instance.mark_used();
        let dispose = DisposeBrowserContextParams::new(self.id.clone());
        self.instance.chrome.session.send_no_wait(dispose);
    }
}
