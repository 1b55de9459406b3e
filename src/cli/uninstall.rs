//! `longarm uninstall`: removes what Longarm made, and nothing of the owner's.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use globset::{Glob, GlobSet, GlobSetBuilder};

use super::context::CliContext;
use super::lifecycle;
use super::terminal::{confirm, print};
use crate::config::{self, Home, Vault, store};
use crate::gate::{SANDBOX_CACHE, ToolFolders, real_spelling};
use crate::process;
use crate::service::Service;

/// All that Longarm makes in its folders. Those may hold the owner's own files too.
const OWN_FILES: [&str; 23] = [
    ".env",
    "audit.*jsonl",
    "chats",
    "checkpoints",
    "chrome",
    "config.toml",
    "credentials.*",
    "devices.*",
    "display",
    "doctor-*",
    "grants.json",
    "jobs",
    "machines",
    "notes",
    "oauth.*",
    "owner.*",
    "portal.json",
    "run",
    "server.*",
    "service.*",
    "shells",
    "subagents.json",
    "undo",
];

pub async fn uninstall(context: &CliContext, yes: bool) -> Result<()> {
    confirm(
        "Stop Longarm, and delete its service, settings, credentials, logs, notes, browser \
         profiles and undo history?",
        yes,
    )?;
    let home = &context.home;
    let workspace = config::chosen_workspace(home).map(|folder| real_spelling(&folder));
    lifecycle::stop(context).await?;
    print(Service::new(home).uninstall()?)?;
    forget_credentials(home)?;
    home.remove_note()?;
    delete_sandbox_caches()?;
    for folder in BTreeSet::from([&home.state, &home.config]) {
        delete_own_files(folder, workspace.as_deref())?;
        if store::unless_missing(fs::remove_dir(folder)).is_err() {
            print(&format!(
                "{} stays, since it holds files of yours.",
                folder.display()
            ))?;
        }
    }
    print(&format!(
        "Longarm is removed, and your workspace is untouched. What is left for you:\n  \
         - Delete the Longarm app in ChatGPT, and its entry in any other client.\n  \
         - Revoke the ngrok token at https://dashboard.ngrok.com, or the tunnel's key at \
         https://platform.openai.com.\n  \
         - If you signed in for subagents, end that session in ChatGPT's security settings.\n  \
         - Delete the program, {}.",
        process::own_program()?.display()
    ))
}

fn delete_sandbox_caches() -> Result<()> {
    let folder = ToolFolders::new(&config::owner_environment()).locate(SANDBOX_CACHE);
    store::unless_missing(fs::remove_dir_all(&folder))
        .with_context(|| format!("cannot delete {}", folder.display()))?;
    Ok(())
}

/// Some are in the system's keychain, where deleting the folders would leave them.
fn forget_credentials(home: &Home) -> Result<()> {
    let vault = Vault::new(&home.state);
    for (name, location) in vault.list().unwrap_or_default() {
        if let Err(error) = vault.forget(&name) {
            print(&format!("Delete {name} from {location} yourself: {error}."))?;
        }
    }
    Ok(())
}

/// Spares whatever holds the `workspace`, even if it has one of Longarm's names.
fn delete_own_files(folder: &Path, workspace: Option<&Path>) -> Result<()> {
    let Some(entries) = store::unless_missing(fs::read_dir(folder))? else {
        return Ok(());
    };
    let own_files = own_files()?;
    for entry in entries.flatten() {
        let path = entry.path();
        let holds_workspace = workspace.is_some_and(|workspace| workspace.starts_with(&path));
        if holds_workspace || !own_files.is_match(entry.file_name()) {
            continue;
        }
        let removed = if entry.file_type()?.is_dir() {
            fs::remove_dir_all(&path)
        } else {
            fs::remove_file(&path)
        };
        removed.with_context(|| format!("cannot delete {}", path.display()))?;
    }
    Ok(())
}

fn own_files() -> Result<GlobSet> {
    let mut patterns = GlobSetBuilder::new();
    for pattern in OWN_FILES {
        patterns.add(Glob::new(pattern)?);
    }
    Ok(patterns.build()?)
}
