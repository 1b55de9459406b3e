//! Clients whose id is the URL of their own description (a client ID metadata document).
//!
//! A stranger chooses that URL, so it is fetched as a public site, and only so often. Errors here
//! are sentences for the consent page, which anyone can open.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Deserialize;
use url::Url;

use crate::app::App;
use crate::auth::OAuthClient;
use crate::failure::{Code, Failure};
use crate::gate::Zone;
use crate::web::{self, NetworkAllowlist, Request};
use crate::{console, text};

pub const UNKNOWN_CLIENT: &str = "The client is unknown. Remove Longarm from it, and add it again.";

const ID_LIMIT: usize = 1000;
const SIZE_LIMIT: u64 = 16 * 1024;
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a fetch is remembered: its result is used again, and it counts towards `MAX_FETCHES`.
const REMEMBERED_FOR: Duration = Duration::from_secs(60);
const MAX_FETCHES: usize = 20;
/// A client that is offered documents does not fall back on registering by itself.
const HOW_TO_REGISTER: &str = "To have the client register instead, set \
    LONGARM_OAUTH_DOCUMENTS=off, restart Longarm, and add it to the client again.";

/// Fetches clients' descriptions, and remembers the recent ones.
pub struct ClientDocuments {
    is_on: bool,
    recent: Mutex<Vec<Fetch>>,
}

struct Fetch {
    began: Instant,
    client_id: String,
    /// Missing if the fetch failed, or is under way.
    client: Option<OAuthClient>,
}

#[derive(Deserialize)]
struct Document {
    client_id: String,
    #[serde(flatten)]
    client: OAuthClient,
}

impl ClientDocuments {
    pub fn new(is_on: bool) -> Self {
        Self {
            is_on,
            recent: Mutex::default(),
        }
    }

    /// Whether clients are told that they may use a URL as their id.
    pub fn are_offered(&self, app: &App) -> bool {
        self.is_on && app.gate().policy().network
    }

    /// The client that describes itself at `id`.
    pub async fn client(&self, app: &App, id: &str) -> Result<OAuthClient, String> {
        let url = document_url(id).ok_or(UNKNOWN_CLIENT)?;
        if !self.are_offered(app) {
            return Err(self.why_not_offered());
        }
        if let Some(client) = self.cached(id) {
            return Ok(client);
        }
        self.count_fetch(id)?;
        let client = fetch(app, &url).await.map_err(|cause| {
            format!("Longarm could not get the client's description. {cause} {HOW_TO_REGISTER}")
        })?;
        self.cache(id, &client);
        Ok(client)
    }

    fn why_not_offered(&self) -> String {
        let cause = if self.is_on {
            "the policy has network = false"
        } else {
            "LONGARM_OAUTH_DOCUMENTS is off"
        };
        format!(
            "The client describes itself at another site, and {cause}. Remove Longarm from the \
             client and add it again, so that it registers instead."
        )
    }

    fn cached(&self, id: &str) -> Option<OAuthClient> {
        let recent = self.recent.lock();
        recent
            .iter()
            .filter(|fetch| fetch.is_recent() && fetch.client_id == id)
            .find_map(|fetch| fetch.client.clone())
    }

    /// Notes that a fetch begins, unless there have been too many.
    fn count_fetch(&self, id: &str) -> Result<(), &'static str> {
        let mut recent = self.recent.lock();
        recent.retain(Fetch::is_recent);
        if recent.len() >= MAX_FETCHES {
            return Err("Too many clients have been looked up. Try again in a minute.");
        }
        recent.push(Fetch {
            began: Instant::now(),
            client_id: id.to_owned(),
            client: None,
        });
        Ok(())
    }

    fn cache(&self, id: &str, client: &OAuthClient) {
        let mut recent = self.recent.lock();
        for fetch in recent.iter_mut().filter(|fetch| fetch.client_id == id) {
            fetch.client = Some(client.clone());
        }
    }
}

impl Fetch {
    fn is_recent(&self) -> bool {
        self.began.elapsed() < REMEMBERED_FOR
    }
}

/// `id` as a URL, if a description may have that address.
fn document_url(id: &str) -> Option<Url> {
    let url = Url::parse(id).ok()?;
    let is_canonical = url.as_str() == id && id.len() < ID_LIMIT;
    let has_extras = url.fragment().is_some() || url.authority().contains('@');
    let is_secure_page = url.scheme() == "https" && url.path() != "/";
    (is_canonical && is_secure_page && !has_extras).then_some(url)
}

async fn fetch(app: &App, url: &Url) -> Result<OAuthClient, String> {
    let host = url.authority();
    let json = download(app, url).await?;
    let Ok(Document { client_id, client }) = serde_json::from_str(&json) else {
        return Err(format!(
            "The answer from {host} is not JSON with a client_id and redirect_uris."
        ));
    };
    if client_id != url.as_str() {
        return Err(format!(
            "The answer from {host} describes a client with another id."
        ));
    }
    client.check()?;
    Ok(client)
}

async fn download(app: &App, url: &Url) -> Result<String, String> {
    let host = url.authority();
    let allowlist = NetworkAllowlist::default().with(Zone::Public);
    let permit = app.gate().permit_own_fetch(web::public_site(url));
    let sent = Request::get(url.clone(), FETCH_TIMEOUT)
        .send(&allowlist, &permit)
        .await;
    let mut response = sent.map_err(|failure| report_unreachable(host, &failure))?;
    if response.url != *url {
        return Err(format!(
            "{host} redirects to another address, which a description may not."
        ));
    }
    if response.status != 200 {
        let status = response.status.as_u16();
        return Err(format!(
            "{host} answered HTTP {status}. Some sites refuse servers in data centres."
        ));
    }
    let unreadable =
        || format!("The answer from {host} broke off, or is not text of at most 16 KiB.");
    let received = response.receive(&app.home().state, SIZE_LIMIT).await;
    let mut body = received.map_err(|_| unreadable())?;
    let (json, _) = body.text().map_err(|_| unreadable())?;
    Ok(json)
}

/// Only the owner is told the cause, so that a stranger learns nothing of the owner's network.
fn report_unreachable(host: &str, failure: &Failure) -> String {
    let cause = if failure.code == Code::PermissionDenied {
        "it leads to no public site."
    } else {
        failure.message.as_str()
    };
    let line = format!("An OAuth client's description at {host} could not be fetched: {cause}");
    console::say(text::one_line(&line));
    format!("Longarm's computer could not reach {host} as a public site; `longarm logs` says why.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fetches_that_gave_no_client_count_towards_the_limit() {
        let documents = ClientDocuments::new(true);
        for _ in 0..MAX_FETCHES {
            documents.count_fetch("https://a.test/client").unwrap();
        }
        assert!(documents.count_fetch("https://b.test/client").is_err());
    }
}
