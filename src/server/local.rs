//! The local port, which is for the owner's own programs.
//!
//! It refuses web pages, proxies, other accounts, and programs that Longarm itself started.

use std::sync::Arc;

use axum::Router;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::{any, get};
use tower_http::catch_panic::CatchPanicLayer;

use super::connection::Connection;
use super::mcp::Mcp;
use super::peer::Peer;
use super::refusal::refusal;
use crate::app::App;
use crate::chat::{Caller, Entrance};

/// What proxies add to a request, besides `x-forwarded-*`.
const PROXY_HEADERS: [&str; 5] = [
    "forwarded",
    "via",
    "cf-connecting-ip",
    "true-client-ip",
    "x-real-ip",
];

/// The routes for local MCP clients, which need no credential.
pub fn local_router(app: Arc<App>, mcp: Mcp) -> Router {
    let caller = Caller::at(Entrance::Local);
    let serve = async move |request: Request| mcp.serve(request, caller, None).await;
    Router::new()
        .route("/mcp", any(serve))
        .route("/healthz", get("ok\n"))
        .route_layer(middleware::from_fn_with_state(app, admit_own_account))
}

/// Adds the checks that hold for every route on the local port.
pub fn guard_local_port(router: Router) -> Router {
    router
        .fallback(not_found)
        .layer(middleware::from_fn(admit_direct_requests))
        .layer(CatchPanicLayer::new())
}

async fn not_found() -> Response {
    let message = "There is nothing here; the MCP endpoint is /mcp.";
    refusal(StatusCode::NOT_FOUND, message)
}

async fn admit_own_account(
    State(app): State<Arc<App>>,
    ConnectInfo(connection): ConnectInfo<Connection>,
    request: Request,
    next: Next,
) -> Response {
    let message = match connection.peer().await {
        Peer::Owner => return next.run(request).await,
        // A command with no sandbox has the whole account already, so only a sandboxed one could
        // gain by hiding.
        Peer::Hidden if !app.shells().any_sandboxed() => return next.run(request).await,
        Peer::Hidden => {
            "Longarm cannot see which program this is, so cannot tell it from a sandboxed command. \
             Use `longarm stdio`."
        }
        Peer::OwnChild => "Programs that Longarm itself started cannot call it.",
        Peer::Stranger => {
            "The local port serves only programs of the account that runs Longarm. Use \
             `longarm url` from elsewhere."
        }
    };
    refusal(StatusCode::FORBIDDEN, message)
}

async fn admit_direct_requests(request: Request, next: Next) -> Response {
    if let Err(message) = check_direct(request.headers()) {
        return refusal(StatusCode::FORBIDDEN, message);
    }
    next.run(request).await
}

/// Fails if the headers show that a proxy or a web page sent the request.
fn check_direct(headers: &HeaderMap) -> Result<(), &'static str> {
    const FROM_PROXY: &str = "This port is for local clients. Point a proxy at --proxy-port, \
                              where callers need the key.";
    const OTHER_HOST: &str =
        "This port answers only to 127.0.0.1 and localhost. Point a proxy at --proxy-port.";

    if headers.keys().any(is_proxy_header) {
        return Err(FROM_PROXY);
    }
    let host = loopback_host(headers).ok_or(OTHER_HOST)?;
    for origin in headers.get_all(header::ORIGIN) {
        // A page on another local port, such as a dev server's, is as foreign as any.
        if loopback_origin(origin).is_none_or(|origin| origin.port() != host.port()) {
            return Err("Web pages cannot call Longarm.");
        }
    }
    Ok(())
}

fn is_proxy_header(name: &HeaderName) -> bool {
    name.as_str().starts_with("x-forwarded-") || PROXY_HEADERS.contains(&name.as_str())
}

fn loopback_host(headers: &HeaderMap) -> Option<Authority> {
    parse_loopback(headers.get(header::HOST)?.to_str().ok()?)
}

fn loopback_origin(origin: &HeaderValue) -> Option<Authority> {
    parse_loopback(origin.to_str().ok()?.strip_prefix("http://")?)
}

/// Parses `host:port`, if the host is this computer and no user name comes before it.
fn parse_loopback(text: &str) -> Option<Authority> {
    let authority: Authority = text.parse().ok()?;
    let host = authority.host();
    let is_loopback =
        host.eq_ignore_ascii_case("localhost") || ["127.0.0.1", "[::1]"].contains(&host);
    (is_loopback && !text.contains('@')).then_some(authority)
}
