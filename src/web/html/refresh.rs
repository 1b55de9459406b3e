//! `<meta http-equiv=refresh>`, with which a page sends its reader to another.

use dom_query::NodeRef;
use serde::{Deserialize, Serialize};
use url::Url;

use super::dom::{attribute, select};
use super::links::is_same_page;

/// A page that says only that it has moved has fewer bytes of text than this,
const MOVED_PAGE_LENGTH: usize = 1000;
/// and waits no more seconds than this.
const MOVED_PAGE_DELAY: f32 = 30.0;

/// Another page that a page sends its reader to.
#[derive(Serialize, Deserialize)]
pub struct Refresh {
    pub url: String,
    /// The page only stands in for the other, as a redirect does.
    pub is_redirect: bool,
}

/// A refresh as the page declares it.
pub struct Declared {
    url: Url,
    delay_seconds: f32,
    is_in_noscript: bool,
}

impl Declared {
    pub fn into_refresh(self, content_length: usize) -> Refresh {
        let has_moved =
            content_length < MOVED_PAGE_LENGTH && self.delay_seconds <= MOVED_PAGE_DELAY;
        // One in a `noscript` often leads to a page that only asks for scripts.
        let is_redirect = !self.is_in_noscript && (self.delay_seconds < 1.0 || has_moved);
        Refresh {
            url: self.url.into(),
            is_redirect,
        }
    }
}

/// The first refresh of the page at `url` that leads to another page.
pub fn find(root: &NodeRef<'_>, url: &Url, base: &Url) -> Option<Declared> {
    select(root, "meta[http-equiv]").iter().find_map(|meta| {
        if !attribute(meta, "http-equiv").eq_ignore_ascii_case("refresh") {
            return None;
        }
        let content = attribute(meta, "content");
        let (delay, rest) = content.trim().split_once([';', ',', ' '])?;
        let written = address_in(rest);
        let target = base.join(written).ok()?;
        if written.is_empty() || is_same_page(&target, url) {
            return None;
        }
        Some(Declared {
            url: target,
            delay_seconds: delay.parse().ok()?,
            is_in_noscript: meta.is("noscript *"),
        })
    })
}

/// The address may follow `url=`, and may be in quotes.
fn address_in(text: &str) -> &str {
    let text = text.trim_start_matches([';', ',', ' ']);
    let address = match text.split_once('=') {
        Some((key, value)) if key.trim().eq_ignore_ascii_case("url") => value,
        _ => text,
    };
    address.trim().trim_matches(['\'', '"'])
}
