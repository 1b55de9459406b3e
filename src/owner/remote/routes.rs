//! The routes under `/owner`, and which control requests a device may send.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde::Deserialize;
use tower_http::catch_panic::CatchPanicLayer;
use url::Url;
use webauthn_rs::prelude::{PublicKeyCredential, RegisterPublicKeyCredential};

use super::passkeys::{Denial, Passkeys, Signed};
use crate::auth::Device;
use crate::blocking::may_block;
use crate::console;
use crate::owner::control::Control;
use crate::owner::dashboard;
use crate::owner::requests::ControlRequest;
use crate::server::{credentials, refusal};

const BODY_LIMIT: usize = 128 * 1024;

/// What the routes of one public address share.
struct OwnerSite {
    control: Arc<Control>,
    passkeys: Passkeys,
}

type SiteState = State<Arc<OwnerSite>>;

/// What a device must show for a control request.
#[derive(Debug, PartialEq, Eq)]
enum Proof {
    Session,
    Touch,
    /// No device may send it.
    LocalOnly,
}

#[derive(Deserialize)]
struct NewDevice {
    code: String,
    name: String,
}

/// `address` gives the entrance's current public address.
pub fn remote_router(
    control: Arc<Control>,
    address: impl Fn() -> String + Send + Sync + 'static,
) -> Router {
    // A proxy may serve Longarm below a path, which the page's links must then have too.
    let prefix = Url::parse(&address())
        .map(|url| url.path().trim_end_matches('/').to_owned())
        .unwrap_or_default();
    let passkeys = Passkeys::new(&control.app.home().state, address);
    let site = Arc::new(OwnerSite { control, passkeys });
    let routes = Router::new()
        .route("/owner/enrol/start", post(begin_enrolment))
        .route("/owner/enrol/finish", post(finish_enrolment))
        .route("/owner/session/start", post(begin_sign_in))
        .route("/owner/session/finish", post(finish_sign_in))
        .route("/owner/control", post(serve_control))
        .route("/owner/touch", post(serve_touch))
        .with_state(site.clone())
        .merge(dashboard::remote_assets(&prefix))
        .route_layer(DefaultBodyLimit::max(BODY_LIMIT));
    dashboard::with_page_headers(routes)
        .route_layer(middleware::from_fn_with_state(site, hide_unless_in_use))
        .route_layer(CatchPanicLayer::new())
}

async fn hide_unless_in_use(State(site): SiteState, request: Request, next: Next) -> Response {
    if !may_block(async { site.passkeys.are_in_use() }).await {
        return StatusCode::NOT_FOUND.into_response();
    }
    // Every route reads the devices' file.
    may_block(next.run(request)).await
}

async fn begin_enrolment(
    State(site): SiteState,
    Json(NewDevice { code, name }): Json<NewDevice>,
) -> Result<Response, Denial> {
    let challenge = site.passkeys.begin_enrolment(code, name)?;
    Ok(Json(challenge).into_response())
}

/// Gives a session too, since the owner has only just shown their passkey.
async fn finish_enrolment(
    State(site): SiteState,
    Json(signed): Json<Signed<RegisterPublicKeyCredential>>,
) -> Result<Json<String>, Denial> {
    let gate = site.control.app.gate();
    let device = site
        .passkeys
        .finish_enrolment(&signed, || gate.grants.reserve_id())?;
    let report = format!("Grant {} allows {}.", device.id, device.describe());
    console::say(&report);
    if let Ok((audit_guard, _)) = gate.owner_acts("device", report, &[]) {
        audit_guard.succeeded("enrolled");
    }
    Ok(Json(site.passkeys.open_session(device.id)?))
}

async fn begin_sign_in(State(site): SiteState) -> Result<Response, Denial> {
    Ok(Json(site.passkeys.begin_sign_in()?).into_response())
}

async fn finish_sign_in(
    State(site): SiteState,
    Json(signed): Json<Signed<PublicKeyCredential>>,
) -> Result<Json<String>, Denial> {
    Ok(Json(site.passkeys.finish_sign_in(&signed)?))
}

