//! The owner's other MCP servers and other machines, as `config.toml` has them.
//!
//! They are read at each use, so a change needs no restart, and a mistake in them stops nothing
//! else.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use reqwest::header::{HeaderName, HeaderValue};
use serde::Deserialize;
use toml_edit::{Array, InlineTable, Item, Table, value};
use url::Url;

use super::saving::edit_config;
use super::source::{parse_toml, read_text};
use super::{Home, expand_tilde, is_secure, user_home};
use crate::text;

/// What `project_open` calls this computer.
pub const LOCAL_MACHINE: &str = "local";
const PACKAGE_RUNNERS: [&str; 5] = ["npx", "uvx", "bunx", "pnpx", "dlx"];
const NAME_LIMIT: usize = 64;
/// A shorter value, such as `1` or `debug`, is no credential, and would be found everywhere.
const SHORTEST_SECRET: usize = 8;

/// Which of the two lists an [`Endpoint`] is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EndpointKind {
    Server,
    Machine,
}

/// How something that speaks MCP is reached: by a command, or at an address.
#[derive(Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Endpoint {
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: Option<PathBuf>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    /// How long it may go unused before it is ended.
    pub idle_ms: Option<u32>,
}

#[derive(Deserialize)]
struct ServerTables {
    #[serde(default)]
    mcp: BTreeMap<String, Endpoint>,
}

#[derive(Deserialize)]
struct MachineTables {
    #[serde(default)]
    machines: BTreeMap<String, Endpoint>,
}

impl EndpointKind {
    /// Its table in `config.toml`.
    pub fn table(self) -> &'static str {
        match self {
            Self::Server => "mcp",
            Self::Machine => "machines",
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Server => "MCP server",
            Self::Machine => "machine",
        }
    }

    /// The command by which the owner manages these.
    pub fn command(self) -> &'static str {
        match self {
            Self::Server => "longarm mcp",
            Self::Machine => "longarm machine",
        }
    }

    /// All of this kind, by name, and not yet checked.
    pub fn load(self, home: &Home) -> Result<BTreeMap<String, Endpoint>> {
        let file = home.config.join("config.toml");
        let source = read_text(&file)?.unwrap_or_default();
        let loaded = match self {
            Self::Server => parse_toml(&source, &file).map(|all: ServerTables| all.mcp),
            Self::Machine => parse_toml(&source, &file).map(|all: MachineTables| all.machines),
        };
        loaded.map_err(|error| anyhow!(without_quotation(&error.to_string())))
    }

    /// Adds one, or replaces the one of that name.
    pub fn save(self, home: &Home, name: &str, endpoint: &Endpoint) -> Result<()> {
        endpoint.check(self, name)?;
        edit_config(home, |document| {
            let mut empty = Table::new();
            empty.set_implicit(true);
            let all = document.entry(self.table()).or_insert(Item::Table(empty));
            let all = all
                .as_table_like_mut()
                .with_context(|| format!("`{}` is not a table", self.table()))?;
            all.insert(name, Item::Table(endpoint.to_table()));
            Ok(())
        })
    }

    /// Works on an entry with a mistake in it too.
    pub fn remove(self, home: &Home, name: &str) -> Result<()> {
        edit_config(home, |document| {
            let all = document.get_mut(self.table());
            let all = all.and_then(Item::as_table_like_mut);
            ensure!(
                all.and_then(|all| all.remove(name)).is_some(),
                "there is no {} `{name}`; `{} list` shows them",
                self.noun(),
                self.command()
            );
            Ok(())
        })
    }
}

impl Endpoint {
    /// No complaint quotes a value, since any may be a credential.
    pub fn check(&self, kind: EndpointKind, name: &str) -> Result<()> {
        ensure!(
            is_endpoint_name(name),
            "`{}` cannot be a name; use up to {NAME_LIMIT} letters, digits, - and _",
            text::one_line(name)
        );
        if kind == EndpointKind::Machine {
            ensure!(
                !name.eq_ignore_ascii_case(LOCAL_MACHINE),
                "`{LOCAL_MACHINE}` means this computer; choose another name"
            );
            ensure!(self.url.is_none(), "a machine takes a command, not a url");
        }
        let Some(url) = &self.url else {
            return self.check_command();
        };
        ensure!(
            self.command.is_empty() && self.env.is_empty() && self.cwd.is_none(),
            "a server with a url takes no command, env or cwd"
        );
        ensure!(
            Url::parse(url).is_ok_and(|url| is_secure(&url)),
            "the url must be an https:// address (http:// is for loopback only)"
        );
        for (header, content) in &self.headers {
            ensure!(
                header.parse::<HeaderName>().is_ok() && content.parse::<HeaderValue>().is_ok(),
                "a header is not valid; write each as `Name: value`, on one line"
            );
        }
        Ok(())
    }

    fn check_command(&self) -> Result<()> {
        ensure!(
            self.command.first().is_some_and(|word| !word.is_empty()),
            "the command is missing"
        );
        ensure!(self.headers.is_empty(), "headers go with a url only");
        let is_name = |name: &String| !name.is_empty() && !name.contains(['=', ' ', '\0']);
        ensure!(
            self.env.keys().all(is_name),
            "a variable's name is not valid; write each as KEY=VALUE"
        );
        Ok(())
    }

    /// Where the command runs. By default that is not a project, whose files could steer a
    /// program such as `npx`.
    pub fn folder(&self) -> PathBuf {
        match &self.cwd {
            Some(folder) => user_home().join(expand_tilde(folder)),
            None => user_home(),
        }
    }

