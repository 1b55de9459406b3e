//! Following one command from its start to its end. This is all that a shell needs to know.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::command::Command;
use super::git::{Head, has_history, is_repository};
use super::leftovers::StillRuns;
use super::notice::{self, CommandOutcome};
use super::project::{Audited, Project};
use crate::files::journal::{ChangeId, Journal};
use crate::files::seen::SeenFiles;
use crate::gate::{Scope, is_within, real_spelling};

/// How many repositories' HEADs are compared for one command.
const WATCHED_HEADS: usize = 32;

/// A command that is to be watched, and where.
pub struct WatchRequest {
    pub scope: Scope,
    /// The chat's project, by its real path.
    pub project: PathBuf,
    /// Where the command starts.
    pub folder: PathBuf,
    pub chat: String,
    pub command: String,
    /// Told of the files that are certain to be the command's work.
    pub seen: Arc<SeenFiles>,
    /// No wait for the project's first index goes past this.
    pub deadline: Instant,
}

/// Finds and records what one command changes. Its clones stand for the same command, and the
/// default one watches nothing.
#[derive(Clone, Default)]
pub struct Watch(pub(super) Option<Arc<Watched>>);

/// What the clones of a [`Watch`] share.
pub(super) struct Watched {
    pub journal: Journal,
    pub scope: Scope,
    pub command: Arc<Command>,
    pub folder: PathBuf,
    deadline: Instant,
    /// Set from the command's start to its end, if it is covered.
    begun: Mutex<Option<Begun>>,
    leftovers: Mutex<Vec<StillRuns>>,
}

struct Begun {
    project: Arc<Project>,
    job: u64,
    heads: Vec<(PathBuf, Head)>,
    /// What it names for deletion inside folders that are not covered.
    uncovered_targets: Vec<PathBuf>,
}

impl WatchRequest {
    /// The project, unless the command starts in another part of the allowed folders. Then it is
    /// the repository there, or else that allowed folder.
    fn root(&self) -> PathBuf {
        let mut folders = self.scope.folders.iter();
        let allowed = folders.find(|allowed| is_within(&self.folder, allowed));
        let Some(allowed) = allowed.filter(|_| !is_within(&self.folder, &self.project)) else {
            return self.project.clone();
        };
        // A shell may have come here through a link.
        let real = real_spelling(&self.folder);
        let mut inside = real.ancestors().take_while(|up| is_within(up, allowed));
        let repository = inside.find(|folder| is_repository(folder));
        repository.unwrap_or(allowed.as_path()).to_owned()
    }
}

impl Journal {
    /// Does nothing until the command begins.
    pub fn watch(&self, request: WatchRequest) -> Watch {
        let mut command = Command::new(request.root(), request.chat, request.command);
        command.seen = request.seen;
        Watch(Some(Arc::new(Watched {
            journal: self.clone(),
            scope: request.scope,
            command: Arc::new(command),
            folder: request.folder,
            deadline: request.deadline,
            begun: Mutex::new(None),
            leftovers: Mutex::default(),
        })))
    }
}

impl Watch {
    /// To be awaited just before the command with the id `job` starts, and then [`Self::finish`]
    /// must follow. Gives a notice if the command is not covered, or if processes that the chat
    /// left running have changed files. It touches the disk.
    pub async fn begin(&self, job: u64) -> Option<String> {
        let watched = self.0.as_ref()?;
        let Some(project) = watched.indexed_project().await else {
            return Some(notice::OUT_OF_SCOPE.to_owned());
        };
        let checkpoints = &watched.journal.checkpoints;
        let command = &watched.command;
        let earlier = project.settle_leftovers(&watched.journal, &command.chat);
        let Some(repositories) = project.begin(checkpoints, &watched.scope, job, command) else {
            let notices = [earlier, project.note_missed(&command.chat)];
            return notices
                .into_iter()
                .flatten()
                .reduce(|one, other| format!("{one}\n{other}"));
        };
        let heads = repositories
            .into_iter()
            .take(WATCHED_HEADS)
            .filter(|folder| has_history(folder))
            .filter_map(|folder| Head::read(&folder).map(|head| (folder, head)))
            .collect();
        let uncovered_targets = watched.uncovered_targets(&project);
        *watched.begun.lock() = Some(Begun {
            project,
            job,
            heads,
            uncovered_targets,
        });
        earlier
    }

