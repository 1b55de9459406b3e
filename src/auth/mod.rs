//! Who may come in from outside: the key in the URL, OAuth grants, the one subject bound as
//! owner, and the owner's devices.
//!
//! [`Owner`] holds the key, and binds the first ChatGPT user who calls with it. For OAuth, an
//! [`OAuthClient`] registers, the owner consents by typing a pairing code, and [`OAuth`] turns that
//! into a grant with a code and then refresh tokens. [`Signer`] makes and checks access tokens. The
//! HTTP routes are in `server/`. [`Devices`] holds the passkeys that open `/owner`, whose routes
//! are in `owner/remote/`.
//!
//! There is no task, thread or state in memory. Each request reads the files afresh, and changes
//! are made under a file lock, so that a command in another process acts at once.

mod client;
mod devices;
mod oauth;
mod owner;
mod pairing;
mod redirect;
mod secret;
mod signer;

pub use client::OAuthClient;
pub use devices::{Device, Devices, passkey_site};
pub use oauth::{Claim, Consent, OAuth, Tokens};
pub use owner::{Owner, Refusal};
pub use redirect::is_app_link;
pub use secret::{new_secret, same_secret};
pub use signer::{ACCESS_SECONDS, Signer};
