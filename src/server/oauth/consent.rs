//! The consent page, on which the owner lets a client in by entering a code from `longarm pair`.

use std::io;

use aws_lc_rs::digest::{SHA256, digest};
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use url::Url;

use super::authority::Issuer;
use super::authorization::{AuthorizationRequest, Rejection, SentFields};
use super::error::OAuthError;
use crate::app::App;
use crate::auth::Consent;
use crate::text;

const SCRIPT: &str = include_str!("consent.js");
const WRONG_CODE: &str =
    "That code is wrong, used or expired. After five wrong tries, get a new one.";

/// Shows the page.
pub async fn ask(State(issuer): State<Issuer>, sent: SentFields) -> Result<Response, Rejection> {
    let request = AuthorizationRequest::check(&issuer, sent).await?;
    Ok(page(StatusCode::OK, &form(&request, None)))
}

/// Takes the page's form. With the right code, it sends the browser back to the client.
pub async fn answer(State(issuer): State<Issuer>, sent: SentFields) -> Result<Response, Rejection> {
    let request = AuthorizationRequest::check(&issuer, sent).await?;
    let authority = &issuer.authority;
    // A form with no code counts as a wrong try, like one with an empty code.
    let offered = request.pairing_code.as_deref().unwrap_or_default();
    let consent = request.consent.clone();
    let new_id = || record_new_grant(&authority.app, &request.consent);
    let response = match authority.grants.consent(offered, consent, new_id) {
        Ok(Some(code)) => redirect(&request.return_url.with("code", &code)),
        Ok(None) => page(StatusCode::FORBIDDEN, &form(&request, Some(WRONG_CODE))),
        Err(error) => redirect(&request.return_url.with_error(&OAuthError::from(error))),
    };
    Ok(response)
}

/// Writes the owner's consent to the audit log, and gives the grant its id.
fn record_new_grant(app: &App, consent: &Consent) -> io::Result<u64> {
    let gate = app.gate();
    let summary = format!(
        "OAuth for {} at {}",
        consent.client_name, consent.redirect_uri
    );
    let (audit_guard, _permit) = gate
        .owner_acts("pair", summary, &[])
        .map_err(io::Error::other)?;
    audit_guard.succeeded("ok");
    gate.grants.reserve_id()
}

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        match self {
            Self::Show(fault) => {
                let content = html! { h1 { "This cannot be connected" } p { (fault) } };
                page(StatusCode::BAD_REQUEST, &content)
            }
            Self::Redirect(url) => redirect(&url),
        }
    }
}

fn redirect(url: &Url) -> Response {
    Redirect::to(url.as_str()).into_response()
}

fn form(request: &AuthorizationRequest, fault: Option<&str>) -> Markup {
    let consent = &request.consent;
    let hidden_fields = [
        ("response_type", "code"),
        ("client_id", &consent.client_id),
        ("redirect_uri", &consent.redirect_uri),
        ("code_challenge", &consent.challenge),
        ("code_challenge_method", "S256"),
        ("state", request.state.as_deref().unwrap_or_default()),
    ];
    let cancel_url = request.return_url.with("error", "access_denied");
    html! {
        h1 { "Let this client work on your computer?" }
        dl #client {
            dt { "It calls itself" }
            dd { bdi { (consent.client_name) } }
            dt { "You return to" }
            dd {
                strong { (request.return_url.destination()) }
                br;
                small { (text::one_line(&consent.redirect_uri)) }
            }
        }
        p {
            "It will be able to read and change files and run commands, as far as your policy "
            "allows. Go on only if you have just added Longarm to that site or program yourself."
        }
        form method="post" action="authorize" {
            @for (name, value) in hidden_fields {
                input type="hidden" name=(name) value=(value);
            }
            label for="code" {
                "Run " code { "longarm pair" } " on your computer, and enter its code"
            }
            input #code type="text" name="code" required autofocus autocomplete="off"
                spellcheck="false";
            @if let Some(fault) = fault {
                p #fault role="alert" { (fault) }
            }
            p {
                button #allow { "Allow" }
                a #deny href=(cancel_url) { "Cancel" }
            }
        }
    }
}

fn page(status: StatusCode, content: &Markup) -> Response {
    let whole = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "Longarm" }
                style { (PreEscaped(include_str!("consent.css"))) }
                script { (PreEscaped(SCRIPT)) }
            }
            body { main { (content) } }
        }
    };
    let policy = content_policy();
    let headers = [
        (header::CONTENT_SECURITY_POLICY, policy.as_str()),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::REFERRER_POLICY, "no-referrer"),
    ];
    (status, headers, Html(whole.into_string())).into_response()
}

/// No `form-action`: browsers apply it to the redirect back to the client too.
fn content_policy() -> String {
    let script_hash = STANDARD.encode(digest(&SHA256, SCRIPT.as_bytes()));
    format!(
        "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'; base-uri 'none'; \
         script-src 'sha256-{script_hash}'"
    )
}
