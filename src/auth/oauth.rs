//! OAuth grants, from consent through codes and refresh tokens to their end. Only digests of
//! secrets are stored.
//!
//! The file is read on every request and changed under a lock, so `revoke` and `owner reset` act at
//! once. Only the owner's code, or a secret that came of it, changes a grant.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use aws_lc_rs::digest::SHA256;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::pairing::Pairing;
use super::secret::{digest, new_secret};
use super::signer::Signer;
use crate::clock::age;
use crate::config::store::{self, Stored};
use crate::text;

const MAX_GRANTS: usize = 32;
const CODE_LIFETIME: Duration = Duration::from_secs(5 * 60);
const IDLE_LIFETIME: Duration = Duration::from_secs(90 * 24 * 60 * 60);
/// A client that lost an answer, or asked twice at once, sends the same refresh token again within
/// this time.
const RETRY_TIME: Duration = Duration::from_secs(30);

/// The OAuth grants that the owner has given.
#[derive(Clone)]
pub struct OAuth {
    file: PathBuf,
}

/// What the owner is asked to allow.
#[derive(Clone)]
pub struct Consent {
    pub client_id: String,
    pub client_name: String,
    pub redirect_uri: String,
    pub challenge: String,
    pub resource: String,
}

/// A request for tokens, from a client that has authenticated.
pub struct Claim<'a> {
    pub client_id: &'a str,
    pub resource: &'a str,
    pub signer: &'a Signer,
}

/// What a client gets for a code or a refresh token.
pub struct Tokens {
    pub access: String,
    pub refresh: String,
}

#[derive(Default, Serialize, Deserialize)]
struct GrantStore {
    pairing: Option<Pairing>,
    grants: Vec<Grant>,
}

#[derive(Serialize, Deserialize)]
struct Grant {
    /// For `longarm revoke`.
    id: u64,
    description: String,
    client: String,
    resource: String,
    /// Access tokens name their grant by this digest.
    code: String,
    redirect_uri: String,
    challenge: String,
    renewed: Timestamp,
    /// Absent until the code is exchanged.
    refresh: Option<Refresh>,
}

/// A refresh token is `family.secret`, so an old one is known for a replay without a list of them
/// all.
#[derive(Serialize, Deserialize)]
struct Refresh {
    family: String,
    current: String,
    previous: Option<String>,
}

impl Stored for GrantStore {
    const VERSION: u32 = 1;
    const DURABLE: bool = true;
}

impl OAuth {
    pub fn new(state: &Path) -> Self {
        Self {
            file: state.join("oauth.json"),
        }
    }

    /// A new code for the consent page, in place of any other.
    pub fn pair(&self) -> io::Result<String> {
        let (pairing, code) = Pairing::new()?;
        self.update(|stored| stored.pairing = Some(pairing))?;
        Ok(code)
    }

    /// The authorization code, if `offered` is the owner's code. `new_id` numbers the grant.
    pub fn consent(
        &self,
        offered: &str,
        consent: Consent,
        new_id: impl FnOnce() -> io::Result<u64>,
    ) -> io::Result<Option<String>> {
        if !self.redeem_pairing(offered)? {
            return Ok(None);
        }
        let Consent {
            client_id,
            client_name,
            redirect_uri,
            challenge,
            resource,
        } = consent;
        let code = new_secret()?;
        let now = Timestamp::now();
        let address = text::one_line(&redirect_uri);
        let since = text::local_time(now, "%Y-%m-%d %H:%M");
        let grant = Grant {
            id: new_id()?,
            description: format!("OAuth access for \"{client_name}\" at {address}, since {since}"),
            client: digest(&client_id),
            resource,
            code: digest(&code),
            redirect_uri,
            challenge,
            renewed: now,
            refresh: None,
        };
        self.update(|stored| {
            stored.grants.retain(Grant::is_live);
            stored
                .grants
                .sort_by_key(|grant| std::cmp::Reverse(grant.renewed));
            stored.grants.truncate(MAX_GRANTS - 1);
            stored.grants.push(grant);
        })?;
        Ok(Some(code))
    }

    /// A code that is used a second time, with everything else right, may have been stolen, so its
    /// grant ends.
    pub fn exchange(
        &self,
        claim: &Claim<'_>,
        code: &str,
        verifier: &str,
        redirect_uri: Option<&str>,
    ) -> io::Result<Option<Tokens>> {
        let code = digest(code);
        let challenge =
            URL_SAFE_NO_PAD.encode(aws_lc_rs::digest::digest(&SHA256, verifier.as_bytes()));
        let is_meant = |grant: &Grant| {
            grant.code == code
                && grant.challenge == challenge
                && redirect_uri.is_none_or(|uri| uri == grant.redirect_uri)
        };
        let family = new_secret()?;
        let token = format!("{family}.{}", new_secret()?);
        self.renew(claim, is_meant, |grant| {
            if grant.refresh.is_some() {
                return None;
            }
            grant.refresh = Some(Refresh {
                family: digest(&family),
                current: digest(&token),
                previous: None,
            });
            grant.renewed = Timestamp::now();
            Some(token)
        })
    }

