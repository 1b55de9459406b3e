//! Turns a policy's patterns into the paths that exist now, since a sandbox can guard only those.

use std::collections::VecDeque;
use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};

use crate::config::user_home;
use crate::gate::{Mode, PathRules, Policy, Scope, is_within};
use crate::process;

/// How many folder entries are looked at, nearest first, so that a shell starts quickly in a tree
/// of any size.
const SEARCH_LIMIT: usize = 5000;
/// Folders that are large, and hold what tools generate.
const NOT_SEARCHED: [&str; 6] = [
    "node_modules",
    "target",
    ".venv",
    "__pycache__",
    "objects",
    "refs",
];

/// What a sandbox opens and closes. The paths are real, and none is below another of its list.
#[derive(Debug, Default)]
pub struct SandboxPaths {
    pub writable: Vec<PathBuf>,
    /// The system's temporary folders, where a sandbox cannot put its own in their place. Their
    /// sockets stay closed.
    #[cfg_attr(
        not(target_os = "macos"),
        allow(dead_code, reason = "only Seatbelt needs it")
    )]
    pub shared_temp: Vec<PathBuf>,
    /// Exceptions inside the writable folders.
    pub read_only: Vec<PathBuf>,
    /// Neither readable nor writable.
    pub hidden: Vec<PathBuf>,
    pub network: bool,
    /// Longarm's own ports. macOS gives an orphan to launchd, so there a command could pass as the
    /// owner at them.
    #[cfg_attr(
        not(target_os = "macos"),
        allow(dead_code, reason = "only Seatbelt needs it")
    )]
    pub closed_ports: Vec<u16>,
}

impl SandboxPaths {
    pub fn resolve(scope: &Scope, shared_temp: Vec<PathBuf>) -> Self {
        let writable = writable_folders(scope);
        let shared_temp = outermost(shared_temp);
        let restricted = Restricted::find(scope);

        let mut hidden = outermost(restricted.hidden);
        // A link named like a credential must not hide the whole workspace.
        let workspace = &scope.folders[0];
        hidden.retain(|path| !is_within(workspace, path) || scope.closed.contains(path));

        // All else is read-only already.
        let mut read_only = outermost(restricted.read_only);
        read_only.retain(|path| is_in_any(path, &writable) || is_in_any(path, &shared_temp));
        read_only.retain(|path| !is_in_any(path, &hidden));
        Self {
            writable,
            shared_temp,
            read_only,
            hidden,
            network: scope.policy.network,
            closed_ports: scope.ports.list(),
        }
    }
}

/// Whether `path` is one of `folders`, or below one.
pub fn is_in_any(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| is_within(path, folder))
}

fn writable_folders(scope: &Scope) -> Vec<PathBuf> {
    let mut folders = scope.folders.clone();
    for cache in &scope.policy.writable_caches {
        // A cache that cannot be made is left out below, like any path that does not exist.
        if let Err(error) = fs::create_dir_all(cache) {
            tracing::debug!("the cache {} cannot be made: {error}", cache.display());
        }
        folders.push(cache.clone());
    }
    if scope.policy.mode == Mode::Full {
        folders.push(PathBuf::from("/"));
    }
    outermost(folders)
}

/// The paths that the policy denies or protects, and Longarm's own. Some may not exist.
struct Restricted {
    hidden: Vec<PathBuf>,
    read_only: Vec<PathBuf>,
}

impl Restricted {
    fn find(scope: &Scope) -> Self {
        let policy = &scope.policy;
        let mut hidden = scope.closed.to_vec();
        let mut read_only = Vec::new();
        if let Ok(program) = process::own_program() {
            read_only.push(program.to_owned());
        }

        // What a pattern names outright is found without a search, and so whatever the limit.
        let home = user_home();
        hidden.extend(policy.denied.named_in(&home));
        for folder in &scope.folders {
            hidden.extend(policy.denied.named_in(folder));
            read_only.extend(policy.protected.named_in(folder));
        }
        let mut to_search: VecDeque<PathBuf> = scope.folders.iter().cloned().collect();
        sort_anchors(&policy.denied, &mut hidden, &mut to_search);
        sort_anchors(&policy.protected, &mut read_only, &mut to_search);

        let mut restricted = Self { hidden, read_only };
        restricted.search(policy, to_search);
        restricted
    }

    /// Adds what matches the policy's patterns below `folders`, breadth first.
    fn search(&mut self, policy: &Policy, mut folders: VecDeque<PathBuf>) {
        let mut entries_left = SEARCH_LIMIT;
        while entries_left > 0
            && let Some(folder) = folders.pop_front()
        {
            let Ok(entries) = fs::read_dir(folder) else {
                continue;
            };
            for entry in entries.flatten().take(entries_left) {
                entries_left -= 1;
                let path = entry.path();
                if policy.denied.find(&path).is_some() {
                    self.hidden.push(path);
                } else if policy.protected.find(&path).is_some() {
                    self.read_only.push(path);
                } else if is_worth_searching(&entry) {
                    folders.push_back(path);
                }
            }
        }
    }
}

/// An anchor is the fixed start of a pattern. It is either a match itself, or a folder to search.
fn sort_anchors(rules: &PathRules, matched: &mut Vec<PathBuf>, to_search: &mut VecDeque<PathBuf>) {
    for anchor in rules.anchors() {
        if rules.find(&anchor).is_some() {
            matched.push(anchor);
        } else {
            to_search.push_back(anchor);
        }
    }
}

fn is_worth_searching(entry: &DirEntry) -> bool {
    let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
    is_folder && !NOT_SEARCHED.iter().any(|name| entry.file_name() == *name)
}

/// The real paths of those that exist, without any that is below another.
fn outermost(paths: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut real: Vec<PathBuf> = paths
        .into_iter()
        .filter(|path| path.exists())
        .filter_map(|path| dunce::canonicalize(path).ok())
        .collect();
    real.sort();
    real.dedup_by(|later, earlier| is_within(later, earlier));
    real
}
