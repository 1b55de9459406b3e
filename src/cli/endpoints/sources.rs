//! Reading the MCP servers in Claude Code's, Codex's and Cursor's settings.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::folder_for;
use crate::config::{self, Endpoint, store};

/// A server in another client's settings.
pub struct Found {
    /// With `-` for whatever Longarm's names cannot hold.
    pub name: String,
    /// The file that has it.
    pub source: String,
    pub is_from_project: bool,
    /// What would differ from that client, and what the owner can do about it.
    pub caution: Option<String>,
    /// Or why it cannot be used.
    pub endpoint: Result<Endpoint>,
    /// The terminal's variables whose values are in `endpoint`.
    pub variables: BTreeSet<String>,
}

/// A server as any of the three clients writes it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    #[serde(rename = "type")]
    transport: Option<String>,
    command: Option<String>,
    args: Vec<String>,
    env: BTreeMap<String, Value>,
    cwd: Option<String>,
    url: Option<String>,
    #[serde(alias = "http_headers")]
    headers: BTreeMap<String, String>,
    enabled: Option<bool>,
    disabled: bool,
    #[serde(rename = "envFile")]
    env_file: Option<String>,
    // Codex names variables whose values are to be passed on.
    env_vars: Vec<String>,
    env_http_headers: BTreeMap<String, String>,
    bearer_token_env_var: Option<String>,
}

/// The servers of the user and of the project in the current folder, and a sentence for each file
/// that cannot be read.
pub fn find_servers() -> (Vec<Found>, Vec<String>) {
    let home = config::user_home();
    let here = dunce::canonicalize(".").unwrap_or_else(|_| home.clone());
    let folder = |variable: &str, usual: PathBuf| {
        let moved = std::env::var_os(variable).filter(|folder| !folder.is_empty());
        moved.map_or(usual, PathBuf::from)
    };
    let claude = folder("CLAUDE_CONFIG_DIR", home.clone());
    let codex = folder("CODEX_HOME", home.join(".codex"));
    let mut files = vec![
        (claude.join(".claude.json"), false),
        (codex.join("config.toml"), false),
        (home.join(".cursor").join("mcp.json"), false),
    ];
    for name in [".mcp.json", ".codex/config.toml", ".cursor/mcp.json"] {
        let file = here.join(name);
        if files.iter().all(|(known, _)| *known != file) {
            files.push((file, true));
        }
    }

    let mut found = Vec::new();
    let mut complaints = Vec::new();
    for (file, is_from_project) in files {
        let settings = read(&file).unwrap_or_else(|error| {
            complaints.push(format!("Passed over {}: {error:#}.", file.display()));
            Value::Null
        });
        // Claude Code keeps a server under the project where it was added, unless told otherwise.
        let projects = settings["projects"].as_object().into_iter().flatten();
        let mut lists = vec![
            (&settings["mcpServers"], None),
            (&settings["mcp_servers"], None),
        ];
        lists.extend(projects.map(|(path, own)| (&own["mcpServers"], Some(Path::new(path)))));
        for (list, project) in lists {
            for (name, entry) in list.as_object().into_iter().flatten() {
                let name =
                    name.replace(|one: char| !one.is_ascii_alphanumeric() && one != '_', "-");
                let variables = RefCell::new(BTreeSet::new());
                let endpoint = endpoint_of(entry, project, &here, &|name: &str| {
                    let value = std::env::var(name).ok()?;
                    variables.borrow_mut().insert(name.to_owned());
                    Some(value)
                });
                found.push(Found {
                    caution: caution_for(&name, entry),
                    name,
                    source: file.display().to_string(),
                    is_from_project,
                    endpoint,
                    variables: variables.into_inner(),
                });
            }
        }
    }
    (found, complaints)
}

/// Null for a file that is missing or blank.
fn read(file: &Path) -> Result<Value> {
    let bytes = store::unless_missing(std::fs::read(file))?.unwrap_or_default();
    let source = config::decode_text(&bytes);
    if source.trim().is_empty() {
        Ok(Value::Null)
    } else if file.extension().is_some_and(|ending| ending == "toml") {
        config::parse_toml(&source, file)
    } else {
        serde_json::from_str(&source).context("it is not valid JSON")
    }
}

