//! The remote entrances, which serve the MCP endpoint and the OAuth routes. `owner/` adds its page.
//!
//! A request needs the key in its URL, needs an OAuth token, or must have come through OpenAI's
//! tunnel. A tool call must also come from the ChatGPT user who is bound as the owner.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::{Path, Request};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use parking_lot::Mutex;
use tower_http::catch_panic::CatchPanicLayer;

use super::mcp::Mcp;
use super::oauth::{self, Issuer};
use super::refusal::refusal;
use crate::app::App;
use crate::auth::{Owner, Refusal};
use crate::blocking::may_block;
use crate::chat::{Caller, Entrance};
use crate::failure::{Failure, Result, failure};

/// A stranger's refusals must not rotate the owner's history out of the audit log.
const AUDITED_REFUSALS_PER_MINUTE: u32 = 60;

/// One remote entrance: ngrok, OpenAI's tunnel, or the port for the owner's own proxy.
pub struct Remote {
    app: Arc<App>,
    mcp: Mcp,
    owner: Owner,
    entrance: Entrance,
    refusals: Mutex<RefusalCount>,
}

/// What got a request as far as the MCP endpoint.
enum Credential {
    UrlKey(String),
    AccessToken,
    OpenAiTunnel,
}

/// The refusals in the current minute.
struct RefusalCount {
    since: Instant,
    count: u32,
}

impl Remote {
    pub fn new(app: Arc<App>, mcp: Mcp, entrance: Entrance) -> Arc<Self> {
        let owner = Owner::new(&app.home().state);
        Arc::new(Self {
            app,
            mcp,
            owner,
            entrance,
            refusals: Mutex::new(RefusalCount::new(Instant::now())),
        })
    }

    /// The routes for an address that anyone can reach.
    pub fn public_router(self: Arc<Self>, issuer: Issuer, takes_url_key: bool) -> Router {
        let oauth_routes = oauth::router(issuer.clone(), takes_url_key);
        let remote = self.clone();
        let with_token = move |request: Request| remote.serve_with_token(issuer, request);
        let mut router = oauth_routes.route("/mcp", any(with_token));
        if takes_url_key {
            let with_key =
                move |Path(key): Path<String>, request: Request| self.serve_with_key(key, request);
            router = router.route("/mcp/{key}", any(with_key));
        }
        router.layer(CatchPanicLayer::new())
    }

    /// The route for requests that OpenAI has admitted.
    pub fn tunnel_router(self: Arc<Self>) -> Router {
        let serve = move |request: Request| self.serve(Credential::OpenAiTunnel, request);
        Router::new()
            .route("/mcp", any(serve))
            .layer(CatchPanicLayer::new())
    }

    async fn serve_with_token(self: Arc<Self>, issuer: Issuer, request: Request) -> Response {
        if let Some(challenge) = may_block(issuer.challenge(request.headers())).await {
            return challenge;
        }
        self.serve(Credential::AccessToken, request).await
    }

    async fn serve_with_key(self: Arc<Self>, key: String, request: Request) -> Response {
        if let Some(refusal) = may_block(async { self.refusal_of_key(&key) }).await {
            return refusal;
        }
        self.serve(Credential::UrlKey(key), request).await
    }

    async fn serve(self: Arc<Self>, credential: Credential, request: Request) -> Response {
        let mcp = self.mcp.clone();
        let caller = Caller::at(self.entrance);
        let admit = move |caller: &Caller, tool: &str| self.admit(&credential, caller, tool);
        mcp.serve(request, caller, Some(Box::new(admit))).await
    }

    /// The answer to a request whose `key` cannot be accepted. Reads the owner file.
    fn refusal_of_key(&self, key: &str) -> Option<Response> {
        match self.owner.check_key(key) {
            Ok(_) => None,
            // A wrong key looks like any other unknown path.
            Err(Refusal::WrongKey) => Some(StatusCode::NOT_FOUND.into_response()),
            Err(reason) => {
                let failure = self.refuse(&Caller::at(self.entrance), "", &reason);
                Some(refusal(StatusCode::FORBIDDEN, &failure.to_string()))
            }
        }
    }

    /// Admits a tool call of the owner's. Reads the owner file, and binds the first caller in it.
    fn admit(&self, credential: &Credential, caller: &Caller, tool: &str) -> Result<()> {
        let subject = caller.subject.as_deref();
        let key = match credential {
            // The owner consented to this client, and only ChatGPT names its user.
            Credential::AccessToken if subject.is_none() => return Ok(()),
            Credential::AccessToken | Credential::OpenAiTunnel => None,
            Credential::UrlKey(key) => Some(key.as_str()),
        };
        self.owner
            .admit(key, subject)
            .map_err(|reason| self.refuse(caller, tool, &reason))
    }

    /// Words a refusal, and writes it to the audit log unless there have been too many.
    fn refuse(&self, caller: &Caller, tool: &str, reason: &Refusal) -> Failure {
        let failure = failure!(PermissionDenied, "{}", explain(reason)).by_rule("owner");
        let count = self.refusals.lock().add(Instant::now());
        if count > AUDITED_REFUSALS_PER_MINUTE {
            return failure;
        }
        self.app.refuse(caller, tool, failure)
    }
}

impl RefusalCount {
    fn new(since: Instant) -> Self {
        Self { since, count: 0 }
    }

    /// Counts a refusal, and says how many this minute has had.
    fn add(&mut self, now: Instant) -> u32 {
        if now.duration_since(self.since) > Duration::from_secs(60) {
            *self = Self::new(now);
        }
        self.count = self.count.saturating_add(1);
        self.count
    }
}

fn explain(reason: &Refusal) -> &'static str {
    match reason {
        Refusal::WrongKey => "this URL's key has been changed. `longarm url` prints the new one.",
        Refusal::NoSubject => {
            "the call names no ChatGPT user, and this entrance serves only its owner's ChatGPT."
        }
        Refusal::OtherSubject => {
            "this Longarm belongs to another ChatGPT user. If it is yours, run \
             `longarm owner reset` on that computer."
        }
        Refusal::Damaged => {
            "the owner file cannot be used, so remote calls are refused. See `longarm owner show`."
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refusals_are_counted_afresh_each_minute() {
        let start = Instant::now();
        let mut refusals = RefusalCount::new(start);
        let counts = [0, 59, 61, 120].map(|at| refusals.add(start + Duration::from_secs(at)));
        assert_eq!(counts, [1, 2, 1, 2]);
    }
}
