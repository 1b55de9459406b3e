//! The owner's requests about commands: listing them, reading their logs, stopping and typing.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::control::Control;
use super::handlers::{Handler, tell_chat};
use super::news::find_prompts;
use super::requests::{GetLog, Kill, ListJobs, TypeInto};
use super::shown::shown_text;
use crate::app::App;
use crate::failure::{Result, fail, failure};
use crate::gate::Effect;
use crate::shell::{self, InputMode, Job, JobId, JobRecord, PendingInput};
use crate::text;

/// The most of a log that one request gives.
const PIECE_SIZE: u64 = 256 * 1024;
const TYPING_TIMEOUT: Duration = Duration::from_secs(2);

/// A command, as the owner sees it listed.
#[derive(Serialize, Deserialize)]
pub struct JobSummary {
    pub id: JobId,
    pub chat: String,
    /// Only the start of a long command.
    pub command: String,
    pub folder: String,
    pub started: Timestamp,
    pub sandboxed: bool,
    /// Absent while the command runs.
    pub exit: Option<i32>,
    pub remark: Option<String>,
    /// Found out only for `longarm jobs`, and absent unless it is true.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub waits_for_input: bool,
}

/// The last kept bytes of a stretch of a log, and how its command stands.
#[derive(Serialize)]
pub struct LogPiece {
    job: JobSummary,
    start: u64,
    end: u64,
    text: String,
    /// What follows the log's final bytes, and may still be redrawn.
    draft: String,
    /// The screen of a full-screen program.
    screen: Option<String>,
}

impl JobSummary {
    pub(super) fn new(app: &App, record: JobRecord) -> Self {
        Self {
            id: record.id,
            command: shown_text(app, &record.command),
            folder: shown_text(app, &record.folder.to_string_lossy()),
            started: record.started,
            sandboxed: record.sandboxed,
            exit: record.end.as_ref().map(|end| end.status),
            remark: record.end.and_then(|end| end.remark),
            chat: record.chat,
            waits_for_input: false,
        }
    }
}

impl Handler for ListJobs {
    const REFRESHES_POLICY: bool = false;

    async fn run(self, control: &Control) -> Result<Vec<JobSummary>> {
        let app = &control.app;
        let prompts = find_prompts(app).await;
        let wanted = self.chat.map(|start| control.chats.find(app, &start));
        let wanted = wanted.transpose()?;
        let records = app.shells().all_jobs().map(|job| job.record());
        Ok(records
            .filter(|record| wanted.as_ref().is_none_or(|chat| chat.id == record.chat))
            .map(|record| JobSummary {
                waits_for_input: prompts.iter().any(|prompt| prompt.id == record.id),
                ..JobSummary::new(app, record)
            })
            .collect())
    }
}

impl Handler for GetLog {
    async fn run(self, control: &Control) -> Result<LogPiece> {
        self.read(&control.app)
    }
}

impl GetLog {
    pub(super) fn read(&self, app: &App) -> Result<LogPiece> {
        let job = find_job(app, self.id)?;
        // Taken first, so that a command which is shown as ended has all its output.
        let record = job.record();
        let tail = job.output_tail();
        let before = self.before.unwrap_or(u64::MAX).min(tail.settled);
        let (start, bytes) = last_kept_bytes(&job, self.from.min(before), before);
        // Secrets are found within a piece, so it starts with a line wherever it can.
        let skipped = if start > self.from {
            ragged_start_length(&bytes)
        } else {
            0
        };
        Ok(LogPiece {
            job: JobSummary::new(app, record),
            start: start + skipped as u64,
            end: start + bytes.len() as u64,
            text: shown_text(app, &String::from_utf8_lossy(&bytes[skipped..])),
            draft: shown_text(app, &tail.draft),
            screen: tail.screen.map(|screen| shown_text(app, &screen)),
        })
    }
}

impl Handler for Kill {
    const REFRESHES_POLICY: bool = false;

