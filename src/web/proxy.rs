//! Names that only the owner's proxy can look up.
//!
//! Their addresses are never seen here, so they are judged by their form. Only what looks like an
//! ordinary web site counts as public.

use std::net::Ipv4Addr;

use hyper::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use url::Url;

use crate::gate::Zone;

/// Endings that private networks use, and services whose names stand for any address.
const PRIVATE_SUFFIXES: [&str; 15] = [
    "arpa",
    "corp",
    "home",
    "internal",
    "intranet",
    "lan",
    "local",
    "localdomain",
    "private",
    "svc",
    "localtest.me",
    "lvh.me",
    "nip.io",
    "sslip.io",
    "ts.net",
];

/// Whether the environment or the system names an HTTP proxy for `url`.
pub(super) fn has_proxy(url: &Url) -> bool {
    let Ok(origin) = url.origin().ascii_serialization().parse::<Uri>() else {
        return false;
    };
    let proxy = Matcher::from_system().intercept(&origin);
    proxy.is_some_and(|proxy| matches!(proxy.uri().scheme_str(), Some("http" | "https")))
}

pub(super) fn zone_by_name(host: &str, port: u16) -> Zone {
    let host = host.trim_end_matches('.');
    let has_private_suffix = PRIVATE_SUFFIXES.iter().any(|suffix| {
        let rest = host.strip_suffix(suffix);
        rest.is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    });
    let is_web_site = host.contains('.') && matches!(port, 80 | 443);
    if is_web_site && !has_private_suffix && !spells_private_address(host) {
        Zone::Public
    } else {
        Zone::Private
    }
}

/// As `10-0-0-1.example.com` does.
fn spells_private_address(host: &str) -> bool {
    let parts: Vec<&str> = host.split(['.', '-']).collect();
    parts
        .windows(4)
        .filter_map(|octets| octets.join(".").parse::<Ipv4Addr>().ok())
        .any(|address| Zone::of(address.into()) != Zone::Public)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_ordinary_site_is_public() {
        for (host, port, zone) in [
            ("docs.example.com", 443, Zone::Public),
            ("example.plan", 80, Zone::Public),
            ("docs.example.com", 8080, Zone::Private),
            ("wiki", 80, Zone::Private),
            ("wiki.internal.", 80, Zone::Private),
            ("ip-10-0-0-1.example.com", 80, Zone::Private),
        ] {
            assert_eq!(zone_by_name(host, port), zone, "{host}:{port}");
        }
    }
}
