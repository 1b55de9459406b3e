//! The consent page. The request travels in its form and is checked again on return, so nothing is held for a stranger.

use axum::Form;
use axum::extract::State;
use axum::extract::rejection::FormRejection;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde::Deserialize;
use url::Url;

use super::{Denial, Issuer};
use crate::auth::{Consent, OAuthClient, is_app_link};

/// No `form-action`: browsers apply it to the redirect back to the client too.
const CONTENT_POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'; base-uri 'none'";

#[derive(Deserialize)]
pub struct Fields {
    response_type: Option<String>,
    client_id: Option<String>,
    redirect_uri: Option<String>,
    code_challenge: Option<String>,
    code_challenge_method: Option<String>,
    state: Option<String>,
    resource: Option<String>,
    /// From `longarm pair`.
    code: Option<String>,
}

/// A request that is in order.
struct Asking {
    consent: Consent,
    state: Option<String>,
    /// With `state` and `iss`.
    back: Url,
}

pub async fn ask(
    State(issuer): State<Issuer>,
    sent: Result<Form<Fields>, FormRejection>,
) -> Response {
    match check(&issuer, sent).await {
        Ok((asking, _)) => page(StatusCode::OK, &form(&asking, None)),
        Err(refusal) => *refusal,
    }
}

pub async fn answer(
    State(issuer): State<Issuer>,
    sent: Result<Form<Fields>, FormRejection>,
) -> Response {
    let (asking, offered) = match check(&issuer, sent).await {
        Ok(checked) => checked,
        Err(refusal) => return *refusal,
    };
    let (authority, gate) = (&issuer.authority, &issuer.authority.app.gate());
    let new_id = || {
        let summary = format!(
            "OAuth for {} at {}",
            asking.consent.client_name, asking.consent.redirect_uri
        );
        gate.owner_acts("pair", summary, &[])
            .map_err(std::io::Error::other)?
            .0
            .succeeded("ok");
        gate.grants.lock().reserve_id()
    };
    match tokio::task::block_in_place(|| {
        authority
            .grants
            .consent(&offered, asking.consent.clone(), new_id)
    }) {
        Ok(Some(code)) => {
            Redirect::to(with(&asking.back, &[("code", &code)]).as_str()).into_response()
        }
        Ok(None) => {
            let fault =
                "That code is wrong, used or expired. After five wrong tries, get a new one.";
            page(StatusCode::FORBIDDEN, &form(&asking, Some(fault)))
        }
        Err(error) => send_back(&asking.back, error.into()),
    }
}

/// Until the client and its address are known to belong together, a fault is shown here and not sent there.
async fn check(
    issuer: &Issuer,
    sent: Result<Form<Fields>, FormRejection>,
) -> Result<(Asking, String), Box<Response>> {
    let show = |fault: &str| {
        Box::new(page(
            StatusCode::BAD_REQUEST,
            &html! { h1 { "This cannot be connected" } p { (fault) } },
        ))
    };
    let Form(fields) =
        sent.map_err(|_| show("The request is malformed. Start again from the client."))?;
    let (client_id, authority) = (fields.client_id.unwrap_or_default(), &issuer.authority);
    let client = match OAuthClient::registered_as(&client_id) {
        Some(client) => client,
        None => authority
            .documents
            .client(&authority.app, &client_id)
            .await
            .map_err(|fault| show(&fault))?,
    };
    let only = client
        .redirect_uris
        .first()
        .filter(|_| client.redirect_uris.len() == 1);
    let redirect_uri = fields.redirect_uri.or(only.cloned()).unwrap_or_default();
    let back = client
        .returns_to(&redirect_uri)
        .ok_or_else(|| show("redirect_uri is not one that the client has listed."))?;
    let (address, state) = (
        (issuer.address)(),
        fields.state.filter(|state| !state.is_empty()),
    );
    let back = with(
        &back,
        &Vec::from_iter(
            state
                .as_deref()
                .map(|state| ("state", state))
                .into_iter()
                .chain([("iss", &*address)]),
        ),
    );
    // A stranger's link must not open an app before the owner has seen the page.
    let deny = |denial: Denial| {
        if is_app_link(&back) {
            show(denial.1)
        } else {
            Box::new(send_back(&back, denial))
        }
    };
    if fields.response_type.as_deref() != Some("code") {
        return Err(deny(Denial(
            "unsupported_response_type",
            "response_type must be code.",
        )));
    }
    let is_s256 = |challenge: &String| {
        challenge.len() == 43 && fields.code_challenge_method.as_deref() == Some("S256")
    };
    let challenge = fields.code_challenge.filter(is_s256);
    let challenge =
        challenge.ok_or_else(|| deny(Denial("invalid_request", "PKCE with S256 is required.")))?;
    issuer
        .check_resource(fields.resource.as_deref())
        .map_err(deny)?;
    let consent = Consent {
        client_id,
        client_name: client.shown_name(),
        redirect_uri,
        challenge,
        resource: issuer.resource(),
    };
    Ok((
        Asking {
            consent,
            state,
            back,
        },
        fields.code.unwrap_or_default(),
    ))
}

fn with(url: &Url, pairs: &[(&str, &str)]) -> Url {
    let mut url = url.clone();
    url.query_pairs_mut().extend_pairs(pairs);
    url
}

fn send_back(back: &Url, Denial(error, description): Denial) -> Response {
    Redirect::to(
        with(
            back,
            &[("error", error), ("error_description", description)],
        )
        .as_str(),
    )
    .into_response()
}

/// An app's link goes wherever its scheme leads, whatever site it seems to name.
fn destination(back: &Url) -> String {
    if is_app_link(back) {
        format!("The app that opens {}: links", back.scheme())
    } else {
        back.authority().to_owned()
    }
}

fn form(
    Asking {
        consent,
        state,
        back,
    }: &Asking,
    fault: Option<&str>,
) -> Markup {
    let carried = [
        ("response_type", "code"),
        ("client_id", &consent.client_id),
        ("redirect_uri", &consent.redirect_uri),
        ("code_challenge", &consent.challenge),
        ("code_challenge_method", "S256"),
        ("state", state.as_deref().unwrap_or_default()),
    ];
    html! {
        h1 { "Let this client work on your computer?" }
        dl #client {
            dt { "It calls itself" } dd { bdi { (consent.client_name) } }
            dt { "You return to" }
            dd { strong { (destination(back)) } br; small { (crate::text::one_line(&consent.redirect_uri)) } }
        }
        p {
            "It will be able to read and change files and run commands, as far as your policy allows. Go on only if you "
            "have just added Longarm to that site or program yourself."
        }
        form method="post" action="authorize" {
            @for (name, value) in carried { input type="hidden" name=(name) value=(value); }
            label for="code" { "Run " code { "longarm pair" } " on your computer, and enter its code" }
            input #code type="text" name="code" required autofocus autocomplete="off" spellcheck="false";
            @if let Some(fault) = fault { p #fault role="alert" { (fault) } }
            p { button #allow { "Allow" } a #deny href=(with(back, &[("error", "access_denied")])) { "Cancel" } }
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
            }
            body { main { (content) } }
        }
    };
    let headers = [
        (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::REFERRER_POLICY, "no-referrer"),
    ];
    (status, headers, Html(whole.into_string())).into_response()
}
