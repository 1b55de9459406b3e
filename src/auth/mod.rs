//! Who may come in from outside: the key in the URL, and the one subject bound as owner.

mod owner;
mod secret;

pub use owner::{Owner, Refusal};
pub use secret::{KEY_LENGTH, KEY_PREFIX, new_secret, same_secret};
