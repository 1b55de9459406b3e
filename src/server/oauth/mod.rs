//! The OAuth 2.1 authorization server, as the MCP specification has it.
//!
//! 1. A client finds the endpoints in `metadata.rs`.
//! 2. It gets an id from `registration.rs`, or uses the URL of its own description as its id, which
//!    `documents.rs` fetches.
//! 3. It sends the owner to the page in `consent.rs`, whose request `authorization.rs` checks. The
//!    owner enters a code from `longarm pair`.
//! 4. It trades the resulting authorization code for tokens in `token.rs`.
//!
//! `auth/` stores the grants. The routes read and write that store directly, so they all run inside
//! `may_block`. No task is started here, and the only lock guards the cache of descriptions.

mod authority;
mod authorization;
mod consent;
mod documents;
mod error;
mod metadata;
mod registration;
mod routes;
mod token;

pub use self::authority::{Authority, Issuer};
pub use self::routes::router;
