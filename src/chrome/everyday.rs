//! The profiles of the Chrome that the owner uses every day.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use crate::failure::{IoContext, Result, failure};
use crate::text;

#[derive(Deserialize)]
struct LocalState {
    profile: Profiles,
}

#[derive(Deserialize)]
struct Profiles {
    /// By folder.
    info_cache: BTreeMap<String, Profile>,
}

#[derive(Deserialize)]
struct Profile {
    name: String,
}

/// The folder of the profile that has this name or folder. Given an unknown one, Chrome would make a new profile.
pub fn everyday_profile(program: &Path, wanted: &str) -> Result<String> {
    let file = super::platform::everyday_folder(&program.to_string_lossy().to_lowercase())
        .join("Local State");
    let state: LocalState = std::fs::read(&file)
        .and_then(|bytes| Ok(serde_json::from_slice(&bytes)?))
        .context("read Chrome's profiles in", &file)?;
    let (profiles, lower) = (state.profile.info_cache, wanted.trim().to_lowercase());
    let named = profiles
        .iter()
        .find(|(_, profile)| profile.name.to_lowercase() == lower)
        .map(|(folder, _)| folder);
    named
        .or(profiles
            .keys()
            .find(|folder| folder.to_lowercase() == lower))
        .cloned()
        .ok_or_else(|| {
            let names: Vec<String> = profiles
                .values()
                .map(|profile| text::quoted(&profile.name, 80))
                .collect();
            failure!(
                NotFound,
                "Chrome has no profile {}. It has {}.",
                text::quoted(wanted, 80),
                names.join(", ")
            )
        })
}
