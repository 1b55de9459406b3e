//! The profiles of the Chrome that the owner uses every day.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::platform::Native;
use super::system::System;
use crate::failure::{IoContext, Result, fail};
use crate::text;

/// Chrome's `Local State` file.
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

/// The folder of the profile that has this name or folder. It is checked here because Chrome, given
/// an unknown one, would make a new profile.
pub fn everyday_profile(program: &Path, wanted: &str) -> Result<String> {
    let profiles = read_profiles(program)?;
    let is_wanted = |name: &str| name.to_lowercase() == wanted.trim().to_lowercase();
    if let Some((folder, _)) = profiles
        .iter()
        .find(|(_, profile)| is_wanted(&profile.name))
    {
        return Ok(folder.clone());
    }
    if let Some(folder) = profiles.keys().find(|folder| is_wanted(folder)) {
        return Ok(folder.clone());
    }
    let names: Vec<String> = profiles
        .values()
        .map(|profile| text::quoted(&profile.name, 80))
        .collect();
    fail!(
        NotFound,
        "Chrome has no profile {}. It has {}.",
        text::quoted(wanted, 80),
        names.join(", ")
    )
}

fn read_profiles(program: &Path) -> Result<BTreeMap<String, Profile>> {
    let program = program.to_string_lossy().to_lowercase();
    let file = Native::user_data_folder(&program).join("Local State");
    let state: LocalState = std::fs::read(&file)
        .and_then(|bytes| Ok(serde_json::from_slice(&bytes)?))
        .context("read Chrome's profiles in", &file)?;
    Ok(state.profile.info_cache)
}
