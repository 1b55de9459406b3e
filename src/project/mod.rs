//! What a chat needs to know about a project: its instructions, its git state and its skills.

mod git;
mod skills;

use std::path::{Path, PathBuf};

pub use git::{Confined, git_state};
pub use skills::Skills;

use crate::files::{CheckedPath, Page, read_small_text};
use crate::gate::{Permit, Scope, is_within};

/// The AGENTS.md files that apply in `folder`, outermost first. The innermost have first call on `budget`.
pub fn instructions(
    scope: &Scope,
    folder: &Path,
    mut budget: usize,
    permit: &Permit,
) -> Vec<(PathBuf, Page)> {
    let mut found = Vec::new();
    for folder in lineage(scope, folder) {
        let read = |name: &str| {
            let path = folder.join(name);
            let page = read_small_text(
                &CheckedPath::target(scope, &path).ok()?,
                budget.max(200),
                permit,
            )?;
            Some((path, page))
        };
        if let Some((path, page)) = read("AGENTS.override.md").or_else(|| read("AGENTS.md")) {
            budget = budget.saturating_sub(page.text.len());
            found.insert(0, (path, page));
        }
    }
    found
}

/// `folder` and those above it, up to the outermost allowed folder or repository that holds it.
fn lineage<'a>(scope: &Scope, folder: &'a Path) -> Vec<&'a Path> {
    let is_allowed = |up: &Path| scope.folders.iter().any(|allowed| is_within(up, allowed));
    let in_folders = folder.ancestors().take_while(|up| is_allowed(up)).count();
    let in_repository = folder
        .ancestors()
        .position(|up| up.join(".git").exists())
        .map_or(0, |depth| depth + 1);
    folder
        .ancestors()
        .take(in_folders.max(in_repository).max(1))
        .collect()
}
