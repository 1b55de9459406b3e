//! The remote entrances. They serve the MCP endpoint to the owner, who proves it by the key, by an OAuth grant or by
//! coming through OpenAI's tunnel. Besides the OAuth routes, they serve nothing else.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::{Path, Request};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use parking_lot::Mutex;
use tower_http::catch_panic::CatchPanicLayer;

use super::{Issuer, Mcp, refusal};
use crate::app::App;
use crate::auth::{Owner, Refusal};
use crate::chat::{Caller, Entrance};
use crate::failure::{Failure, failure};

/// A stranger's refusals must not rotate the owner's history out of the audit log.
const AUDITED_A_MINUTE: u32 = 60;

pub struct Remote {
    app: Arc<App>,
    mcp: Mcp,
    owner: Owner,
    entrance: Entrance,
    /// When the current minute began, and the refusals in it.
    refusals: Mutex<(Instant, u32)>,
}

enum Proof {
    Key(String),
    Grant,
    Tunnel,
}

impl Remote {
    pub fn new(app: Arc<App>, mcp: Mcp, entrance: Entrance) -> Arc<Self> {
        let (owner, refusals) = (
            Owner::new(&app.home().state),
            Mutex::new((Instant::now(), 0)),
        );
        Arc::new(Self {
            app,
            mcp,
            owner,
            entrance,
            refusals,
        })
    }

    /// For an address that anyone can reach.
    pub fn public_router(self: Arc<Self>, issuer: Issuer, takes_url_key: bool) -> Router {
        let (remote, oauth_routes) = (self.clone(), issuer.clone().router(takes_url_key));
        let with_token =
            async move |request: Request| match issuer.challenge(request.headers()).await {
                Some(challenge) => challenge,
                None => remote.serve(Proof::Grant, request).await,
            };
        let with_key =
            async move |Path(key): Path<String>, request: Request| match self.owner.check_key(&key)
            {
                Ok(_) => self.serve(Proof::Key(key), request).await,
                Err(Refusal::WrongKey) => StatusCode::NOT_FOUND.into_response(),
                Err(other) => refusal(
                    StatusCode::FORBIDDEN,
                    &self
                        .refuse(&Caller::at(self.entrance), "", &other)
                        .to_string(),
                ),
            };
        let router = oauth_routes.route("/mcp", any(with_token));
        if takes_url_key {
            router.route("/mcp/{key}", any(with_key))
        } else {
            router
        }
        .layer(CatchPanicLayer::new())
    }

    /// For requests that OpenAI has admitted.
    pub fn tunnel_router(self: Arc<Self>) -> Router {
        let serve = async move |request: Request| self.serve(Proof::Tunnel, request).await;
        Router::new()
            .route("/mcp", any(serve))
            .layer(CatchPanicLayer::new())
    }

    async fn serve(self: Arc<Self>, proof: Proof, request: Request) -> Response {
        let (mcp, caller) = (self.mcp.clone(), Caller::at(self.entrance));
        let admit = move |caller: &Caller, tool: &str| {
            let admitted = match (&proof, caller.subject.as_deref()) {
                (Proof::Grant, None) => Ok(()),
                (Proof::Key(key), subject) => self.owner.admit(Some(key), subject),
                (_, subject) => self.owner.admit(None, subject),
            };
            admitted.map_err(|refusal| self.refuse(caller, tool, &refusal))
        };
        mcp.serve(request, caller, Some(Box::new(admit))).await
    }

    fn refuse(&self, caller: &Caller, tool: &str, refusal: &Refusal) -> Failure {
        let cause = match refusal {
            Refusal::WrongKey => {
                "this URL's key has been changed. `longarm url` prints the new one."
            }
            Refusal::NoSubject => {
                "the call names no ChatGPT user, and this entrance serves only its owner's ChatGPT."
            }
            Refusal::OtherSubject => {
                "this Longarm belongs to another ChatGPT user. If it is yours, run `longarm owner reset` on that computer."
            }
            Refusal::Damaged => {
                "the owner file cannot be used, so remote calls are refused. See `longarm owner show`."
            }
        };
        let failure = failure!(PermissionDenied, "{cause}").by_rule("owner");
        let (began, count) = &mut *self.refusals.lock();
        if began.elapsed() > Duration::from_secs(60) {
            (*began, *count) = (Instant::now(), 0);
        }
        *count = count.saturating_add(1);
        if *count <= AUDITED_A_MINUTE {
            self.app.refuse(caller, tool, failure)
        } else {
            failure
        }
    }
}
