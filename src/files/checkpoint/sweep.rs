//! Keeping the store bounded: it holds the open projects, and as much history as fits.

use std::collections::HashSet;

use super::index::{Entry, content_of};
use super::project::Coverage;
use crate::files::journal::Journal;
use crate::text::MIB;

/// How much is added to the store between two sweeps.
const SWEEP_AFTER: u64 = 128 * MIB;
/// How much content is kept for recorded changes alone.
const HISTORY_LIMIT: u64 = 1024 * MIB;

impl Journal {
    /// Starts a sweep in the background, if enough has been added since the last.
    pub(in crate::files) fn sweep_if_due(&self) {
        if self.checkpoints.store.added_since_sweep() < SWEEP_AFTER {
            return;
        }
        let journal = self.clone();
        let thread = std::thread::Builder::new().name("sweep".to_owned());
        if let Err(error) = thread.spawn(move || journal.sweep(HISTORY_LIMIT)) {
            tracing::debug!("cannot start a sweep of the checkpoint store: {error}");
        }
    }

    /// Drops the oldest changes past `history_limit`, and then all content that nothing needs.
    pub(super) fn sweep(&self, history_limit: u64) {
        self.checkpoints.store.sweep(|| {
            // Content passes from a project to the journal, so the journal is looked at last.
            let mut live = self.content_of_projects()?;
            self.lock_from_thread()?
                .mark_content(&mut live, history_limit);
            Some(live)
        });
    }

    /// None while some project's content cannot be known.
    fn content_of_projects(&self) -> Option<HashSet<String>> {
        let projects = self.checkpoints.projects.lock().clone();
        let mut live = HashSet::new();
        for project in projects {
            if matches!(project.coverage(), Coverage::Indexing(_)) {
                return None;
            }
            let state = project.lock_soon()?;
            let entries = state.baseline.iter().flat_map(|own| own.index.entries());
            let commands = state.commands.list.iter();
            let nodes = commands
                .flat_map(|running| running.steps.values())
                .flat_map(|step| [&step.before, &step.after]);
            let contents = entries
                .filter_map(Entry::content)
                .chain(nodes.filter_map(content_of));
            live.extend(contents.map(|(hash, _)| hash.to_owned()));
        }
        Some(live)
    }
}
