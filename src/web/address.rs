//! From what a model writes to a URL, and from a URL to addresses.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use url::{Position, Url};

use super::proxy::{has_proxy, zone_by_name};
use crate::failure::{Result, fail};
use crate::gate::{Policy, Site, Zone};
use crate::text;

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(8);

/// With no scheme, a loopback host or port 80 means HTTP, and any other means HTTPS.
pub fn parse_url(written: &str) -> Result<Url> {
    let written = written.trim();
    // What stands before an `@` may be a password, and a failure goes in the audit log.
    let shown = text::clip(written.rsplit('@').next().unwrap_or(written), 200);
    let has_scheme = has_scheme(written);
    let parsed = if has_scheme {
        Url::parse(written)
    } else {
        Url::parse(&format!("http://{written}"))
    };
    let is_file_path = written.starts_with(['/', '.']);
    let mut url = match parsed {
        Ok(url) if !is_file_path => url,
        _ => fail!(
            InvalidArgument,
            "`{shown}` is not a URL. Write it as https://example.com/page."
        ),
    };
    if !is_http_or_https(&url) {
        fail!(
            InvalidArgument,
            "`{shown}` is not an http:// or https:// address, and no others are opened. For a \
             local page, serve its folder with shell_run, as in `python3 -m http.server`."
        );
    }
    if !has_scheme && !is_loopback(host_of(&url)) && !names_http_port(written) {
        // The change from one of these two schemes to the other is never refused.
        let _ = url.set_scheme("https");
    }
    Ok(url)
}

/// What the gate is to judge. A name that cannot be found is left to the owner's proxy. With none,
/// it counts as public, and fails when used.
pub async fn site_of(url: &Url, policy: &Policy) -> Site {
    let mut site = public_site(url);
    // With the network off, a lookup would itself carry data out.
    let addresses = if policy.network {
        resolve(&site.host).await.ok()
    } else {
        literal_addresses(&site.host)
    };
    if let Some(addresses) = addresses {
        site.zone = zone_of(&addresses);
    } else if policy.network && has_proxy(url) {
        site.zone = zone_by_name(&site.host, site.port);
    }
    site
}

/// `url`'s site, taken to be public without a lookup. An allowlist still judges the addresses that
/// it turns out to have.
pub fn public_site(url: &Url) -> Site {
    Site {
        host: host_of(url).to_owned(),
        port: port_of(url),
        zone: Zone::Public,
    }
}

/// An address for a result or the audit log, without its login. The user alone can be a token.
pub fn display_url(url: &Url) -> String {
    let scheme = &url[..Position::BeforeUsername];
    let rest = &url[Position::BeforeHost..];
    text::clip(&format!("{scheme}{rest}"), 2000).into_owned()
}

/// For a message. [`Url::authority`] would include the password.
pub fn host_and_port(url: &Url) -> &str {
    &url[Position::BeforeHost..Position::AfterPort]
}

pub(super) fn is_http_or_https(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

/// The host of an HTTP URL, without the brackets of an IPv6 address.
pub(super) fn host_of(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_matches(['[', ']'])
}

pub(super) fn port_of(url: &Url) -> u16 {
    url.port_or_known_default().unwrap_or_default()
}

/// The addresses of a host that needs no lookup.
pub(super) fn literal_addresses(host: &str) -> Option<Vec<IpAddr>> {
    let host = host.trim_end_matches('.');
    if host == "localhost" || host.ends_with(".localhost") {
        return Some(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
    }
    host.parse().ok().map(|address| vec![address])
}

pub(super) async fn resolve(host: &str) -> Result<Vec<IpAddr>> {
    if let Some(addresses) = literal_addresses(host) {
        return Ok(addresses);
    }
    let found = tokio::time::timeout(LOOKUP_TIMEOUT, tokio::net::lookup_host((host, 0))).await;
    match found.unwrap_or_else(|elapsed| Err(elapsed.into())) {
        Ok(addresses) => Ok(addresses.map(|address: SocketAddr| address.ip()).collect()),
        Err(error) => fail!(
            NotFound,
            "cannot find the host {host}: {error}. Check its spelling and the network."
        ),
    }
}

/// A colon before the path ends a scheme, unless it starts a port or is in an IPv6 address.
fn has_scheme(written: &str) -> bool {
    let before_path = written.split(['/', '?', '#']).next().unwrap_or(written);
    let Some((_, after_colon)) = before_path.split_once(':') else {
        return false;
    };
    !written.starts_with('[') && after_colon.parse::<u16>().is_err()
}

/// For an address with no scheme. An HTTP URL forgets that its port 80 was written.
fn names_http_port(written: &str) -> bool {
    Url::parse(&format!("https://{written}")).is_ok_and(|url| url.port() == Some(80))
}

fn is_loopback(host: &str) -> bool {
    literal_addresses(host).is_some_and(|addresses| zone_of(&addresses) == Zone::Local)
}

/// A name with addresses in several zones could lead to any of them, so it counts as private.
fn zone_of(addresses: &[IpAddr]) -> Zone {
    let zones = addresses.iter().map(|address| Zone::of(*address));
    zones
        .reduce(|one, other| if one == other { one } else { Zone::Private })
        .unwrap_or(Zone::Private)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_as_models_write_them() {
        for (written, meant) in [
            (" example.com/a:b ", Some("https://example.com/a:b")),
            ("localhost:3000/x", Some("http://localhost:3000/x")),
            ("localhost:3000?a=1", Some("http://localhost:3000/?a=1")),
            ("localhost:3000#/a", Some("http://localhost:3000/#/a")),
            ("example.com?a=b:c", Some("https://example.com/?a=b:c")),
            ("example.com:80/a", Some("http://example.com/a")),
            ("example.com:443", Some("https://example.com/")),
            ("example.com:8080", Some("https://example.com:8080/")),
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
