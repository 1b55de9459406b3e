//! One open project: whether it is covered, its baseline, and recording its commands' changes.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use super::baseline::Baseline;
use super::command::Command;
use super::compare::Differences;
use super::index::content_of;
use super::notice::{self, CommandOutcome, Recorded};
use super::running::RunningCommands;
use super::scan::TooBig;
use super::store::Store;
use super::{Checkpoints, Event};
use crate::console;
use crate::files::journal::{CommandChange, CommandOrigin, Doubt, Journal, JournalIndex};
use crate::files::node::Node;
use crate::files::plan::Diff;
use crate::gate::Scope;
use crate::text;

/// How long after the first index began a command still waits for it.
const INDEX_WAIT: Duration = Duration::from_secs(30);
/// A scan that takes longer than this is stuck on its disk.
const LOCK_WAIT: Duration = Duration::from_secs(10);
const REMEMBERED_CHATS: usize = 1000;

/// A folder in which chats work.
pub struct Project {
    /// A real path.
    pub root: PathBuf,
    /// The size of its content in the store.
    pub bytes: AtomicU64,
    coverage: watch::Sender<Coverage>,
    state: Mutex<ProjectState>,
    /// The chats that have run a command here which was not covered.
    missed: Mutex<HashSet<String>>,
    /// The chats that know that it is too big.
    told: Mutex<HashSet<String>>,
}

/// Whether commands in a project can be undone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Coverage {
    NotIndexed,
    /// Since this moment.
    Indexing(Instant),
    Covered,
    TooBig,
}

/// What a project's lock guards.
pub struct ProjectState {
    /// None unless the project is covered.
    pub baseline: Option<Baseline>,
    pub commands: RunningCommands,
    /// Notices that wait for a chat's next command, each after the chat's id.
    pub untold: Vec<(String, String)>,
}

impl Project {
    /// `log` is the file for its running commands.
    pub fn new(root: &Path, log: PathBuf) -> Self {
        Self {
            root: root.to_owned(),
            bytes: AtomicU64::new(0),
            coverage: watch::Sender::new(Coverage::NotIndexed),
            state: Mutex::new(ProjectState {
                baseline: None,
                commands: RunningCommands::new(log),
                untold: Vec::new(),
            }),
            missed: Mutex::default(),
            told: Mutex::default(),
        }
    }

