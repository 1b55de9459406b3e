//! The remote entrances. They serve the MCP endpoint to whoever holds the key and is the owner, and nothing else.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::{Path, Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use parking_lot::Mutex;
use tower_http::catch_panic::CatchPanicLayer;

use super::{Mcp, refusal};
use crate::auth::{Owner, Refusal};
use crate::chat::{Caller, Entrance};
use crate::failure::{Failure, failure};
use crate::tools::Workbench;

/// A stranger's refusals must not rotate the owner's history out of the audit log.
const AUDITED_A_MINUTE: u32 = 60;

struct Remote {
    bench: Arc<Workbench>,
    mcp: Mcp,
    owner: Owner,
    entrance: Entrance,
    /// When the current minute began, and the refusals in it.
    refusals: Mutex<(Instant, u32)>,
}

pub fn remote_router(bench: Arc<Workbench>, mcp: Mcp, entrance: Entrance) -> Router {
    let remote = Remote {
        owner: Owner::new(&bench.home.state),
        bench,
        mcp,
        entrance,
        refusals: Mutex::new((Instant::now(), 0)),
    };
    let no_key = async || {
        let message = "This address needs its key. Use the whole URL that `longarm url` prints.";
        ([(header::WWW_AUTHENTICATE, "Bearer realm=\"longarm\"")], refusal(StatusCode::UNAUTHORIZED, message))
    };
    Router::new()
        .route("/mcp", any(no_key))
        .route("/mcp/{key}", any(serve))
        .with_state(Arc::new(remote))
        .layer(CatchPanicLayer::new())
}

async fn serve(State(remote): State<Arc<Remote>>, Path(key): Path<String>, request: Request) -> Response {
    let caller = Caller { entrance: remote.entrance, subject: None, session: None, workspace: None };
    match remote.owner.check_key(&key) {
        Ok(_) => {}
        Err(Refusal::WrongKey) => return StatusCode::NOT_FOUND.into_response(),
        Err(other) => return refusal(StatusCode::FORBIDDEN, &remote.refuse(&caller, "", &other).to_string()),
    }
    let mcp = remote.mcp.clone();
    let admit = move |caller: &Caller, tool: &str| {
        remote.owner.admit(&key, caller.subject.as_deref()).map_err(|refusal| remote.refuse(caller, tool, &refusal))
    };
    mcp.serve(request, caller, Some(Box::new(admit))).await
}

impl Remote {
    fn refuse(&self, caller: &Caller, tool: &str, refusal: &Refusal) -> Failure {
        let cause = match refusal {
            Refusal::WrongKey => "this URL's key has been changed. `longarm url` prints the new one.",
            Refusal::NoSubject => "the call names no ChatGPT user, and this URL serves only its owner's ChatGPT.",
            Refusal::OtherSubject => {
                "this Longarm belongs to another ChatGPT user. If it is yours, run `longarm owner reset` on that computer."
            }
            Refusal::Damaged => "the owner file cannot be used, so remote calls are refused. See `longarm owner show`.",
        };
        let failure = failure!(PermissionDenied, "{cause}").by_rule("owner");
        let (began, count) = &mut *self.refusals.lock();
        if began.elapsed() > Duration::from_secs(60) {
            (*began, *count) = (Instant::now(), 0);
        }
        *count = count.saturating_add(1);
        if *count <= AUDITED_A_MINUTE { self.bench.refuse(caller, tool, failure) } else { failure }
    }
}
