//! Where a setting comes from: a variable, then `.env`, then `config.toml`. Never the workspace.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use url::Url;

use super::Home;
use super::endpoints::is_endpoint_table;
use super::source::{FileState, line_at, parse_toml, read_text};
use super::value::Value;
use super::variables::{SECRETS, VARIABLES, key_of, known_variable, misspelt_variable};
use crate::text;

/// The settings that are set, each by the highest layer that sets it.
pub struct Layers {
    values: BTreeMap<&'static str, Value>,
    /// The files that were looked for, and what each held.
    pub files: BTreeMap<PathBuf, FileState>,
}

impl Layers {
    pub fn read(home: &Home, env_file: Option<&Path>) -> Result<Self> {
        let mut layers = Self::read_files(home, env_file)?;
        layers.add_environment()?;
        Ok(layers)
    }

    fn read_files(home: &Home, env_file: Option<&Path>) -> Result<Self> {
        let toml_file = home.config.join("config.toml");
        let env_file = match env_file {
            Some(file) => dunce::canonicalize(file).with_context(|| {
                format!(
                    "cannot open {}; check the path after --env-file",
                    file.display()
                )
            })?,
            None => home.config.join(".env"),
        };
        let mut layers = Self {
            values: BTreeMap::new(),
            files: BTreeMap::new(),
        };
        layers.add_toml(&toml_file)?;
        layers.add_env_file(&env_file)?;
        Ok(layers)
    }

    pub fn get(&self, variable: &str) -> Option<&Value> {
        self.values.get(variable)
    }

    pub fn time(&self, variable: &str, default_milliseconds: u64) -> Result<Duration> {
        match self.get(variable) {
            Some(value) => value.time(),
            None => Ok(Duration::from_millis(default_milliseconds)),
        }
    }

    pub fn url(&self, variable: &str) -> Result<Option<Url>> {
        self.get(variable).map(Value::url).transpose()
    }

    pub fn secrets(&self) -> Vec<String> {
        SECRETS
            .iter()
            .filter_map(|name| Some(self.get(name)?.text.clone()))
            .collect()
    }

    /// A setting that is on unless it is turned off.
    pub fn switch(&self, variable: &str) -> Result<bool> {
        let Some(value) = self.get(variable) else {
            return Ok(true);
        };
        match value.text.as_str() {
            "on" => Ok(true),
            "off" => Ok(false),
            _ => bail!(value.complaint("on or off", &[])),
        }
    }

    /// An empty value sets nothing.
    fn set(&mut self, variable: &'static str, text: &str, origin: String, file: Option<&Path>) {
        let text = super::unquoted(text).to_owned();
        if text.is_empty() {
            return;
        }
        let base = file
            .and_then(Path::parent)
            .unwrap_or(Path::new(""))
            .to_owned();
        self.values.insert(variable, Value { text, origin, base });
    }

    /// The text of a file, which is empty if the file is missing.
    fn read_file(&mut self, file: &Path) -> Result<String> {
        let text = read_text(file)?;
        let state = text
            .as_deref()
            .map_or(FileState::Missing, FileState::of_text);
        self.files.insert(file.to_owned(), state);
        Ok(text.unwrap_or_default())
    }

    fn add_toml(&mut self, file: &Path) -> Result<()> {
        let source = self.read_file(file)?;
        let table: BTreeMap<toml::Spanned<String>, toml::Value> = parse_toml(&source, file)?;
        let keys = VARIABLES.map(key_of);
        for (key, value) in table {
            let line = line_at(&source, key.span().start);
            let location = format!("{}, line {line}", file.display());
            let key = key.into_inner();
            if is_endpoint_table(&key) {
                continue;
            }
            let text = match value {
                toml::Value::String(text) => text,
                toml::Value::Integer(number) => number.to_string(),
                other => bail!(
                    "{location}: `{key}` takes text or a number, not this {}",
                    other.type_str()
                ),
            };
            if key == "version" {
                ensure!(
                    text == "1",
                    "{location}: version {text} needs a newer Longarm"
                );
                continue;
            }
            let Some(index) = keys.iter().position(|known| *known == key) else {
                bail!(
                    "{location}: unknown setting `{key}`.{} The settings are {}.",
                    text::suggestion(&key, keys.iter().map(String::as_str)),
                    keys.join(", ")
                );
            };
            let origin = format!("{location}: `{key}`");
            self.set(VARIABLES[index], &text, origin, Some(file));
        }
        Ok(())
    }

    fn add_env_file(&mut self, file: &Path) -> Result<()> {
        let source = self.read_file(file)?;
        let location_of = |part: &str| {
            let line = source
                .lines()
                .position(|line| !line.starts_with('#') && line.contains(part.trim()));
            format!("{}, line {}", file.display(), line.unwrap_or_default() + 1)
        };
        for pair in dotenvy::from_read_iter(source.as_bytes()) {
            // The parser's own message quotes the line, which may hold a secret.
            let (name, text) = pair.map_err(|error| match error {
                dotenvy::Error::LineParse(part, _) => anyhow!(
                    "{}: expected NAME=value, with quotes round a value that has spaces",
                    location_of(part.lines().next().unwrap_or_default())
                ),
                other => anyhow!("cannot read {}: {other}", file.display()),
            })?;
            if let Some(variable) = known_variable(&name) {
                let origin = format!("{}: {name}", location_of(&name));
                self.set(variable, &text, origin, Some(file));
            } else if name.starts_with("LONGARM_") || misspelt_variable(&name).is_some() {
                bail!(
                    "{}: unknown setting {name}.{} Correct or remove it.",
                    location_of(&name),
                    text::suggestion(&name, VARIABLES)
                );
            }
        }
        Ok(())
    }

    fn add_environment(&mut self) -> Result<()> {
        for (name, text) in std::env::vars_os() {
            let name = name.to_string_lossy();
            if let Some(variable) = known_variable(&name) {
                self.set(variable, &text.to_string_lossy(), variable.to_owned(), None);
            } else if name.starts_with("LONGARM_")
                && let Some(meant) = misspelt_variable(&name)
            {
                bail!("unknown variable {name}. Did you mean {meant}? Correct or unset it.");
            }
        }
        Ok(())
    }
}

/// What the files set, by variable.
pub fn saved_settings(home: &Home) -> Result<BTreeMap<&'static str, Value>> {
    Ok(Layers::read_files(home, None)?.values)
}

/// A line for each setting that is set, with where it was, and without secrets.
pub fn describe_settings(home: &Home) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for (variable, value) in Layers::read(home, None)?.values {
        let shown = match Url::parse(&value.text) {
            _ if SECRETS.contains(&variable) => "[secret]".to_owned(),
            // An address may carry a password or a token.
            Ok(url) if url.has_host() => url.origin().ascii_serialization(),
            _ => value.text,
        };
        lines.push(format!("{} = {shown}", value.origin));
    }
    lines.sort();
    Ok(lines)
}

/// The tunnels' secrets that a variable or a file holds, if the settings can be read.
pub fn written_secrets(home: &Home) -> Vec<String> {
    Layers::read(home, None)
        .map(|layers| layers.secrets())
        .unwrap_or_default()
}

/// The workspace that a variable or a file names, if the settings can be read.
pub fn chosen_workspace(home: &Home) -> Option<PathBuf> {
    Layers::read(home, None)
        .ok()?
        .get("LONGARM_WORKSPACE")
        .map(Value::path)
}
