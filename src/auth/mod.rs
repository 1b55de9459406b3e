//! Who may come in from outside: the key in the URL, OAuth grants, and the one subject bound as owner.

mod client;
mod oauth;
mod owner;
mod pairing;
mod redirect;
mod secret;
mod signer;

pub use client::OAuthClient;
pub use oauth::{Claim, Consent, OAuth, Tokens};
pub use owner::{Owner, Refusal};
pub use redirect::is_app_link;
pub use secret::{new_secret, same_secret};
pub use signer::{ACCESS_SECONDS, Signer};
