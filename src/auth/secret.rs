//! Making and comparing 256-bit secrets.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use subtle::ConstantTimeEq;

use crate::redact::KEY_PREFIX;

pub fn new_secret() -> std::io::Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(std::io::Error::other)?;
    Ok(encode(&bytes))
}

/// A secret as text, with the prefix by which logs recognise and hide it.
pub(super) fn encode(bytes: &[u8; 32]) -> String {
    format!("{KEY_PREFIX}{}", URL_SAFE_NO_PAD.encode(bytes))
}

/// What is stored in a secret's place.
pub(super) fn digest(secret: &str) -> String {
    blake3::hash(secret.as_bytes()).to_string()
}

/// Takes the same time wherever the two differ.
pub fn same_secret(offered: &str, expected: &str) -> bool {
    offered.as_bytes().ct_eq(expected.as_bytes()).into()
}
