//! Checkpoints make what a command does to a project a change like any other in the journal.
//!
//! Each open `project` has an `index` of its files, whose content is in the `store`. A `scan`
//! brings the index up to date before a command and after it, within what the `rules` cover. What
//! differs while no command runs is the owner's, and only moves the `baseline`. What differs while
//! some do is collected for them (`running`), and is recorded when each ends (`watch`).
//! Processes that outlive their command are followed too (`leftovers`).
//!
//! A file tool's change is kept out of that: the journal scans before and after it commits.
//!
//! The index and the running commands are in logs on disk. So the next server records what a
//! command had done when this one was killed. Nothing is written in the project, nor is git run.
//!
//! Each project has a lock, which is held for a scan. Whoever needs the journal's lock too takes
//! that first. A project's first index, and a `sweep` of the store, each have a thread.

mod arrivals;
mod baseline;
mod command;
mod compare;
mod git;
mod index;
mod leftovers;
mod log;
mod notice;
mod project;
mod removal;
mod rules;
mod running;
mod scan;
mod stamp;
mod store;
mod sweep;
#[cfg(test)]
#[cfg(unix)]
mod tests;
mod watch;

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;

use self::command::Command;
pub(super) use self::compare::differ;
pub(super) use self::git::{git_folder, is_repository, read_text};
pub(super) use self::index::content_of;
pub use self::notice::CommandOutcome;
pub(super) use self::platform::set_folder_mode;
use self::project::Project;
pub(super) use self::store::{Store, size_on_disk};
pub use self::watch::{Watch, WatchRequest};
use crate::config::store::keep_newest;
use crate::failure::Result;
use crate::files::journal::{ChangeId, Journal, JournalIndex};
use crate::gate::{Scope, is_within};

const OPEN_PROJECTS: usize = 32;
/// How much content the open projects may have in all, unless commands are running in them.
const OPEN_BYTES: u64 = 2 * scan::MAX_BYTES;
const KEPT_INDEXES: usize = 32;

/// The projects that are open, and the store that they share with the journal.
pub struct Checkpoints {
    pub(super) store: Store,
    /// A real path.
    folder: PathBuf,
    /// The one that was last used comes last.
    projects: Mutex<Vec<Arc<Project>>>,
    /// Those of every project.
    commands: Mutex<Vec<Weak<Command>>>,
    /// What the commands that the last server left running had done, by their ids.
    recovered: Mutex<Vec<(u64, CommandOutcome)>>,
    listener: OnceLock<Listener>,
}

/// Something for the audit log that no call's own line has.
pub struct Event {
    pub chat: String,
    pub summary: String,
    pub outcome: String,
}

type Listener = Box<dyn Fn(Event) + Send + Sync>;

impl Checkpoints {
    /// `state` is a real path.
    pub(super) fn open(state: &Path) -> Self {
        let folder = state.join("checkpoints");
        Self {
            store: Store::open(folder.join("content")),
            folder,
            projects: Mutex::default(),
            commands: Mutex::default(),
            recovered: Mutex::default(),
            listener: OnceLock::new(),
        }
    }

    /// Runs `commit`, which changes what is at and below `paths`, so that no running command is
    /// taken to have done that. What they did there earlier is recorded first.
    pub(super) fn apart_from_commands(
        &self,
        journal: &mut JournalIndex,
        paths: &[PathBuf],
        commit: impl FnOnce(&mut JournalIndex) -> Result<ChangeId>,
    ) -> Result<ChangeId> {
        let mut projects = self.projects.lock().clone();
        projects.retain(|project| paths.iter().any(|path| are_nested(path, &project.root)));
        let mut states: Vec<_> = projects
            .iter()
            .filter_map(|project| project.lock_soon())
            .collect();
        for state in &mut states {
            state.before_commit(self, journal, paths);
        }
        let outcome = commit(journal);
        if outcome.is_ok() {
            for state in &mut states {
                state.after_commit(&self.store, paths);
            }
        }
        outcome
    }