    /// Says, before [`Self::finish`], that the command leaves processes behind.
    pub fn note_leftovers(&self, still_runs: impl Fn() -> bool + Send + Sync + 'static) {
        if let Some(watched) = &self.0 {
            watched.leftovers.lock().push(Box::new(still_runs));
        }
    }

    /// Says that processes which earlier commands left behind are running beside this one.
    pub fn note_other_processes(&self) {
        if let Some(watched) = &self.0 {
            watched.command.mark_beside_others();
        }
    }

    /// Says that the call which started the command has returned. Does nothing if it has ended.
    pub fn note_call_returned(&self) {
        if let Some(watched) = &self.0 {
            watched.command.mark_outlived_call();
        }
    }

    /// Records what the command has changed, now that it has ended. This blocks for a scan.
    ///
    /// `patch` is the last change that the command made with `apply_patch`, which keeps the head.
    pub fn finish(&self, patch: Option<ChangeId>) -> CommandOutcome {
        let begun = self.0.as_ref().and_then(|own| own.begun.lock().take());
        let mut outcome = match (&self.0, begun) {
            (Some(watched), Some(begun)) if patch.is_some() => watched.end(begun, Audited::Apart),
            (Some(watched), Some(begun)) => watched.end(begun, Audited::ByHead),
            _ => CommandOutcome::default(),
        };
        outcome.change = patch.or(outcome.change);
        outcome
    }
}

impl Watched {
    /// The command's project, once it is indexed or has been waited for. None if it is closed to
    /// the chat.
    pub async fn indexed_project(&self) -> Option<Arc<Project>> {
        self.scope.admit_allowed(&self.command.root).ok()?;
        let project = self.journal.checkpoints.project(&self.command.root);
        project.start_indexing(&self.journal, &self.scope);
        project.await_index(self.deadline).await;
        Some(project)
    }

    fn end(&self, begun: Begun, audited: Audited) -> CommandOutcome {
        let Begun { project, job, .. } = &begun;
        let checkpoints = &self.journal.checkpoints;
        let mut state = project.lock();
        state.refresh(&checkpoints.store, Some(*job));
        self.command.mark_ended();
        if let Some(running) = state.commands.find(*job) {
            running.note_deleted(&begun.uncovered_targets);
        }
        let running = state.commands.find(*job);
        let mut fault = None;
        if running.is_some_and(|running| !running.steps.is_empty()) {
            // The journal's lock comes first.
            drop(state);
            let journal = self.journal.lock_from_thread();
            state = project.lock();
            fault = match journal {
                Some(mut journal) => state.record(checkpoints, &mut journal, *job, audited).err(),
                None => Some(io::Error::other("another change has not finished")),
            };
        }
        let running = state.commands.end(*job);
        let leftovers = std::mem::take(&mut *self.leftovers.lock());
        state.follow_leftovers(*job, &self.command, leftovers);
        drop(state);
        self.journal.sweep_if_due();
        let in_git = self.changes_in_git(&begun);
        running
            .map(|running| notice::outcome(&running, fault.as_ref(), in_git))
            .unwrap_or_default()
    }

    /// No scan looks inside a `.git`, though one that is gone whole is seen.
    fn changes_in_git(&self, begun: &Begun) -> Vec<String> {
        let root = &self.command.root;
        let mut sentences = Vec::new();
        for (repository, before) in &begun.heads {
            if is_repository(repository) && !has_history(repository) {
                sentences.insert(0, notice::history_lost(root, repository));
            } else if let Some(after) = Head::read(repository).filter(|after| after != before) {
                sentences.push(notice::head_moved(root, repository, before, &after));
            }
        }
        sentences
    }
}
