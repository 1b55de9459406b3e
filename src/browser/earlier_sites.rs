//! Which part of a tab's logs a call may read. The logs outlast their pages, and the gate judges
//! a read by the page that is shown now.

use std::collections::{HashMap, HashSet};
use std::net::IpAddr;

use url::Url;

use super::tab::origin_of;
use crate::gate::Site;
use crate::web;

/// The sites whose log entries a call may read, beside those of this computer.
pub enum Clearance {
    AnySite,
    Only(Vec<Site>),
}

/// A moment in a tab's logs: how many entries each had ever had.
#[derive(Clone, Copy, Default)]
pub struct LogPosition {
    pub messages: usize,
    pub requests: usize,
}

/// The origins of the pages and frames that a tab has shown.
#[derive(Default)]
pub struct EarlierSites {
    on_this_page: HashSet<Url>,
    /// With where the logs stood when the tab last left each.
    left: HashMap<Url, LogPosition>,
}

impl Clearance {
    pub(super) fn covers(&self, origin: &Url) -> bool {
        let Self::Only(sites) = self else {
            return true;
        };
        let host = web::public_site(origin).host;
        let is_loopback = host == "localhost"
            || host.ends_with(".localhost")
            || host
                .parse()
                .is_ok_and(|address: IpAddr| address.is_loopback());
        is_loopback || sites.iter().any(|site| site.host == host)
    }
}

impl EarlierSites {
    /// Notes the address of the page, or of one of its frames.
    pub fn show(&mut self, url: &str) {
        self.on_this_page.extend(origin_of(url));
    }

    pub fn leave_page(&mut self, position: LogPosition) {
        for origin in self.on_this_page.drain() {
            self.left.insert(origin, position);
        }
    }

    /// Where the tab last left a site that `clearance` does not cover.
    pub fn readable_from(&self, clearance: &Clearance) -> LogPosition {
        let mut start = LogPosition::default();
        for (origin, left_at) in &self.left {
            if !clearance.covers(origin) {
                start.messages = start.messages.max(left_at.messages);
                start.requests = start.requests.max(left_at.requests);
            }
        }
        start
    }
}