    /// The next token follows from the last, so a retry gets the answer that it missed. A replay
    /// ends the grant.
    pub fn refresh(&self, claim: &Claim<'_>, token: &str) -> io::Result<Option<Tokens>> {
        let family = token.split('.').next().unwrap_or_default();
        let offered = digest(token);
        let next = format!("{family}.{}", claim.signer.derive(token));
        let is_meant = |grant: &Grant| grant.is_of_family(token);
        self.renew(claim, is_meant, |grant| {
            let refresh = grant.refresh.as_mut()?;
            if refresh.current == offered {
                refresh.previous = Some(offered);
                grant.renewed = Timestamp::now();
            } else if refresh.previous != Some(offered) || age(grant.renewed) > RETRY_TIME {
                return None;
            }
            refresh.current = digest(&next);
            Some(next)
        })
    }

    /// Whether the grant that an access token names still stands.
    pub fn stands(&self, name: &str) -> io::Result<bool> {
        Ok(self.read()?.grants.iter().any(|grant| grant.code == name))
    }

    pub fn has_grants(&self) -> io::Result<bool> {
        Ok(!self.read()?.grants.is_empty())
    }

    /// The id and the description of each grant that has not expired.
    pub fn list(&self) -> io::Result<Vec<(u64, String)>> {
        let live = self.read()?.grants.into_iter().filter(Grant::is_live);
        Ok(live.map(|grant| (grant.id, grant.description)).collect())
    }

    /// Gives the description of the grant that ended.
    pub fn revoke(&self, id: u64) -> io::Result<Option<String>> {
        self.end(|grant| grant.id == id)
    }

    /// For a client that gives up its own grant, by a refresh token or by the name in an access
    /// token.
    pub fn surrender(&self, token: &str, name: Option<&str>) -> io::Result<()> {
        self.end(|grant| grant.is_of_family(token) || name == Some(&grant.code))
            .map(drop)
    }

    /// Works on a damaged file too.
    pub fn revoke_all(&self) -> io::Result<()> {
        let _lock = store::lock_beside(&self.file)?;
        store::write(&self.file, &GrantStore::default())
    }

    /// A guess causes a write only while there is a code to guess.
    fn redeem_pairing(&self, offered: &str) -> io::Result<bool> {
        if !self.read()?.pairing.as_ref().is_some_and(Pairing::is_open) {
            return Ok(false);
        }
        self.update(|stored| {
            let pairing = stored.pairing.as_mut();
            pairing.is_some_and(|pairing| pairing.redeem(offered))
        })
    }

    fn end(&self, is_meant: impl Fn(&Grant) -> bool) -> io::Result<Option<String>> {
        if !self.read()?.grants.iter().any(&is_meant) {
            return Ok(None);
        }
        self.update(|stored| {
            let index = stored.grants.iter().position(is_meant)?;
            Some(stored.grants.remove(index).description)
        })
    }

    /// `advance` gives the next refresh token, or nothing if the grant must end. A stranger's guess
    /// causes no write.
    fn renew(
        &self,
        claim: &Claim<'_>,
        is_meant: impl Fn(&Grant) -> bool,
        advance: impl FnOnce(&mut Grant) -> Option<String>,
    ) -> io::Result<Option<Tokens>> {
        let client = digest(claim.client_id);
        let is_meant = |grant: &Grant| {
            is_meant(grant)
                && grant.is_live()
                && grant.client == client
                && grant.resource == claim.resource
        };
        if !self.read()?.grants.iter().any(is_meant) {
            return Ok(None);
        }
        let renewed = self.update(|stored| {
            let index = stored.grants.iter().position(is_meant)?;
            let mut grant = stored.grants.remove(index);
            let refresh = advance(&mut grant)?;
            let name = grant.code.clone();
            stored.grants.push(grant);
            Some((name, refresh))
        })?;
        let Some((name, refresh)) = renewed else {
            return Ok(None);
        };
        let access = claim.signer.issue(name, claim.resource)?;
        Ok(Some(Tokens { access, refresh }))
    }

    fn read(&self) -> io::Result<GrantStore> {
        store::read(&self.file)
            .map(Option::unwrap_or_default)
            .map_err(|error| self.damaged(&error))
    }

    fn update<T>(&self, change: impl FnOnce(&mut GrantStore) -> T) -> io::Result<T> {
        store::update(&self.file, change).map_err(|error| self.damaged(&error))
    }

    fn damaged(&self, error: &io::Error) -> io::Error {
        io::Error::other(format!(
            "cannot use {} ({error}); restore it, or run `longarm owner reset`",
            self.file.display()
        ))
    }
}

impl Grant {
    fn is_live(&self) -> bool {
        let lifetime = match self.refresh {
            Some(_) => IDLE_LIFETIME,
            None => CODE_LIFETIME,
        };
        age(self.renewed) < lifetime
    }

    fn is_of_family(&self, token: &str) -> bool {
        let Some((family, _)) = token.split_once('.') else {
            return false;
        };
        let refresh = self.refresh.as_ref();
        refresh.is_some_and(|own| own.family == digest(family))
    }
}
