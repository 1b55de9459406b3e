//! `longarm uninstall`.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::context::CliContext;
use super::{confirm, print};
use crate::config::{self, Vault, store};
use crate::process;
use crate::service::Service;

/// All that Longarm makes in its folders. Those may hold the owner's own files too.
const OWN_FILES: &str = ".env audit.*jsonl chats chrome config.toml credentials.* doctor-* grants.json jobs oauth.* owner.* run \
                         server.* shells subagents.json undo";

pub async fn uninstall(context: &CliContext, yes: bool) -> Result<()> {
    let question = "Stop Longarm, and delete its service, settings, credentials, logs, browser profiles and undo history?";
    confirm(question, yes)?;
    let workspace =
        config::chosen_workspace(&context.home).map(|folder| crate::gate::real_spelling(&folder));
    context.stop().await?;
    Service::new(&context.home).uninstall()?;
    let vault = Vault::new(&context.home.state);
    for (name, place) in vault.list().unwrap_or_default() {
        if let Err(error) = vault.forget(&name) {
            print(&format!("Delete {name} from {place} yourself: {error}."))?;
        }
    }
    context.home.remove_note()?;
    let patterns = OWN_FILES
        .split(' ')
        .map(globset::Glob::new)
        .collect::<Result<Vec<_>, _>>()?;
    let own = globset::GlobSet::new(patterns)?;
    for folder in BTreeSet::from([&context.home.state, &context.home.config]) {
        for entry in store::unless_missing(std::fs::read_dir(folder))?
            .into_iter()
            .flatten()
            .flatten()
        {
            let path = entry.path();
            if own.is_match(entry.file_name())
                && !workspace
                    .as_ref()
                    .is_some_and(|kept| kept.starts_with(&path))
            {
                let removed = if entry.file_type()?.is_dir() {
                    std::fs::remove_dir_all(&path)
                } else {
                    std::fs::remove_file(&path)
                };
                removed.with_context(|| format!("cannot delete {}", path.display()))?;
            }
        }
        if store::unless_missing(std::fs::remove_dir(folder)).is_err() {
            print(&format!(
                "{} stays, since it holds files of yours.",
                folder.display()
            ))?;
        }
    }
    print(&format!(
        "Longarm is removed, and your workspace is untouched. What is left for you:\n  \
             - Delete the Longarm app in ChatGPT, and its entry in any other client.\n  \
             - Revoke the ngrok token at https://dashboard.ngrok.com, or the tunnel's key at https://platform.openai.com.\n  \
             - If you signed in for subagents, end that session in ChatGPT's security settings.\n  \
             - Delete the program, {}.",
        process::own_program()?.display()
    ))
}
