//! `longarm credentials`. A secret is read from the terminal or standard input, and never from an argument.

use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};

use super::print;
use crate::config::{self, Home, Vault};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Ask for a tunnel's secret, or read it from standard input, and keep it
    Set { tunnel: Tunnel },
    /// Delete a tunnel's secret
    Forget { tunnel: Tunnel },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Tunnel {
    Ngrok,
    Openai,
}

impl Tunnel {
    pub fn where_to_get_it(self) -> &'static str {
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

pub fn run(home: &Home, command: Option<Command>) -> Result<()> {
    let vault = Vault::new(&home.state);
    match command {
        Some(Command::Set { tunnel }) => {
            let name = tunnel.secret_name();
            print(&format!(
                "{name} is kept in {}. It applies from the next start.",
                vault.set(name, &ask_secret(name)?)?
            ))
        }
        Some(Command::Forget { tunnel }) => {
            vault.forget(tunnel.secret_name())?;
            print(&format!("{} is no longer kept.", tunnel.secret_name()))
        }
        None => match vault.list()? {
            all if all.is_empty() => print("No credentials are kept."),
            all => all
                .iter()
                .try_for_each(|(name, place)| print(&format!("{name} is kept in {place}."))),
        },
    }
}

pub fn ask_secret(name: &str) -> Result<String> {
    let typed = match io::stdin().is_terminal() {
        true => dialoguer::Password::new()
            .with_prompt(format!("Paste {name}"))
            .interact()?,
        false => io::read_to_string(io::stdin())?,
    };
    let secret = config::unquoted(&typed);
    let is_whole = !secret.is_empty()
        && secret.len() <= 1000
        && secret.bytes().all(|byte| byte.is_ascii_graphic());
    ensure!(
        is_whole,
        "that is not a token or key, so nothing was kept; give it alone, with no spaces inside it"
    );
    Ok(secret.to_owned())
}
