//! Reading a file that a person wrote, and saying where in it a mistake is.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde::de::DeserializeOwned;

use super::store;
use crate::text;

/// How much a file holds, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileState {
    Missing,
    /// Nothing but white space.
    Blank,
    Filled,
}

impl FileState {
    /// The state of a file that exists.
    pub fn of_text(text: &str) -> Self {
        let is_blank = |character: char| character.is_whitespace() || character == '\u{feff}';
        if text.chars().all(is_blank) {
            Self::Blank
        } else {
            Self::Filled
        }
    }
}

/// A settings file's text, if the file exists.
pub fn read_text(file: &Path) -> Result<Option<String>> {
    let bytes = store::unless_missing(std::fs::read(file))
        .with_context(|| format!("cannot read {}", file.display()))?;
    Ok(bytes.as_deref().map(decode_text))
}

/// Text in UTF-8, or in what its byte order mark says, without that mark.
pub fn decode_text(bytes: &[u8]) -> String {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    text.into_owned()
}

/// Parses TOML. A mistake is reported with its line and the nearest valid word, and the line is not
/// quoted.
pub fn parse_toml<T: DeserializeOwned>(source: &str, file: &Path) -> Result<T> {
    toml::from_str(source).map_err(|error| {
        let line = line_at(source, error.span().unwrap_or_default().start);
        anyhow!(
            "{}, line {line}: {}",
            file.display(),
            text::with_suggestion(error.message())
        )
    })
}

/// The number, from 1, of the line that holds the byte at `offset`.
pub fn line_at(source: &str, offset: usize) -> usize {
    let before = source.bytes().take(offset);
    before.filter(|byte| *byte == b'\n').count() + 1
}
