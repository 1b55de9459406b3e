//! `longarm credentials`.
//!
//! A secret is read from the terminal or standard input, and never from an argument.

use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};

use super::terminal::print;
use crate::config::{self, Home, Vault};

const SECRET_LIMIT: usize = 1000;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Ask for a tunnel's secret, or read it from standard input, and keep it
    Set { tunnel: Tunnel },
    /// Delete a tunnel's secret
    Forget { tunnel: Tunnel },
}

/// A tunnel that needs a secret.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Tunnel {
    Ngrok,
    Openai,
}

impl Tunnel {
    pub fn where_to_get_secret(self) -> &'static str {
        match self {
            Self::Ngrok => {
                "Your token is at https://dashboard.ngrok.com/get-started/your-authtoken."
            }
            Self::Openai => {
                "Make an API key with only Tunnels Read and Use at https://platform.openai.com."
            }
        }
    }

    pub fn secret_name(self) -> &'static str {
        match self {
            Self::Ngrok => config::NGROK_TOKEN,
            Self::Openai => config::OPENAI_KEY,
        }
    }
}

/// With no `command`, lists what is kept.
pub fn run(home: &Home, command: Option<Command>) -> Result<()> {
    let vault = Vault::new(&home.state);
    match command {
        Some(Command::Set { tunnel }) => {
            let name = tunnel.secret_name();
            let location = vault.set(name, &ask_secret(name)?)?;
            print(&format!(
                "{name} is kept in {location}. It applies from the next start."
            ))
        }
        Some(Command::Forget { tunnel }) => {
            let name = tunnel.secret_name();
            vault.forget(name)?;
            print(&format!("{name} is no longer kept."))
        }
        None => list(&vault),
    }
}

pub fn ask_secret(name: &str) -> Result<String> {
    let typed = if io::stdin().is_terminal() {
        dialoguer::Password::new()
            .with_prompt(format!("Paste {name}"))
            .interact()?
    } else {
        io::read_to_string(io::stdin())?
    };
    let secret = config::unquoted(&typed);
    let is_one_word = !secret.is_empty() && secret.bytes().all(|byte| byte.is_ascii_graphic());
    ensure!(
        is_one_word && secret.len() <= SECRET_LIMIT,
        "that is not a token or key, so nothing was kept; give it alone, with no spaces inside it"
    );
    Ok(secret.to_owned())
}

fn list(vault: &Vault) -> Result<()> {
    let kept = vault.list()?;
    if kept.is_empty() {
        return print("No credentials are kept.");
    }
    for (name, location) in kept {
        print(&format!("{name} is kept in {location}."))?;
    }
    Ok(())
}
