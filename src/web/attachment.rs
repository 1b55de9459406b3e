//! Fetching a chat's attachment, which never comes from a private network.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use url::Url;

use super::{NetworkAllowlist, Request, site_of};
use crate::failure::{Result, fail, failure};
use crate::gate::{Mode, Permit, Scope, Zone};
use crate::text::MIB;

/// ChatGPT's own limit on a file.
const SIZE_LIMIT: u64 = 512 * MIB;

pub async fn download_attachment(
    address: &str,
    folder: &Path,
    scope: &Scope,
    time: Duration,
    permit: &Permit,
) -> Result<File> {
    let url = Url::parse(address)
        .map_err(|error| failure!(InvalidArgument, "download_url is not a URL: {error}."))?;
    let is_local = url.scheme() == "http" && site_of(&url, &scope.policy).await.zone == Zone::Local;
    if url.scheme() != "https" && !is_local {
        fail!(
            InvalidArgument,
            "an attachment's download_url must start with https://. Attach the file again."
        );
    }
    // With the network off, any address but ChatGPT's would be a way to send data out.
    let is_chatgpts = url
        .domain()
        .is_some_and(|host| host.ends_with(".oaiusercontent.com"));
    let zones = [
        is_local.then_some(Zone::Local),
        (scope.policy.network || is_chatgpts).then_some(Zone::Public),
        (scope.policy.mode == Mode::Full).then_some(Zone::Private),
    ];
    let allowlist = NetworkAllowlist {
        zones: zones.into_iter().flatten().collect(),
        named: Vec::new(),
        closed: scope.ports.clone(),
    };
    let mut response = Request {
        unpacks: false,
        ..Request::get(url, time)
    }
    .send(&allowlist, permit)
    .await?;
    if !response.status.is_success() {
        fail!(
            Failed,
            "the attachment's address answered {}, and nothing was saved. It may have expired; attach the file again.",
            response.status
        );
    }
    Ok(response.receive(folder, SIZE_LIMIT).await?.file)
}
