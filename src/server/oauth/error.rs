//! The errors that OAuth defines.

use std::io;

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;

/// An error of the protocol: a code for the client, and a description for a person.
pub struct OAuthError {
    pub code: &'static str,
    pub description: &'static str,
}

impl OAuthError {
    pub const fn new(code: &'static str, description: &'static str) -> Self {
        Self { code, description }
    }
}

/// The cause may name the owner's files, so the client is not told it.
impl From<io::Error> for OAuthError {
    fn from(error: io::Error) -> Self {
        tracing::debug!("an OAuth request failed: {}", error.kind());
        Self::new(
            "server_error",
            "Longarm cannot use its stored grants. `longarm grants` tells the owner why.",
        )
    }
}

impl IntoResponse for OAuthError {
    fn into_response(self) -> Response {
        let body = Json(json!({ "error": self.code, "error_description": self.description }));
        match self.code {
            "invalid_client" => {
                let challenge = [(header::WWW_AUTHENTICATE, "Basic realm=\"longarm\"")];
                (StatusCode::UNAUTHORIZED, challenge, body).into_response()
            }
            "server_error" => (StatusCode::INTERNAL_SERVER_ERROR, body).into_response(),
            _ => (StatusCode::BAD_REQUEST, body).into_response(),
        }
    }
}
