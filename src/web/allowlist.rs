//! Where a call that has passed the gate may connect, when a redirect or a page leads it on.

use std::net::SocketAddr;

use url::Url;

use super::address::{host_of, literal_addresses, port_of, public_site, resolve};
use super::proxy::{has_proxy, zone_by_name};
use crate::failure::{Code, Failure, Result, failure};
use crate::gate::{ClosedPorts, Site, Zone};

/// The zones and sites that one call may connect to. The default allows none.
#[derive(Clone, Debug, Default)]
pub struct NetworkAllowlist {
    pub zones: Vec<Zone>,
    /// The sites that the gate has judged by name, each in the zone where it was then.
    pub named: Vec<Site>,
    /// Refused whatever the zones and sites say.
    pub closed: ClosedPorts,
}

/// How an admitted request reaches its site.
pub(super) enum Route {
    Addresses(Vec<SocketAddr>),
    /// The name has no address here, so the owner's proxy looks it up.
    Proxy,
}

impl Route {
    /// Whether the site's addresses are known, and all in `zone`.
    pub(super) fn is_within(&self, zone: Zone) -> bool {
        let Self::Addresses(addresses) = self else {
            return false;
        };
        let is_in_zone = |address: &SocketAddr| Zone::of(address.ip()) == zone;
        !addresses.is_empty() && addresses.iter().all(is_in_zone)
    }
}

impl NetworkAllowlist {
    pub fn with(mut self, zone: Zone) -> Self {
        self.zones.push(zone);
        self
    }

    /// The addresses to connect to, if all are allowed. Looking the name up again could give
    /// others.
    pub async fn admit(&self, host: &str, port: u16) -> Result<Vec<SocketAddr>> {
        let site_in = |zone: Zone| Site {
            host: host.to_owned(),
            port,
            zone,
        };
        // A lookup can itself carry data out.
        if literal_addresses(host).is_none() && !self.allows_lookup(host) {
            return Err(refusal(&site_in(Zone::Public)));
        }
        let mut admitted = Vec::new();
        for address in resolve(host).await? {
            let site = site_in(Zone::of(address));
            self.closed.refuse(&site)?;
            if !self.allows(&site) {
                return Err(refusal(&site));
            }
            admitted.push(SocketAddr::new(address, port));
        }
        Ok(admitted)
    }

    /// As [`Self::admit`], for the host and port of `url`.
    pub async fn admit_url(&self, url: &Url) -> Result<Vec<SocketAddr>> {
        self.admit(host_of(url), port_of(url)).await
    }

    /// As [`Self::admit_url`], for a request that can go through the owner's proxy.
    pub(super) async fn route(&self, url: &Url) -> Result<Route> {
        match self.admit_url(url).await {
            Ok(addresses) => return Ok(Route::Addresses(addresses)),
            Err(failure) if failure.code == Code::NotFound && has_proxy(url) => {}
            Err(failure) => return Err(failure),
        }
        let site = Site {
            zone: zone_by_name(host_of(url), port_of(url)),
            ..public_site(url)
        };
        // The proxy may be on this computer, and the name may lead back to it.
        self.closed.refuse(&Site {
            zone: Zone::Local,
            ..public_site(url)
        })?;
        if !self.allows(&site) {
            return Err(refusal(&site));
        }
        Ok(Route::Proxy)
    }

    fn allows_lookup(&self, host: &str) -> bool {
        self.zones.contains(&Zone::Public) || self.named.iter().any(|named| named.host == host)
    }

    fn allows(&self, site: &Site) -> bool {
        // A name that was judged as private may have addresses in several zones.
        let covers = |named: &Site| {
            named == site || (named.zone == Zone::Private && named.host == site.host)
        };
        self.zones.contains(&site.zone) || self.named.iter().any(covers)
    }
}

fn refusal(site: &Site) -> Failure {
    let location = match site.zone {
        Zone::Local => "on this computer",
        Zone::Public => "another site",
        Zone::Private => "in a private network",
    };
    let failure = failure!(
        PermissionDenied,
        "{site} is {location}, where this call may not go, so nothing was sent to it. A call that \
         names that address itself can ask the owner."
    );
    failure.by_rule("other sites")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_route_is_local_only_if_every_address_is() {
        let route = |addresses: &[&str]| {
            Route::Addresses(addresses.iter().map(|text| text.parse().unwrap()).collect())
        };
        assert!(route(&["127.0.0.1:1", "[::1]:1"]).is_within(Zone::Local));
        assert!(!route(&["127.0.0.1:1", "10.0.0.1:1"]).is_within(Zone::Local));
        assert!(!route(&[]).is_within(Zone::Local));
        assert!(!Route::Proxy.is_within(Zone::Local));
    }
}
