//! Access tokens: JWTs under one key and one algorithm, each for one grant and one address.

use std::io;

use jiff::Timestamp;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde::{Deserialize, Serialize};

use super::secret::{encode, new_secret};
use crate::config::Vault;

/// Long, because some clients do not refresh. Every request checks the grant too, so revoking one
/// still acts at once.
pub const ACCESS_SECONDS: i64 = 30 * 24 * 60 * 60;
const ALGORITHM: Algorithm = Algorithm::HS256;
const KEY_NAME: &str = "OAUTH_SIGNING_KEY";

/// Makes and checks access tokens, and derives refresh tokens.
pub struct Signer {
    encoding: EncodingKey,
    decoding: DecodingKey,
    deriving: [u8; 32],
}

#[derive(Serialize, Deserialize)]
struct Claims {
    iss: String,
    aud: String,
    /// The grant.
    sub: String,
    iat: i64,
    exp: i64,
    jti: String,
}

impl Signer {
    /// A key that is out of reach is replaced. That costs each client one refresh, and no grant.
    pub fn load(vault: &Vault) -> io::Result<Self> {
        let stored = vault.get(KEY_NAME).unwrap_or_else(|error| {
            tracing::debug!("the key that signs access tokens is replaced: {error}");
            None
        });
        let key = match stored {
            Some(key) => key,
            None => {
                let key = new_secret()?;
                vault.set(KEY_NAME, &key)?;
                key
            }
        };
        Ok(Self {
            encoding: EncodingKey::from_secret(key.as_bytes()).map_err(io::Error::other)?,
            decoding: DecodingKey::from_secret(key.as_bytes()).map_err(io::Error::other)?,
            deriving: blake3::derive_key("longarm refresh tokens", key.as_bytes()),
        })
    }

    /// The name of the grant, if this is a live token for `resource`.
    pub fn verify(&self, token: &str, resource: &str) -> Option<String> {
        let mut validation = Validation::new(ALGORITHM);
        validation.leeway = 0;
        validation.set_audience(&[resource]);
        jsonwebtoken::decode::<Claims>(token, &self.decoding, &validation)
            .ok()
            .map(|token| token.claims.sub)
    }

    pub(super) fn issue(&self, grant: String, resource: &str) -> io::Result<String> {
        let now = Timestamp::now().as_second();
        let nonce = getrandom::u64().map_err(io::Error::other)?;
        let claims = Claims {
            iss: resource.strip_suffix("/mcp").unwrap_or(resource).to_owned(),
            aud: resource.to_owned(),
            sub: grant,
            iat: now,
            exp: now + ACCESS_SECONDS,
            jti: format!("{nonce:x}"),
        };
        let header = Header {
            typ: Some("at+jwt".to_owned()),
            ..Header::new(ALGORITHM)
        };
        jsonwebtoken::encode(&header, &claims, &self.encoding).map_err(io::Error::other)
    }

    /// A secret that only the key's holder can work out from `seed`.
    pub(super) fn derive(&self, seed: &str) -> String {
        encode(blake3::keyed_hash(&self.deriving, seed.as_bytes()).as_bytes())
    }
}
