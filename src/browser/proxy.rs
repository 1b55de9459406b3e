//! The SOCKS5 proxy (RFC 1928) through which Chrome makes every connection, so that the policy
//! judges the real address of each.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};

use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use crate::failure::{Result, failure};
use crate::web::NetworkAllowlist;

/// Chrome would otherwise go straight to loopback addresses.
pub const NO_BYPASS: &str = "<-loopback>";

const VERSION: u8 = 5;
const NO_AUTHENTICATION: u8 = 0;
const CONNECT: u8 = 1;
// The kinds of address.
const IPV4: u8 = 1;
const DOMAIN_NAME: u8 = 3;
const IPV6: u8 = 4;
// The statuses of an answer.
const SUCCEEDED: u8 = 0;
const FAILED: u8 = 1;

/// A proxy on a loopback port. Dropping it ends its connections.
pub struct Proxy {
    pub url: String,
    _serving: AbortOnDropHandle<()>,
}

/// Where a client asks to be connected.
struct Destination {
    host: String,
    port: u16,
}

impl Proxy {
    /// `allowlist` is called anew for each connection.
    pub async fn start(allowlist: impl Fn() -> NetworkAllowlist + Send + 'static) -> Result<Self> {
        let no_port = |error: io::Error| {
            failure!(Unavailable, "cannot open a port for the browser: {error}.")
        };
        let any_port = (Ipv4Addr::LOCALHOST, 0);
        let mut listener = TcpListener::bind(any_port).await.map_err(no_port)?;
        let address = listener.local_addr().map_err(no_port)?;
        let serving = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                // Unlike the listener's own `accept`, this waits out errors.
                let (client, _) = axum::serve::Listener::accept(&mut listener).await;
                // Forgets the connections that have ended.
                while connections.try_join_next().is_some() {}
                connections.spawn(serve(client, allowlist()));
            }
        });
        Ok(Self {
            url: format!("socks5://{address}"),
            _serving: AbortOnDropHandle::new(serving),
        })
    }
}

async fn serve(mut client: TcpStream, allowlist: NetworkAllowlist) -> io::Result<()> {
    client.set_nodelay(true)?;
    let destination = read_request(&mut client).await?;
    let server = match allowlist.admit(&destination.host, destination.port).await {
        Ok(addresses) => TcpStream::connect(&addresses[..]).await,
        Err(_) => Err(io::ErrorKind::PermissionDenied.into()),
    };
    let status = if server.is_ok() { SUCCEEDED } else { FAILED };
    // It ends with the proxy's own address and port, which Chrome does not use.
    let answer = [VERSION, status, 0, IPV4, 0, 0, 0, 0, 0, 0];
    client.write_all(&answer).await?;
    let mut server = server?;
    server.set_nodelay(true)?;
    copy_bidirectional(&mut client, &mut server).await?;
    Ok(())
}

/// A client first offers ways to authenticate, and then asks to connect.
async fn read_request(client: &mut TcpStream) -> io::Result<Destination> {
    if client.read_u8().await? != VERSION {
        return Err(io::ErrorKind::InvalidData.into());
    }
    read_with_length(client).await?;
    client.write_all(&[VERSION, NO_AUTHENTICATION]).await?;
    let host = match client.read_u32().await?.to_be_bytes() {
        [VERSION, CONNECT, 0, IPV4] => Ipv4Addr::from(client.read_u32().await?).to_string(),
        [VERSION, CONNECT, 0, IPV6] => Ipv6Addr::from(client.read_u128().await?).to_string(),
        [VERSION, CONNECT, 0, DOMAIN_NAME] => {
            String::from_utf8_lossy(&read_with_length(client).await?).into_owned()
        }
        _ => return Err(io::ErrorKind::InvalidData.into()),
    };
    let port = client.read_u16().await?;
    Ok(Destination { host, port })
}

/// Reads a byte, and then that many more.
async fn read_with_length(client: &mut TcpStream) -> io::Result<Vec<u8>> {
    let length = client.read_u8().await?;
    let mut bytes = vec![0; usize::from(length)];
    client.read_exact(&mut bytes).await?;
    Ok(bytes)
}