async fn serve_control(
    State(site): SiteState,
    headers: HeaderMap,
    Json(request): Json<ControlRequest>,
) -> Result<Response, Denial> {
    let device = site.admit(&headers)?;
    match proof_for(&request) {
        Proof::LocalOnly => Err(Denial::because("That is done only on the computer itself.")),
        Proof::Touch => site.ask_for_touch(device, request),
        Proof::Session => {
            let ends_own_access =
                matches!(&request, ControlRequest::Revoke(revoke) if revoke.id == device.id);
            let response = site.dispatch(request).await;
            if !ends_own_access {
                // A long poll may have outlived its device.
                site.admit(&headers)?;
            }
            Ok(response)
        }
    }
}

async fn serve_touch(
    State(site): SiteState,
    headers: HeaderMap,
    Json(signed): Json<Signed<PublicKeyCredential>>,
) -> Result<Response, Denial> {
    let device = site.admit(&headers)?;
    let request = site.passkeys.finish_confirmation(&signed)?;
    let order = name_of(&request);
    console::log(format!("Device {} confirmed `{order}`.", device.id));
    Ok(site.dispatch(request).await)
}

impl OwnerSite {
    fn admit(&self, headers: &HeaderMap) -> Result<Device, Denial> {
        self.passkeys.admit(credentials(headers, "bearer"))
    }

    fn ask_for_touch(&self, device: Device, request: ControlRequest) -> Result<Response, Denial> {
        // Ids are counted, so a touch must not be collected for a request that is yet to come.
        if let ControlRequest::AnswerApproval(answer) = &request
            && self.control.app.gate().approvals.find(answer.id).is_none()
        {
            return Err(Denial::Refused(format!(
                "Request {} is not waiting; it was answered or has expired.",
                answer.id
            )));
        }
        let challenge = self.passkeys.begin_confirmation(device, request)?;
        Ok((StatusCode::PRECONDITION_REQUIRED, Json(challenge)).into_response())
    }

    async fn dispatch(&self, request: ControlRequest) -> Response {
        match self.control.dispatch(request).await {
            Ok(response) => Json(response).into_response(),
            Err(failure) => refusal(StatusCode::UNPROCESSABLE_ENTITY, &failure.message),
        }
    }
}

/// Names every request, so that a new one is not open to devices by default.
fn proof_for(request: &ControlRequest) -> Proof {
    use ControlRequest::*;
    match request {
        AnswerApproval(_) | TypeInto(_) => Proof::Touch,
        Stop(_) | Restart(_) | AllowFolder(_) | NewDashboardLink(_) | CloseBrowsers(_) => {
            Proof::LocalOnly
        }
        GetStatus(_) | ListApprovals(_) | WatchApprovals(_) | ListGrants(_) | Revoke(_)
        | SetPaused(_) | Say(_) | Undo(_) | UndoChat(_) | GetDiff(_) | ListJobs(_) | GetLog(_)
        | Kill(_) | GetTimeline(_) | GetNews(_) | GetOverview(_) => Proof::Session,
    }
}

/// The name is taken from the parsed request, since JSON has several ways to spell one.
fn name_of(request: &ControlRequest) -> String {
    let json = serde_json::to_value(request).unwrap_or_default();
    json["order"].as_str().unwrap_or_default().to_owned()
}

impl IntoResponse for Denial {
    fn into_response(self) -> Response {
        match self {
            Self::SignedOut => refusal(StatusCode::UNAUTHORIZED, "Sign in with your passkey."),
            Self::Refused(message) => refusal(StatusCode::FORBIDDEN, &message),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_request_needs_its_own_proof() {
        for (json, proof) in [
            (r#"{"order":"approvals"}"#, Proof::Session),
            (r#"{"order":"pause","paused":true}"#, Proof::Session),
            (r#"{"order":"answer","id":1,"answer":"once"}"#, Proof::Touch),
            (r#"{"order":"answer","id":1,"answer":"deny"}"#, Proof::Touch),
            (r#"["answer",1,"always"]"#, Proof::Touch),
            (r#"{"order":"allow","folder":"/"}"#, Proof::LocalOnly),
            (r#"{"order":"dashboard_link"}"#, Proof::LocalOnly),
            (r#"{"order":"stop"}"#, Proof::LocalOnly),
        ] {
            let request: ControlRequest = serde_json::from_str(json).unwrap();
            assert_eq!(proof_for(&request), proof, "{json}");
        }
    }
}
