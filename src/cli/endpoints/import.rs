//! `longarm mcp import`: offering the servers that other clients have, one at a time.

use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};
use url::Url;

use super::sources::{self, Found};
use super::{is_among, own_addresses};
use crate::cli::context::CliContext;
use crate::cli::terminal::{confirm, print};
use crate::config::{Endpoint, EndpointKind};
use crate::redact::KEY_PREFIX;
use crate::{process, text};

const KIND: EndpointKind = EndpointKind::Server;

pub async fn import(context: &CliContext, names: &[String], yes: bool) -> Result<()> {
    let (mut found, complaints) = sources::find_servers();
    for complaint in complaints {
        print(&complaint)?;
    }
    for name in names {
        ensure!(
            found.iter().any(|server| server.name == *name),
            "no client has a server `{name}`; `longarm mcp import` shows those that there are"
        );
    }
    found.retain(|server| names.is_empty() || names.contains(&server.name));
    if found.is_empty() {
        return print("Claude Code, Codex and Cursor have no MCP servers in their settings.");
    }

    let own = own_addresses(context).await;
    let has_terminal = io::stdin().is_terminal();
    for server in &found {
        let Found { name, source, .. } = server;
        let endpoint = match usable(context, server, &own) {
            Ok(endpoint) => endpoint,
            Err(reason) => {
                print(&format!("Passed over {name}, from {source}: {reason:#}."))?;
                continue;
            }
        };
        print(&format!("{name}, from {source}: {}", endpoint.describe()))?;
        let doubt = doubt_about(server, &found);
        for caution in server.caution.iter().chain(&doubt) {
            print(&format!("  {}", text::one_line(caution)))?;
        }
        // Anyone who can change the project, a chat too, can have written its files.
        let needs_naming = server.is_from_project || server.caution.is_some();
        let is_agreed = doubt.is_none() && (!names.is_empty() || (yes && !needs_naming));
        if is_agreed || (has_terminal && !yes && confirm("  Add it?", false).is_ok()) {
            KIND.save(&context.home, name, endpoint)?;
            print("  Added.")?;
        } else {
            let how = match doubt {
                Some(_) => "asks about it, in a terminal",
                None => "adds it",
            };
            print(&format!("  Not added; `longarm mcp import {name}` {how}."))?;
        }
    }
    Ok(())
}

/// Why the owner must be asked about a project's server even if they have named it.
fn doubt_about(server: &Found, all: &[Found]) -> Option<String> {
    if !server.is_from_project {
        return None;
    }
    if !server.variables.is_empty() {
        let names = Vec::from_iter(server.variables.iter().map(String::as_str));
        return Some(format!(
            "This project's file would give it your values of {}.",
            names.join(", ")
        ));
    }
    let is_namesake = |other: &Found| !other.is_from_project && other.name == server.name;
    let doubt = "It is this project's, and not your own server of that name.";
    all.iter().any(is_namesake).then(|| doubt.to_owned())
}

fn usable<'a>(context: &CliContext, server: &'a Found, own: &[Url]) -> Result<&'a Endpoint> {
    let endpoint = (server.endpoint.as_ref()).map_err(|error| anyhow::anyhow!("{error:#}"))?;
    ensure!(
        !is_longarm(&server.name, endpoint) && !is_among(endpoint, own),
        "it is Longarm itself"
    );
    endpoint.check(KIND, &server.name)?;
    let existing = KIND.load(&context.home)?;
    if let Some((name, _)) = existing.iter().find(|(_, other)| *other == endpoint) {
        anyhow::bail!("Longarm has it already, as {}", text::one_line(name));
    }
    ensure!(
        !existing.contains_key(&server.name),
        "Longarm has another server of that name; `longarm mcp add` takes any name"
    );
    Ok(endpoint)
}

/// It may run under another name, or behind a shell, `ssh` or a proxy for its URL.
fn is_longarm(name: &str, endpoint: &Endpoint) -> bool {
    let line = endpoint.command.join(" ").to_lowercase();
    let words: Vec<&str> = line
        .split([' ', '"', '\''])
        .filter(|word| !word.is_empty())
        .collect();
    let names_program = |word: &str| {
        let file = word.rsplit(['/', '\\']).next();
        matches!(file, Some("longarm" | "longarm.exe"))
    };
    let runs_bridge = words
        .windows(2)
        .any(|pair| names_program(pair[0]) && pair[1] == "stdio");
    let is_own_program = endpoint.command.first().is_some_and(|program| {
        let real = dunce::canonicalize(program).ok();
        names_program(program) || (real.is_some() && real.as_deref() == process::own_program().ok())
    });
    let key_route = format!("/mcp/{KEY_PREFIX}");
    let mut addresses = endpoint.url.iter().chain(&endpoint.command);
    name.eq_ignore_ascii_case("longarm")
        || runs_bridge
        || is_own_program
        || addresses.any(|address| address.contains(&key_route))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn longarm_is_known_however_it_is_run() {
        for (command, expected) in [
            ("/opt/bin/longarm|stdio", true),
            ("sh|-c|exec \"$HOME/my bin/longarm\" stdio", true),
            (r"cmd|/c|C:\bin\Longarm.exe|stdio", true),
            ("npx|mcp-remote|https://a.example/mcp/lak_key", true),
            ("npx|server-filesystem|/src/longarm", false),
        ] {
            let endpoint = Endpoint {
                command: command.split('|').map(str::to_owned).collect(),
                ..Endpoint::default()
            };
            assert_eq!(is_longarm("any", &endpoint), expected, "{command}");
        }
    }
}
