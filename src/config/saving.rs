//! Changing `config.toml`, leaving all else in it as the owner wrote it.

use std::path::Path;

use anyhow::{Context, Result};
use toml_edit::DocumentMut;

use super::layers::key_of;
use super::source::read_text;
use super::{Home, store};

/// Each setting is named by its variable. The file is replaced whole or not at all.
pub fn save_settings(home: &Home, changes: &[(&str, String)]) -> Result<()> {
    let link = home.config.join("config.toml");
    let file = dunce::canonicalize(&link).unwrap_or(link);
    let save = |file: &Path| -> Result<()> {
        let source = read_text(file)?;
        let mut document: DocumentMut = source.parse()?;
        document.entry("version").or_insert(toml_edit::value(1));
        for (variable, text) in changes {
            let (entry, mut value) = (
                &mut document[&key_of(variable)],
                toml_edit::Value::from(text),
            );
            if let Some(old) = entry.as_value() {
                value.decor_mut().clone_from(old.decor());
            }
            *entry = value.into();
        }
        let line_end = if source.contains("\r\n") {
            "\r\n"
        } else {
            "\n"
        };
        Ok(store::replace(
            file,
            document
                .to_string()
                .replace("\r\n", "\n")
                .replace('\n', line_end)
                .as_bytes(),
        )?)
    };
    save(&file).with_context(|| format!("cannot change {}", file.display()))
}
