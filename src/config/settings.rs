//! The validated settings of a server.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tracing_subscriber::filter::{LevelFilter, Targets};
use url::Url;

use super::layers::Layers;
use super::ngrok_agent::token_from_ngrok_config;
use super::source::FileState;
use super::value::Value;
use super::{BrowserSettings, ChatGptSettings, Home, TunnelSettings, Vault, choose_workspace};

const DEFAULT_PORT: u16 = 3333;

/// The options of `longarm serve`. Each beats its variable.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct Flags {
    /// The folder to work in [default: the current one]
    #[arg(long, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
    /// The port for local clients, on 127.0.0.1 [default: 3333]
    #[arg(long, value_name = "N")]
    pub port: Option<u16>,
    /// read-only, balanced, full, or a policy file [default: balanced]
    #[arg(long)]
    pub policy: Option<String>,
    /// auto, ngrok, openai or none [default: auto]
    #[arg(long)]
    pub tunnel: Option<String>,
    /// A second loopback port for your own proxy; everything on it counts as remote
    #[arg(long, value_name = "N")]
    pub proxy_port: Option<u16>,
    /// The address at which your proxy is reached
    #[arg(long, value_name = "URL")]
    pub public_url: Option<String>,
    /// The bash, zsh or PowerShell that runs commands [default: your own]
    #[arg(long, value_name = "PATH")]
    pub shell: Option<PathBuf>,
    /// Read this file in place of the .env in Longarm's config folder
    #[arg(long, value_name = "FILE")]
    pub env_file: Option<PathBuf>,
}

/// All that a server starts from, checked.
pub struct Settings {
    pub workspace: PathBuf,
    pub port: u16,
    pub proxy_port: Option<u16>,
    /// With no trailing slash.
    pub public_url: Option<String>,
    pub policy: PolicyChoice,
    pub shell: Option<PathBuf>,
    pub max_wait: Duration,
    pub browser: BrowserSettings,
    pub chatgpt: ChatGptSettings,
    pub tunnel: TunnelSettings,
    /// Without it, a public address takes OAuth alone.
    pub takes_url_key: bool,
    /// Whether an OAuth client may name itself by the address of a document, which Longarm then
    /// fetches.
    pub takes_client_documents: bool,
    pub keeps_awake: bool,
    /// Whether `project_changes` has a card in the chat.
    pub shows_card: bool,
    /// Gets a POST when a request starts to wait.
    pub notify_url: Option<Url>,
    /// Which `tracing` events reach the server's log.
    pub log: Targets,
    /// Values that must reach no log or result, whether or not they are in use.
    pub secrets: Vec<String>,
    /// The files that these settings come from, which tools may not touch.
    pub files: Vec<PathBuf>,
    /// What `config.toml` and the `.env` file held when they were read.
    pub file_states: BTreeMap<PathBuf, FileState>,
}

/// The policy that the settings name.
#[derive(Clone, Debug)]
pub enum PolicyChoice {
    Preset(&'static str),
    File(PathBuf),
}

impl Flags {
    /// For a command that needs Longarm's state, and neither a workspace nor a tunnel.
    pub fn for_one_command(home: &Home) -> Self {
        Self {
            workspace: Some(home.state.clone()),
            policy: Some("read-only".to_owned()),
            tunnel: Some("none".to_owned()),
            ..Self::default()
        }
    }
}

impl Settings {
    /// Whether a tunnel or a proxy is set up.
    pub fn is_remote(&self) -> bool {
        !matches!(self.tunnel, TunnelSettings::None(None)) || self.proxy_port.is_some()
    }

