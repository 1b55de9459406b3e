//! One setting as it was written, and reading it as a path, a number or an address.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use url::Url;

use super::expand_tilde;
use crate::text;

/// The text of one setting, and where it was set.
#[derive(Clone)]
pub struct Value {
    pub text: String,
    /// Where it was set, for error messages.
    pub origin: String,
    /// What a relative path starts from: the file's folder, or the current one for a variable.
    pub base: PathBuf,
}

impl Value {
    /// A value from no file, such as a flag's.
    pub(super) fn given(origin: &str, text: &str) -> Self {
        Self {
            text: text.to_owned(),
            origin: origin.to_owned(),
            base: PathBuf::new(),
        }
    }

    pub fn path(&self) -> PathBuf {
        self.base.join(expand_tilde(Path::new(&self.text)))
    }

    pub fn parse<T: FromStr>(&self, expected: &str) -> Result<T> {
        self.text
            .parse()
            .map_err(|_| anyhow!(self.complaint(expected, &[])))
    }

    /// A bare name is looked for on PATH.
    pub fn program(&self) -> PathBuf {
        if self.text.contains(['/', '\\']) {
            self.path()
        } else {
            PathBuf::from(&self.text)
        }
    }

    pub fn time(&self) -> Result<Duration> {
        let milliseconds: u32 = self.parse("a number of milliseconds")?;
        Ok(Duration::from_millis(milliseconds.into()))
    }

    /// A bare host means HTTPS. Plain HTTP is for loopback only.
    pub fn url(&self) -> Result<Url> {
        let scheme = if self.text.contains("://") {
            ""
        } else {
            "https://"
        };
        Url::parse(&format!("{scheme}{}", self.text))
            .ok()
            .filter(is_secure)
            .with_context(|| {
                self.complaint("an https:// address (http:// is for loopback only)", &[])
            })
    }

    /// Says that the value is not as `expected`, and suggests the nearest of `words`.
    pub fn complaint(&self, expected: &str, words: &[&str]) -> String {
        let suggestion = text::suggestion(&self.text, words.iter().copied());
        format!(
            "{} is `{}`, but must be {expected}.{suggestion}",
            self.origin,
            text::one_line(&self.text)
        )
    }
}

/// HTTPS, or plain HTTP on loopback.
pub fn is_secure(url: &Url) -> bool {
    match (url.scheme(), url.host()) {
        ("https", Some(_)) | ("http", Some(url::Host::Domain("localhost"))) => true,
        ("http", Some(url::Host::Ipv4(address))) => address.is_loopback(),
        ("http", Some(url::Host::Ipv6(address))) => address.is_loopback(),
        _ => false,
    }
}

/// Without the spaces and quotes that come along when text is pasted.
pub fn unquoted(text: &str) -> &str {
    text.trim_matches(|character: char| {
        character.is_whitespace() || "\"'“”‘’\u{feff}".contains(character)
    })
}
