//! What processes write after the command that started them has ended, such as a job behind `&`.
//!
//! A stand-in command collects that for their chat. It is recorded, as uncertain, when the next
//! command begins in the project, and the chat is told with its own next command.

use std::sync::Arc;

use super::command::Command;
use super::notice;
use super::project::{Audited, Project, ProjectState};
use super::running::Running;
use crate::files::journal::Journal;

/// How many notices wait for chats that may never run another command.
const KEPT_NOTICES: usize = 32;

/// Tells whether any of the processes that a command left behind still runs.
pub type StillRuns = Box<dyn Fn() -> bool + Send + Sync>;

impl ProjectState {
    /// Collects for `processes`, which `command` has left behind. A chat has one stand-in.
    pub fn follow_leftovers(&mut self, job: u64, command: &Command, processes: Vec<StillRuns>) {
        if processes.is_empty() {
            return;
        }
        for running in &mut self.commands.list {
            if running.command.chat == command.chat
                && let Some(earlier) = &mut running.leftovers
            {
                earlier.extend(processes);
                return;
            }
        }
        let stand_in = Command::new(command.root.clone(), command.chat.clone(), String::new());
        stand_in.mark_outlived_call();
        let mut running = Running::new(job, Arc::new(stand_in));
        running.leftovers = Some(processes);
        self.commands.list.push(running);
    }

    /// The ids of the stand-ins. Each forgets its processes that have ended.
    fn review_leftovers(&mut self) -> Vec<u64> {
        let mut jobs = Vec::new();
        for running in &mut self.commands.list {
            if let Some(processes) = &mut running.leftovers {
                processes.retain(|still_runs| still_runs());
                jobs.push(running.job);
            }
        }
        jobs
    }
}

impl Project {
    /// Records what processes that were left behind have changed, and gives the notice for `chat`.
    pub fn settle_leftovers(&self, journal: &Journal, chat: &str) -> Option<String> {
        self.record_leftovers(journal);
        let mut state = self.lock_soon()?;
        let own = state.untold.extract_if(.., |(whose, _)| *whose == chat);
        let notices: Vec<String> = own.map(|(_, notice)| notice).collect();
        (!notices.is_empty()).then(|| notices.join("\n"))
    }

    /// If a lock cannot be had, they go on collecting until the next command.
    fn record_leftovers(&self, journal: &Journal) -> Option<()> {
        let checkpoints = &journal.checkpoints;
        let mut state = self.lock_soon()?;
        // This comes before the scan, so that the last writes of a process are not missed.
        let jobs = state.review_leftovers();
        if jobs.is_empty() {
            return Some(());
        }
        state.refresh(&checkpoints.store, None);
        let has_steps = |own: &Running| own.leftovers.is_some() && !own.steps.is_empty();
        let mut index = None;
        if state.commands.list.iter().any(has_steps) {
            // The journal's lock comes first.
            drop(state);
            index = Some(journal.lock_from_thread()?);
            state = self.lock_soon()?;
        }
        for job in jobs {
            let fault = match &mut index {
                Some(index) => state.record(checkpoints, index, job, Audited::Apart).err(),
                None => None,
            };
            let Some(running) = state.commands.end(job) else {
                continue;
            };
            if let Some(notice) = notice::outcome(&running, fault.as_ref(), Vec::new()).notice {
                let notice = format!("While an earlier command's processes ran on: {notice}");
                state.untold.push((running.command.chat.clone(), notice));
            }
            let processes = running.leftovers.unwrap_or_default();
            state.follow_leftovers(job, &running.command, processes);
        }
        let excess = state.untold.len().saturating_sub(KEPT_NOTICES);
        state.untold.drain(..excess);
        Some(())
    }
}
