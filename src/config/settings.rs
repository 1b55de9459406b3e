//! The validated settings of a server.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use url::Url;

use super::layers::{Layers, token_from_ngrok_config};
use super::value::Value;
use super::{BrowserSettings, ChatGptSettings, Home, choose_workspace};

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
    /// auto, ngrok or none [default: auto]
    #[arg(long)]
    pub tunnel: Option<String>,
    /// A second loopback port for your own proxy; everything on it counts as remote
    #[arg(long, value_name = "N")]
    pub proxy_port: Option<u16>,
    /// The address at which your proxy is reached
    #[arg(long, value_name = "URL")]
    pub public_url: Option<String>,
    /// The bash or zsh that runs commands [default: your own]
    #[arg(long, value_name = "PATH")]
    pub shell: Option<PathBuf>,
    /// Read this file in place of the .env in Longarm's config folder
    #[arg(long, value_name = "FILE")]
    pub env_file: Option<PathBuf>,
}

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
    pub ngrok: Option<NgrokSettings>,
    /// Values that must reach no log or result, whether or not they are in use.
    pub secrets: Vec<String>,
    /// The files that these settings come from, which tools may not touch.
    pub files: Vec<PathBuf>,
}

#[derive(Clone, Debug)]
pub enum PolicyChoice {
    Preset(&'static str),
    File(PathBuf),
}

#[derive(Clone)]
pub struct NgrokSettings {
    pub token: String,
    pub domain: Option<String>,
    pub traffic_policy: TrafficPolicy,
    pub server: Option<Url>,
}

#[derive(Clone)]
pub enum TrafficPolicy {
    BuiltIn,
    Custom(String),
    Off,
}

impl Flags {
    /// For a command that needs Longarm's state, and neither a workspace nor a tunnel.
    pub fn for_one_command(home: &Home) -> Self {
        let (policy, tunnel) = (Some("read-only".to_owned()), Some("none".to_owned()));
        Self { workspace: Some(home.state.clone()), policy, tunnel, ..Self::default() }
    }
}

impl Settings {
    pub fn load(home: &Home, flags: &Flags) -> Result<Self> {
        let layers = Layers::read(home, flags.env_file.as_deref())?;
        let choose = |flag: &str, given: Option<String>, variable: &str| match given {
            Some(text) => Some(Value { text, origin: flag.to_owned(), base: PathBuf::new() }),
            None => layers.get(variable).cloned(),
        };
        let path = |variable: &str| layers.get(variable).map(Value::path);
        let port = |variable: &str| layers.get(variable).map(|value| value.parse("a port from 0 to 65535")).transpose();

        let mut files = layers.files.clone();
        let policy = policy_choice(choose("--policy", flags.policy.clone(), "LONGARM_POLICY"))?;
        if let PolicyChoice::File(file) = &policy {
            files.push(file.clone());
        }
        let token = layers.get("NGROK_AUTHTOKEN").map(|value| value.text.clone()).or_else(token_from_ngrok_config);
        let tunnel = choose("--tunnel", flags.tunnel.clone(), "LONGARM_TUNNEL");
        let ngrok = match token_in_use(tunnel, token.clone())? {
            Some(token) => Some(ngrok_settings(token, &layers, &mut files)?),
            None => None,
        };
        let public_url = choose("--public-url", flags.public_url.clone(), "LONGARM_PUBLIC_URL")
            .map(|value| value.url())
            .transpose()?;

        let settings = Self {
            workspace: choose_workspace(flags.workspace.clone().or_else(|| path("LONGARM_WORKSPACE")).as_deref())?,
            port: flags.port.map_or_else(|| port("LONGARM_PORT"), |flag| Ok(Some(flag)))?.unwrap_or(3333),
            proxy_port: flags.proxy_port.map_or_else(|| port("LONGARM_PROXY_PORT"), |flag| Ok(Some(flag)))?,
            public_url: public_url.map(|url| url.as_str().trim_end_matches('/').to_owned()),
            policy,
            shell: flags.shell.clone().or_else(|| layers.get("LONGARM_SHELL").map(Value::program)),
            max_wait: layers.time("LONGARM_MAX_WAIT_MS", 50_000)?,
            browser: BrowserSettings::from(&layers)?,
            chatgpt: ChatGptSettings::from(&layers)?,
            ngrok,
            secrets: token.into_iter().collect(),
            files,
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
    let Some(value) = value else { return Ok(PolicyChoice::Preset("balanced")) };
    if let Some(preset) = PRESETS.into_iter().find(|preset| *preset == value.text) {
        return Ok(PolicyChoice::Preset(preset));
    }
    ensure!(
        value.path().is_file(),
        value.complaint("read-only, balanced, full or a policy file that exists", &PRESETS)
    );
    Ok(PolicyChoice::File(std::path::absolute(value.path())?))
}

fn token_in_use(tunnel: Option<Value>, token: Option<String>) -> Result<Option<String>> {
    let Some(tunnel) = tunnel else { return Ok(token) };
    match tunnel.text.as_str() {
        "auto" => Ok(token),
        "none" => Ok(None),
        "ngrok" => token.map(Some).context(
            "the ngrok tunnel needs a token; copy yours from https://dashboard.ngrok.com/get-started/your-authtoken \
             into NGROK_AUTHTOKEN",
        ),
        "openai" => bail!("this version has no OpenAI tunnel; set {} to ngrok or none", tunnel.origin),
        _ => bail!(tunnel.complaint("auto, ngrok or none", &["auto", "ngrok", "none"])),
    }
}

fn ngrok_settings(token: String, layers: &Layers, files: &mut Vec<PathBuf>) -> Result<NgrokSettings> {
    let traffic_policy = match layers.get("LONGARM_NGROK_POLICY") {
        None => TrafficPolicy::BuiltIn,
        Some(value) if value.text == "off" => TrafficPolicy::Off,
        Some(value) => {
            let bytes =
                std::fs::read(value.path()).with_context(|| value.complaint("a readable file or off", &["off"]))?;
            files.push(std::path::absolute(value.path())?);
            TrafficPolicy::Custom(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
        }
    };
    Ok(NgrokSettings {
        token,
        domain: layers.url("NGROK_URL")?.and_then(|url| url.host_str().map(str::to_owned)),
        traffic_policy,
        server: layers.url("LONGARM_NGROK_SERVER")?,
    })
}
