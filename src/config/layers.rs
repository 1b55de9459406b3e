//! Where a setting comes from: a variable, then `.env`, then `config.toml`. Never the workspace.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use url::Url;

use super::Home;
use super::source::{line_at, parse_toml, read_text};
use super::value::Value;
use crate::text;

/// Every setting, by its variable. Its key in `config.toml` is the same in lower case, without `LONGARM_`.
const VARIABLES: [&str; 26] = [
    "LONGARM_WORKSPACE",
    "LONGARM_PORT",
    "LONGARM_POLICY",
    "LONGARM_TUNNEL",
    "LONGARM_PROXY_PORT",
    "LONGARM_PUBLIC_URL",
    "LONGARM_URL_KEY",
    "LONGARM_OAUTH_DOCUMENTS",
    "LONGARM_LOG",
    "LONGARM_KEEP_AWAKE",
    "LONGARM_SHELL",
    "LONGARM_MAX_WAIT_MS",
    "LONGARM_CHROME",
    "LONGARM_BROWSER_IDLE_MS",
    "LONGARM_CHATGPT_URL",
    "LONGARM_CHATGPT_CDP",
    "LONGARM_CHATGPT_PROFILE",
    "LONGARM_CHATGPT_PACE_MS",
    "LONGARM_OPENAI_TUNNEL_ID",
    "LONGARM_OPENAI_TUNNEL_KEY",
    "LONGARM_OPENAI_ORGANIZATION",
    "LONGARM_OPENAI_BASE_URL",
    "LONGARM_NGROK_POLICY",
    "LONGARM_NGROK_SERVER",
    "NGROK_AUTHTOKEN",
    "NGROK_URL",
];

const SECRETS: [&str; 2] = [super::NGROK_TOKEN, super::OPENAI_KEY];

pub struct Layers {
    values: BTreeMap<&'static str, Value>,
    /// The files that were looked for, whether or not they exist.
    pub files: Vec<PathBuf>,
}

impl Layers {
    pub fn read(home: &Home, env_file: Option<&Path>) -> Result<Self> {
        let mut layers = Self::read_files(home, env_file)?;
        layers.add_environment().map(|()| layers)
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
            files: vec![toml_file.clone(), env_file.clone()],
        };
        layers.add_toml(&toml_file)?;
        layers.add_env_file(&env_file)?;
        Ok(layers)
    }

    pub fn get(&self, variable: &str) -> Option<&Value> {
        self.values.get(variable)
    }

    pub fn time(&self, variable: &str, usual_milliseconds: u64) -> Result<Duration> {
        self.get(variable)
            .map_or(Ok(Duration::from_millis(usual_milliseconds)), Value::time)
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
        match self.get(variable) {
            Some(value) if !["on", "off"].contains(&value.text.as_str()) => {
                bail!(value.complaint("on or off", &[]))
            }
            value => Ok(value.is_none_or(|value| value.text == "on")),
        }
    }

    fn set(&mut self, variable: &'static str, text: &str, origin: String, file: Option<&Path>) {
        let text = super::unquoted(text).to_owned();
        if !text.is_empty() {
            let base = file
                .and_then(Path::parent)
                .unwrap_or(Path::new(""))
                .to_owned();
            self.values.insert(variable, Value { text, origin, base });
        }
    }

    fn add_toml(&mut self, file: &Path) -> Result<()> {
        let source = read_text(file)?;
        let table: BTreeMap<toml::Spanned<String>, toml::Value> = parse_toml(&source, file)?;
        let keys = VARIABLES.map(key_of);
        for (key, value) in table {
            let place = format!(
                "{}, line {}",
                file.display(),
                line_at(&source, key.span().start)
            );
            let key = key.into_inner();
            let text = match value {
                toml::Value::String(text) => text,
                toml::Value::Integer(number) => number.to_string(),
                other => bail!(
                    "{place}: `{key}` takes text or a number, not this {}",
                    other.type_str()
                ),
            };
            match keys.iter().position(|known| *known == key) {
                Some(index) => self.set(
                    VARIABLES[index],
                    &text,
                    format!("{place}: `{key}`"),
                    Some(file),
                ),
                None if key == "version" && text == "1" => {}
                None if key == "version" => bail!("{place}: version {text} needs a newer Longarm"),
                None => bail!(
                    "{place}: unknown setting `{key}`.{} The settings are {}.",
                    text::suggestion(&key, keys.iter().map(String::as_str)),
                    keys.join(", ")
                ),
            }
        }
        Ok(())
    }

    fn add_env_file(&mut self, file: &Path) -> Result<()> {
        let source = read_text(file)?;
        let place_of = |part: &str| {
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
                    place_of(part.lines().next().unwrap_or_default())
                ),
                other => anyhow!("cannot read {}: {other}", file.display()),
            })?;
            match VARIABLES.into_iter().find(|known| *known == name) {
                Some(variable) => self.set(
                    variable,
                    &text,
                    format!("{}: {name}", place_of(&name)),
                    Some(file),
                ),
                None if name.starts_with("LONGARM_") || slip_for(&name).is_some() => bail!(
                    "{}: unknown setting {name}.{} Correct or remove it.",
                    place_of(&name),
                    text::suggestion(&name, VARIABLES)
                ),
                None => {}
            }
        }
        Ok(())
    }

    fn add_environment(&mut self) -> Result<()> {
        for (name, text) in std::env::vars_os() {
            let name = name.to_string_lossy();
            if let Some(variable) = VARIABLES.into_iter().find(|known| *known == name) {
                self.set(variable, &text.to_string_lossy(), variable.to_owned(), None);
            } else if let Some(meant) = slip_for(&name).filter(|_| name.starts_with("LONGARM_")) {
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
    let describe = |(variable, value): (&str, Value)| {
        // An address may carry a password or a token.
        let origin_only = Url::parse(&value.text)
            .ok()
            .filter(Url::has_host)
            .map(|url| url.origin().ascii_serialization());
        let is_secret = SECRETS.contains(&variable);
        let shown = if is_secret {
            "[secret]".to_owned()
        } else {
            origin_only.unwrap_or(value.text)
        };
        format!("{} = {shown}", value.origin)
    };
    let mut lines: Vec<String> = Layers::read(home, None)?
        .values
        .into_iter()
        .map(describe)
        .collect();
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

/// The settings that this process's environment sets.
pub fn variables_in_use() -> Vec<&'static str> {
    VARIABLES
        .into_iter()
        .filter(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()))
        .collect()
}

pub(super) fn key_of(variable: &str) -> String {
    variable.trim_start_matches("LONGARM_").to_lowercase()
}

/// Longarm's own environment, less its settings and secrets.
pub fn owner_environment() -> BTreeMap<OsString, OsString> {
    std::env::vars_os()
        .filter(|(name, _)| !is_own_variable(&name.to_string_lossy()))
        .collect()
}

/// Whether a variable is one of Longarm's settings or secrets, which no child process inherits.
fn is_own_variable(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    name.starts_with("LONGARM_") || name == "NGROK_AUTHTOKEN"
}

fn slip_for(name: &str) -> Option<&'static str> {
    // Two slips would turn a name of three letters into any other.
    let slips = |known: &str| if key_of(known).len() > 3 { 2 } else { 1 };
    let is_near = |known: &&str| strsim::damerau_levenshtein(name, known) <= slips(known);
    VARIABLES
        .into_iter()
        .find(is_near)
        .filter(|_| name != "LONGARM_HOME")
}
