//! Where a call that has passed the gate may connect, when a redirect or a page leads it on.

use std::net::SocketAddr;

use url::Url;

use super::address::{host_and_port, literal, resolve};
use crate::failure::{Failure, Result, failure};
use crate::gate::{ClosedPorts, Site, Zone};

#[derive(Clone, Debug, Default)]
pub struct NetworkAllowlist {
    pub zones: Vec<Zone>,
    /// The sites that the gate has judged by name, each in the zone where it was then.
    pub named: Vec<Site>,
    pub closed: ClosedPorts,
}

impl NetworkAllowlist {
    pub fn with(mut self, zone: Zone) -> Self {
        self.zones.push(zone);
        self
    }

    /// The addresses to connect to. Looking the name up again could give others.
    pub async fn admit(&self, host: &str, port: u16) -> Result<Vec<SocketAddr>> {
        let site = |zone: Zone| Site {
            host: host.to_owned(),
            port,
            zone,
        };
        let is_named = self.named.iter().any(|named| named.host == host);
        // A lookup can itself carry data out.
        if !is_named && !self.zones.contains(&Zone::Public) && literal(host).is_none() {
            return Err(refusal(&site(Zone::Public)));
        }
        let addresses = resolve(host).await?;
        for site in addresses.iter().map(|address| site(Zone::of(*address))) {
            self.closed.refuse(&site)?;
            let covers = |named: &Site| {
                *named == site || (named.zone == Zone::Private && named.host == host)
            };
            if !self.zones.contains(&site.zone) && !self.named.iter().any(covers) {
                return Err(refusal(&site));
            }
        }
        Ok(addresses
            .into_iter()
            .map(|address| (address, port).into())
            .collect())
    }

    pub async fn admit_url(&self, url: &Url) -> Result<Vec<SocketAddr>> {
        let (host, port) = host_and_port(url);
        self.admit(host, port).await
    }
}

fn refusal(site: &Site) -> Failure {
    let place = match site.zone {
        Zone::Local => "on this computer",
        Zone::Public => "another site",
        Zone::Private => "in a private network",
    };
    failure!(
        PermissionDenied,
        "{site} is {place}, where this call may not go, so nothing was sent to it. A call that names that address \
         itself can ask the owner."
    )
    .by_rule("other sites")
}
