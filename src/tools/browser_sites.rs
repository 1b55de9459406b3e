//! The sites that a call of the browser's tools may reach and read.

use futures_util::future::join_all;
use tokio::time::Instant;
use url::Url;

use super::Call;
use crate::browser::{BrowserCall, BrowserCaller, Clearance, TabId};
use crate::failure::Result;
use crate::gate::{Effect, Permit, Site, Zone};
use crate::web;

const SIGNED_IN: Effect = Effect::Sensitive("a page where the browser may be signed in");

/// Gives the call its handle on the browser, limited to where `sites` may lead.
pub(super) fn begin_browsing(
    call: &Call,
    sites: Vec<Site>,
    tab: Option<TabId>,
    permit: &Permit,
) -> Result<BrowserCall> {
    let caller = BrowserCaller {
        chat: call.chat.id.clone(),
        clearance: clearance(call, &sites, permit),
        allowlist: call.allowlist(sites)?.with(Zone::Local),
        has_network: call.scope.policy.network,
        deadline: Instant::now() + call.work_time(),
    };
    Ok(call.app.browser().begin_call(caller, tab, permit))
}

pub(super) async fn sites_of(call: &Call, addresses: &[Url]) -> Vec<Site> {
    let policy = &call.scope.policy;
    let mut sites = join_all(addresses.iter().map(|url| web::site_of(url, policy))).await;
    sites.dedup();
    sites
}

/// Reading a page is sensitive, unless it is served by this computer.
pub(super) fn reading_effects(sites: &[Site]) -> Vec<Effect> {
    if sites.iter().all(|site| site.zone == Zone::Local) {
        Vec::new()
    } else {
        vec![SIGNED_IN]
    }
}

/// What a tab logged at other sites than `sites` is read only where a sensitive read is allowed.
fn clearance(call: &Call, sites: &[Site], permit: &Permit) -> Clearance {
    let Call { app, chat, .. } = call;
    let is_allowed = permit.covers(&SIGNED_IN)
        || app
            .gate()
            .allows_also(
                &call.scope,
                &chat.id,
                &chat.folder(),
                call.tool,
                &[SIGNED_IN],
            )
            .unwrap_or(false);
    if is_allowed {
        Clearance::AnySite
    } else {
        Clearance::Only(sites.to_vec())
    }
}
