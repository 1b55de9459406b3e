//! Clients whose id is the URL of their own description. A stranger chooses that URL, so it is fetched as a public site.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Deserialize;
use url::Url;

use crate::app::App;
use crate::auth::OAuthClient;
use crate::failure::{Code, Failure};
use crate::gate::Zone;
use crate::web::{NetworkAllowlist, Request};
use crate::{console, text};

const SIZE_LIMIT: u64 = 16 * 1024;
const PATIENCE: Duration = Duration::from_secs(5);
const KEPT_FOR: Duration = Duration::from_secs(60);
/// In that time.
const MAX_FETCHES: usize = 20;
/// A client that is offered documents does not fall back on registering.
const WAY_OUT: &str = "To have the client register instead, set LONGARM_OAUTH_DOCUMENTS=off, restart Longarm, and add \
    it to the client again.";

pub struct Documents {
    is_on: bool,
    /// The latest, oldest first. One that failed or is under way has no client.
    fetches: Mutex<VecDeque<(Instant, String, Option<OAuthClient>)>>,
}

#[derive(Deserialize)]
struct Document {
    client_id: String,
    #[serde(flatten)]
    client: OAuthClient,
}

impl Documents {
    pub fn new(is_on: bool) -> Self {
        Self {
            is_on,
            fetches: Mutex::default(),
        }
    }

    pub fn are_offered(&self, app: &App) -> bool {
        self.is_on && app.gate().policy().network
    }

    pub async fn client(&self, app: &App, id: &str) -> Result<OAuthClient, String> {
        let url = Url::parse(id).ok().filter(|url| {
            let is_plain =
                url.as_str() == id && url.fragment().is_none() && !url.authority().contains('@');
            is_plain && url.scheme() == "https" && url.path() != "/" && id.len() < 1000
        });
        let url = url.ok_or("The client is unknown. Remove Longarm from it, and add it again.")?;
        if !self.are_offered(app) {
            let cause = if self.is_on {
                "the policy has network = false"
            } else {
                "LONGARM_OAUTH_DOCUMENTS is off"
            };
            return Err(format!(
                "The client describes itself at another site, and {cause}. Remove Longarm from the client and add it \
                 again, so that it registers instead."
            ));
        }
        {
            let mut fetches = self.fetches.lock();
            fetches.retain(|(time, ..)| time.elapsed() < KEPT_FOR);
            if let Some(client) = fetches
                .iter()
                .filter(|fetch| fetch.1 == id)
                .find_map(|fetch| fetch.2.clone())
            {
                return Ok(client);
            }
            if fetches.len() >= MAX_FETCHES {
                return Err(
                    "Too many clients have been looked up. Try again in a minute.".to_owned(),
                );
            }
            fetches.push_back((Instant::now(), id.to_owned(), None));
        }
        let explain = |cause: String| {
            format!("Longarm could not get the client's description. {cause} {WAY_OUT}")
        };
        let client = fetch(app, &url).await.map_err(explain)?;
        for fetch in self.fetches.lock().iter_mut().filter(|fetch| fetch.1 == id) {
            fetch.2 = Some(client.clone());
        }
        Ok(client)
    }
}

/// The error is for the consent page, which anyone can open.
async fn fetch(app: &App, url: &Url) -> Result<OAuthClient, String> {
    let host = url.authority();
    let allowlist = NetworkAllowlist::default().with(Zone::Public);
    let permit = app.gate().permit_own_fetch(crate::web::public_site(url));
    let sent = Request::get(url.clone(), PATIENCE)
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
    let unread = || format!("The answer from {host} broke off, or is not text of at most 16 KiB.");
    let received = response.receive(&app.home().state, SIZE_LIMIT).await;
    let (json, _) = received
        .ok()
        .and_then(|mut body| body.text().ok())
        .ok_or_else(unread)?;
    let Document { client_id, client } = serde_json::from_str(&json).map_err(|_| {
        format!("The answer from {host} is not JSON with a client_id and redirect_uris.")
    })?;
    if client_id != url.as_str() {
        return Err(format!(
            "The answer from {host} describes a client with another id."
        ));
    }
    client.check()?;
    Ok(client)
}

/// Only the owner is told the cause, so that a stranger learns nothing of the owner's network.
fn report_unreachable(host: &str, failure: &Failure) -> String {
    let cause = if failure.code == Code::PermissionDenied {
        "it leads to no public site."
    } else {
        failure.message.as_str()
    };
    console::say(text::one_line(&format!(
        "An OAuth client's description at {host} could not be fetched: {cause}"
    )));
    format!("Longarm's computer could not reach {host} as a public site; `longarm logs` says why.")
}
