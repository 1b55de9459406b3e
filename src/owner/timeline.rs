//! One chat's calls, commands and changes in order, with what the owner did to it.
//!
//! It is put together from the audit log, the commands' records and the journal, so it needs no
//! store of its own, and is the same after a restart.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::ControlFlow;

use jiff::Timestamp;
use serde::Serialize;

use super::changes::{ChangeSummary, History};
use super::control::Control;
use super::handlers::Handler;
use super::jobs::JobSummary;
use super::requests::GetTimeline;
use super::shown::shown_text;
use crate::app::App;
use crate::failure::{IoContext, Result};
use crate::files::ChangeId;
use crate::gate::audit::{AuditEntry, Decision};
use crate::shell::{JobId, JobRecord};

const PAGE_ROWS: usize = 60;
/// Calls are logged as they end, but shown as they began. This many more are read, so that a page
/// misses none that a slower call has pushed back.
const OVERTAKING_CALLS: usize = 256;
/// An entry of one of these that names a change is shown as that change.
const FILE_TOOLS: [&str; 6] = [
    "apply_patch",
    "checkpoint",
    "file_edit",
    "file_manage",
    "file_undo",
    "file_write",
];

/// A page of a chat's timeline.
#[derive(Serialize)]
pub struct Timeline {
    /// Oldest first.
    rows: Vec<Row>,
    has_earlier: bool,
    /// All of the chat's changes that are undone, on this page or not.
    undone: Vec<ChangeId>,
    last_change: Option<ChangeId>,
    /// How the commands that the request follows stand now.
    followed: Vec<JobSummary>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Row {
    Call(CallSummary),
    Change(ChangeSummary),
}

#[derive(Serialize)]
struct CallSummary {
    id: String,
    time: Timestamp,
    tool: String,
    summary: String,
    decision: Decision,
    /// Absent while the call acts, or if the server was killed meanwhile.
    outcome: Option<String>,
    by_owner: bool,
    /// The command that it started.
    job: Option<JobSummary>,
}

impl Handler for GetTimeline {
    async fn run(self, control: &Control) -> Result<Timeline> {
        self.read(&control.app)
    }
}

impl GetTimeline {
    pub(super) fn read(&self, app: &App) -> Result<Timeline> {
        let before = self.before.unwrap_or(Timestamp::MAX);
        // The journal is read last, so that it has the change of every call that is seen to end.
        let calls = latest_calls(app, &self.chat, before)?;
        let history = History::read(app);
        let changes = history.of_chat(&self.chat);
        let change_ids: HashSet<ChangeId> = changes.iter().map(|header| header.id).collect();

        let mut rows: Vec<Row> = calls
            .iter()
            .filter(|entry| !is_shown_as_change(entry, &change_ids))
            .map(|entry| Row::Call(CallSummary::new(app, entry)))
            .collect();
        let earlier_changes = changes.iter().filter(|header| header.time < before);
        rows.extend(earlier_changes.map(|header| Row::Change(history.summary(app, header))));
        rows.sort_by_key(|row| Reverse(row.time()));
        let has_earlier = rows.len() > PAGE_ROWS;
        rows.truncate(PAGE_ROWS);
        rows.reverse();
        attach_jobs(app, &self.chat, &mut rows);

        let followed = self.follow.iter();
        let followed = followed.filter_map(|id| app.shells().job(*id).ok());
        Ok(Timeline {
            rows,
            has_earlier,
            undone: change_ids.intersection(&history.undone).copied().collect(),
            last_change: changes.last().map(|header| header.id),
            followed: followed
                .map(|job| JobSummary::new(app, job.record()))
                .collect(),
        })
    }
}

impl Row {
    fn time(&self) -> Timestamp {
        match self {
            Self::Call(call) => call.time,
            Self::Change(change) => change.time,
        }
    }
}

impl CallSummary {
    fn new(app: &App, entry: &AuditEntry) -> Self {
        Self {
            id: entry.call.clone(),
            time: entry.time,
            tool: shown_text(app, &entry.tool),
            summary: shown_text(app, &entry.summary),
            decision: entry.decision,
            outcome: entry.outcome.as_deref().map(|own| shown_text(app, own)),
            by_owner: entry.concerns.is_some(),
            job: None,
        }
    }

    /// Whether it may have started a command. One that failed names a code, and started none.
    fn is_command(&self) -> bool {
        let has_passed = matches!(self.decision, Decision::Allow | Decision::Approved);
        let has_failed = self.outcome.as_ref().is_some_and(|own| own.contains(": "));
        self.tool == "shell_run" && has_passed && !has_failed
    }
}

/// The last entry of each of a chat's latest calls that began before `before`.
fn latest_calls(app: &App, chat: &str, before: Timestamp) -> Result<Vec<AuditEntry>> {
    let audit = &app.gate().audit;
    let mut seen = HashSet::new();
    let mut calls = Vec::new();
    let read = audit.visit_backwards(chat, |entry| {
        if entry.subject_chat() == chat && entry.time < before && seen.insert(entry.call.clone()) {
            calls.push(entry);
        }
        if calls.len() > PAGE_ROWS + OVERTAKING_CALLS {
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    });
    read.context("read", &audit.file)?;
    Ok(calls)
}

fn is_shown_as_change(entry: &AuditEntry, changes: &HashSet<ChangeId>) -> bool {
    let outcome = entry.outcome.as_deref();
    if entry.concerns.is_some() {
        return entry.tool == "undo" && outcome == Some("ok");
    }
    // One that still acts is left out too, so that no row has to go once its change is there.
    let has_change = |outcome: &str| {
        number_in(outcome, "change=").is_some_and(|id| changes.contains(&ChangeId(id)))
    };
    FILE_TOOLS.contains(&entry.tool.as_str()) && outcome.is_none_or(has_change)
}

/// Gives each call of `shell_run` its command. `rows` are oldest first.
fn attach_jobs(app: &App, chat: &str, rows: &mut [Row]) {
    let mut claimed = HashSet::new();
    let mut unfinished = Vec::new();
    for row in rows {
        let Row::Call(call) = row else { continue };
        if !call.is_command() {
            continue;
        }
        let Some(id) = call.outcome.as_ref().and_then(|own| number_in(own, "id=")) else {
            unfinished.push(call);
            continue;
        };
        claimed.insert(JobId(id));
        let job = app.shells().job(JobId(id)).ok();
        call.job = job.map(|job| JobSummary::new(app, job.record()));
    }

    // A call names its command only in its outcome. Until then, the text and the time find it.
    let Some(since) = unfinished.first().map(|call| call.time) else {
        return;
    };
    let records = app.shells().all_jobs().map(|job| job.record());
    let mut candidates: Vec<JobRecord> = records
        .take_while(|record| record.started >= since)
        .filter(|record| record.chat == chat && !claimed.contains(&record.id))
        .collect();
    for call in unfinished {
        let earliest = candidates.iter().rposition(|record| {
            let start = shown_text(app, record.command.trim_end_matches('…'));
            record.started >= call.time && call.summary.starts_with(&start)
        });
        call.job = earliest.map(|index| JobSummary::new(app, candidates.remove(index)));
    }
}

/// The number after `key` in a result's head.
fn number_in(outcome: &str, key: &str) -> Option<u64> {
    let mut pairs = outcome.split(' ');
    pairs.find_map(|pair| pair.strip_prefix(key)?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_matched_whole() {
        assert_eq!(number_in("undid=3 id=7 change=9", "id="), Some(7));
        assert_eq!(number_in("undid=3", "id="), None);
    }
}
