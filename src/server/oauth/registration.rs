//! Dynamic client registration (RFC 7591). Anyone may register, and nothing is stored.

use axum::Json;
use axum::body::Bytes;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};

use super::error::OAuthError;
use super::metadata::{AUTH_METHODS, GRANT_TYPES};
use crate::auth::OAuthClient;

const MALFORMED: OAuthError = OAuthError::new(
    "invalid_client_metadata",
    "Send a JSON object with a list of redirect_uris.",
);
const NEVER_EXPIRES: u64 = 0;

#[derive(Deserialize)]
struct RegistrationRequest {
    #[serde(flatten)]
    client: OAuthClient,
    token_endpoint_auth_method: Option<String>,
}

#[derive(Serialize)]
struct Registration {
    client_name: String,
    redirect_uris: Vec<String>,
    token_endpoint_auth_method: &'static str,
    grant_types: [&'static str; 2],
    response_types: [&'static str; 1],
    client_id_issued_at: i64,
    client_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    client_secret: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    client_secret_expires_at: Option<u64>,
}

pub async fn register(body: Bytes) -> Result<Response, OAuthError> {
    let request: RegistrationRequest = serde_json::from_slice(&body).map_err(|_| MALFORMED)?;
    let client = request.client;
    client
        .check()
        .map_err(|fault| OAuthError::new("invalid_redirect_uri", fault))?;
    let wanted_method = request.token_endpoint_auth_method.as_deref();
    let auth_method = AUTH_METHODS
        .into_iter()
        .find(|method| Some(*method) == wanted_method)
        .unwrap_or("none");

    let client_name = client.shown_name();
    let redirect_uris = client.redirect_uris.clone();
    let (client_id, client_secret) = client.register(auth_method != "none")?;
    let registration = Registration {
        client_name,
        redirect_uris,
        token_endpoint_auth_method: auth_method,
        grant_types: GRANT_TYPES,
        response_types: ["code"],
        client_id_issued_at: jiff::Timestamp::now().as_second(),
        client_id,
        client_secret_expires_at: client_secret.is_some().then_some(NEVER_EXPIRES),
        client_secret,
    };
    Ok((StatusCode::CREATED, Json(registration)).into_response())
}
