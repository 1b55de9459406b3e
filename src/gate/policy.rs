//! A policy: read from a preset or a file, with its paths compiled.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::server_rules::is_server_rule;
use super::{PathRules, ToolFolders, caches, real_spelling};
use crate::config::{self, PolicyChoice};
use crate::text;

/// What the owner lets calls do. `policies/balanced.toml` explains each field.
#[derive(Debug)]
pub struct Policy {
    /// The preset's name, or the file's path.
    pub name: String,
    /// Changes whenever the policy's text does.
    pub digest: String,
    pub mode: Mode,
    pub approval: ApprovalMode,
    pub sensitive_reads: RuleAction,
    pub sandbox: SandboxUse,
    pub network: bool,
    pub environment: Environment,
    pub pass_env: Vec<String>,
    pub allowed_folders: Vec<PathBuf>,
    /// The owner's cache folders that sandboxed shells write, by their real paths.
    pub writable_caches: Vec<PathBuf>,
    /// The preset's list as written. It is empty if the policy has a list of its own.
    pub preset_caches: Vec<String>,
    /// The places of dependencies' sources that are not among the caches.
    pub other_sources: Vec<PathBuf>,
    pub denied: PathRules,
    pub protected: PathRules,
    pub tools: BTreeMap<String, RuleAction>,
    pub commands: CommandRules,
}

/// The `[commands]` table: lists of command prefixes.
#[derive(Debug)]
pub struct CommandRules {
    pub allow: Vec<String>,
    pub ask: Vec<String>,
    pub deny: Vec<String>,
}

/// Whether calls may change anything, and whether they stay in the allowed folders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    ReadOnly,
    Balanced,
    Full,
}

/// Which calls wait for the owner, where no rule decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ApprovalMode {
    Always,
    Changes,
    Dangerous,
    Never,
}

/// What a rule does with the calls that it matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RuleAction {
    Allow,
    Ask,
    Deny,
}

/// Whether shells run in a sandbox, and what happens where there is none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SandboxUse {
    Auto,
    Required,
    Off,
}

/// How much of the owner's environment a command inherits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Environment {
    Minimal,
    Inherit,
}

/// A policy file as written. A missing key has the value that `balanced` gives it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PolicyFile {
    version: Option<u32>,
    mode: Option<Mode>,
    approval: Option<ApprovalMode>,
    sensitive_reads: Option<RuleAction>,
    sandbox: Option<SandboxUse>,
    network: Option<bool>,
    environment: Option<Environment>,
    pass_env: Option<Vec<String>>,
    allowed_folders: Option<Vec<PathBuf>>,
    writable_caches: Option<Vec<String>>,
    denied_paths: Option<Vec<String>>,
    protected_paths: Option<Vec<String>>,
    #[serde(default)]
    tools: BTreeMap<toml::Spanned<String>, RuleAction>,
    #[serde(default)]
    commands: CommandLists,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct CommandLists {
    allow: Option<Vec<String>>,
    ask: Option<Vec<String>>,
    deny: Option<Vec<String>>,
}

const BALANCED: &str = include_str!("../../policies/balanced.toml");

impl Policy {
    /// `tools` are the names that the `[tools]` table may use.
    pub fn load(choice: &PolicyChoice, tools: &[&str]) -> Result<Self> {
        match choice {
            PolicyChoice::Preset(name) => {
                let source = match *name {
                    "full" => include_str!("../../policies/full.toml"),
                    "read-only" => include_str!("../../policies/read-only.toml"),
                    _ => BALANCED,
                };
                Self::parse(source, Path::new(name), tools)
            }
            PolicyChoice::File(file) => Self::parse(&Self::read_file(file)?, file, tools),
        }
    }

    /// The text of a policy file, without its byte order mark.
    pub(super) fn read_file(file: &Path) -> Result<String> {
        let bytes = std::fs::read(file)
            .with_context(|| format!("cannot read the policy {}", file.display()))?;
        Ok(config::decode_text(&bytes))
    }

