//! The owner's routes on the local port: orders, the bridge's MCP endpoint, and the dashboard.

use std::sync::Arc;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, post};
use axum::{Json, Router};

use super::{Control, ControlRequest, dashboard};
use crate::auth::same_secret;
use crate::chat::{Caller, Entrance};
use crate::server::{CHAT_HEADER, Connection, Mcp, Peer, credentials, refusal};

/// Percent-encoded.
pub const WORKSPACE_HEADER: &str = "x-longarm-workspace";

#[derive(Clone)]
struct Doors {
    control: Arc<Control>,
    mcp: Mcp,
    /// The command line's secret.
    token: Arc<str>,
}

pub fn owner_router(control: Arc<Control>, mcp: Mcp, token: &str) -> Router {
    Router::new()
        .route("/control", post(order))
        .route("/control/mcp", any(bridge))
        .route("/dashboard/session", post(open_session))
        .with_state(Doors {
            control,
            mcp,
            token: token.into(),
        })
        .merge(dashboard::assets())
        .route_layer(middleware::from_fn(refuse_own_children))
}

/// The secrets do the real work. This also stops a command that has read one, unless it goes out of its way.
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

async fn order(
    State(doors): State<Doors>,
    headers: HeaderMap,
    Json(order): Json<ControlRequest>,
) -> Response {
    let secret = bearer(&headers);
    if !same_secret(secret, &doors.token) && !doors.control.passes.admits(secret) {
        return unauthorized();
    }
    match doors.control.handle(order).await {
        Ok(answer) => Json(answer).into_response(),
        Err(failure) => refusal(StatusCode::UNPROCESSABLE_ENTITY, &failure.message),
    }
}

async fn bridge(State(doors): State<Doors>, request: Request) -> Response {
    if !same_secret(bearer(request.headers()), &doors.token) {
        return unauthorized();
    }
    let headers = request.headers();
    let header = |name: &str| {
        headers.get(name).map(|value| {
            percent_encoding::percent_decode(value.as_bytes())
                .decode_utf8_lossy()
                .into_owned()
        })
    };
    let caller = Caller {
        session: header(CHAT_HEADER),
        workspace: header(WORKSPACE_HEADER).map(Into::into),
        ..Caller::at(Entrance::Stdio)
    };
    if request.method() == Method::DELETE {
        doors.control.app.leave_chat(&caller);
        return StatusCode::NO_CONTENT.into_response();
    }
    doors.mcp.serve(request, caller, None).await
}

async fn open_session(State(doors): State<Doors>, headers: HeaderMap) -> Response {
    doors
        .control
        .passes
        .redeem(bearer(&headers))
        .map_or_else(unauthorized, |session| Json(session).into_response())
}

fn bearer(headers: &HeaderMap) -> &str {
    credentials(headers, "bearer").unwrap_or_default()
}

fn unauthorized() -> Response {
    refusal(
        StatusCode::UNAUTHORIZED,
        "This needs the owner's credential. Run `longarm dashboard` for a new link.",
    )
}
