//! OAuth clients. A registered client's id is its own description, so registering stores nothing
//! and cannot crowd anything out. That needs no signature: anyone may register anything, and only
//! the owner's consent gives access.

use std::io;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use url::Url;

use super::redirect;
use super::secret::{digest, new_secret};
use crate::text;

const ID_PREFIX: &str = "lac_";
const ID_LIMIT: usize = 4000;

/// What a client says of itself.
#[derive(Clone, Serialize, Deserialize)]
pub struct OAuthClient {
    #[serde(default, rename = "client_name")]
    pub name: Option<String>,
    pub redirect_uris: Vec<String>,
}

/// What a registered client's id encodes.
#[derive(Serialize, Deserialize)]
struct Registered {
    client: OAuthClient,
    /// Of its secret, if it asked for one.
    digest: Option<String>,
    nonce: u64,
}

impl OAuthClient {
    /// The client that `id` describes, if it is a valid one.
    pub fn registered_as(id: &str) -> Option<Self> {
        let client = decode(id)?.client;
        client.check().is_ok().then_some(client)
    }

    /// Whether `secret` is what the client with this id must give. One that describes itself at a
    /// URL has none.
    pub fn authenticates(id: &str, secret: Option<&str>) -> bool {
        match decode(id) {
            Some(registered) => registered
                .digest
                .is_none_or(|expected| secret.map(digest) == Some(expected)),
            None => id.starts_with("https://"),
        }
    }

    /// The id, and the secret if one is wanted.
    pub fn register(mut self, wants_secret: bool) -> io::Result<(String, Option<String>)> {
        self.name = self.name.map(|name| text::clip(&name, 200).into_owned());
        let secret = wants_secret.then(new_secret).transpose()?;
        let nonce = getrandom::u64().map_err(io::Error::other)?;
        let described = serde_json::to_vec(&Registered {
            client: self,
            digest: secret.as_deref().map(digest),
            nonce,
        })?;
        let id = format!("{ID_PREFIX}{}", URL_SAFE_NO_PAD.encode(described));
        Ok((id, secret))
    }

    /// Says what is wrong with the client's redirect addresses, if anything is.
    pub fn check(&self) -> Result<(), &'static str> {
        if self.redirect_uris.is_empty() {
            return Err("Give at least one of redirect_uris.");
        }
        // In the id, each has two quotes and a comma.
        let length: usize = self.redirect_uris.iter().map(|uri| uri.len() + 3).sum();
        if length > ID_LIMIT / 3 {
            return Err("redirect_uris are too long. Give only those that are used.");
        }
        if self
            .redirect_uris
            .iter()
            .any(|uri| redirect::parse(uri).is_none())
        {
            return Err(
                "Each redirect URI must be https://, http:// on loopback or an app's own scheme, \
                 with no fragment or user name.",
            );
        }
        Ok(())
    }

    /// The address, if the client has listed it.
    pub fn returns_to(&self, written: &str) -> Option<Url> {
        let is_listed = self
            .redirect_uris
            .iter()
            .any(|listed| redirect::is_same(listed, written));
        if !is_listed {
            return None;
        }
        redirect::parse(written)
    }

    /// Safe to print. It is only what the client calls itself.
    pub fn shown_name(&self) -> String {
        let name = self.name.as_deref().filter(|name| !name.trim().is_empty());
        text::one_line(&text::clip(name.unwrap_or("An unnamed client"), 100))
    }
}

fn decode(id: &str) -> Option<Registered> {
    let encoded = id
        .strip_prefix(ID_PREFIX)
        .filter(|encoded| encoded.len() <= ID_LIMIT)?;
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(encoded).ok()?).ok()
}
