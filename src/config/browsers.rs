//! The settings of the browser and of subagents.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use url::Url;

use super::layers::Layers;
use super::value::Value;

/// Which Chrome to start, and how long it may stand idle.
#[derive(Clone)]
pub struct BrowserSettings {
    pub program: Option<PathBuf>,
    pub idle_limit: Duration,
}

/// Where and how subagents use ChatGPT.
#[derive(Clone)]
pub struct ChatGptSettings {
    /// The start page, or a project's.
    pub url: Url,
    /// The debugging address of a Chrome to attach to, in place of Longarm's own.
    pub existing_chrome: Option<Url>,
    pub profile: String,
    /// The unit of every pause and time limit that suits the site.
    pub pace: Duration,
}

impl BrowserSettings {
    pub(super) fn read(layers: &Layers) -> Result<Self> {
        let idle_limit = layers
            .time("LONGARM_BROWSER_IDLE_MS", 600_000)?
            .max(Duration::from_millis(100));
        Ok(Self {
            program: layers.get("LONGARM_CHROME").map(Value::program),
            idle_limit,
        })
    }
}

impl ChatGptSettings {
    pub(super) fn read(layers: &Layers) -> Result<Self> {
        let profile = layers.get("LONGARM_CHATGPT_PROFILE");
        if let Some(profile) = profile {
            let is_name =
                !profile.text.contains(['/', '\\', ':']) && !profile.text.starts_with(['.', '~']);
            ensure!(
                is_name,
                profile.complaint(
                    "the name of a profile in Longarm's own Chrome folder, not a path",
                    &[]
                )
            );
        }
        let url = match layers.url("LONGARM_CHATGPT_URL")? {
            Some(url) => url,
            None => Url::parse("https://chatgpt.com/")?,
        };
        Ok(Self {
            url,
            existing_chrome: layers.url("LONGARM_CHATGPT_CDP")?,
            profile: profile
                .map_or("Default", |profile| &profile.text)
                .to_owned(),
            pace: layers
                .time("LONGARM_CHATGPT_PACE_MS", 1000)?
                .max(Duration::from_millis(10)),
        })
    }
}