/// `project` is the folder that the entry belongs to, if it says.
fn endpoint_of(
    entry: &Value,
    project: Option<&Path>,
    here: &Path,
    variable: &dyn Fn(&str) -> Option<String>,
) -> Result<Endpoint> {
    // The parser's complaint may quote a credential.
    let entry = Entry::deserialize(entry).ok();
    let entry = entry.context("its entry has a form that Longarm does not know")?;
    ensure!(
        entry.enabled != Some(false) && !entry.disabled,
        "it is turned off"
    );
    ensure!(
        !matches!(entry.transport.as_deref(), Some("sse" | "ws")),
        "it uses neither stdio nor Streamable HTTP"
    );
    ensure!(
        entry.env_file.is_none(),
        "it has an envFile; give those variables to `longarm mcp add --env`"
    );

    let expand = |text: &str| expand(text, project.unwrap_or(here), variable);
    let mut endpoint = Endpoint::default();
    let mut words: Vec<&str> = entry.command.as_deref().into_iter().collect();
    if let Some(line) = entry.command.as_deref()
        && entry.args.is_empty()
        && is_command_line(&expand(line)?)
    {
        ensure!(
            !line.contains(['"', '\'']),
            "its command is one line with quotes; give its words to `longarm mcp add`"
        );
        words = line.split_whitespace().collect();
    }
    words.extend(entry.args.iter().map(String::as_str));
    for word in words {
        endpoint.command.push(expand(word)?);
    }
    endpoint.url = entry.url.as_deref().map(expand).transpose()?;
    for name in entry.env_vars {
        if let Some(value) = variable(&name) {
            endpoint.env.insert(name, value);
        }
    }
    for (name, value) in entry.env {
        let text = match value {
            Value::String(text) => expand(&text)?,
            other => other.to_string(),
        };
        endpoint.env.insert(name, text);
    }
    for (name, text) in entry.headers {
        endpoint.headers.insert(name, expand(&text)?);
    }
    for (header, name) in entry.env_http_headers {
        let text = variable(&name).with_context(|| unset(&name))?;
        endpoint.headers.insert(header, text);
    }
    if let Some(name) = entry.bearer_token_env_var {
        let token = variable(&name).with_context(|| unset(&name))?;
        let header = "Authorization".to_owned();
        endpoint.headers.insert(header, format!("Bearer {token}"));
    }
    if endpoint.url.is_none() {
        endpoint.cwd = match (entry.cwd, project) {
            (Some(folder), _) => {
                Some(here.join(config::expand_tilde(Path::new(&expand(&folder)?))))
            }
            (None, Some(project)) => Some(project.to_owned()).filter(|folder| folder.is_dir()),
            (None, None) => folder_for(&endpoint.command),
        };
    }
    Ok(endpoint)
}

/// Cursor takes a whole command line in place of a program. A program's path may have spaces too.
fn is_command_line(command: &str) -> bool {
    command.split_once(' ').is_some_and(|(first, _)| {
        let is_program = !first.contains(['/', '\\']) || Path::new(first).is_file();
        is_program && !Path::new(command).is_file()
    })
}

fn caution_for(name: &str, entry: &Value) -> Option<String> {
    let tools = |key: &str| Vec::<String>::deserialize(&entry[key]).ok();
    let rule = |tool: &str, action: &str| format!("\"{name}/{tool}\" = \"{action}\"");
    let disabled = tools("disabled_tools").unwrap_or_default();
    let mut wanted: Vec<String> = disabled.iter().map(|tool| rule(tool, "deny")).collect();
    if let Some(mut enabled) = tools("enabled_tools") {
        enabled.retain(|tool| !disabled.contains(tool));
        wanted.push(rule("*", "deny"));
        wanted.extend(enabled.iter().map(|tool| rule(tool, "ask")));
    }
    if !wanted.is_empty() {
        return Some(format!(
            "Some of its tools are turned off there. Here that takes these rules under [tools] in \
             the policy: {}",
            wanted.join(", ")
        ));
    }
    let address = url::Url::parse(entry["url"].as_str()?).ok()?;
    let may_be_sse = entry["type"].is_null() && address.path().ends_with("/sse");
    may_be_sse.then(|| {
        "Its address ends in /sse, and Longarm does not speak that older transport. Most such \
         servers also answer at /mcp, which `longarm mcp add --url` takes."
            .to_owned()
    })
}

fn unset(name: &str) -> String {
    format!("it needs the variable {name}, which is not set in this terminal")
}

/// Fills in `${NAME}`, `${NAME:-default}`, `${env:NAME}` and Cursor's own names. A service would
/// not have the variables later.
fn expand(text: &str, project: &Path, lookup: &dyn Fn(&str) -> Option<String>) -> Result<String> {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${")
        && let Some((inside, after)) = after.split_once('}')
    {
        let (name, default) = match inside.split_once(":-") {
            Some((name, default)) => (name, Some(default.to_owned())),
            None => (inside, None),
        };
        let name = name.trim_start_matches("env:");
        let value = match name {
            "userHome" => Some(config::user_home().display().to_string()),
            "workspaceFolder" => Some(project.display().to_string()),
            "pathSeparator" | "/" => Some(std::path::MAIN_SEPARATOR.to_string()),
            _ => lookup(name).or(default),
        };
        expanded += before;
        expanded += &value.with_context(|| unset(name))?;
        rest = after;
    }
    Ok(expanded + rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_filled_in_or_named() {
        let lookup = |name: &str| (name == "SET").then(|| "${x}".to_owned());
        let expand = |text| expand(text, Path::new("here"), &lookup);
        assert_eq!(
            expand("${SET} ${env:SET} ${NO:-b} ${workspaceFolder} $5 ${").unwrap(),
            "${x} ${x} b here $5 ${"
        );
        assert!(expand("${NO}").unwrap_err().to_string().contains("NO"));
    }
}
