//! Reading a file that a person wrote, and saying where in it a mistake is.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde::de::DeserializeOwned;

use super::store;
use crate::text;

/// A settings file's text, without its byte order mark. A missing file is empty.
pub fn read_text(file: &Path) -> Result<String> {
    let bytes = store::unless_missing(std::fs::read(file))
        .with_context(|| format!("cannot read {}", file.display()))?;
    Ok(encoding_rs::UTF_8
        .decode(&bytes.unwrap_or_default())
        .0
        .into_owned())
}

/// Parses TOML. A mistake is reported with its line and the nearest valid word, and the line is not quoted.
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

pub fn line_at(source: &str, offset: usize) -> usize {
    source
        .bytes()
        .take(offset)
        .filter(|byte| *byte == b'\n')
        .count()
        + 1
}
