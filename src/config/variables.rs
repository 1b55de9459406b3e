//! The names of the settings, as variables and as keys of `config.toml`.

use std::collections::BTreeMap;
use std::ffi::OsString;

pub const NGROK_TOKEN: &str = "NGROK_AUTHTOKEN";
pub const OPENAI_KEY: &str = "LONGARM_OPENAI_TUNNEL_KEY";
/// At ntfy, whoever knows a topic's address can read it and post to it.
pub const SECRETS: [&str; 3] = [NGROK_TOKEN, OPENAI_KEY, "LONGARM_NOTIFY_URL"];

/// Every setting, by its variable. Its key in `config.toml` is the same in lower case, without
/// `LONGARM_`.
pub const VARIABLES: [&str; 28] = [
    "LONGARM_WORKSPACE",
    "LONGARM_PORT",
    "LONGARM_POLICY",
    "LONGARM_TUNNEL",
    "LONGARM_PROXY_PORT",
    "LONGARM_PUBLIC_URL",
    "LONGARM_URL_KEY",
    "LONGARM_OAUTH_DOCUMENTS",
    "LONGARM_NOTIFY_URL",
    "LONGARM_LOG",
    "LONGARM_KEEP_AWAKE",
    "LONGARM_CARD",
    "LONGARM_SHELL",
    "LONGARM_MAX_WAIT_MS",
    "LONGARM_CHROME",
    "LONGARM_BROWSER_IDLE_MS",
    "LONGARM_CHATGPT_URL",
    "LONGARM_CHATGPT_CDP",
    "LONGARM_CHATGPT_PROFILE",
    "LONGARM_CHATGPT_PACE_MS",
    "LONGARM_OPENAI_TUNNEL_ID",
    OPENAI_KEY,
    "LONGARM_OPENAI_ORGANIZATION",
    "LONGARM_OPENAI_BASE_URL",
    "LONGARM_NGROK_POLICY",
    "LONGARM_NGROK_SERVER",
    NGROK_TOKEN,
    "NGROK_URL",
];

pub fn key_of(variable: &str) -> String {
    variable.trim_start_matches("LONGARM_").to_lowercase()
}

/// The setting of exactly this name.
pub fn known_variable(name: &str) -> Option<&'static str> {
    VARIABLES.into_iter().find(|known| *known == name)
}

/// The setting that `name` is likely a misspelling of.
pub fn misspelt_variable(name: &str) -> Option<&'static str> {
    if name == "LONGARM_HOME" {
        return None;
    }
    VARIABLES.into_iter().find(|known| {
        // Two typos would turn a name of three letters into any other.
        let typos = if key_of(known).len() > 3 { 2 } else { 1 };
        strsim::damerau_levenshtein(name, known) <= typos
    })
}

/// The settings that this process's environment sets.
pub fn variables_in_use() -> Vec<&'static str> {
    VARIABLES
        .into_iter()
        .filter(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()))
        .collect()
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
    name.starts_with("LONGARM_") || name == NGROK_TOKEN
}