    /// `file` names the policy, and its relative folders start beside it.
    pub fn parse(source: &str, file: &Path, tools: &[&str]) -> Result<Self> {
        let mut own: PolicyFile = config::parse_toml(source, file)?;
        let base: PolicyFile = config::parse_toml(BALANCED, Path::new("balanced"))?;
        let name = file.display().to_string();
        ensure!(
            own.version.is_none_or(|version| version == 1),
            "{name}: this policy's version needs a newer Longarm"
        );
        own.check_tool_names(source, &name, tools)?;

        // The preset's lists follow variables, also where a file spells them out.
        own.writable_caches
            .take_if(|list| base.writable_caches.as_ref() == Some(list));
        own.denied_paths
            .take_if(|list| base.denied_paths.as_ref() == Some(list));

        macro_rules! value {
            ($($key:ident).+) => {
                own.$($key).+.or(base.$($key).+).context("the balanced preset lacks a key")?
            };
        }
        let folders = |written: Vec<PathBuf>| -> Vec<PathBuf> {
            let beside_file = file.parent().unwrap_or(file);
            written
                .iter()
                .map(|folder| real_spelling(&beside_file.join(config::expand_tilde(folder))))
                .collect()
        };
        let tool_folders = ToolFolders::new(&config::owner_environment()).with_settings();
        let preset_caches = match own.writable_caches {
            Some(_) => Vec::new(),
            None => base.writable_caches.unwrap_or_default(),
        };
        let denied_paths = own.denied_paths.unwrap_or_else(|| {
            let usual = base.denied_paths.unwrap_or_default();
            let moved = caches::moved_patterns(&tool_folders, &usual);
            [usual, moved].concat()
        });
        let listed_caches = own.writable_caches.unwrap_or_default();
        let mut policy = Self {
            digest: blake3::hash(source.as_bytes()).to_hex()[..12].to_owned(),
            mode: value!(mode),
            approval: value!(approval),
            sensitive_reads: value!(sensitive_reads),
            sandbox: value!(sandbox),
            network: value!(network),
            environment: value!(environment),
            pass_env: value!(pass_env),
            allowed_folders: folders(value!(allowed_folders)),
            writable_caches: folders(listed_caches.into_iter().map(PathBuf::from).collect()),
            preset_caches,
            other_sources: caches::find_sources(&tool_folders),
            denied: PathRules::new(denied_paths)
                .with_context(|| format!("{name}: denied_paths"))?,
            protected: PathRules::new(value!(protected_paths))
                .with_context(|| format!("{name}: protected_paths"))?,
            tools: own
                .tools
                .into_iter()
                .map(|(tool, action)| (tool.into_inner(), action))
                .collect(),
            commands: CommandRules {
                allow: value!(commands.allow),
                ask: value!(commands.ask),
                deny: value!(commands.deny),
            },
            name,
        };
        let found_caches = policy.find_caches(&tool_folders);
        policy.writable_caches.extend(found_caches);
        Ok(policy)
    }

    /// The main settings, as a policy file spells them.
    pub fn outline(&self) -> serde_json::Value {
        serde_json::json!({
            "mode": self.mode,
            "approval": self.approval,
            "sandbox": self.sandbox,
            "network": self.network,
            "environment": self.environment,
            "sensitive_reads": self.sensitive_reads,
        })
    }
}

impl PolicyFile {
    fn check_tool_names(&self, source: &str, name: &str, tools: &[&str]) -> Result<()> {
        for tool in self.tools.keys() {
            if !tools.contains(&tool.get_ref().as_str()) && !is_server_rule(tool.get_ref()) {
                let line = config::line_at(source, tool.span().start);
                let suggestion = text::suggestion(tool.get_ref(), tools.iter().copied());
                bail!(
                    "{name}, line {line}: unknown tool `{tool}`.{suggestion} `longarm tools` \
                     lists them. Another MCP server's is \"server/tool\" or \"server/*\"."
                );
            }
        }
        Ok(())
    }
}
