//! Checking a client's request for the owner's consent.
//!
//! The request travels in the consent page's form and is checked again on its return, so nothing
//! is stored for a stranger.

use axum::Form;
use axum::extract::rejection::FormRejection;
use serde::Deserialize;
use url::Url;

use super::authority::Issuer;
use super::documents::UNKNOWN_CLIENT;
use super::error::OAuthError;
use crate::auth::{Consent, OAuthClient, is_app_link};

/// The length of a SHA-256 digest in base64url.
const CHALLENGE_LENGTH: usize = 43;

/// The query or form that `/oauth/authorize` receives.
#[derive(Deserialize)]
pub struct Fields {
    response_type: Option<String>,
    client_id: Option<String>,
    redirect_uri: Option<String>,
    code_challenge: Option<String>,
    code_challenge_method: Option<String>,
    state: Option<String>,
    resource: Option<String>,
    #[serde(rename = "code")]
    pairing_code: Option<String>,
}

/// The fields, or why axum could not read them.
pub type SentFields = Result<Form<Fields>, FormRejection>;

/// A request that has passed every check, and now needs only the owner's consent.
pub struct AuthorizationRequest {
    pub consent: Consent,
    pub state: Option<String>,
    pub return_url: ReturnUrl,
    /// What the owner entered, from `longarm pair`.
    pub pairing_code: Option<String>,
}

/// Where the browser goes back to the client: its redirect URI, with `state` and `iss` added.
pub struct ReturnUrl(Url);

/// A request that failed a check, and who is to learn of it.
pub enum Rejection {
    /// The person at the browser. Until the client and its redirect URI are known to belong
    /// together, nothing may be sent there.
    Show(String),
    /// The client, by a redirect to this address.
    Redirect(Url),
}

impl AuthorizationRequest {
    pub async fn check(issuer: &Issuer, sent: SentFields) -> Result<Self, Rejection> {
        let Ok(Form(fields)) = sent else {
            return Err(show(
                "The request is malformed. Start again from the client.",
            ));
        };
        let client_id = fields.client_id.ok_or_else(|| show(UNKNOWN_CLIENT))?;
        let client = find_client(issuer, &client_id).await?;

        let unlisted = || show("redirect_uri is not one that the client has listed.");
        let redirect_uri = fields.redirect_uri.or_else(|| only_redirect_uri(&client));
        let redirect_uri = redirect_uri.ok_or_else(unlisted)?;
        let listed = client.returns_to(&redirect_uri).ok_or_else(unlisted)?;
        let state = fields.state.filter(|state| !state.is_empty());
        let return_url = ReturnUrl::new(listed, state.as_deref(), &issuer.address());

        if fields.response_type.as_deref() != Some("code") {
            let error = OAuthError::new("unsupported_response_type", "response_type must be code.");
            return Err(return_url.reject(&error));
        }
        let is_s256 = fields.code_challenge_method.as_deref() == Some("S256");
        let challenge = match fields.code_challenge {
            Some(challenge) if is_s256 && challenge.len() == CHALLENGE_LENGTH => challenge,
            _ => {
                let error = OAuthError::new("invalid_request", "PKCE with S256 is required.");
                return Err(return_url.reject(&error));
            }
        };
        if let Err(error) = issuer.check_resource(fields.resource.as_deref()) {
            return Err(return_url.reject(&error));
        }
        Ok(Self {
            consent: Consent {
                client_id,
                client_name: client.shown_name(),
                redirect_uri,
                challenge,
                resource: issuer.resource(),
            },
            state,
            return_url,
            pairing_code: fields.pairing_code,
        })
    }
}

impl ReturnUrl {
    fn new(mut url: Url, state: Option<&str>, issuer_address: &str) -> Self {
        if let Some(state) = state {
            url.query_pairs_mut().append_pair("state", state);
        }
        url.query_pairs_mut().append_pair("iss", issuer_address);
        Self(url)
    }

    /// The address with one more parameter.
    pub fn with(&self, name: &str, value: &str) -> Url {
        let mut url = self.0.clone();
        url.query_pairs_mut().append_pair(name, value);
        url
    }

    pub fn with_error(&self, error: &OAuthError) -> Url {
        let mut url = self.with("error", error.code);
        url.query_pairs_mut()
            .append_pair("error_description", error.description);
        url
    }

    /// Where it leads, for the owner. An app's link goes to that app, whatever site it names.
    pub fn destination(&self) -> String {
        if is_app_link(&self.0) {
            format!("The app that opens {}: links", self.0.scheme())
        } else {
            self.0.authority().to_owned()
        }
    }

    fn reject(&self, error: &OAuthError) -> Rejection {
        // A stranger's link must not open an app before the owner has seen the page.
        if is_app_link(&self.0) {
            return show(error.description);
        }
        Rejection::Redirect(self.with_error(error))
    }
}

async fn find_client(issuer: &Issuer, id: &str) -> Result<OAuthClient, Rejection> {
    if let Some(client) = OAuthClient::registered_as(id) {
        return Ok(client);
    }
    let authority = &issuer.authority;
    let described = authority.documents.client(&authority.app, id).await;
    described.map_err(Rejection::Show)
}

/// A client that has listed one redirect URI need not name it.
fn only_redirect_uri(client: &OAuthClient) -> Option<String> {
    match client.redirect_uris.as_slice() {
        [only] => Some(only.clone()),
        _ => None,
    }
}

fn show(fault: &str) -> Rejection {
    Rejection::Show(fault.to_owned())
}
