//! Clients whose id is the URL of their own description. A stranger chooses that URL, so it is fetched as a public site.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Deserialize;
use url::Url;

use crate::auth::Client;
use crate::gate::Zone;
use crate::tools::Workbench;
use crate::web::{Clearance, Request};

const SIZE_LIMIT: u64 = 16 * 1024;
const PATIENCE: Duration = Duration::from_secs(5);
const KEPT_FOR: Duration = Duration::from_secs(60);
/// In that time.
const MAX_FETCHES: usize = 20;

/// The latest fetches, oldest first. One that failed or is under way has no client.
#[derive(Default)]
pub struct Documents(Mutex<VecDeque<(Instant, String, Option<Client>)>>);

#[derive(Deserialize)]
struct Document {
    client_id: String,
    #[serde(flatten)]
    client: Client,
}

impl Documents {
    pub async fn client(&self, bench: &Workbench, id: &str) -> Result<Client, &'static str> {
        let url = Url::parse(id).ok().filter(|url| {
            let is_plain = url.as_str() == id && url.fragment().is_none() && !url.authority().contains('@');
            is_plain && url.scheme() == "https" && url.path() != "/" && id.len() < 1000
        });
        let url = url.ok_or("The client is unknown. Remove Longarm from it, and add it again.")?;
        if !bench.gate.policy().network {
            return Err("The client describes itself at another site, and the policy has network = false.");
        }
        {
            let mut fetches = self.0.lock();
            fetches.retain(|(time, ..)| time.elapsed() < KEPT_FOR);
            if let Some(client) = fetches.iter().filter(|fetch| fetch.1 == id).find_map(|fetch| fetch.2.clone()) {
                return Ok(client);
            }
            if fetches.len() >= MAX_FETCHES {
                return Err("Too many clients have been looked up. Try again in a minute.");
            }
            fetches.push_back((Instant::now(), id.to_owned(), None));
        }
        // One answer for every fault, so that a stranger learns nothing of the owner's network.
        let client =
            fetch(bench, url).await.ok_or("The client's id is not the public address of its own description.")?;
        self.0.lock().iter_mut().filter(|fetch| fetch.1 == id).for_each(|fetch| fetch.2 = Some(client.clone()));
        Ok(client)
    }
}

async fn fetch(bench: &Workbench, url: Url) -> Option<Client> {
    let mut response = Request::get(url.clone(), PATIENCE).send(&Clearance::default().with(Zone::Public)).await.ok()?;
    if response.status != 200 || response.url != url {
        return None;
    }
    let (text, _) = response.receive(&bench.home.state, SIZE_LIMIT).await.ok()?.text().ok()?;
    let Document { client_id, client } = serde_json::from_str(&text).ok()?;
    (client_id == url.as_str() && client.check().is_ok()).then_some(client)
}
