//! `longarm mcp` and `longarm machine`: the owner's other MCP servers and machines.
//!
//! These only edit `config.toml`, which a running server reads at each use. `sources.rs` reads
//! other clients' settings, and `import.rs` offers what it finds.

mod import;
mod sources;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use url::Url;

use super::context::CliContext;
use super::terminal::print;
use crate::config::{Endpoint, EndpointKind, Flags, Home, Settings};

// Doc comments on these enums themselves would be help text.
#[derive(clap::Subcommand)]
pub enum McpCommand {
    /// Add a server by its command or its address, or replace the one of that name
    Add {
        name: String,
        /// A variable for the command. A bare KEY takes its value from this terminal
        #[arg(short, long, value_name = "KEY=VALUE", conflicts_with = "url")]
        env: Vec<String>,
        /// A Streamable HTTP address
        #[arg(long, conflicts_with = "command")]
        url: Option<String>,
        /// Sent with each request
        #[arg(long, value_name = "NAME: VALUE", conflicts_with = "command")]
        header: Vec<String>,
        #[arg(last = true, required_unless_present = "url")]
        command: Vec<String>,
    },
    /// List the servers, without their credentials
    List,
    /// Remove a server
    Remove { name: String },
    /// Offer the servers in Claude Code's, Codex's and Cursor's settings
    Import {
        /// Add these, and no others
        names: Vec<String>,
        /// Add all without asking, except those from a project's files or with a caution
        #[arg(long)]
        yes: bool,
    },
}

#[derive(clap::Subcommand)]
pub enum MachineCommand {
    /// Add a machine, or replace the one of that name
    Add {
        name: String,
        /// Runs `longarm stdio` there, usually as `ssh HOST longarm stdio`
        #[arg(last = true, required = true)]
        command: Vec<String>,
    },
    /// List the machines
    List,
    /// Remove a machine. Calls of chats that are on it then fail
    Remove { name: String },
}

pub fn run_machine(home: &Home, command: MachineCommand) -> Result<()> {
    let kind = EndpointKind::Machine;
    match command {
        MachineCommand::Add { name, command } => {
            let endpoint = Endpoint {
                cwd: folder_for(&command),
                command,
                ..Endpoint::default()
            };
            add(home, kind, &name, &endpoint)
        }
        MachineCommand::List => list(home, kind),
        MachineCommand::Remove { name } => remove(home, kind, &name),
    }
}

pub async fn run_mcp(context: &CliContext, command: McpCommand) -> Result<()> {
    let kind = EndpointKind::Server;
    match command {
        McpCommand::Add {
            name,
            env,
            url,
            header,
            command,
        } => {
            let endpoint = Endpoint {
                cwd: folder_for(&command),
                command,
                env: parse_variables(&env)?,
                url,
                headers: parse_headers(&header)?,
                idle_ms: None,
            };
            ensure!(
                !is_among(&endpoint, &own_addresses(context).await),
                "that address is this Longarm's own"
            );
            add(&context.home, kind, &name, &endpoint)
        }
        McpCommand::List => list(&context.home, kind),
        McpCommand::Remove { name } => remove(&context.home, kind, &name),
        McpCommand::Import { names, yes } => import::import(context, &names, yes).await,
    }
}

fn add(home: &Home, kind: EndpointKind, name: &str, endpoint: &Endpoint) -> Result<()> {
    endpoint.check(kind, name)?;
    let is_replaced = kind.load(home).is_ok_and(|all| all.contains_key(name));
    kind.save(home, name, endpoint)?;
    let verb = if is_replaced { "Replaced" } else { "Added" };
    print(&format!(
        "{verb} the {} {name}. It applies at once, and `longarm doctor` tries it.",
        kind.noun()
    ))
}

fn list(home: &Home, kind: EndpointKind) -> Result<()> {
    let all = kind.load(home)?;
    if all.is_empty() {
        return print(&format!(
            "There are none. `{} add` adds one.",
            kind.command()
        ));
    }
    for (name, endpoint) in all {
        print(&format!("{name}: {}", endpoint.describe()))?;
    }
    Ok(())
}

fn remove(home: &Home, kind: EndpointKind, name: &str) -> Result<()> {
    kind.remove(home, name)?;
    print(&format!("Removed the {} {name}.", kind.noun()))
}

/// The current folder, if one of `words` is a path that starts there.
fn folder_for(words: &[String]) -> Option<PathBuf> {
    let is_relative_path = |word: &String| {
        let path = Path::new(word);
        path.is_relative() && word.contains(['.', '/', '\\']) && path.exists()
    };
    let is_needed = words.iter().any(is_relative_path);
    dunce::canonicalize(".").ok().filter(|_| is_needed)
}

fn parse_variables(written: &[String]) -> Result<BTreeMap<String, String>> {
    let mut variables = BTreeMap::new();
    for pair in written {
        let (name, value) = match pair.split_once('=') {
            Some((name, value)) => (name, value.to_owned()),
            None => {
                let value = std::env::var(pair).ok();
                let advice = "--env takes KEY=VALUE, or the name of a variable that is set";
                (pair.as_str(), value.context(advice)?)
            }
        };
        variables.insert(name.trim().to_owned(), value);
    }
    Ok(variables)
}

fn parse_headers(written: &[String]) -> Result<BTreeMap<String, String>> {
    let mut headers = BTreeMap::new();
    for header in written {
        let (name, value) = header
            .split_once([':', '='])
            .context("--header takes `Name: value`")?;
        headers.insert(name.trim().to_owned(), value.trim().to_owned());
    }
    Ok(headers)
}

/// Where this Longarm listens, or would.
async fn own_addresses(context: &CliContext) -> Vec<Url> {
    let mut addresses = Vec::new();
    let flags = Flags::for_one_command(&context.home);
    if let Ok(settings) = Settings::load(&context.home, &flags) {
        let ports = settings.proxy_port.into_iter().chain([settings.port]);
        addresses.extend(ports.map(|port| format!("http://127.0.0.1:{port}")));
        addresses.extend(settings.public_url);
    }
    if context.client.has_server()
        && let Ok(status) = context.server_status().await
    {
        addresses.push(status.local_url);
        addresses.extend(status.remote_address);
    }
    addresses.iter().flat_map(|url| Url::parse(url)).collect()
}

fn is_among(endpoint: &Endpoint, addresses: &[Url]) -> bool {
    let place = |url: &Url| {
        let host = match url.host_str() {
            Some("localhost" | "[::1]") => Some("127.0.0.1"),
            other => other,
        };
        (host.map(str::to_owned), url.port_or_known_default())
    };
    let url = endpoint.url.as_deref().and_then(|url| Url::parse(url).ok());
    url.is_some_and(|url| addresses.iter().any(|own| place(own) == place(&url)))
}
