//! The answer to the `overview` request, which the pages of earlier releases draw themselves from.

use std::cmp::Reverse;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::control::Control;
use super::responses::{GrantSummary, ServerStatus};
use super::shown::{shown_line, shown_text};
use crate::app::App;
use crate::files::{ChangeId, undone_changes};
use crate::gate::ApprovalRequest;
use crate::gate::audit::Decision;
use crate::shell::{Job, JobId};

const SHOWN_ROWS: usize = 60;
const SHOWN_CHANGES: usize = 30;
const LINE_LIMIT: usize = 400;
const OUTPUT_LIMIT: usize = 32_000;

/// All that the dashboard shows, with secrets left out.
#[derive(Serialize)]
pub struct Overview {
    status: ServerStatus,
    /// The policy's main settings, which the page lists whatever their names are.
    policy: serde_json::Value,
    approvals: Vec<ApprovalRequest>,
    grants: Vec<GrantSummary>,
    chats: Vec<ChatSummary>,
    calls: Vec<CallSummary>,
    jobs: Vec<JobSummary>,
    output: Option<JobOutput>,
    changes: Vec<ChangeSummary>,
}

#[derive(Serialize)]
struct ChatSummary {
    id: String,
    entrance: &'static str,
    folder: String,
}

#[derive(Serialize)]
struct CallSummary {
    id: String,
    time: Timestamp,
    chat: String,
    tool: String,
    summary: String,
    decision: Decision,
    /// Absent while the call acts.
    outcome: Option<String>,
}

#[derive(Serialize)]
struct JobSummary {
    id: JobId,
    command: String,
    shell: String,
    /// Absent while the command runs.
    exit: Option<i32>,
}

#[derive(Serialize)]
struct JobOutput {
    id: JobId,
    text: String,
}

#[derive(Serialize)]
struct ChangeSummary {
    id: ChangeId,
    time: Timestamp,
    tool: String,
    summary: String,
    reversible: bool,
    undone: bool,
    /// A command made it, and somebody else's edits may be in it.
    uncertain: bool,
    /// Only for the change that is open on the page.
    diff: Option<String>,
}

impl Overview {
    /// `open_job` and `open_change` are those whose output and diff the page shows.
    pub(super) fn new(
        control: &Control,
        open_job: Option<JobId>,
        open_change: Option<ChangeId>,
    ) -> Self {
        let app = &control.app;
        let mut faults = Vec::new();
        let grants = control.grants(&mut faults);
        for fault in faults {
            tracing::debug!("the dashboard does not list every grant: {fault}");
        }
        let mut jobs = app.shells().recent_jobs();
        jobs.sort_by_key(|job| (job.has_ended(), Reverse(job.id)));
        let open_job = open_job
            .and_then(|id| app.shells().job(id).ok())
            .or_else(|| jobs.first().cloned());
        Self {
            status: control.status(),
            policy: app.gate().policy().outline(),
            approvals: app.gate().approvals.pending(),
            grants,
            chats: chat_summaries(app),
            calls: call_summaries(app),
            jobs: job_summaries(app, &jobs),
            output: open_job.map(|job| JobOutput {
                id: job.id,
                text: shown_text(app, &job.latest_output(OUTPUT_LIMIT)),
            }),
            changes: change_summaries(app, open_change),
        }
    }
}

fn chat_summaries(app: &App) -> Vec<ChatSummary> {
    let latest = app.chats().all().into_iter().take(SHOWN_ROWS);
    latest
        .map(|chat| ChatSummary {
            id: chat.id.clone(),
            entrance: chat.entrance.name(),
            folder: redacted_line(app, &chat.folder().to_string_lossy()),
        })
        .collect()
}

fn call_summaries(app: &App) -> Vec<CallSummary> {
    let latest = app.gate().audit.recent().into_iter().rev().take(SHOWN_ROWS);
    latest
        .map(|entry| CallSummary {
            id: entry.call,
            time: entry.time,
            chat: entry.chat,
            tool: redacted_line(app, &entry.tool),
            summary: redacted_line(app, &entry.summary),
            decision: entry.decision,
            outcome: entry.outcome.map(|outcome| redacted_line(app, &outcome)),
        })
        .collect()
}

fn job_summaries(app: &App, jobs: &[Arc<Job>]) -> Vec<JobSummary> {
    let records = jobs.iter().take(SHOWN_ROWS).map(|job| job.record());
    records
        .map(|record| JobSummary {
            id: record.id,
            command: redacted_line(app, &record.command),
            shell: redacted_line(app, &record.shell),
            exit: record.end.map(|end| end.status),
        })
        .collect()
}

fn change_summaries(app: &App, open_change: Option<ChangeId>) -> Vec<ChangeSummary> {
    let headers = app.journal().recent(SHOWN_CHANGES);
    let undone = undone_changes(&headers);
    headers
        .iter()
        .map(|header| ChangeSummary {
            id: header.id,
            time: header.time,
            tool: header.tool.clone(),
            summary: redacted_line(app, &header.summary),
            reversible: header.reversible,
            undone: undone.contains(&header.id),
            uncertain: header.is_uncertain(),
            diff: (open_change == Some(header.id)).then(|| shown_text(app, &header.diff)),
        })
        .collect()
}

fn redacted_line(app: &App, raw: &str) -> String {
    shown_line(app, raw, LINE_LIMIT)
}