    async fn run(self, control: &Control) -> Result<String> {
        let app = &control.app;
        let id = self.id;
        let job = find_job(app, id)?;
        let record = job.record();
        if let Some(end) = &record.end {
            return Ok(format!(
                "Command {id} had already ended, with exit {}.",
                end.status
            ));
        }
        let label = label(&record);
        let gate = app.gate();
        let (mut audit_guard, permit) = gate.owner_acts("kill", label.clone(), &[Effect::Stop])?;
        audit_guard.concern(&record.chat);
        // First, so that a call which is waiting on the command brings the reason with its end.
        let notice = format!("The owner stopped {label}. Ask them before you run it again.");
        tell_chat(app, &record.chat, notice);
        audit_guard.close(shell::stop(&job, &permit).await)?;
        Ok(format!("Stopped {label}."))
    }
}

impl Handler for TypeInto {
    async fn run(self, control: &Control) -> Result<String> {
        let app = &control.app;
        let id = self.id;
        let job = find_job(app, id)?;
        if job.has_ended() {
            fail!(Conflict, "command {id} has ended, so nothing was sent.");
        }
        let record = job.record();
        let input = PendingInput::prepare(job, &self.text, &self.keys)?;
        if self.secret && input.mode == InputMode::Lines {
            fail!(
                Conflict,
                "nothing was sent: command {id} is not asking for a password now. It would show \
                 the text in its output, which the chat can read."
            );
        }
        // The text is never logged: whatever the terminal's mode, it may be a password.
        let label = label(&record);
        let effects = [Effect::Input(input.confinement())];
        let (mut audit_guard, permit) = app.gate().owner_acts("type", label.clone(), &effects)?;
        audit_guard.concern(&record.chat);
        let deadline = Instant::now() + TYPING_TIMEOUT;
        audit_guard.close(input.send(deadline, &permit).await)?;
        tell_chat(app, &record.chat, format!("The owner typed into {label}."));
        Ok(format!("Sent to command {id}."))
    }
}

fn find_job(app: &App, id: JobId) -> Result<Arc<Job>> {
    app.shells().job(id).map_err(|_| {
        failure!(
            NotFound,
            "no command has id {id}, or its log has made way for newer ones. `longarm jobs` lists \
             them."
        )
    })
}

fn label(record: &JobRecord) -> String {
    let command = text::one_line(&record.command);
    format!("command {} ({})", record.id, text::clip(&command, 120))
}

/// The last bytes between two offsets that the log has kept, and where they start.
fn last_kept_bytes(job: &Job, from: u64, before: u64) -> (u64, Vec<u8>) {
    let read_up_to = |end: u64| {
        let wanted = end.saturating_sub(PIECE_SIZE).max(from);
        let (start, mut bytes) = job.read_output(wanted, end.saturating_sub(wanted) as usize);
        bytes.truncate(end.saturating_sub(start) as usize);
        (!bytes.is_empty()).then_some((start, bytes))
    };
    read_up_to(before)
        .or_else(|| read_up_to(end_of_kept_run(job, from, before)))
        .unwrap_or((before, Vec::new()))
}

/// A long log loses its middle. This is where the part that goes on from `from` ends.
fn end_of_kept_run(job: &Job, from: u64, before: u64) -> u64 {
    let mut end = from;
    while end < before {
        let (start, bytes) = job.read_output(end, PIECE_SIZE as usize);
        if start != end || bytes.is_empty() {
            break;
        }
        end += bytes.len() as u64;
    }
    end.min(before)
}

/// How much to skip to reach the start of a line if that is near, else that of a character.
fn ragged_start_length(bytes: &[u8]) -> usize {
    let is_inside_character = |byte: &&u8| **byte & 0xc0 == 0x80;
    match memchr::memchr(b'\n', &bytes[..bytes.len() / 2]) {
        Some(line_break) => line_break + 1,
        None => bytes.iter().take_while(is_inside_character).count(),
    }
}
