//! The settings from before this run of setup, which are its defaults.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::config::{self, Home};

/// The text of each setting, by the name of its variable.
pub struct CurrentSettings {
    saved: BTreeMap<&'static str, String>,
}

impl CurrentSettings {
    pub fn read(home: &Home) -> Result<Self> {
        let saved = config::saved_settings(home)?
            .into_iter()
            .map(|(variable, value)| (variable, value.text))
            .collect();
        Ok(Self { saved })
    }

    /// The environment comes before the saved files.
    pub fn get(&self, variable: &str) -> Option<String> {
        let from_environment = std::env::var(variable).ok();
        from_environment.or_else(|| self.saved.get(variable).cloned())
    }
}
