//! The settings of ngrok's own agent, which may hold the owner's token.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::source::read_text;
use super::user_home;

/// Version 2 of the file has the token at its top, and version 3 under `agent`.
#[derive(Deserialize)]
struct NgrokConfig {
    authtoken: Option<String>,
    agent: Option<Box<NgrokConfig>>,
}

/// Everywhere that ngrok may keep its settings, on any system.
pub fn ngrok_config_files() -> Vec<PathBuf> {
    let home = user_home();
    let from_variable =
        |name: &str| std::env::var_os(name).map(|folder| Path::new(&folder).join("ngrok"));
    [
        from_variable("XDG_CONFIG_HOME"),
        from_variable("LOCALAPPDATA"),
        Some(home.join(".config/ngrok")),
        Some(home.join("Library/Application Support/ngrok")),
        Some(home.join(".ngrok2")),
    ]
    .into_iter()
    .flatten()
    .map(|folder| folder.join("ngrok.yml"))
    .collect()
}

/// The token that `ngrok config add-authtoken` saved.
pub fn token_from_ngrok_config() -> Option<String> {
    ngrok_config_files().iter().find_map(|file| {
        let source = read_text(file).ok().flatten()?;
        let config: NgrokConfig = yaml_serde::from_str(&source).ok()?;
        let agent_token = config.agent.and_then(|agent| agent.authtoken);
        agent_token.or(config.authtoken)
    })
}
