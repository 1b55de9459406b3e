//! The instructions and skills that the owner keeps for all projects, in other agents' folders.
//!
//! These lie outside the allowed folders. Only their Markdown files are opened, `denied_paths`
//! still apply, and `read-only` opens none of them.

use std::path::{Path, PathBuf};

use crate::config::{expand_tilde, user_home};
use crate::failure::Result;
use crate::files::{CheckedPath, resolve_links};
use crate::gate::{Mode, Scope};

/// The shared folder, Codex's and Claude Code's.
pub fn owner_folders(scope: &Scope) -> Vec<PathBuf> {
    if scope.policy.mode == Mode::ReadOnly {
        return Vec::new();
    }
    let home = user_home();
    let movable = |variable: &str, usual: &str| match std::env::var_os(variable) {
        Some(moved) if !moved.is_empty() => expand_tilde(Path::new(&moved)),
        _ => home.join(usual),
    };
    let mut folders = vec![
        home.join(".agents"),
        movable("CODEX_HOME", ".codex"),
        movable("CLAUDE_CONFIG_DIR", ".claude"),
    ];
    folders.retain(|folder| folder.is_absolute());
    folders
}

/// Checks one of the owner's files. It may be a link, as into a repository of dot files.
pub fn check_owner_file(scope: &Scope, path: &Path) -> Result<CheckedPath> {
    let real = resolve_links(path)?;
    let is_markdown = real.extension().is_some_and(|ending| ending == "md");
    // In an allowed folder, a model could have made the link.
    let folder = resolve_links(path.parent().unwrap_or(path))?;
    if !is_markdown || scope.contains(&folder) {
        return CheckedPath::target(scope, path);
    }
    CheckedPath::target(&widened(scope, real), path)
}

/// `scope`, with `real` allowed too.
pub fn widened(scope: &Scope, real: PathBuf) -> Scope {
    let mut wider = scope.clone();
    wider.folders.push(real);
    wider
}
