//! The token and revocation endpoints.

use axum::extract::State;
use axum::extract::rejection::FormRejection;
use axum::http::HeaderMap;
use axum::{Form, Json};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::block_in_place;

use super::{Denial, Issuer, SCOPES};
use crate::auth::{ACCESS_SECONDS, Claim, OAuthClient, Tokens};
use crate::server::credentials;

const DEAD: Denial = Denial(
    "invalid_grant",
    "The code or token is wrong, used, expired or revoked, or belongs elsewhere. Connect again.",
);

#[derive(Deserialize)]
pub struct Fields {
    grant_type: Option<String>,
    client_id: Option<String>,
    client_secret: Option<String>,
    code: Option<String>,
    code_verifier: Option<String>,
    redirect_uri: Option<String>,
    #[serde(alias = "token")]
    refresh_token: Option<String>,
    resource: Option<String>,
}

type Posted = Result<Form<Fields>, FormRejection>;

pub async fn issue(
    State(issuer): State<Issuer>,
    headers: HeaderMap,
    posted: Posted,
) -> Result<Json<Value>, Denial> {
    let fields = read(posted)?;
    let presented = match (
        fields.grant_type.as_deref(),
        &fields.code,
        &fields.code_verifier,
        &fields.refresh_token,
    ) {
        (Some("authorization_code"), Some(code), Some(verifier), _) => (code, Some(verifier)),
        (Some("refresh_token"), .., Some(token)) => (token, None),
        (Some("authorization_code" | "refresh_token") | None, ..) => {
            return Err(Denial(
                "invalid_request",
                "Give grant_type, with code and code_verifier or with refresh_token.",
            ));
        }
        _ => {
            return Err(Denial(
                "unsupported_grant_type",
                "Use authorization_code or refresh_token.",
            ));
        }
    };
    let client_id = authenticate(&headers, &fields)?;
    issuer.check_resource(fields.resource.as_deref())?;
    let (grants, signer) = (
        &issuer.authority.grants,
        issuer.authority.signer().await?.ok_or(DEAD)?,
    );
    let claim = Claim {
        client_id: &client_id,
        resource: &issuer.resource(),
        signer,
    };
    let tokens = block_in_place(|| match presented {
        (code, Some(verifier)) => {
            grants.exchange(&claim, code, verifier, fields.redirect_uri.as_deref())
        }
        (token, None) => grants.refresh(&claim, token),
    });
    let Tokens { access, refresh } = tokens?.ok_or(DEAD)?;
    Ok(Json(json!({
        "access_token": access,
        "token_type": "Bearer",
        "expires_in": ACCESS_SECONDS,
        "refresh_token": refresh,
        "scope": SCOPES.join(" "),
    })))
}

/// Whoever holds a token may end its grant. An unknown token is no error (RFC 7009).
pub async fn revoke(State(issuer): State<Issuer>, posted: Posted) -> Result<(), Denial> {
    let token = read(posted)?
        .refresh_token
        .ok_or(Denial("invalid_request", "Give the token."))?;
    let name = issuer.grant_of(&token).await;
    Ok(block_in_place(|| {
        issuer.authority.grants.surrender(&token, name.as_deref())
    })?)
}

fn read(posted: Posted) -> Result<Fields, Denial> {
    let malformed = Denial(
        "invalid_request",
        "Send a form of at most 16 KiB, with each field once.",
    );
    posted.map(|Form(fields)| fields).map_err(|_| malformed)
}

fn authenticate(headers: &HeaderMap, fields: &Fields) -> Result<String, Denial> {
    let basic = credentials(headers, "basic").and_then(|encoded| {
        let pair = String::from_utf8(STANDARD.decode(encoded).ok()?).ok()?;
        let decode = |part: &str| Some(percent_decode_str(part).decode_utf8_lossy().into_owned());
        pair.split_once(':')
            .map(|(id, secret)| (decode(id), decode(secret)))
    });
    let (id, secret) = basic.unwrap_or((fields.client_id.clone(), fields.client_secret.clone()));
    id.filter(|id| OAuthClient::authenticates(id, secret.as_deref()))
        .ok_or(Denial(
            "invalid_client",
            "The client id is missing or unknown, or its secret is wrong.",
        ))
}
