//! A host and port on the network, as a policy sees it.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use parking_lot::RwLock;

use crate::failure::{Result, failure};

/// What a request connects to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    pub host: String,
    pub port: u16,
    pub zone: Zone,
}

/// The kind of network that an address is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Zone {
    /// This machine's loopback, where its dev servers are.
    Local,
    Public,
    /// Everything else: the owner's network, and a cloud's metadata service.
    Private,
}

/// Longarm's own ports, and that of a Chrome which it attaches to. No policy opens them to the
/// tools.
#[derive(Clone, Debug, Default)]
pub struct ClosedPorts(Arc<RwLock<Vec<u16>>>);

impl ClosedPorts {
    pub fn close(&self, port: u16) {
        self.0.write().push(port);
    }

    pub fn list(&self) -> Vec<u16> {
        self.0.read().clone()
    }

    pub fn refuse(&self, site: &Site) -> Result<()> {
        if site.zone == Zone::Local && self.0.read().contains(&site.port) {
            return Err(failure!(
                PermissionDenied,
                "{site} belongs to Longarm itself, which no policy opens to the tools."
            )
            .by_rule("own ports"));
        }
        Ok(())
    }
}

impl Zone {
    pub fn of(address: IpAddr) -> Self {
        let address = address.to_canonical();
        // Connecting to the unspecified address reaches loopback.
        if address.is_loopback() || address.is_unspecified() {
            return Self::Local;
        }
        let is_public = match address {
            IpAddr::V4(address) => is_public_v4(address),
            IpAddr::V6(address) => is_public_v6(address),
        };
        if is_public {
            Self::Public
        } else {
            Self::Private
        }
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let is_reserved = matches!(
        address.octets(),
        [0 | 224.., ..] | [100, 64..128, ..] | [192, 0, 0, _]
    );
    !(is_reserved || address.is_loopback() || address.is_private() || address.is_link_local())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        // A NAT64 or 6to4 address leads to the IPv4 address inside it.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            is_public_v4(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)))
        }
        // Global unicast addresses are 2000::/3.
        [first, ..] => first >> 13 == 1,
    }
}

impl fmt::Display for Site {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_routable_addresses_are_public() {
        for (zone, addresses) in [
            (
                Zone::Local,
                "127.0.0.1 127.9.9.9 0.0.0.0 ::1 :: ::ffff:127.0.0.1",
            ),
            (
                Zone::Private,
                "10.0.0.1 192.168.1.1 169.254.0.1 100.64.0.1 fd00::1 fe80::1 ::ffff:10.0.0.1 \
                 64:ff9b::a00:1",
            ),
            (Zone::Public, "203.0.113.7 2001:db8::1 64:ff9b::cb00:7107"),
        ] {
            for address in addresses.split(' ') {
                assert_eq!(Zone::of(address.parse().unwrap()), zone, "{address}");
            }
        }
    }
}
