//! From what a model writes to a URL, and from a URL to addresses.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use url::Url;

use crate::failure::{Result, fail, failure};
use crate::gate::{Policy, Site, Zone};
use crate::text;

const LOOKUP_TIME: Duration = Duration::from_secs(8);

/// With no scheme, a loopback host means HTTP and any other means HTTPS.
pub fn parse_url(written: &str) -> Result<Url> {
    let written = written.trim();
    let after_colon = written
        .split('/')
        .next()
        .and_then(|start| start.split_once(':'))
        .map(|(_, rest)| rest);
    let has_scheme =
        !written.starts_with('[') && after_colon.is_some_and(|rest| rest.parse::<u16>().is_err());
    let parsed = if has_scheme {
        Url::parse(written)
    } else {
        Url::parse(&format!("http://{written}"))
    };
    let shown = text::clip(written, 200);
    let mut url = parsed
        .ok()
        .filter(|_| !written.starts_with(['/', '.']))
        .ok_or_else(|| {
            failure!(
                InvalidArgument,
                "`{shown}` is not a URL. Write it as https://example.com/page."
            )
        })?;
    if !["http", "https"].contains(&url.scheme()) {
        fail!(
            InvalidArgument,
            "`{shown}` is not an http:// or https:// address, and no others are opened. For a local page, serve its \
             folder with shell_run, as in `python3 -m http.server`."
        );
    }
    if !has_scheme
        && !literal(host_and_port(&url).0).is_some_and(|known| zone_of(&known) == Zone::Local)
    {
        // Both schemes are special, so the change cannot be refused.
        let _ = url.set_scheme("https");
    }
    Ok(url)
}

/// What the gate is to judge. A name that cannot be found counts as public, and fails when it is used.
pub async fn site_of(url: &Url, policy: &Policy) -> Site {
    let (host, port) = host_and_port(url);
    // With the network off, a lookup would itself carry data out.
    let addresses = if policy.network {
        resolve(host).await.ok()
    } else {
        literal(host)
    };
    Site {
        host: host.to_owned(),
        port,
        zone: addresses.map_or(Zone::Public, |addresses| zone_of(&addresses)),
    }
}

pub(super) fn host_and_port(url: &Url) -> (&str, u16) {
    (
        url.host_str().unwrap_or_default().trim_matches(['[', ']']),
        url.port_or_known_default().unwrap_or_default(),
    )
}

/// The addresses of a host that needs no lookup.
pub(super) fn literal(host: &str) -> Option<Vec<IpAddr>> {
    let host = host.trim_end_matches('.');
    if host == "localhost" || host.ends_with(".localhost") {
        return Some(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
    }
    host.parse().ok().map(|address| vec![address])
}

pub(super) async fn resolve(host: &str) -> Result<Vec<IpAddr>> {
    if let Some(addresses) = literal(host) {
        return Ok(addresses);
    }
    let found = tokio::time::timeout(LOOKUP_TIME, tokio::net::lookup_host((host, 0))).await;
    match found.unwrap_or_else(|late| Err(late.into())) {
        Ok(addresses) => Ok(addresses.map(|address: SocketAddr| address.ip()).collect()),
        Err(error) => fail!(
            NotFound,
            "cannot find the host {host}: {error}. Check its spelling and the network."
        ),
    }
}

/// A name with addresses in several zones could lead to any of them.
fn zone_of(addresses: &[IpAddr]) -> Zone {
    let zones = addresses.iter().map(|address| Zone::of(*address));
    zones
        .reduce(|one, other| if one == other { one } else { Zone::Private })
        .unwrap_or(Zone::Private)
}

/// `url`'s site, taken to be public without a lookup. An allowlist still judges the addresses that it turns out to have.
pub fn public_site(url: &Url) -> Site {
    let (host, port) = host_and_port(url);
    Site {
        host: host.to_owned(),
        port,
        zone: Zone::Public,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_as_models_write_them() {
        for (written, meant) in [
            (" example.com/a:b ", Some("https://example.com/a:b")),
            ("localhost:3000/x", Some("http://localhost:3000/x")),
            ("[::1]:80", Some("http://[::1]/")),
            ("HTTP://0x7f.1:81", Some("http://127.0.0.1:81/")),
            ("file:///etc/passwd", None),
            ("/etc/passwd", None),
            ("chrome://settings", None),
            ("view-source:http://example.com", None),
            ("javascript:1+1", None),
            ("", None),
        ] {
            assert_eq!(
                parse_url(written).ok().as_ref().map(Url::as_str),
                meant,
                "{written}"
            );
        }
    }
}
