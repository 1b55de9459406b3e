//! The SOCKS5 proxy through which Chrome makes every connection, so that the policy judges the real address of each.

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

/// Dropping this ends its connections.
pub struct Proxy {
    pub url: String,
    _serving: AbortOnDropHandle<()>,
}

impl Proxy {
    /// `clearance` is asked anew for each connection.
    pub async fn start(allowlist: impl Fn() -> NetworkAllowlist + Send + 'static) -> Result<Self> {
        let listen = async {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
            io::Result::Ok((format!("socks5://{}", listener.local_addr()?), listener))
        };
        let (url, mut listener) = listen.await.map_err(|error| {
            failure!(Unavailable, "cannot open a port for the browser: {error}.")
        })?;
        let serving = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                let (client, _) = axum::serve::Listener::accept(&mut listener).await;
                while connections.try_join_next().is_some() {}
                connections.spawn(serve(client, allowlist()));
            }
        });
        Ok(Self {
            url,
            _serving: AbortOnDropHandle::new(serving),
        })
    }
}

async fn serve(mut client: TcpStream, allowlist: NetworkAllowlist) -> io::Result<()> {
    client.set_nodelay(true)?;
    let (host, port) = read_request(&mut client).await?;
    let server = match allowlist.admit(&host, port).await {
        Ok(addresses) => TcpStream::connect(&addresses[..]).await,
        Err(_) => Err(io::ErrorKind::PermissionDenied.into()),
    };
    client
        .write_all(&[VERSION, u8::from(server.is_err()), 0, 1, 0, 0, 0, 0, 0, 0])
        .await?;
    let mut server = server?;
    server.set_nodelay(true)?;
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}

/// RFC 1928: a greeting that offers ways to authenticate, then a request to connect.
async fn read_request(client: &mut TcpStream) -> io::Result<(String, u16)> {
    let is_socks = client.read_u8().await? == VERSION;
    read_counted(client).await?;
    client.write_all(&[VERSION, 0]).await?;
    let host = match client.read_u32().await?.to_be_bytes() {
        [VERSION, 1, 0, 1] if is_socks => Ipv4Addr::from(client.read_u32().await?).to_string(),
        [VERSION, 1, 0, 3] if is_socks => {
            String::from_utf8_lossy(&read_counted(client).await?).into_owned()
        }
        [VERSION, 1, 0, 4] if is_socks => Ipv6Addr::from(client.read_u128().await?).to_string(),
        _ => return Err(io::ErrorKind::InvalidData.into()),
    };
    Ok((host, client.read_u16().await?))
}

async fn read_counted(client: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut bytes).await.map(|_| bytes)
}
