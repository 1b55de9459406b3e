//! Changing `config.toml`, leaving all else in it as the owner wrote it.

use std::path::Path;

use anyhow::{Context, Result};
use toml_edit::DocumentMut;

use super::source::read_text;
use super::variables::key_of;
use super::{Home, store};

/// Each setting is named by its variable. The file is replaced whole or not at all.
pub fn save_settings(home: &Home, changes: &[(&str, String)]) -> Result<()> {
    edit_config(home, |document| {
        for (variable, text) in changes {
            let entry = &mut document[&key_of(variable)];
            let mut value = toml_edit::Value::from(text);
            // The decor is the comment and the spaces around a value.
            if let Some(old) = entry.as_value() {
                value.decor_mut().clone_from(old.decor());
            }
            *entry = value.into();
        }
        Ok(())
    })
}

/// Nothing is written if `change` fails.
pub(super) fn edit_config(
    home: &Home,
    change: impl FnOnce(&mut DocumentMut) -> Result<()>,
) -> Result<()> {
    let link = home.config.join("config.toml");
    let file = dunce::canonicalize(&link).unwrap_or(link);
    edit(&file, change).with_context(|| format!("cannot change {}", file.display()))
}

fn edit(file: &Path, change: impl FnOnce(&mut DocumentMut) -> Result<()>) -> Result<()> {
    let source = read_text(file)?.unwrap_or_default();
    let mut document: DocumentMut = source.parse()?;
    document.entry("version").or_insert(toml_edit::value(1));
    change(&mut document)?;
    let mut edited = document.to_string().replace("\r\n", "\n");
    if source.contains("\r\n") {
        edited = edited.replace('\n', "\r\n");
    }
    Ok(store::replace(file, edited.as_bytes())?)
}
