//! The commands that are running in one project, and what each is taken to have changed so far.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::arrivals;
use super::command::Command;
use super::compare::{Differences, differ};
use super::leftovers::StillRuns;
use super::log::Log;
use super::notice::Recorded;
use crate::files::journal::Doubt;
use crate::files::node::{Node, Step, StoredPath};

/// How much the log may grow beyond twice what it must hold. Each start of a server reads it.
const LOG_SLACK: u64 = 16 * 1024;
/// How many uncovered paths of one kind are remembered for a command.
const KEPT_NAMES: usize = 100;
/// In a command that takes longer than this, the owner has had time to save a file.
const BRIEF: Duration = Duration::from_secs(2);

/// A project's commands, in memory and in a log on disk.
pub struct RunningCommands {
    pub list: Vec<Running>,
    log: Log,
    log_limit: u64,
}

/// One command that has not been recorded to its end.
pub struct Running {
    pub job: u64,
    pub command: Arc<Command>,
    /// What has not been recorded yet.
    pub steps: BTreeMap<PathBuf, Step>,
    pub removed_uncovered: Vec<PathBuf>,
    pub written_uncovered: Vec<PathBuf>,
    /// Where it has put things from places that are not covered.
    pub moved_in: Vec<PathBuf>,
    pub has_overflowed: bool,
    /// Some of `steps` may be another command's work.
    is_contested: bool,
    was_cut_off: bool,
    /// The changes that have been recorded for it. There are several if a file tool came between.
    pub recorded: Vec<Recorded>,
    /// Set if it only stands in for processes that commands have left behind.
    pub leftovers: Option<Vec<StillRuns>>,
    began: Instant,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Began {
        job: u64,
        chat: String,
        root: StoredPath,
    },
    Collected {
        job: u64,
        steps: Vec<(StoredPath, Step)>,
    },
    Recorded(u64),
    Ended(u64),
}

impl RunningCommands {
    /// Does not touch the disk.
    pub fn new(file: PathBuf) -> Self {
        Self {
            list: Vec::new(),
            log: Log::new(file),
            log_limit: 0,
        }
    }

    /// The commands that never ended, according to `file`.
    pub fn left_in(file: PathBuf) -> Self {
        let mut left = Self::new(file);
        for line in left.log.read::<Line>() {
            match line {
                Line::Began { job, chat, root } => {
                    let command = Command::new(root.path().to_owned(), chat, String::new());
                    left.list.push(Running {
                        was_cut_off: true,
                        ..Running::new(job, Arc::new(command))
                    });
                }
                Line::Collected { job, steps } => {
                    if let Some(running) = left.find(job) {
                        for (path, step) in steps {
                            running.add(path.path().to_owned(), step);
                        }
                    }
                }
                Line::Recorded(job) => drop(left.take_steps(job)),
                Line::Ended(job) => left.list.retain(|running| running.job != job),
            }
        }
        left
    }

    pub fn find(&mut self, job: u64) -> Option<&mut Running> {
        self.list.iter_mut().find(|running| running.job == job)
    }

    pub fn begin(&mut self, job: u64, command: Arc<Command>) {
        let running = Running::new(job, command);
        let line = running.first_line();
        self.list.push(running);
        self.write(&line);
    }

    /// Hands what a scan found to the commands that may have done it. The scan is for the end of
    /// the command `ending`, if there is one. With no command running, it is the owner's work.
    pub fn collect(&mut self, found: &Differences, ending: Option<u64>) {
        let mut open: Vec<&mut Running> = self
            .list
            .iter_mut()
            .filter(|running| !running.command.has_ended())
            .collect();
        // A command whose caller is waiting is a likelier writer than a server that runs all day.
        let mut is_likely: Vec<bool> = open
            .iter()
            .map(|running| !running.command.has_outlived_call() || Some(running.job) == ending)
            .collect();
        if !is_likely.contains(&true) {
            is_likely.fill(true);
        }
        let is_alone = open.len() == 1;
        let mut collected: BTreeMap<u64, Vec<(StoredPath, Step)>> = BTreeMap::new();
        for (path, step) in &found.steps {
            let takers: Vec<usize> = (0..open.len())
                .filter(|index| is_likely[*index] || open[*index].command.names(path))
                .collect();
            for index in &takers {
                let running = &mut open[*index];
                let is_sure = is_alone || (takers.len() == 1 && running.command.names(path));
                running.is_contested |= !is_sure;
                running.add(path.clone(), step.clone());
                let steps = collected.entry(running.job).or_default();
                steps.push((path.as_path().into(), step.clone()));
            }
        }
        for (running, is_likely) in open.into_iter().zip(is_likely) {
            let mut moved_in = found.moved_in.clone();
            moved_in.retain(|path| running.steps.contains_key(path));
            arrivals::gather(&mut running.moved_in, &moved_in, &running.command.root);
            if is_likely {
                running.note_gaps(found);
            }
        }
        for (job, steps) in collected {
            self.write(&Line::Collected { job, steps });
        }
    }

