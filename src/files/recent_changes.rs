//! The journal's latest changes to one project.

use std::path::{Path, PathBuf};

use super::journal::{Header, Journal, undone_changes};
use crate::gate::Scope;

/// How many of the journal's latest changes are looked through.
const SEARCHED_CHANGES: usize = 200;

/// A change to files in a project.
pub struct RecentChange {
    pub header: Header,
    /// From the project's folder, without the denied ones.
    pub paths: Vec<PathBuf>,
    pub is_undone: bool,
}

impl Journal {
    /// Up to `count` changes below `project`, newest first. It does not wait for the lock.
    pub fn recent_in(&self, scope: &Scope, project: &Path, count: usize) -> Vec<RecentChange> {
        let Ok(index) = self.snapshot() else {
            return Vec::new();
        };
        let headers: Vec<Header> = index.headers().take(SEARCHED_CHANGES).collect();
        let undone = undone_changes(&headers);
        let in_project = |header: Header| {
            let saved = index.open_change(header.id).ok()?;
            let changed = saved.record.steps.keys();
            let paths: Vec<PathBuf> = changed
                .filter(|path| scope.refuse_denied(path).is_ok())
                .filter_map(|path| path.strip_prefix(project).ok())
                .map(Path::to_owned)
                .collect();
            let is_undone = undone.contains(&header.id);
            (!paths.is_empty()).then_some(RecentChange {
                header,
                paths,
                is_undone,
            })
        };
        let changes = headers.into_iter().filter_map(in_project);
        changes.take(count).collect()
    }
}
