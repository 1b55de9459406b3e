//! Downloading a chat's attachment.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use url::Url;

use super::address::site_of;
use super::allowlist::NetworkAllowlist;
use super::request::Request;
use crate::failure::{Result, fail, failure};
use crate::gate::{Effect, Mode, Permit, Scope, Zone};
use crate::text::MIB;

/// ChatGPT's own limit on a file.
const SIZE_LIMIT: u64 = 512 * MIB;

/// Downloads `address` into a file with no name in `folder`.
pub async fn download_attachment(
    address: &str,
    folder: &Path,
    scope: &Scope,
    timeout: Duration,
    permit: &Permit,
) -> Result<File> {
    // The request checks the permit too, but a lookup comes before it.
    permit.require(&Effect::FetchAttachment)?;
    let url = Url::parse(address)
        .map_err(|error| failure!(InvalidArgument, "download_url is not a URL: {error}."))?;
    let allowlist = allowlist_for(&url, scope).await?;

    let mut request = Request::get(url, timeout);
    request.unpacks = false;
    let mut response = request.send(&allowlist, permit).await?;
    if !response.status.is_success() {
        fail!(
            Failed,
            "the attachment's address answered {}, and nothing was saved. It may have expired; \
             attach the file again.",
            response.status
        );
    }
    Ok(response.receive(folder, SIZE_LIMIT).await?.file)
}

/// Where an attachment may come from. Only a policy in full mode allows a private network.
async fn allowlist_for(url: &Url, scope: &Scope) -> Result<NetworkAllowlist> {
    let is_local = url.scheme() == "http" && site_of(url, &scope.policy).await.zone == Zone::Local;
    if url.scheme() != "https" && !is_local {
        fail!(
            InvalidArgument,
            "an attachment's download_url must start with https://. Attach the file again."
        );
    }
    let mut zones = Vec::new();
    if is_local {
        zones.push(Zone::Local);
    }
    // With the network off, any address but ChatGPT's would be a way to send data out.
    let is_from_chatgpt = url
        .domain()
        .is_some_and(|host| host.ends_with(".oaiusercontent.com"));
    if scope.policy.network || is_from_chatgpt {
        zones.push(Zone::Public);
    }
    if scope.policy.mode == Mode::Full {
        zones.push(Zone::Private);
    }
    Ok(NetworkAllowlist {
        zones,
        named: Vec::new(),
        closed: scope.ports.clone(),
    })
}
