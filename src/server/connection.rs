//! What a route can learn about the TCP connection that a request came over.

use std::net::SocketAddr;
use std::sync::Arc;

use tokio::sync::OnceCell;

use super::peer::{self, Peer};

/// One connection to a port of Longarm's. Routes extract it as `ConnectInfo<Connection>`.
#[derive(Clone)]
pub struct Connection {
    client: SocketAddr,
    server: SocketAddr,
    peer: Arc<OnceCell<Peer>>,
}

impl Connection {
    pub(super) fn new(client: SocketAddr, server: SocketAddr) -> Self {
        Self {
            client,
            server,
            peer: Arc::default(),
        }
    }

    /// Who holds the other end. It is looked up once for all of the connection's requests.
    pub async fn peer(&self) -> Peer {
        let lookup = || look_up(self.client, self.server);
        *self.peer.get_or_init(lookup).await
    }
}

async fn look_up(client: SocketAddr, server: SocketAddr) -> Peer {
    let lookup = tokio::task::spawn_blocking(move || peer::identify(client, server));
    lookup.await.unwrap_or(Peer::Stranger)
}
