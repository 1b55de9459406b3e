//! The authorization server's state, and checking the access tokens that it has issued.

use std::io;
use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use tokio::sync::OnceCell;

use super::documents::ClientDocuments;
use super::error::OAuthError;
use crate::app::App;
use crate::auth::{OAuth, Signer};
use crate::config::Vault;
use crate::server::headers::credentials;
use crate::server::refusal::refusal;

/// The state of the authorization server, which all remote entrances share.
pub struct Authority {
    pub(super) app: Arc<App>,
    pub(super) grants: OAuth,
    pub(super) documents: ClientDocuments,
    signer: OnceCell<Signer>,
}

/// The authorization server as one entrance presents it, under that entrance's public address.
#[derive(Clone)]
pub struct Issuer {
    pub(super) authority: Arc<Authority>,
    /// From the settings or the tunnel, and never from a header. A tunnel's can change.
    address: Arc<dyn Fn() -> String + Send + Sync>,
}

impl Authority {
    pub fn new(app: Arc<App>, takes_client_documents: bool) -> Arc<Self> {
        let grants = OAuth::new(&app.home().state);
        Arc::new(Self {
            app,
            grants,
            documents: ClientDocuments::new(takes_client_documents),
            signer: OnceCell::new(),
        })
    }

    /// The issuer for an entrance. `address` gives that entrance's current public address.
    pub fn at(self: &Arc<Self>, address: impl Fn() -> String + Send + Sync + 'static) -> Issuer {
        Issuer {
            authority: self.clone(),
            address: Arc::new(address),
        }
    }

    /// The signer of access tokens. It is not loaded while there are no grants, so that a stranger
    /// cannot make the keychain ask for its password.
    pub(super) async fn signer(&self) -> io::Result<Option<&Signer>> {
        if !self.signer.initialized() && !self.grants.has_grants()? {
            return Ok(None);
        }
        let load = || load_signer(Vault::new(&self.app.home().state));
        let signer = self.signer.get_or_try_init(load).await?;
        Ok(Some(signer))
    }
}

async fn load_signer(vault: Vault) -> io::Result<Signer> {
    tokio::task::spawn_blocking(move || Signer::load(&vault)).await?
}

impl Issuer {
    /// The answer to a request that has no live access token. Reads the stored grants.
    pub(in crate::server) async fn challenge(&self, headers: &HeaderMap) -> Option<Response> {
        let token = credentials(headers, "bearer");
        if let Some(token) = token
            && self.is_live(token).await
        {
            return None;
        }
        let address = self.address();
        let metadata = format!("{address}/.well-known/oauth-protected-resource/mcp");
        let mut challenge = format!("Bearer resource_metadata=\"{metadata}\"");
        if token.is_some() {
            challenge.push_str(", error=\"invalid_token\"");
        }
        let message =
            "This address needs OAuth. Without it, use the whole URL that `longarm url` prints.";
        let response = refusal(StatusCode::UNAUTHORIZED, message);
        Some(([(header::WWW_AUTHENTICATE, challenge)], response).into_response())
    }

    async fn is_live(&self, access_token: &str) -> bool {
        let Some(grant) = self.grant_of(access_token).await else {
            return false;
        };
        self.authority.grants.stands(&grant).unwrap_or(false)
    }

    /// The name of the grant behind a valid access token. The grant may have been revoked since.
    pub(super) async fn grant_of(&self, access_token: &str) -> Option<String> {
        match self.authority.signer().await {
            Ok(signer) => signer?.verify(access_token, &self.resource()),
            Err(error) => {
                tracing::debug!("an access token cannot be checked: {}", error.kind());
                None
            }
        }
    }

    pub(super) fn address(&self) -> String {
        (self.address)()
    }

    /// The address of the MCP endpoint, which is all that a token is good for.
    pub(super) fn resource(&self) -> String {
        format!("{}/mcp", self.address())
    }

    /// A client need not name the resource that it wants a token for, but may name no other.
    pub(super) fn check_resource(&self, wanted: Option<&str>) -> Result<(), OAuthError> {
        let Some(wanted) = wanted else {
            return Ok(());
        };
        let wanted = wanted.trim_end_matches('/');
        if wanted.eq_ignore_ascii_case(&self.resource()) {
            return Ok(());
        }
        Err(OAuthError::new(
            "invalid_target",
            "resource must be this server's /mcp address.",
        ))
    }
}
