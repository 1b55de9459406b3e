//! The local port: for the owner's own programs, and not for web pages, proxies, other accounts or Longarm's children.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::connect_info::{ConnectInfo, Connected};
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::{any, get};
use axum::serve::IncomingStream;
use tokio::net::TcpListener;
use tokio::sync::OnceCell;
use tower_http::catch_panic::CatchPanicLayer;

use super::{Mcp, Peer, peer, refusal};
use crate::app::App;
use crate::chat::{Caller, Entrance};

/// One connection to the local port. Who holds its other end is looked up once.
#[derive(Clone)]
pub struct Connection {
    client: SocketAddr,
    server: Option<SocketAddr>,
    peer: Arc<OnceCell<Peer>>,
}

impl Connected<IncomingStream<'_, TcpListener>> for Connection {
    fn connect_info(stream: IncomingStream<'_, TcpListener>) -> Self {
        // Without it the connection is only slower.
        let _ = stream.io().set_nodelay(true);
        Self {
            client: *stream.remote_addr(),
            server: stream.io().local_addr().ok(),
            peer: Arc::default(),
        }
    }
}

impl Connection {
    pub async fn peer(&self) -> Peer {
        let (client, Some(server)) = (self.client, self.server) else {
            return Peer::Stranger;
        };
        let identify = || async move {
            tokio::task::spawn_blocking(move || peer::identify(client, server))
                .await
                .unwrap_or(Peer::Stranger)
        };
        *self.peer.get_or_init(identify).await
    }
}

pub fn local_router(app: Arc<App>, mcp: Mcp) -> Router {
    let caller = Caller::at(Entrance::Local);
    Router::new()
        .route(
            "/mcp",
            any(async move |request: Request| mcp.serve(request, caller, None).await),
        )
        .route("/healthz", get("ok\n"))
        .route_layer(middleware::from_fn_with_state(app, admit_own_account))
}

/// What holds for every route on the local port.
pub fn guard_local_port(router: Router) -> Router {
    router
        .fallback(async || {
            refusal(
                StatusCode::NOT_FOUND,
                "There is nothing here; the MCP endpoint is /mcp.",
            )
        })
        .layer(middleware::from_fn(
            async |request: Request, next: Next| match sign_of_outside(request.headers()) {
                Some(message) => refusal(StatusCode::FORBIDDEN, message),
                None => next.run(request).await,
            },
        ))
        .layer(CatchPanicLayer::new())
}

async fn admit_own_account(
    State(app): State<Arc<App>>,
    ConnectInfo(connection): ConnectInfo<Connection>,
    request: Request,
    next: Next,
) -> Response {
    let message = match connection.peer().await {
        Peer::Owner => return next.run(request).await,
        // A command with no sandbox has the whole account already, so only a sandboxed one could gain by hiding.
        Peer::Hidden if !app.shells().any_sandboxed() => return next.run(request).await,
        Peer::Hidden => {
            "Longarm cannot see which program this is, so cannot tell it from a sandboxed command. Use `longarm stdio`."
        }
        Peer::OwnChild => "Programs that Longarm itself started cannot call it.",
        Peer::Stranger => {
            "The local port serves only programs of the account that runs Longarm. Use `longarm url` from elsewhere."
        }
    };
    refusal(StatusCode::FORBIDDEN, message)
}

fn sign_of_outside(headers: &HeaderMap) -> Option<&'static str> {
    const RELAYED: [&str; 5] = [
        "forwarded",
        "via",
        "cf-connecting-ip",
        "true-client-ip",
        "x-real-ip",
    ];
    if headers
        .keys()
        .any(|name| name.as_str().starts_with("x-forwarded-") || RELAYED.contains(&name.as_str()))
    {
        return Some(
            "This port is for local clients. Point a proxy at --proxy-port, where callers need the key.",
        );
    }
    let loopback = |text: &str| {
        let is_loopback = |host: &str| {
            host.eq_ignore_ascii_case("localhost") || ["127.0.0.1", "[::1]"].contains(&host)
        };
        text.parse::<Authority>()
            .ok()
            .filter(|authority| is_loopback(authority.host()) && !text.contains('@'))
    };
    let Some(host) = headers
        .get(header::HOST)
        .and_then(|host| loopback(host.to_str().ok()?))
    else {
        return Some(
            "This port answers only to 127.0.0.1 and localhost. Point a proxy at --proxy-port.",
        );
    };
    // A page on another local port, such as a dev server's, is as foreign as any.
    let is_own = |origin: &header::HeaderValue| {
        origin
            .to_str()
            .ok()
            .and_then(|origin| loopback(origin.strip_prefix("http://")?))
            .is_some_and(|origin| origin.port() == host.port())
    };
    (!headers.get_all(header::ORIGIN).iter().all(is_own))
        .then_some("Web pages cannot call Longarm.")
}