    /// Forgets the steps of `job`, which are in the journal now.
    pub fn mark_recorded(&mut self, job: u64) {
        self.take_steps(job);
        self.write(&Line::Recorded(job));
    }

    pub fn end(&mut self, job: u64) -> Option<Running> {
        let position = self.list.iter().position(|running| running.job == job)?;
        let running = self.list.remove(position);
        self.write(&Line::Ended(job));
        Some(running)
    }

    pub fn discard(mut self) {
        self.log.discard();
    }

    fn take_steps(&mut self, job: u64) -> Option<BTreeMap<PathBuf, Step>> {
        let running = self.find(job)?;
        running.is_contested = false;
        running.moved_in.clear();
        Some(std::mem::take(&mut running.steps))
    }

    /// Notes on disk what has just been done in memory.
    fn write(&mut self, line: &Line) {
        if self.log.length().is_some_and(|now| now < self.log_limit) {
            self.log.append(line);
            return;
        }
        // A stand-in has no end to log, so the next server would take it to have been cut off.
        let commands = self.list.iter().filter(|own| own.leftovers.is_none());
        let lines = commands.flat_map(|running| {
            let steps = running.steps.iter();
            let collected = Line::Collected {
                job: running.job,
                steps: steps
                    .map(|(path, step)| (path.as_path().into(), step.clone()))
                    .collect(),
            };
            [running.first_line(), collected]
        });
        self.log.start(lines);
        self.log_limit = 2 * self.log.length().unwrap_or(0) + LOG_SLACK;
    }
}

impl Running {
    pub fn new(job: u64, command: Arc<Command>) -> Self {
        Self {
            job,
            command,
            steps: BTreeMap::new(),
            removed_uncovered: Vec::new(),
            written_uncovered: Vec::new(),
            moved_in: Vec::new(),
            has_overflowed: false,
            is_contested: false,
            was_cut_off: false,
            recorded: Vec::new(),
            leftovers: None,
            began: Instant::now(),
        }
    }

    /// Why its steps may hold somebody else's work, if they may.
    pub fn doubt(&self) -> Option<Doubt> {
        let command = &self.command;
        if self.was_cut_off {
            Some(Doubt::CutOff)
        } else if command.has_outlived_call() {
            Some(Doubt::OutlivedCall)
        } else if self.is_contested || (command.is_beside_others() && self.has_unnamed()) {
            Some(Doubt::Overlapped)
        } else {
            None
        }
    }

    /// Whether it ran for long enough that a file which it does not name may be the owner's work.
    pub fn may_hold_owners_edit(&self) -> bool {
        self.began.elapsed() > BRIEF && self.has_unnamed()
    }

    fn has_unnamed(&self) -> bool {
        self.steps.keys().any(|path| !self.command.names(path))
    }

    /// Joins `step` to the earlier one for `path`. If another writer came between the two, the
    /// earlier one is dropped, so that an undo cannot take that writer's work.
    fn add(&mut self, path: PathBuf, mut step: Step) {
        if let Some(earlier) = self.steps.remove(&path) {
            // After a kill, the last scan's findings may be found again.
            let is_repeat = !differ(&earlier.after, &step.after);
            if is_repeat || !differ(&earlier.after, &step.before) {
                step.before = earlier.before;
                step.in_place &= earlier.in_place;
            }
        }
        if step.before == Node::Unrecorded || differ(&step.before, &step.after) {
            self.steps.insert(path, step);
        }
    }

    /// Notes those of the uncovered `targets` that are gone, unless their folder is noted already.
    pub fn note_deleted(&mut self, targets: &[PathBuf]) {
        let noted = &mut self.removed_uncovered;
        for path in targets {
            if noted.len() < KEPT_NAMES
                && !noted.iter().any(|other| path.starts_with(other))
                && path.symlink_metadata().is_err()
            {
                noted.push(path.clone());
            }
        }
    }

    fn note_gaps(&mut self, found: &Differences) {
        self.has_overflowed |= found.has_overflowed;
        for (kept, paths) in [
            (&mut self.removed_uncovered, &found.removed_uncovered),
            (&mut self.written_uncovered, &found.written_uncovered),
        ] {
            for path in paths {
                if kept.len() < KEPT_NAMES && !kept.contains(path) {
                    kept.push(path.clone());
                }
            }
        }
    }

    fn first_line(&self) -> Line {
        Line::Began {
            job: self.job,
            chat: self.command.chat.clone(),
            root: self.command.root.as_path().into(),
        }
    }
}
