//! The documents under `/.well-known/`, from which a client learns how to get a token.

use axum::Json;
use axum::extract::{Path, State};
use serde_json::{Value, json};

use super::authority::Issuer;

const MCP_SCOPE: &str = "mcp";
/// Every grant has all of these.
pub const SCOPES: [&str; 2] = [MCP_SCOPE, "offline_access"];
pub const GRANT_TYPES: [&str; 2] = ["authorization_code", "refresh_token"];
/// The ways in which a client can authenticate itself at the token endpoint.
pub const AUTH_METHODS: [&str; 3] = ["none", "client_secret_post", "client_secret_basic"];

/// Describes `/mcp` (RFC 9728).
pub async fn describe_resource(State(issuer): State<Issuer>) -> Json<Value> {
    Json(json!({
        "resource": issuer.resource(),
        "resource_name": "Longarm",
        "authorization_servers": [issuer.address()],
        "bearer_methods_supported": ["header"],
        "scopes_supported": [MCP_SCOPE],
    }))
}

/// Says that `/mcp/{key}` needs no OAuth. A client would otherwise fall back on the root's
/// metadata, and start it anyway.
///
/// The key is not checked, only repeated, so the answer tells nothing of the real one.
pub async fn describe_keyed_resource(
    State(issuer): State<Issuer>,
    Path(key): Path<String>,
) -> Json<Value> {
    Json(json!({
        "resource": format!("{}/{key}", issuer.resource()),
        "resource_name": "Longarm",
        "authorization_servers": [],
        "scopes_supported": [],
    }))
}

/// Describes the authorization server (RFC 8414).
pub async fn describe_server(State(issuer): State<Issuer>) -> Json<Value> {
    let address = issuer.address();
    let authority = &issuer.authority;
    let takes_documents = authority.documents.are_offered(&authority.app);
    Json(json!({
        "issuer": address,
        "authorization_endpoint": format!("{address}/oauth/authorize"),
        "token_endpoint": format!("{address}/oauth/token"),
        "registration_endpoint": format!("{address}/oauth/register"),
        "revocation_endpoint": format!("{address}/oauth/revoke"),
        "response_types_supported": ["code"],
        "grant_types_supported": GRANT_TYPES,
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": AUTH_METHODS,
        "revocation_endpoint_auth_methods_supported": AUTH_METHODS,
        "scopes_supported": SCOPES,
        "authorization_response_iss_parameter_supported": true,
        "client_id_metadata_document_supported": takes_documents,
    }))
}