    /// The project at `root`. One that is not open is opened, and has yet to be indexed.
    fn project(&self, root: &Path) -> Arc<Project> {
        let mut projects = self.projects.lock();
        let project = match projects.iter().position(|open| open.root == root) {
            Some(position) => projects.remove(position),
            None => Arc::new(Project::new(root, self.file_for(root, "running"))),
        };
        projects.push(project.clone());
        let mut bytes = 0;
        for (newer, position) in (0..projects.len()).rev().enumerate() {
            bytes += projects[position].bytes.load(Ordering::Relaxed);
            let is_in_use = Arc::strong_count(&projects[position]) > 1;
            if !is_in_use && (newer >= OPEN_PROJECTS || bytes > OPEN_BYTES) {
                projects.remove(position);
            }
        }
        project
    }

    /// Notes a command that starts. A project inside another has an index of its own, so commands
    /// in the two see each other's writes.
    fn add_command(&self, command: &Arc<Command>) {
        let mut commands = self.commands.lock();
        commands.retain(|other| other.upgrade().is_some_and(|other| !other.has_ended()));
        for other in commands.iter().filter_map(Weak::upgrade) {
            if other.root != command.root && are_nested(&other.root, &command.root) {
                other.mark_beside_others();
                command.mark_beside_others();
            }
        }
        commands.push(Arc::downgrade(command));
    }

    fn file_for(&self, root: &Path, kind: &str) -> PathBuf {
        let name = blake3::hash(root.as_os_str().as_encoded_bytes()).to_hex();
        self.folder
            .join(kind)
            .join(format!("{}.jsonl", &name[..32]))
    }

    fn drop_old_files(&self) {
        for kind in ["indexes", "running"] {
            let open = self.projects.lock().len();
            if let Err(error) = keep_newest(&self.folder.join(kind), KEPT_INDEXES + 2 * open) {
                tracing::debug!("old checkpoint files stay until next time: {error}");
            }
        }
    }

    fn report(&self, event: Event) {
        if let Some(listener) = self.listener.get() {
            listener(event);
        }
    }
}

impl Journal {
    /// Has `listener` told of events from now on. Then records what the commands that the last
    /// server left running had changed, and gives notices about that for the owner.
    ///
    /// To be called once, before any command starts.
    pub fn start_checkpoints(
        &self,
        scope: &Scope,
        listener: impl Fn(Event) + Send + Sync + 'static,
    ) -> Vec<String> {
        let checkpoints = &self.checkpoints;
        checkpoints.listener.get_or_init(|| Box::new(listener));
        let Some(mut journal) = self.lock_from_thread() else {
            return Vec::new();
        };
        let logs = fs::read_dir(checkpoints.folder.join("running"));
        let mut notices = Vec::new();
        let logs = logs.into_iter().flatten().flatten().map(|log| log.path());
        for log in logs.filter(|log| log.extension().is_some_and(|ending| ending == "jsonl")) {
            for (job, outcome) in project::recover(checkpoints, &mut journal, log, scope) {
                let notice = outcome.notice.as_deref().unwrap_or_default();
                notices.push(format!("command {job} was cut off. {notice}"));
                checkpoints.recovered.lock().push((job, outcome));
            }
        }
        notices
    }

    /// What the command with this id had changed when the last server was killed.
    pub fn recovered(&self, job: u64) -> Option<CommandOutcome> {
        let recovered = self.checkpoints.recovered.lock();
        let (_, outcome) = recovered.iter().find(|(id, _)| *id == job)?;
        Some(outcome.clone())
    }

    /// Starts to index the project at `root` in the background, unless that has been done. One
    /// that was past the limits is tried again.
    pub fn open_project(&self, scope: &Scope, root: &Path) {
        let project = self.checkpoints.project(root);
        project.forget_refusal();
        project.start_indexing(self, scope);
    }

    /// Whether `chat` has run a command that checkpoints did not cover.
    pub fn has_missed_commands(&self, chat: &str) -> bool {
        let projects = self.checkpoints.projects.lock();
        projects.iter().any(|project| project.has_missed(chat))
    }
}

/// Whether the two are the same, or one is below the other.
fn are_nested(one: &Path, other: &Path) -> bool {
    is_within(one, other) || is_within(other, one)
}
