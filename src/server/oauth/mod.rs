//! The OAuth 2.1 authorization server, as the MCP specification has it.

mod consent;
mod documents;
mod token;

use std::io;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use tower_http::cors::{AllowHeaders, Any, CorsLayer};
use tower_http::set_header::SetResponseHeaderLayer;

use self::documents::Documents;
use super::{credentials, refusal};
use crate::app::App;
use crate::auth::{OAuth, OAuthClient, Signer};
use crate::config::Vault;

const BODY_LIMIT: usize = 16 * 1024;
const SCOPES: [&str; 2] = ["mcp", "offline_access"];
const AUTHENTICATIONS: [&str; 3] = ["none", "client_secret_post", "client_secret_basic"];

/// What all entrances share.
pub struct Authority {
    app: Arc<App>,
    grants: OAuth,
    signer: OnceCell<Signer>,
    documents: Documents,
}

/// The authority at one entrance, whose public address comes from the settings or the tunnel, and never from a header.
#[derive(Clone)]
pub struct Issuer {
    authority: Arc<Authority>,
    address: Arc<dyn Fn() -> String + Send + Sync>,
}

/// An error of the protocol's: its code, and words for a person.
struct Denial(&'static str, &'static str);

impl Authority {
    pub fn new(app: Arc<App>, takes_client_documents: bool) -> Arc<Self> {
        let grants = OAuth::new(&app.home().state);
        let documents = Documents::new(takes_client_documents);
        Arc::new(Self {
            app,
            grants,
            signer: OnceCell::new(),
            documents,
        })
    }

    pub fn at(self: &Arc<Self>, address: impl Fn() -> String + Send + Sync + 'static) -> Issuer {
        Issuer {
            authority: self.clone(),
            address: Arc::new(address),
        }
    }

    /// Nothing while there are no grants, so that a stranger cannot make the keychain ask for its password.
    async fn signer(&self) -> io::Result<Option<&Signer>> {
        if !self.signer.initialized() && !self.grants.has_grants()? {
            return Ok(None);
        }
        let vault = Vault::new(&self.app.home().state);
        self.signer
            .get_or_try_init(async || {
                tokio::task::spawn_blocking(move || Signer::load(&vault)).await?
            })
            .await
            .map(Some)
    }
}

impl Issuer {
    pub(super) fn router(self, takes_url_key: bool) -> Router {
        let mut for_programs: Router<Self> = Router::new()
            .route(
                "/.well-known/oauth-protected-resource",
                get(describe_resource),
            )
            .route(
                "/.well-known/oauth-protected-resource/mcp",
                get(describe_resource),
            )
            .route(
                "/.well-known/oauth-authorization-server",
                get(describe_server),
            )
            .route("/oauth/register", post(register))
            .route("/oauth/token", post(token::issue))
            .route("/oauth/revoke", post(token::revoke));
        if takes_url_key {
            for_programs = for_programs.route(
                "/.well-known/oauth-protected-resource/mcp/{key}",
                get(describe_keyed_resource),
            );
        }
        // These routes trust no cookie or network position, so any page may call them.
        let cors = CorsLayer::new()
            .allow_origin(Any)
            .allow_methods([Method::GET, Method::POST])
            .allow_headers(AllowHeaders::mirror_request());
        for_programs
            .route_layer(cors)
            // Added after that layer, because no other site may read the consent page.
            .route("/oauth/authorize", get(consent::ask).post(consent::answer))
            .layer(DefaultBodyLimit::max(BODY_LIMIT))
            .layer(SetResponseHeaderLayer::overriding(
                header::CACHE_CONTROL,
                HeaderValue::from_static("no-store"),
            ))
            .with_state(self)
    }

    /// The answer to a request that has no live access token.
    pub(super) async fn challenge(&self, headers: &HeaderMap) -> Option<Response> {
        let token = credentials(headers, "bearer");
        if let Some(token) = token
            && let Some(grant) = self.grant_of(token).await
            && self.authority.grants.stands(&grant).unwrap_or(false)
        {
            return None;
        }
        let (address, error) = (
            (self.address)(),
            if token.is_some() {
                ", error=\"invalid_token\""
            } else {
                ""
            },
        );
        let challenge = format!(
            "Bearer resource_metadata=\"{address}/.well-known/oauth-protected-resource/mcp\"{error}"
        );
        let message =
            "This address needs OAuth. Without it, use the whole URL that `longarm url` prints.";
        Some(
            (
                [(header::WWW_AUTHENTICATE, challenge)],
                refusal(StatusCode::UNAUTHORIZED, message),
            )
                .into_response(),
        )
    }

