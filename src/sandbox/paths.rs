//! Turns a policy's patterns into the paths that exist now, since a sandbox can guard only those.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use crate::config::user_home;
use crate::gate::{Mode, Scope, is_within};

/// How many folder entries are looked at, nearest first, so that a shell starts quickly in a tree of any size.
const SURVEY_LIMIT: usize = 5000;
/// Folders that are large, and hold what tools generate.
const NOT_SURVEYED: [&str; 6] = [
    "node_modules",
    "target",
    ".venv",
    "__pycache__",
    "objects",
    "refs",
];

/// Real paths, none of them below another of the same list.
#[derive(Debug, Default)]
pub struct SandboxPaths {
    pub writable: Vec<PathBuf>,
    /// The system's temporary folders, where a sandbox cannot put its own in their place. Their sockets stay closed.
    #[cfg_attr(
        not(target_os = "macos"),
        allow(dead_code, reason = "only Seatbelt needs it")
    )]
    pub shared_temp: Vec<PathBuf>,
    /// Exceptions inside the writable folders.
    pub read_only: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    pub network: bool,
    /// Longarm's own. macOS gives an orphan to launchd, so there a command could pass as the owner at them.
    #[cfg_attr(
        not(target_os = "macos"),
        allow(dead_code, reason = "only Seatbelt needs it")
    )]
    pub closed_ports: Vec<u16>,
}

impl SandboxPaths {
    pub fn resolve(scope: &Scope) -> Self {
        let policy = &scope.policy;
        let home = user_home();
        for cache in &policy.writable_caches {
            // A cache that cannot be made is left out below, like any path that does not exist.
            let _ = std::fs::create_dir_all(cache);
        }
        let everywhere = (policy.mode == Mode::Full).then(|| PathBuf::from("/"));
        let writable = outermost(
            scope
                .folders
                .iter()
                .chain(&policy.writable_caches)
                .cloned()
                .chain(everywhere),
        );
        let mut hidden: Vec<PathBuf> = scope
            .closed
            .iter()
            .cloned()
            .chain(policy.denied.named_in(&home))
            .collect();
        let mut read_only: Vec<PathBuf> = crate::process::own_program()
            .map(Path::to_owned)
            .into_iter()
            .collect();
        let mut unvisited: VecDeque<PathBuf> = scope.folders.iter().cloned().collect();
        for folder in &scope.folders {
            hidden.extend(policy.denied.named_in(folder));
            read_only.extend(policy.protected.named_in(folder));
        }
        for (rules, found) in [
            (&policy.denied, &mut hidden),
            (&policy.protected, &mut read_only),
        ] {
            for anchor in rules.anchors() {
                if rules.find(&anchor).is_some() {
                    found.push(anchor)
                } else {
                    unvisited.push_back(anchor)
                }
            }
        }
        let mut budget = SURVEY_LIMIT;
        while let Some(folder) = unvisited.pop_front().filter(|_| budget > 0) {
            for entry in std::fs::read_dir(folder)
                .into_iter()
                .flatten()
                .flatten()
                .take(budget)
            {
                budget -= 1;
                let path = entry.path();
                if policy.denied.find(&path).is_some() {
                    hidden.push(path);
                } else if policy.protected.find(&path).is_some() {
                    read_only.push(path);
                } else if entry.file_type().is_ok_and(|kind| kind.is_dir())
                    && !NOT_SURVEYED.iter().any(|name| entry.file_name() == *name)
                {
                    unvisited.push_back(path);
                }
            }
        }
        let mut hidden = outermost(hidden);
        // A link named like a credential must not hide the whole project.
        hidden.retain(|path| !is_within(&scope.folders[0], path) || scope.closed.contains(path));
        let mut read_only = outermost(read_only);
        let shared_temp = outermost(super::platform::shared_temp());
        read_only.retain(|path| {
            writable
                .iter()
                .chain(&shared_temp)
                .any(|folder| is_within(path, folder))
        });
        read_only.retain(|path| !hidden.iter().any(|other| is_within(path, other)));
        Self {
            writable,
            shared_temp,
            read_only,
            hidden,
            network: policy.network,
            closed_ports: scope.ports.list(),
        }
    }
}

fn outermost(paths: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut real: Vec<PathBuf> = paths
        .into_iter()
        .filter(|path| path.exists())
        .filter_map(|path| dunce::canonicalize(path).ok())
        .collect();
    real.sort();
    real.dedup_by(|later, earlier| is_within(later, earlier));
    real
}