    pub fn lock(&self) -> MutexGuard<'_, ProjectState> {
        self.state.lock()
    }

    /// None if another scan is stuck.
    pub fn lock_soon(&self) -> Option<MutexGuard<'_, ProjectState>> {
        self.state.try_lock_for(LOCK_WAIT)
    }

    pub fn coverage(&self) -> Coverage {
        *self.coverage.borrow()
    }

    /// Waits a while for the first index, but not past `deadline`.
    pub async fn await_index(&self, deadline: Instant) {
        if let Coverage::Indexing(since) = self.coverage() {
            let mut coverage = self.coverage.subscribe();
            let is_over = coverage.wait_for(|now| !matches!(now, Coverage::Indexing(_)));
            // The caller looks at the coverage next, whichever came first.
            let _ = timeout_at(deadline.min(since + INDEX_WAIT), is_over).await;
        }
    }

    /// Lets a project that was too big be indexed again.
    pub fn forget_refusal(&self) {
        self.change_coverage(Coverage::TooBig, Coverage::NotIndexed);
    }

    /// Builds the first index on a thread of its own, unless that has been started.
    pub fn start_indexing(self: &Arc<Self>, journal: &Journal, scope: &Scope) {
        let indexing = Coverage::Indexing(Instant::now());
        if !self.change_coverage(Coverage::NotIndexed, indexing) {
            return;
        }
        let project = self.clone();
        let journal = journal.clone();
        let scope = scope.clone();
        let thread = std::thread::Builder::new().name("index".to_owned());
        let started = thread.spawn(move || {
            project.build_index(&journal.checkpoints, &scope);
            journal.checkpoints.drop_old_files();
            journal.sweep_if_due();
        });
        if let Err(error) = started {
            tracing::warn!("cannot start to index a project: {error}");
            self.coverage.send_replace(Coverage::NotIndexed);
        }
    }

    /// Brings the baseline up to date, and collects for `command` from here on. Gives the
    /// project's repositories, or none if the command is not covered.
    pub fn begin(
        &self,
        checkpoints: &Checkpoints,
        scope: &Scope,
        job: u64,
        command: &Arc<Command>,
    ) -> Option<Vec<PathBuf>> {
        let mut state = self.lock_soon()?;
        let repositories = self.review(&mut state, checkpoints, scope)?;
        state.commands.begin(job, command.clone());
        checkpoints.add_command(command);
        Some(repositories)
    }

    /// Brings the baseline up to date. Gives the project's repositories, if it is covered.
    pub fn review(
        &self,
        state: &mut ProjectState,
        checkpoints: &Checkpoints,
        scope: &Scope,
    ) -> Option<Vec<PathBuf>> {
        if let Err(TooBig) = state.review(scope, &checkpoints.store) {
            self.give_up(checkpoints, state.baseline.take()?);
        }
        let baseline = state.baseline.as_ref()?;
        self.bytes.store(baseline.totals.bytes, Ordering::Relaxed);
        Some(baseline.repositories.clone())
    }

    /// Notes that a command of `chat` is not covered, and gives what to tell the chat.
    pub fn note_missed(&self, chat: &str) -> Option<String> {
        let remember = |chats: &Mutex<HashSet<String>>| {
            let mut chats = chats.lock();
            if chats.len() >= REMEMBERED_CHATS {
                chats.clear();
            }
            chats.insert(chat.to_owned())
        };
        remember(&self.missed);
        if self.coverage() != Coverage::TooBig {
            return Some(notice::NOT_READY.to_owned());
        }
        remember(&self.told).then(|| notice::too_big(&self.root))
    }

    pub fn has_missed(&self, chat: &str) -> bool {
        self.missed.lock().contains(chat)
    }

    /// Works outside the lock, so that the file tools need not wait for it.
    fn build_index(&self, checkpoints: &Checkpoints, scope: &Scope) {
        let file = checkpoints.file_for(&self.root, "indexes");
        let mut baseline = Baseline::load(&self.root, scope, file, &checkpoints.store);
        let Ok(found) = baseline.review(scope, &checkpoints.store) else {
            return self.give_up(checkpoints, baseline);
        };
        baseline.advance(found.updates);
        self.bytes.store(baseline.totals.bytes, Ordering::Relaxed);
        self.lock().baseline = Some(baseline);
        self.told.lock().clear();
        self.coverage.send_replace(Coverage::Covered);
    }

    fn give_up(&self, checkpoints: &Checkpoints, baseline: Baseline) {
        const OWNER: &str = "owner";
        baseline.discard();
        self.bytes.store(0, Ordering::Relaxed);
        if self.told.lock().insert(OWNER.to_owned()) {
            let notice = notice::too_big(&self.root);
            console::say(&notice);
            checkpoints.report(Event {
                chat: OWNER.to_owned(),
                summary: notice,
                outcome: "not covered".to_owned(),
            });
        }
        self.coverage.send_replace(Coverage::TooBig);
    }

    fn change_coverage(&self, from: Coverage, to: Coverage) -> bool {
        self.coverage.send_if_modified(|coverage| {
            let applies = *coverage == from;
            if applies {
                *coverage = to;
            }
            applies
        })
    }
}

impl ProjectState {
    /// Scans for the commands that are running. `ending` is one that has just ended.
    pub fn refresh(&mut self, store: &Store, ending: Option<u64>) {
        if let Some(baseline) = &mut self.baseline {
            let found = baseline.refresh(store);
            self.accept(found, ending);
        }
    }

    /// Records what commands have done at `paths`, so that the changes' numbers are in the order of
    /// what happened to each file.
    pub fn before_commit(
        &mut self,
        checkpoints: &Checkpoints,
        journal: &mut JournalIndex,
        paths: &[PathBuf],
    ) {
        if self.commands.list.is_empty() {
            return;
        }
        self.refresh(&checkpoints.store, None);
        let at: HashSet<&Path> = paths.iter().map(PathBuf::as_path).collect();
        let above: HashSet<&Path> = paths.iter().flat_map(|path| path.ancestors()).collect();
        let is_affected = |path: &PathBuf| above.contains(path.as_path()) || is_below(path, &at);
        let mut affected = Vec::new();
        for running in &self.commands.list {
            if running.steps.keys().any(is_affected) {
                affected.push(running.job);
            }
        }
        for job in affected {
            if let Err(error) = self.record(checkpoints, journal, job, Audited::Apart) {
                tracing::warn!("cannot record what command {job} has changed so far: {error}");
            }
        }
    }

    /// Moves the baseline past a file tool's change to what is at and below `paths`.
    pub fn after_commit(&mut self, store: &Store, paths: &[PathBuf]) {
        let Some(baseline) = &mut self.baseline else {
            return;
        };
        if self.commands.list.is_empty() {
            return;
        }
        let at: HashSet<&Path> = paths.iter().map(PathBuf::as_path).collect();
        let mut found = baseline.refresh(store);
        found.steps.retain(|path, _| !is_below(path, &at));
        found.removed_uncovered.retain(|path| !is_below(path, &at));
        found.written_uncovered.retain(|path| !is_below(path, &at));
        found.moved_in.retain(|path| !is_below(path, &at));
        self.accept(found, None);
    }

