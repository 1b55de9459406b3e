//! Fetching a chat's attachment into a private temporary file: streamed, capped, and never from a private network.

use std::fs::File;
use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::time::Duration;

use reqwest::{Client, Response, redirect};
use tokio::io::AsyncWriteExt;
use url::{Host, Url};

use crate::failure::{Doing, Result, fail, failure};
use crate::gate::{Mode, Permit, Scope};
use crate::text::{self, MIB};

/// ChatGPT's own limit on a file.
const SIZE_LIMIT: u64 = 512 * MIB;
const MAX_REDIRECTS: usize = 5;

/// The file has no name, so nothing is left in `folder` however this ends.
pub async fn download(address: &str, folder: &Path, scope: &Scope, time: Duration, _: &Permit) -> Result<File> {
    let fetch = async {
        let mut response = request(address, scope).await?;
        let mut file = tokio::fs::File::from_std(tempfile::tempfile_in(folder).doing("create a file in", folder)?);
        let (announced, mut received) = (response.content_length().unwrap_or(0), 0);
        while announced.max(received) <= SIZE_LIMIT {
            let Some(chunk) = response.chunk().await.map_err(broken)? else {
                file.flush().await.doing("write in", folder)?;
                return Ok(file.into_std().await);
            };
            received += chunk.len() as u64;
            file.write_all(&chunk).await.doing("write in", folder)?;
        }
        fail!(
            LimitExceeded,
            "the attachment is over {}, so it was not saved. Send it in parts.",
            text::size(SIZE_LIMIT)
        )
    };
    let late = |_| {
        failure!(
            Timeout,
            "the attachment did not arrive within {} s, and nothing was saved. Try again.",
            time.as_secs()
        )
    };
    tokio::time::timeout(time, fetch).await.map_err(late)?
}

/// Each hop's name is resolved here and pinned, so the address that is judged is the one that is reached.
async fn request(address: &str, scope: &Scope) -> Result<Response> {
    let mut url =
        Url::parse(address).map_err(|error| failure!(InvalidArgument, "download_url is not a URL: {error}."))?;
    for _ in 0..=MAX_REDIRECTS {
        let addresses = resolve(&url).await?;
        let is_local = addresses.iter().all(|address| address.ip().is_loopback());
        if url.scheme() != "https" && !(url.scheme() == "http" && is_local) {
            fail!(InvalidArgument, "an attachment's download_url must start with https://. Attach the file again.");
        }
        if scope.policy.mode != Mode::Full && !is_local && !addresses.iter().all(|address| is_public(address.ip())) {
            return Err(failure!(
                PermissionDenied,
                "download_url leads into a private network, where no attachment is kept."
            )
            .by_rule("private address"));
        }
        // With the network off, any other address would be a way to send data out.
        if !scope.policy.network && !is_local && !url.domain().is_some_and(|host| host.ends_with(".oaiusercontent.com"))
        {
            return Err(failure!(
                PermissionDenied,
                "the policy has network = false, and download_url is not ChatGPT's."
            )
            .by_rule("network"));
        }
        let builder = Client::builder()
            .redirect(redirect::Policy::none())
            .resolve_to_addrs(url.host_str().unwrap_or_default(), &addresses);
        let client = if is_local { builder.no_proxy() } else { builder }.build().map_err(broken)?;
        // The header marks the request as relayed, which Longarm's own local port refuses.
        let response = client.get(url.clone()).header("forwarded", "for=unknown").send().await.map_err(broken)?;
        let location = response.headers().get("location").and_then(|location| url.join(location.to_str().ok()?).ok());
        match location.filter(|_| response.status().is_redirection()) {
            Some(next) => url = next,
            None if response.status().is_success() => return Ok(response),
            None => fail!(
                Failed,
                "the attachment's address answered {}, and nothing was saved. It may have expired; attach the file again.",
                response.status()
            ),
        }
    }
    fail!(Failed, "the attachment's address redirects more than {MAX_REDIRECTS} times. Attach the file again.")
}

async fn resolve(url: &Url) -> Result<Vec<SocketAddr>> {
    let port = url.port_or_known_default().unwrap_or(443);
    match url.host() {
        Some(Host::Ipv4(address)) => Ok(vec![(address, port).into()]),
        Some(Host::Ipv6(address)) => Ok(vec![(address, port).into()]),
        Some(Host::Domain(name)) => (tokio::net::lookup_host((name, port)).await.map(Iterator::collect))
            .map_err(|error| failure!(Failed, "cannot find the attachment's host {name}: {error}. Check the network.")),
        None => fail!(InvalidArgument, "an attachment's download_url must start with https://. Attach the file again."),
    }
}

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => {
            let is_reserved = matches!(address.octets(), [0 | 224.., ..] | [100, 64..128, ..]);
            !(is_reserved || address.is_private() || address.is_loopback() || address.is_link_local())
        }
        IpAddr::V6(address) => address.segments()[0] >> 13 == 1,
    }
}

/// The URL is left out: it is a credential while it lasts.
fn broken(error: reqwest::Error) -> crate::failure::Failure {
    failure!(
        Failed,
        "the attachment's download broke off ({:#}), and nothing was saved. Try again.",
        anyhow::Error::from(error.without_url())
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_routable_addresses_are_public() {
        for private in
            ["10.0.0.1", "192.168.1.1", "169.254.0.1", "100.64.0.1", "0.0.0.0", "fd00::1", "fe80::1", "::ffff:10.0.0.1"]
        {
            assert!(!is_public(private.parse().unwrap()), "{private}");
        }
        assert!(is_public("203.0.113.7".parse().unwrap()) && is_public("2001:db8::1".parse().unwrap()));
    }
}