    async fn grant_of(&self, access_token: &str) -> Option<String> {
        self.authority
            .signer()
            .await
            .ok()??
            .verify(access_token, &self.resource())
    }

    fn resource(&self) -> String {
        format!("{}/mcp", (self.address)())
    }

    fn check_resource(&self, wanted: Option<&str>) -> Result<(), Denial> {
        match wanted.is_none_or(|wanted| {
            wanted
                .trim_end_matches('/')
                .eq_ignore_ascii_case(&self.resource())
        }) {
            true => Ok(()),
            false => Err(Denial(
                "invalid_target",
                "resource must be this server's /mcp address.",
            )),
        }
    }
}

async fn describe_resource(State(issuer): State<Issuer>) -> Json<Value> {
    Json(json!({
        "resource": issuer.resource(),
        "resource_name": "Longarm",
        "authorization_servers": [(issuer.address)()],
        "bearer_methods_supported": ["header"],
        "scopes_supported": [SCOPES[0]],
    }))
}

/// Without this, a client falls back on the root's metadata, and starts OAuth for a URL that needs none.
/// The key is not checked, only repeated, so the answer tells nothing of the real one.
async fn describe_keyed_resource(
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

async fn describe_server(State(issuer): State<Issuer>) -> Json<Value> {
    let address = (issuer.address)();
    let takes_documents = issuer
        .authority
        .documents
        .are_offered(&issuer.authority.app);
    Json(json!({
        "issuer": address,
        "authorization_endpoint": format!("{address}/oauth/authorize"),
        "token_endpoint": format!("{address}/oauth/token"),
        "registration_endpoint": format!("{address}/oauth/register"),
        "revocation_endpoint": format!("{address}/oauth/revoke"),
        "response_types_supported": ["code"],
        "grant_types_supported": ["authorization_code", "refresh_token"],
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": AUTHENTICATIONS,
        "revocation_endpoint_auth_methods_supported": AUTHENTICATIONS,
        "scopes_supported": SCOPES,
        "authorization_response_iss_parameter_supported": true,
        "client_id_metadata_document_supported": takes_documents,
    }))
}

async fn register(body: Bytes) -> Result<Response, Denial> {
    #[derive(Deserialize)]
    struct Wanted {
        #[serde(flatten)]
        client: OAuthClient,
        token_endpoint_auth_method: Option<String>,
    }
    let Wanted {
        client,
        token_endpoint_auth_method,
    } = serde_json::from_slice(&body).map_err(|_| {
        Denial(
            "invalid_client_metadata",
            "Send a JSON object with a list of redirect_uris.",
        )
    })?;
    client
        .check()
        .map_err(|fault| Denial("invalid_redirect_uri", fault))?;
    let method =
        token_endpoint_auth_method.filter(|method| AUTHENTICATIONS.contains(&method.as_str()));
    let method = method.unwrap_or("none".to_owned());
    let mut registered = json!({
        "client_name": client.shown_name(),
        "redirect_uris": client.redirect_uris,
        "token_endpoint_auth_method": method,
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "client_id_issued_at": jiff::Timestamp::now().as_second(),
    });
    let (id, secret) = client.register(method != "none")?;
    registered["client_id"] = id.into();
    if let Some(secret) = secret {
        (
            registered["client_secret"],
            registered["client_secret_expires_at"],
        ) = (secret.into(), 0.into());
    }
    Ok((StatusCode::CREATED, Json(registered)).into_response())
}

/// The cause may name the owner's files, so it stays here.
impl From<io::Error> for Denial {
    fn from(_: io::Error) -> Self {
        Self(
            "server_error",
            "Longarm cannot use its stored grants. `longarm grants` tells the owner why.",
        )
    }
}

impl IntoResponse for Denial {
    fn into_response(self) -> Response {
        let body = Json(json!({ "error": self.0, "error_description": self.1 }));
        match self.0 {
            "invalid_client" => (
                StatusCode::UNAUTHORIZED,
                [(header::WWW_AUTHENTICATE, "Basic realm=\"longarm\"")],
                body,
            )
                .into_response(),
            "server_error" => (StatusCode::INTERNAL_SERVER_ERROR, body).into_response(),
            _ => (StatusCode::BAD_REQUEST, body).into_response(),
        }
    }
}