    /// Puts what `job` has collected in the journal, if that is anything.
    pub fn record(
        &mut self,
        checkpoints: &Checkpoints,
        journal: &mut JournalIndex,
        job: u64,
        audited: Audited,
    ) -> io::Result<()> {
        let store = &checkpoints.store;
        let running = self.commands.find(job);
        let Some(running) = running.filter(|running| !running.steps.is_empty()) else {
            return Ok(());
        };
        let mut steps = running.steps.clone();
        for step in steps.values_mut() {
            if content_of(&step.before).is_some_and(|(hash, size)| !store.holds(hash, size)) {
                step.before = Node::Unrecorded;
            }
        }
        let command = running.command.clone();
        let doubt = running.doubt();
        let content = |node: &Node| content_of(node).map(|(hash, _)| store.source(hash));
        let diff = Diff::of_command(&steps, &content);
        let mut recorded = Recorded::new(running, &steps);
        let moved_in = running.moved_in.iter();
        let removed = running.removed_uncovered.iter();
        recorded.id = journal.record_command(CommandChange {
            chat: command.chat.clone(),
            origin: CommandOrigin {
                job,
                doubt,
                removed_uncovered: removed.map(|path| path.as_path().into()).collect(),
                moved_in: moved_in.map(|path| path.as_path().into()).collect(),
            },
            summary: diff.summary(),
            diff: diff.full(),
            steps,
        })?;
        let has_no_call = matches!(doubt, Some(Doubt::OutlivedCall | Doubt::CutOff));
        if audited == Audited::Apart || has_no_call {
            let mark = doubt.map_or("", |_| " uncertain=true");
            checkpoints.report(Event {
                chat: command.chat.clone(),
                summary: format!("command {job}: {}", text::clip(&diff.summary(), 1000)),
                outcome: format!("change={}{mark}", recorded.id),
            });
        }
        if doubt.is_none() {
            let paths = running.steps.keys().map(PathBuf::as_path);
            command.seen.mark_own(paths);
        }
        running.recorded.push(recorded);
        self.commands.mark_recorded(job);
        Ok(())
    }

    /// Scans before a command. If that shows that the rules have changed, it scans again by them.
    fn review(&mut self, scope: &Scope, store: &Store) -> Result<(), TooBig> {
        for round in 0..2 {
            let Some(baseline) = &mut self.baseline else {
                break;
            };
            if round == 0 || baseline.needs_review() {
                let found = baseline.review(scope, store)?;
                self.accept(found, None);
            }
        }
        Ok(())
    }

    /// The commands' log is written first, so that a kill between the two loses nothing.
    fn accept(&mut self, found: Differences, ending: Option<u64>) {
        self.commands.collect(&found, ending);
        if let Some(baseline) = &mut self.baseline {
            baseline.advance(found.updates);
        }
    }
}

/// Where the audit log gets a change's number from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Audited {
    /// The head of the command's result, if its call is still waiting.
    ByHead,
    /// A line of its own.
    Apart,
}

/// Records the changes of the commands that `log` shows were running when a server was killed.
/// Gives the id and the outcome of each that had changed something.
pub fn recover(
    checkpoints: &Checkpoints,
    journal: &mut JournalIndex,
    log: PathBuf,
    scope: &Scope,
) -> Vec<(u64, CommandOutcome)> {
    let mut state = ProjectState {
        baseline: None,
        commands: RunningCommands::left_in(log),
        untold: Vec::new(),
    };
    if let Some(first) = state.commands.list.first() {
        let root = &first.command.root;
        let file = checkpoints.file_for(root, "indexes");
        let baseline = Baseline::load(root, scope, file, &checkpoints.store);
        state.baseline = Some(baseline);
    }
    state.refresh(&checkpoints.store, None);
    let jobs: Vec<u64> = state.commands.list.iter().map(|left| left.job).collect();
    let mut outcomes = Vec::new();
    for job in jobs {
        let fault = state
            .record(checkpoints, journal, job, Audited::Apart)
            .err();
        if let Some(running) = state.commands.end(job) {
            outcomes.push((job, notice::outcome(&running, fault.as_ref(), Vec::new())));
        }
    }
    state.commands.discard();
    outcomes.retain(|(_, outcome)| outcome.notice.is_some());
    outcomes
}

/// Whether `path` is one of `folders`, or below one.
fn is_below(path: &Path, folders: &HashSet<&Path>) -> bool {
    path.ancestors().any(|folder| folders.contains(folder))
}