    /// The real paths of what decides which code runs: a chosen folder, the program that PATH
    /// gives, and the files that the command names.
    pub fn program_paths(&self) -> Vec<PathBuf> {
        let folder = self.folder();
        let named = self.command.iter().map(|word| folder.join(word));
        let mut paths: Vec<PathBuf> = named.filter(|path| path.is_file()).collect();
        if let Some(name) = self.command.first() {
            let search_path = self.env.get("PATH").map(OsString::from);
            let search_path = search_path.or_else(|| std::env::var_os("PATH"));
            paths.extend(which::which_in(name, search_path, &folder).ok());
        }
        if self.cwd.is_some() {
            paths.push(folder);
        }
        let real: Vec<PathBuf> = paths.iter().flat_map(dunce::canonicalize).collect();
        [paths, real].concat()
    }

    /// Whether the command fetches its program into a package cache, and runs it from there.
    pub fn runs_from_cache(&self) -> bool {
        self.command.iter().any(|word| {
            let name = Path::new(word).file_stem().unwrap_or_default();
            PACKAGE_RUNNERS.iter().any(|runner| name == *runner)
        })
    }

    /// The values that may be credentials, longest first.
    pub fn secrets(&self) -> Vec<String> {
        let whole = self.env.values().chain(self.headers.values());
        let tokens = self.headers.values().flat_map(|text| text.split(' '));
        let mut secrets: Vec<String> = (whole.chain(&self.url).map(String::as_str))
            .chain(tokens)
            .filter(|text| text.len() >= SHORTEST_SECRET)
            .map(str::to_owned)
            .collect();
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets
    }

    /// For the owner. It has no value of a variable or a header, and only an address's origin.
    pub fn describe(&self) -> String {
        let target = match self.url.as_deref().map(Url::parse) {
            Some(Ok(url)) => url.origin().ascii_serialization(),
            Some(Err(_)) => "an address that is not valid".to_owned(),
            None => self.command.join(" "),
        };
        let names = self.env.keys().chain(self.headers.keys());
        let names: Vec<&str> = names.map(String::as_str).collect();
        if names.is_empty() {
            return text::one_line(&target);
        }
        text::one_line(&format!("{target} (with {})", names.join(", ")))
    }

    fn to_table(&self) -> Table {
        let mut table = Table::new();
        if let Some(url) = &self.url {
            table.insert("url", value(url.as_str()));
        } else {
            let words: Array = self.command.iter().map(String::as_str).collect();
            table.insert("command", value(words));
        }
        if let Some(folder) = &self.cwd {
            table.insert("cwd", value(folder.to_string_lossy().into_owned()));
        }
        for (key, pairs) in [("env", &self.env), ("headers", &self.headers)] {
            let mut inline = InlineTable::new();
            for (name, text) in pairs {
                inline.insert(name.as_str(), text.as_str().into());
            }
            if !inline.is_empty() {
                table.insert(key, value(inline));
            }
        }
        table
    }
}

/// Whether a key of `config.toml` holds endpoints, and not a setting.
pub(super) fn is_endpoint_table(key: &str) -> bool {
    key == EndpointKind::Server.table() || key == EndpointKind::Machine.table()
}

/// Such a name is safe in a head line and in a policy's rule.
pub fn is_endpoint_name(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    (1..=NAME_LIMIT).contains(&name.len()) && name.bytes().all(is_allowed)
}

/// The parser quotes a text of the wrong type, which may be a credential.
fn without_quotation(complaint: &str) -> String {
    match (complaint.split_once(" \""), complaint.rsplit_once('"')) {
        (Some((before, _)), Some((_, after))) => format!("{before}{after}"),
        _ => complaint.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn home_with(folder: &tempfile::TempDir, config: &str) -> Home {
        fs::write(folder.path().join("config.toml"), config).unwrap();
        Home {
            config: folder.path().to_owned(),
            state: folder.path().to_owned(),
        }
    }

    #[test]
    fn a_server_is_saved_and_removed_beside_what_the_owner_wrote() {
        let folder = tempfile::tempdir().unwrap();
        let written = "version = 1\r\nport = 1 # mine\r\n";
        let home = home_with(&folder, written);
        let endpoint = Endpoint {
            command: vec!["node".into(), "a \"b\".js".into()],
            env: [("KEY".into(), "x=y".into())].into(),
            ..Endpoint::default()
        };
        EndpointKind::Server.save(&home, "db", &endpoint).unwrap();
        assert!(EndpointKind::Server.load(&home).unwrap()["db"] == endpoint);
        EndpointKind::Server.remove(&home, "db").unwrap();
        let left = fs::read_to_string(folder.path().join("config.toml")).unwrap();
        assert_eq!(left, written);
    }

    #[test]
    fn a_mistake_is_placed_without_its_value() {
        let folder = tempfile::tempdir().unwrap();
        let home = home_with(&folder, "[mcp.db]\nheaders = 'Bearer hunter2'");
        let error = EndpointKind::Server.load(&home).err().unwrap().to_string();
        assert!(error.contains("line 2") && !error.contains("hunter2"));
    }

    #[test]
    fn a_program_that_path_gives_decides_which_code_runs() {
        let program = dunce::canonicalize(std::env::current_exe().unwrap()).unwrap();
        let folder = program.parent().unwrap().display().to_string();
        let endpoint = Endpoint {
            command: vec![program.file_name().unwrap().display().to_string()],
            env: BTreeMap::from([("PATH".to_owned(), folder)]),
            ..Endpoint::default()
        };
        assert!(endpoint.program_paths().contains(&program));
    }
}
