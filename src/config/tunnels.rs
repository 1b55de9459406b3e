//! Which tunnel to use, and its settings.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use url::Url;

use super::layers::{Layers, saved_settings};
use super::ngrok_agent::token_from_ngrok_config;
use super::source::decode_text;
use super::value::Value;
use super::variables::{NGROK_TOKEN, OPENAI_KEY};
use super::{Home, Vault};

const CHOICES: [&str; 4] = ["auto", "ngrok", "openai", "none"];

/// The tunnel that a server opens.
#[derive(Clone)]
pub enum TunnelSettings {
    Ngrok(NgrokSettings),
    OpenAi(OpenAiSettings),
    /// With the reason, where the owner may have expected one.
    None(Option<String>),
}

/// What a connection to ngrok needs.
#[derive(Clone)]
pub struct NgrokSettings {
    pub token: String,
    pub domain: Option<String>,
    pub traffic_policy: TrafficPolicy,
    pub server: Option<Url>,
}

/// The rules by which ngrok filters requests before they arrive.
#[derive(Clone)]
pub enum TrafficPolicy {
    BuiltIn,
    Custom(String),
    Off,
}

/// What a client of OpenAI's tunnel needs.
#[derive(Clone)]
pub struct OpenAiSettings {
    pub id: String,
    pub key: String,
    pub organization: Option<String>,
    pub base_url: Url,
}

impl TunnelSettings {
    /// Adds any file that it reads to `files`.
    pub(super) fn read(
        choice: Option<Value>,
        layers: &Layers,
        vault: &Vault,
        files: &mut Vec<PathBuf>,
    ) -> Result<Self> {
        if let Some(choice) = &choice
            && !CHOICES.contains(&choice.text.as_str())
        {
            bail!(choice.complaint("auto, ngrok, openai or none", &CHOICES));
        }
        let word = choice.as_ref().map_or("auto", |choice| &choice.text);
        let name = match word {
            "none" => return Ok(Self::None(None)),
            "auto" if layers.get("LONGARM_OPENAI_TUNNEL_ID").is_some() => OPENAI_KEY,
            "openai" => OPENAI_KEY,
            _ => NGROK_TOKEN,
        };
        let secret = match layers.get(name) {
            Some(value) => Ok(Some(value.text.clone())),
            None => vault.get(name),
        };
        let secret = match secret {
            Ok(secret) => secret,
            // Local clients need not wait for a keychain to be unlocked.
            Err(error) => return Ok(Self::None(Some(format!("{name} cannot be read: {error}")))),
        };
        if name == OPENAI_KEY {
            return openai_settings(secret, layers).map(Self::OpenAi);
        }
        match secret.or_else(token_from_ngrok_config) {
            Some(token) => ngrok_settings(token, layers, files).map(Self::Ngrok),
            None if word == "auto" => Ok(Self::None(None)),
            None => bail!(
                "the ngrok tunnel needs a token; copy yours from \
                 https://dashboard.ngrok.com/get-started/your-authtoken into {NGROK_TOKEN}, or \
                 run `longarm setup`"
            ),
        }
    }

    pub(super) fn secret(&self) -> Option<String> {
        match self {
            Self::Ngrok(NgrokSettings { token: secret, .. })
            | Self::OpenAi(OpenAiSettings { key: secret, .. }) => Some(secret.clone()),
            Self::None(_) => None,
        }
    }
}

/// Whether a tunnel's secret is saved anywhere.
pub fn has_secret(home: &Home, name: &str) -> Result<bool> {
    let in_ngrok_config = name == NGROK_TOKEN && token_from_ngrok_config().is_some();
    Ok(in_ngrok_config
        || Vault::new(&home.state).has(name)
        || saved_settings(home)?.contains_key(name))
}

/// Refuses values that would keep a server from starting, before they are saved.
pub fn check_tunnel_settings(settings: &[(&str, String)]) -> Result<()> {
    for (variable, text) in settings {
        match *variable {
            "LONGARM_OPENAI_TUNNEL_ID" => check_tunnel_id(text)?,
            "NGROK_URL" => {
                Value::given("ngrok's domain", text).url()?;
            }
            _ => {}
        }
    }
    Ok(())
}

/// The message does not quote it: a key is easily pasted in its place.
fn check_tunnel_id(id: &str) -> Result<()> {
    let is_word = id
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    ensure!(
        is_word && !id.starts_with("sk-"),
        "LONGARM_OPENAI_TUNNEL_ID must be the id alone, as in tunnel_0123"
    );
    Ok(())
}

fn openai_settings(key: Option<String>, layers: &Layers) -> Result<OpenAiSettings> {
    let text = |variable: &str| layers.get(variable).map(|value| value.text.clone());
    let id = text("LONGARM_OPENAI_TUNNEL_ID").context(
        "OpenAI's tunnel needs its id in LONGARM_OPENAI_TUNNEL_ID; make one in the settings at \
         https://platform.openai.com",
    )?;
    let key = key.with_context(|| {
        format!(
            "OpenAI's tunnel needs an API key with Tunnels Read and Use; put it in {OPENAI_KEY}, \
             or give it to `longarm credentials set openai`"
        )
    })?;
    check_tunnel_id(&id)?;
    ensure!(
        key.bytes().all(|byte| byte.is_ascii_graphic()),
        "{OPENAI_KEY} has a space or other stray character in it"
    );
    let base_url = match layers.url("LONGARM_OPENAI_BASE_URL")? {
        Some(url) => url,
        None => Url::parse("https://api.openai.com")?,
    };
    Ok(OpenAiSettings {
        id,
        key,
        organization: text("LONGARM_OPENAI_ORGANIZATION"),
        base_url,
    })
}

fn ngrok_settings(
    token: String,
    layers: &Layers,
    files: &mut Vec<PathBuf>,
) -> Result<NgrokSettings> {
    let traffic_policy = match layers.get("LONGARM_NGROK_POLICY") {
        None => TrafficPolicy::BuiltIn,
        Some(value) if value.text == "off" => TrafficPolicy::Off,
        Some(value) => {
            let bytes = std::fs::read(value.path())
                .with_context(|| value.complaint("a readable file or off", &["off"]))?;
            files.push(std::path::absolute(value.path())?);
            TrafficPolicy::Custom(decode_text(&bytes))
        }
    };
    Ok(NgrokSettings {
        token,
        domain: layers
            .url("NGROK_URL")?
            .and_then(|url| url.host_str().map(str::to_owned)),
        traffic_policy,
        server: layers.url("LONGARM_NGROK_SERVER")?,
    })
}
