//! Setting keys in a repository's config for a sandboxed git.

use std::fs;
use std::path::Path;

use super::config_file::ConfigFile;
use super::host::Host;
use super::request::{ConfigRequest, Output};
use super::settings::{self, KeyChange, Setting};
use super::walls::name_some;
use crate::failure::{IoContext, Result, fail};
use crate::gate::{Effect, GitEffect, Permit};

/// Makes git read each worktree's `config.worktree` as well.
const WORKTREE_CONFIG: &str = "extensions.worktreeconfig";

/// Changes that are ready for the gate.
pub struct ConfigChange {
    host: Host,
    file: ConfigFile,
    changes: Vec<KeyChange>,
    pub summary: String,
    pub detail: String,
    pub effects: Vec<Effect>,
}

impl ConfigChange {
    pub async fn plan(host: Host, request: ConfigRequest) -> Result<Self> {
        let folder = host.git_folder(&request.common_folder)?;
        let file = ConfigFile::new(&folder, "config")?;
        host.scope.refuse_denied(&file.path)?;
        let current = host.parse_config(&file.read()?).await?;
        let changes = request.changes;
        let mut effects = effects(&changes, &current);
        let adds_files = changes.iter().any(|change| change.key == WORKTREE_CONFIG);
        if adds_files && !has_harmless_worktree_configs(&host, &folder).await? {
            effects.push(Effect::Git(GitEffect::Setting(WORKTREE_CONFIG.to_owned())));
        }
        let keys: Vec<String> = changes.iter().map(|change| change.key.clone()).collect();
        let describe = |change: &KeyChange| match change.values.as_slice() {
            [] => format!("remove {}\n", change.key),
            values => format!("{} = {}\n", change.key, values.join(", ")),
        };
        Ok(Self {
            summary: format!("set {} in {}", name_some(&keys), file.path.display()),
            detail: changes.iter().map(describe).collect(),
            effects,
            host,
            file,
            changes,
        })
    }

    pub async fn run(self, permit: &Permit) -> Result<Output> {
        let _lock = self.file.lock().await?;
        let text = self.file.read()?;
        let current = self.host.parse_config(&text).await?;
        // The config may have changed since the plan, so that a new remote is now an existing one.
        if !effects(&self.changes, &current)
            .iter()
            .all(|effect| permit.covers(effect))
        {
            fail!(
                Conflict,
                "the config changed meanwhile. Run the command again."
            );
        }
        let copy = self.host.private_file(&text)?;
        for change in &self.changes {
            self.edit(&copy.path().to_string_lossy(), change, &current)
                .await?;
        }
        self.file
            .write(&fs::read(copy.path()).context("read", copy.path())?)?;
        Ok(Output::default())
    }

    async fn edit(&self, file: &str, change: &KeyChange, current: &[Setting]) -> Result<()> {
        let folder = self.host.private_folder();
        let key = change.key.as_str();
        if change.values.is_empty() && settings::last_value(current, key).is_some() {
            let arguments = ["--file", file, "--unset-all", "--", key];
            self.host.git_config(folder, &arguments).await?;
        }
        for (index, value) in change.values.iter().enumerate() {
            let action = if index == 0 { "--replace-all" } else { "--add" };
            let arguments = ["--file", file, action, "--", key, value.as_str()];
            self.host.git_config(folder, &arguments).await?;
        }
        Ok(())
    }
}

/// Whether there is such a file, as `sparse-checkout` leaves one, and all have only harmless keys.
async fn has_harmless_worktree_configs(host: &Host, common_folder: &Path) -> Result<bool> {
    let mut folders = vec![common_folder.to_owned()];
    if let Ok(linked) = fs::read_dir(common_folder.join("worktrees")) {
        folders.extend(linked.flatten().map(|entry| entry.path()));
    }
    folders.retain(|folder| folder.join("config.worktree").symlink_metadata().is_ok());
    for folder in &folders {
        let text = ConfigFile::new(folder, "config.worktree")?.read()?;
        let settings = host.parse_config(&text).await?;
        if !settings.iter().all(Setting::is_harmless) {
            return Ok(false);
        }
    }
    Ok(!folders.is_empty())
}

fn effects(changes: &[KeyChange], current: &[Setting]) -> Vec<Effect> {
    let risky = changes.iter().filter(|change| !change.is_harmless(current));
    let risky = risky.map(|change| GitEffect::Setting(change.key.clone()));
    risky.chain([GitEffect::Routine]).map(Effect::Git).collect()
}
