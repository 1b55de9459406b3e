//! Working out what setup will save, checking it, and saving it.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::current::CurrentSettings;
use super::options::Options;
use super::questions::ask_yes_or_no;
use crate::cli::context::CliContext;
use crate::cli::credentials::{Tunnel, ask_secret};
use crate::cli::terminal::print;
use crate::config::{self, Flags, Home, PolicyChoice, Vault};

/// Settings that have been checked, and are not yet saved.
pub struct SetupPlan {
    pub workspace: PathBuf,
    pub policy: PolicyChoice,
    /// The variable and the text of each setting to save.
    changes: Vec<(&'static str, String)>,
    /// The name that the tunnel's secret is kept under.
    secret_name: &'static str,
    new_secret: Option<String>,
}

impl SetupPlan {
    /// May ask for the tunnel's secret.
    pub fn new(context: &CliContext, options: &Options, current: &CurrentSettings) -> Result<Self> {
        // The tunnel is left out, since its secret may not be saved yet.
        let settings = context.usable_settings(&Flags {
            workspace: options.workspace.clone(),
            policy: options.policy.clone(),
            tunnel: Some("none".to_owned()),
            ..Flags::default()
        })?;
        let given_or_current =
            |given: &Option<String>, variable: &str| given.clone().or(current.get(variable));
        let ngrok_url = given_or_current(&options.ngrok_url, "NGROK_URL");
        let tunnel_id = given_or_current(&options.tunnel_id, "LONGARM_OPENAI_TUNNEL_ID");
        let choice = given_or_current(&options.tunnel, "LONGARM_TUNNEL");
        let choice = choice.as_deref().unwrap_or("auto");
        let tunnel = match choice {
            "openai" => Tunnel::Openai,
            "auto" if tunnel_id.is_some() => Tunnel::Openai,
            _ => Tunnel::Ngrok,
        };
        let new_secret = new_secret(&context.home, options, tunnel, choice)?;
        ensure!(
            choice != "openai" || tunnel_id.is_some(),
            "OpenAI's tunnel needs its id; add --tunnel-id"
        );

        let workspace = settings.workspace.display().to_string();
        let policy = match &settings.policy {
            PolicyChoice::Preset(name) => (*name).to_owned(),
            PolicyChoice::File(file) => file.display().to_string(),
        };
        let mut changes = vec![
            ("LONGARM_WORKSPACE", workspace),
            ("LONGARM_POLICY", policy),
            ("LONGARM_TUNNEL", choice.to_owned()),
        ];
        if let Some(url) = ngrok_url {
            changes.push(("NGROK_URL", config::unquoted(&url).to_owned()));
        }
        if let Some(id) = tunnel_id {
            changes.push(("LONGARM_OPENAI_TUNNEL_ID", config::unquoted(&id).to_owned()));
        }
        config::check_tunnel_settings(&changes)?;
        Ok(Self {
            workspace: settings.workspace,
            policy: settings.policy,
            changes,
            secret_name: tunnel.secret_name(),
            new_secret,
        })
    }

    pub fn save(&self, home: &Home) -> Result<()> {
        if let Some(secret) = &self.new_secret {
            let name = self.secret_name;
            let location = Vault::new(&home.state).set(name, secret)?;
            print(&format!("{name} is kept in {location}."))?;
        }
        config::save_settings(home, &self.changes)?;
        print(&format!(
            "The settings are saved in {}.",
            home.config.join("config.toml").display()
        ))?;
        self.warn_of_overrides(home)
    }

    /// A `.env` file comes before what was just saved.
    fn warn_of_overrides(&self, home: &Home) -> Result<()> {
        let vault = Vault::new(&home.state);
        for (variable, in_force) in config::saved_settings(home)? {
            let overrides_setting = self
                .changes
                .iter()
                .any(|(changed, text)| *changed == variable && *text != in_force.text);
            let overrides_secret = variable == self.secret_name && vault.has(variable);
            if overrides_setting || overrides_secret {
                print(&format!(
                    "{} still comes first. Remove it for the new value to apply.",
                    in_force.origin
                ))?;
            }
        }
        Ok(())
    }
}

/// A secret to keep for `tunnel`, if there is a new one. `choice` is the value of `--tunnel`.
fn new_secret(
    home: &Home,
    options: &Options,
    tunnel: Tunnel,
    choice: &str,
) -> Result<Option<String>> {
    if choice == "none" {
        return Ok(None);
    }
    let name = tunnel.secret_name();
    if options.secret_stdin {
        return Ok(Some(ask_secret(name)?));
    }
    if let Ok(variable) = std::env::var(name) {
        let secret = config::unquoted(&variable);
        if !secret.is_empty() {
            return Ok(Some(secret.to_owned()));
        }
    }
    let is_saved = config::has_secret(home, name)?;
    if !options.is_interactive() {
        ensure!(
            is_saved || choice == "auto",
            "the {choice} tunnel needs {name}; set that variable, or add --secret-stdin"
        );
        return Ok(None);
    }
    if is_saved && ask_yes_or_no(&format!("Keep the saved {name}?"), true)? {
        return Ok(None);
    }
    print(tunnel.where_to_get_secret())?;
    Ok(Some(ask_secret(name)?))
}
