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

use super::authority::Issuer;
use super::error::OAuthError;
use super::metadata::SCOPES;
use crate::auth::{ACCESS_SECONDS, Claim, OAuthClient, Tokens};
use crate::server::headers::credentials;

const MALFORMED: OAuthError = OAuthError::new(
    "invalid_request",
    "Send a form of at most 16 KiB, with each field once.",
);
const INCOMPLETE: OAuthError = OAuthError::new(
    "invalid_request",
    "Give grant_type, with code and code_verifier or with refresh_token.",
);
const NO_TOKEN: OAuthError = OAuthError::new("invalid_request", "Give the token.");
const UNSUPPORTED_GRANT_TYPE: OAuthError = OAuthError::new(
    "unsupported_grant_type",
    "Use authorization_code or refresh_token.",
);
const INVALID_CLIENT: OAuthError = OAuthError::new(
    "invalid_client",
    "The client id is missing or unknown, or its secret is wrong.",
);
const INVALID_GRANT: OAuthError = OAuthError::new(
    "invalid_grant",
    "The code or token is wrong, used, expired or revoked, or belongs elsewhere. Connect again.",
);

/// The form that either endpoint receives.
#[derive(Deserialize)]
pub struct Fields {
    grant_type: Option<String>,
    client_id: Option<String>,
    client_secret: Option<String>,
    code: Option<String>,
    code_verifier: Option<String>,
    redirect_uri: Option<String>,
    /// Revocation calls it `token`, and takes an access token too.
    #[serde(alias = "token")]
    refresh_token: Option<String>,
    resource: Option<String>,
}

type SentFields = Result<Form<Fields>, FormRejection>;

/// What a client offers in exchange for new tokens.
enum Offer<'a> {
    AuthorizationCode { code: &'a str, verifier: &'a str },
    RefreshToken(&'a str),
}

struct ClientCredentials {
    id: String,
    secret: Option<String>,
}

/// Trades an authorization code, or a refresh token, for new tokens.
pub async fn issue(
    State(issuer): State<Issuer>,
    headers: HeaderMap,
    sent: SentFields,
) -> Result<Json<Value>, OAuthError> {
    let Form(fields) = sent.map_err(|_| MALFORMED)?;
    let offer = fields.offer()?;
    let client_id = authenticate(&headers, &fields)?;
    issuer.check_resource(fields.resource.as_deref())?;
    let signer = issuer.authority.signer().await?.ok_or(INVALID_GRANT)?;
    let claim = Claim {
        client_id: &client_id,
        resource: &issuer.resource(),
        signer,
    };
    let grants = &issuer.authority.grants;
    let tokens = match offer {
        Offer::AuthorizationCode { code, verifier } => {
            grants.exchange(&claim, code, verifier, fields.redirect_uri.as_deref())?
        }
        Offer::RefreshToken(token) => grants.refresh(&claim, token)?,
    };
    let Tokens { access, refresh } = tokens.ok_or(INVALID_GRANT)?;
    Ok(Json(json!({
        "access_token": access,
        "token_type": "Bearer",
        "expires_in": ACCESS_SECONDS,
        "refresh_token": refresh,
        "scope": SCOPES.join(" "),
    })))
}

/// Whoever holds a token may end its grant. An unknown token is no error (RFC 7009).
pub async fn revoke(State(issuer): State<Issuer>, sent: SentFields) -> Result<(), OAuthError> {
    let Form(fields) = sent.map_err(|_| MALFORMED)?;
    let token = fields.refresh_token.ok_or(NO_TOKEN)?;
    let grant_name = issuer.grant_of(&token).await;
    let grants = &issuer.authority.grants;
    grants.surrender(&token, grant_name.as_deref())?;
    Ok(())
}

impl Fields {
    fn offer(&self) -> Result<Offer<'_>, OAuthError> {
        match self.grant_type.as_deref().ok_or(INCOMPLETE)? {
            "authorization_code" => Ok(Offer::AuthorizationCode {
                code: self.code.as_deref().ok_or(INCOMPLETE)?,
                verifier: self.code_verifier.as_deref().ok_or(INCOMPLETE)?,
            }),
            "refresh_token" => {
                let token = self.refresh_token.as_deref().ok_or(INCOMPLETE)?;
                Ok(Offer::RefreshToken(token))
            }
            _ => Err(UNSUPPORTED_GRANT_TYPE),
        }
    }
}

/// The id of the client, once it has shown its secret, if it has one.
fn authenticate(headers: &HeaderMap, fields: &Fields) -> Result<String, OAuthError> {
    let client = ClientCredentials::from_header(headers)
        .or_else(|| ClientCredentials::from_form(fields))
        .ok_or(INVALID_CLIENT)?;
    if !OAuthClient::authenticates(&client.id, client.secret.as_deref()) {
        return Err(INVALID_CLIENT);
    }
    Ok(client.id)
}

impl ClientCredentials {
    fn from_header(headers: &HeaderMap) -> Option<Self> {
        let encoded = credentials(headers, "basic")?;
        let pair = String::from_utf8(STANDARD.decode(encoded).ok()?).ok()?;
        let (id, secret) = pair.split_once(':')?;
        let decode = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
        Some(Self {
            id: decode(id),
            secret: Some(decode(secret)),
        })
    }

    fn from_form(fields: &Fields) -> Option<Self> {
        Some(Self {
            id: fields.client_id.clone()?,
            secret: fields.client_secret.clone(),
        })
    }
}
