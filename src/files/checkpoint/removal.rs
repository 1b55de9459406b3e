//! Whether a command would delete something that no checkpoint can bring back.
//!
//! The gate reads the deletions out of the command's text, and here they are held against the disk.
//! Like the command rules, this decides when to ask; it confines nothing.

use std::fs;
use std::path::{Component, Path, PathBuf};

use globset::Glob;

use super::are_nested;
use super::compare::is_missed;
use super::git::is_repository;
use super::index::Index;
use super::project::Project;
use super::rules::Omission;
use super::watch::{Watch, Watched};
use crate::config::expand_tilde;
use crate::files::paths::resolve_links;
use crate::gate::{Removal, Target, is_within, removals};

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];
/// How many paths one pattern is followed to.
const EXPANSION_LIMIT: usize = 10_000;
/// What a repository cannot do without, directly in its `.git`.
const HISTORY: [&str; 5] = ["HEAD", "modules", "objects", "packed-refs", "refs"];
/// One of each kind of file that holds history, to try a `find` on.
const HISTORY_FILES: [&str; 5] = [
    ".git/HEAD",
    ".git/objects/4b/825dc642cb6eb9a060e54bf8d69288fbee4904",
    ".git/objects/pack/pack-4b825dc642cb6eb9a060e54bf8d69288fbee4904.idx",
    ".git/objects/pack/pack-4b825dc642cb6eb9a060e54bf8d69288fbee4904.pack",
    ".git/refs/heads/main",
];

impl Watch {
    /// Why the owner should be asked before the command runs, if they should.
    pub async fn lasting_deletion(&self) -> Option<&'static str> {
        let watched = self.0.as_ref()?;
        let removals = watched.removals();
        if removals.is_empty() {
            return None;
        }
        let project = watched.indexed_project().await;
        let checkpoints = &watched.journal.checkpoints;
        // None unless the project is covered.
        let repositories = project.as_ref().and_then(|project| {
            let mut state = project.lock_soon()?;
            project.review(&mut state, checkpoints, &watched.scope)
        });

        let root = &watched.command.root;
        let known = repositories.as_deref().unwrap_or_default();
        let mut is_in_project = false;
        for removal in &removals {
            is_in_project |= removal.has_unknown_targets;
            for (target, path) in paths_of(removal, &watched.folder) {
                if takes_history(target, &path, removal.is_recursive, known) {
                    return Some("removes a repository");
                }
                is_in_project |= are_nested(&path, root);
            }
        }
        (is_in_project && repositories.is_none()).then_some("a deletion that undo does not cover")
    }
}

impl Watched {
    fn removals(&self) -> Vec<Removal> {
        let exists = |folder: &Path| self.folder.join(expand_tilde(folder)).is_dir();
        removals(&self.command.text, &self.command.root, &exists)
    }

    /// What the command is about to delete inside uncovered folders, where no scan looks.
    pub fn uncovered_targets(&self, project: &Project) -> Vec<PathBuf> {
        let mut targets = Vec::new();
        for removal in self.removals() {
            let paths = paths_of(&removal, &self.folder).into_iter();
            targets.extend(paths.map(|(_, path)| path));
        }
        if targets.is_empty() {
            return targets;
        }
        let state = project.lock_soon();
        let baseline = state.as_ref().and_then(|state| state.baseline.as_ref());
        targets.retain(|path| baseline.is_some_and(|own| is_inside_uncovered(&own.index, path)));
        drop(state);
        targets.retain(|path| self.scope.admit(path).is_ok() && path.symlink_metadata().is_ok());
        targets
    }
}

/// Git's own files, such as a stale lock, are not worth a word.
fn is_inside_uncovered(index: &Index, path: &Path) -> bool {
    path.ancestors().skip(1).any(|folder| {
        let parent = folder.parent().and_then(|parent| index.folders.get(parent));
        parent
            .zip(folder.file_name())
            .is_some_and(|(parent, name)| {
                parent.entries.get(name).is_some_and(|entry| {
                    entry.omission() != Some(Omission::Repository) && is_missed(name, entry)
                })
            })
    })
}

/// The paths that each target names, each a link itself and not what it leads to.
fn paths_of<'a>(removal: &'a Removal, folder: &Path) -> Vec<(&'a Target, PathBuf)> {
    let start = folder.join(expand_tilde(&removal.folder));
    let mut paths = Vec::new();
    for target in &removal.targets {
        let pattern = start.join(expand_tilde(Path::new(&target.word)));
        let follows_link = target.word.ends_with('/');
        for path in expand(&pattern) {
            let real = match (path.parent(), path.file_name()) {
                (Some(parent), Some(name)) if !follows_link => {
                    resolve_links(parent).map(|parent| parent.join(name))
                }
                _ => resolve_links(&path),
            };
            paths.extend(real.ok().map(|real| (target, real)));
        }
    }
    paths
}

/// Expands wildcards as a shell would. PowerShell's match hidden names too.
fn expand(pattern: &Path) -> Vec<PathBuf> {
    let mut paths = vec![PathBuf::new()];
    for component in pattern.components() {
        let name = component.as_os_str().to_string_lossy();
        let is_pattern = matches!(component, Component::Normal(_)) && name.contains(WILDCARDS);
        let glob = is_pattern.then(|| Glob::new(&name).ok()).flatten();
        let matcher = glob.map(|glob| glob.compile_matcher());
        let takes_hidden = cfg!(windows) || name.starts_with(['.', '{']);
        let mut next = Vec::new();
        for path in &paths {
            next.push(path.join(component));
            let Some(matcher) = &matcher else {
                continue;
            };
            for entry in fs::read_dir(path).into_iter().flatten().flatten() {
                let found = entry.file_name();
                let is_hidden = found.as_encoded_bytes().starts_with(b".");
                if (takes_hidden || !is_hidden) && matcher.is_match(&found) {
                    next.push(entry.path());
                }
            }
        }
        next.truncate(EXPANSION_LIMIT);
        paths = next;
    }
    paths
}

/// `path` is one that `target` names, and `known` are the project's repositories.
fn takes_history(target: &Target, path: &Path, is_recursive: bool, known: &[PathBuf]) -> bool {
    let Some(search) = &target.search else {
        return is_history(path) || (is_recursive && holds_repository(path, known));
    };
    let around = path.ancestors().filter(|folder| is_repository(folder));
    let repositories = around.chain(known.iter().map(PathBuf::as_path));
    let mut files = repositories.flat_map(|folder| HISTORY_FILES.map(|file| folder.join(file)));
    files.any(|file| {
        let below = file.strip_prefix(path);
        below.is_ok_and(|below| search.reaches(&target.word, below, is_recursive))
    })
}

/// Whether `path` exists, and is a `.git` or a part of one that holds its history.
fn is_history(path: &Path) -> bool {
    let is_git = |folder: &Path| folder.ends_with(".git");
    let is_vital = |part: &Path| {
        part.parent().is_some_and(is_git) && HISTORY.iter().any(|name| part.ends_with(name))
    };
    let is_lock = path.extension().is_some_and(|ending| ending == "lock");
    let exists = path.symlink_metadata().is_ok();
    exists && !is_lock && (is_git(path) || path.ancestors().any(is_vital))
}

fn holds_repository(path: &Path, known: &[PathBuf]) -> bool {
    let is_folder = path.symlink_metadata().is_ok_and(|own| own.is_dir());
    let is_inside = |repository: &PathBuf| is_within(repository, path);
    is_folder && (is_repository(path) || known.iter().any(is_inside))
}