    pub fn load(home: &Home, flags: &Flags) -> Result<Self> {
        let layers = Layers::read(home, flags.env_file.as_deref())?;
        let choose = |flag: &str, given: Option<&str>, variable: &str| match given {
            Some(text) => Some(Value::given(flag, text)),
            None => layers.get(variable).cloned(),
        };
        let port = |given: Option<u16>, variable: &str| -> Result<Option<u16>> {
            match layers.get(variable) {
                Some(value) if given.is_none() => value.parse("a port from 0 to 65535").map(Some),
                _ => Ok(given),
            }
        };

        let mut files: Vec<PathBuf> = layers.files.keys().cloned().collect();
        let policy = policy_choice(choose(
            "--policy",
            flags.policy.as_deref(),
            "LONGARM_POLICY",
        ))?;
        if let PolicyChoice::File(file) = &policy {
            files.push(file.clone());
        }

        let tunnel = choose("--tunnel", flags.tunnel.as_deref(), "LONGARM_TUNNEL");
        let tunnel = TunnelSettings::read(tunnel, &layers, &Vault::new(&home.state), &mut files)?;
        let mut secrets = layers.secrets();
        secrets.extend(token_from_ngrok_config());
        secrets.extend(tunnel.secret());

        let public_url = choose(
            "--public-url",
            flags.public_url.as_deref(),
            "LONGARM_PUBLIC_URL",
        );
        let public_url = public_url.as_ref().map(Value::url).transpose()?;
        let workspace = layers.get("LONGARM_WORKSPACE").map(Value::path);
        let shell = layers.get("LONGARM_SHELL").map(Value::program);

        let settings = Self {
            workspace: choose_workspace(flags.workspace.as_deref().or(workspace.as_deref()))?,
            port: port(flags.port, "LONGARM_PORT")?.unwrap_or(DEFAULT_PORT),
            proxy_port: port(flags.proxy_port, "LONGARM_PROXY_PORT")?,
            public_url: public_url.map(|url| url.as_str().trim_end_matches('/').to_owned()),
            policy,
            shell: flags.shell.clone().or(shell),
            max_wait: layers.time("LONGARM_MAX_WAIT_MS", 50_000)?,
            browser: BrowserSettings::read(&layers)?,
            chatgpt: ChatGptSettings::read(&layers)?,
            tunnel,
            takes_url_key: layers.switch("LONGARM_URL_KEY")?,
            takes_client_documents: layers.switch("LONGARM_OAUTH_DOCUMENTS")?,
            keeps_awake: layers.switch("LONGARM_KEEP_AWAKE")?,
            shows_card: layers.switch("LONGARM_CARD")?,
            notify_url: layers.url("LONGARM_NOTIFY_URL")?,
            log: log_filter(layers.get("LONGARM_LOG"))?,
            secrets,
            files,
            file_states: layers.files,
        };
        ensure!(
            settings.public_url.is_none() || settings.proxy_port.is_some(),
            "a public URL is set, but no port for its proxy; add --proxy-port"
        );
        Ok(settings)
    }
}

fn policy_choice(value: Option<Value>) -> Result<PolicyChoice> {
    const PRESETS: [&str; 3] = ["read-only", "balanced", "full"];
    let Some(value) = value else {
        return Ok(PolicyChoice::Preset("balanced"));
    };
    if let Some(preset) = PRESETS.into_iter().find(|preset| *preset == value.text) {
        return Ok(PolicyChoice::Preset(preset));
    }
    ensure!(
        value.path().is_file(),
        value.complaint(
            "read-only, balanced, full or a policy file that exists",
            &PRESETS
        )
    );
    Ok(PolicyChoice::File(std::path::absolute(value.path())?))
}

fn log_filter(value: Option<&Value>) -> Result<Targets> {
    const EXPECTED: &str = "a level such as debug, or a filter such as warn,longarm=debug";
    /// These would drown all else, so they say more than warnings only when they are named.
    const CHATTY: [&str; 6] = ["globset", "h2", "html5ever", "ignore", "rmcp", "selectors"];
    const LEVELS: [&str; 6] = ["off", "error", "warn", "info", "debug", "trace"];
    let Some(value) = value else {
        return Ok(Targets::new().with_default(LevelFilter::WARN));
    };
    let parts: Vec<&str> = value
        .text
        .split(',')
        .map(str::trim)
        .filter(|part| !part.is_empty())
        .collect();
    // Any other bare word would pass as a library's name, and nothing would be logged.
    let is_clear = |part: &&str| {
        part.contains('=') || part.starts_with("longarm") || part.parse::<LevelFilter>().is_ok()
    };
    let complaint = || value.complaint(EXPECTED, &LEVELS);
    ensure!(parts.iter().all(is_clear), complaint());
    let filter = parts
        .join(",")
        .parse::<Targets>()
        .ok()
        .with_context(complaint)?;
    let chatty_level = filter
        .default_level()
        .unwrap_or(LevelFilter::OFF)
        .min(LevelFilter::WARN);
    let unnamed = CHATTY
        .into_iter()
        .filter(|library| !value.text.contains(library));
    Ok(filter.with_targets(unnamed.map(|library| (library, chatty_level))))
}
