//! Running a repository's hooks as if the real git had been called directly.
//!
//! Git puts its own folder first on a hook's PATH, and hands on the draft and the settings that
//! were added for it. So each hook is started by a script that takes those back.

use std::fs;
use std::io;
use std::path::Path;

use tempfile::TempDir;

use super::arguments::{Arguments, is_listed, split_alias};
use super::channel::quoted;
use super::platform;
use super::repository::Repository;

/// The names of the hooks that git would run.
pub fn installed(repository: &Repository) -> Vec<String> {
    let entries = fs::read_dir(&repository.hooks_folder)
        .into_iter()
        .flatten()
        .flatten();
    entries
        .filter(|entry| platform::is_executable(&entry.path()))
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| !name.contains('.'))
        .collect()
}

/// A folder for `core.hooksPath`, which must be the first setting that is added to the caller's.
pub fn wrap(repository: &Repository, shim_folder: &Path) -> io::Result<Option<TempDir>> {
    let names = installed(repository);
    if names.is_empty() {
        return Ok(None);
    }
    let folder = tempfile::tempdir()?;
    let script = format!(
        "#!/bin/sh\nlongarm_shims={}\n{}",
        quoted(shim_folder),
        include_str!("hook.sh")
    );
    for name in names {
        platform::write_script(&folder.path().join(name), &script)?;
    }
    Ok(Some(folder))
}

/// The server's git runs no hooks. This gives the command that runs the one which was to follow,
/// and prints the names of any others that were passed over.
pub fn after_server_run(
    repository: &Repository,
    arguments: &Arguments,
    old_head: &str,
) -> Option<Arguments> {
    let installed = installed(repository);
    let subcommand = arguments.subcommand.as_str();
    let new_head = repository.git.commit("HEAD").unwrap_or_default();
    let has_moved = new_head != old_head;
    if is_listed(subcommand, "merge pull rebase cherry-pick revert am") && has_moved {
        let mut skipped = installed.clone();
        skipped.retain(|name| !is_listed(name, "pre-commit pre-push post-merge pre-auto-gc"));
        if !skipped.is_empty() {
            let names = skipped.join(", ");
            eprintln!("longarm: git {subcommand} ran without the hooks {names}.");
        }
    }
    let (hook, words) = match subcommand {
        "switch" | "checkout" | "restore" => {
            let is_branch = u8::from(has_moved || subcommand == "switch");
            (
                "post-checkout",
                format!("{old_head} {new_head} {is_branch}"),
            )
        }
        "bisect" if has_moved => ("post-checkout", format!("{old_head} {new_head} 1")),
        "merge" | "pull" if !arguments.has("--abort") => (
            "post-merge",
            u8::from(arguments.has("--squash")).to_string(),
        ),
        _ => return None,
    };
    let words = split_alias(&format!("run {hook} -- {words}"));
    let is_installed = installed.iter().any(|name| name == hook);
    is_installed.then(|| Arguments::parse("hook", &words))
}
