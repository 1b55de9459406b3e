//! The owner's routes on the local port: control requests, the bridge's MCP endpoint, and the
//! dashboard.

use std::path::PathBuf;
use std::sync::Arc;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, post};
use axum::{Json, Router};
use percent_encoding::percent_decode;

use super::control::Control;
use super::dashboard;
use super::requests::ControlRequest;
use crate::auth::same_secret;
use crate::chat::{Caller, Entrance};
use crate::server::{CHAT_HEADER, Connection, Mcp, Peer, credentials, refusal};

/// Carries a bridge's workspace, percent-encoded.
pub const WORKSPACE_HEADER: &str = "x-longarm-workspace";

#[derive(Clone)]
struct RouteState {
    control: Arc<Control>,
    mcp: Mcp,
    /// The command line's secret.
    token: Arc<str>,
}

pub fn owner_router(control: Arc<Control>, mcp: Mcp, token: &str) -> Router {
    let state = RouteState {
        control,
        mcp,
        token: token.into(),
    };
    Router::new()
        .route("/control", post(serve_control))
        .route("/control/mcp", any(serve_bridge))
        .route("/dashboard/session", post(open_session))
        .with_state(state)
        .merge(dashboard::local_assets())
        .route_layer(middleware::from_fn(refuse_own_children))
}

/// The secrets are the real protection. This also stops a command that has read one, unless it
/// takes care to hide that Longarm started it.
async fn refuse_own_children(
    ConnectInfo(connection): ConnectInfo<Connection>,
    request: Request,
    next: Next,
) -> Response {
    match connection.peer().await {
        Peer::Owner | Peer::Hidden => next.run(request).await,
        Peer::OwnChild | Peer::Stranger => refusal(
            StatusCode::FORBIDDEN,
            "Only the owner controls Longarm, from a terminal or browser of their own.",
        ),
    }
}

async fn serve_control(
    State(state): State<RouteState>,
    headers: HeaderMap,
    Json(request): Json<ControlRequest>,
) -> Response {
    let is_owner = bearer(&headers).is_some_and(|secret| {
        same_secret(secret, &state.token) || state.control.dashboard_auth.admits(secret)
    });
    if !is_owner {
        return unauthorized();
    }
    match state.control.dispatch(request).await {
        Ok(response) => Json(response).into_response(),
        Err(failure) => refusal(StatusCode::UNPROCESSABLE_ENTITY, &failure.message),
    }
}

/// A dashboard's session does not open this route.
async fn serve_bridge(State(state): State<RouteState>, request: Request) -> Response {
    let headers = request.headers();
    if !bearer(headers).is_some_and(|secret| same_secret(secret, &state.token)) {
        return unauthorized();
    }
    let caller = Caller {
        session: decoded_header(headers, CHAT_HEADER),
        workspace: decoded_header(headers, WORKSPACE_HEADER).map(PathBuf::from),
        ..Caller::at(Entrance::Stdio)
    };
    if request.method() == Method::DELETE {
        state.control.app.leave_chat(&caller);
        return StatusCode::NO_CONTENT.into_response();
    }
    state.mcp.serve(request, caller, None).await
}

async fn open_session(State(state): State<RouteState>, headers: HeaderMap) -> Response {
    match bearer(&headers).and_then(|code| state.control.dashboard_auth.redeem(code)) {
        Some(session) => Json(session).into_response(),
        None => unauthorized(),
    }
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    credentials(headers, "bearer")
}

fn decoded_header(headers: &HeaderMap, name: &str) -> Option<String> {
    let encoded = headers.get(name)?.as_bytes();
    Some(percent_decode(encoded).decode_utf8_lossy().into_owned())
}

fn unauthorized() -> Response {
    refusal(
        StatusCode::UNAUTHORIZED,
        "This needs the owner's credential. Run `longarm dashboard` for a new link.",
    )
}
