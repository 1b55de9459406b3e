//! A project's instructions: its AGENTS.md files.

use std::path::{Path, PathBuf};

use super::folders::project_folders;
use crate::files::{CheckedPath, Page, read_small_text};
use crate::gate::{Permit, Scope};

/// In each folder, the first of these that can be read is used.
const FILE_NAMES: [&str; 2] = ["AGENTS.override.md", "AGENTS.md"];
/// Each file gets this many bytes, even when the budget is spent.
const MIN_BUDGET: usize = 200;

/// The instructions that apply in `folder`, outermost first. `budget` goes to the innermost first.
pub fn instructions(
    scope: &Scope,
    folder: &Path,
    mut budget: usize,
    permit: &Permit,
) -> Vec<(PathBuf, Page)> {
    let mut found = Vec::new();
    for folder in project_folders(scope, folder) {
        for name in FILE_NAMES {
            let path = folder.join(name);
            if let Ok(file) = CheckedPath::target(scope, &path)
                && let Some(page) = read_small_text(&file, budget.max(MIN_BUDGET), permit)
            {
                budget = budget.saturating_sub(page.text.len());
                found.push((path, page));
                break;
            }
        }
    }
    found.reverse();
    found
}
