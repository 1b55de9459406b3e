//! A command's state and output, in words for a model.

use std::sync::Arc;

use jiff::Timestamp;
use regex::bytes::Regex;
use tokio::time::{Instant, timeout_at};

use super::Call;
use super::paging::budget;
use crate::blocking::blocking;
use crate::reply::Reply;
use crate::sandbox::WatchedCommand;
use crate::shell::{Job, JobRecord, WaitOptions};
use crate::{sandbox, text};

/// Up to this much output, handing it to another thread would take longer than looking through it.
const SMALL_OUTPUT: u64 = 16 * 1024;

/// How long to wait for a command, and which part of its output to show.
pub struct FollowOptions {
    pub deadline: Instant,
    /// Stop waiting once the output matches this.
    pub until: Option<Regex>,
    /// Show the log from this byte, in place of what the chat has not yet seen.
    pub offset: Option<u64>,
    pub max_bytes: Option<usize>,
    /// See [`WaitOptions::prefers_waiting_output`].
    pub prefers_waiting_output: bool,
}

impl FollowOptions {
    pub fn with_deadline(deadline: Instant) -> Self {
        Self {
            deadline,
            until: None,
            offset: None,
            max_bytes: None,
            prefers_waiting_output: false,
        }
    }
}

/// Waits for a command, and gives its state and output.
pub async fn follow(call: &Call, job: &Arc<Job>, options: FollowOptions) -> Reply {
    let wait = WaitOptions {
        until: options.until.as_ref(),
        deadline: options.deadline,
        prefers_waiting_output: options.prefers_waiting_output,
    };
    let budget = budget(options.max_bytes);
    let shells = &call.chat.chat_shells;
    let report = shells.follow(job, options.offset, &wait, budget).await;

    let end = report.record.end.as_ref();
    let mut notices = Vec::from_iter(end.and_then(|end| end.remark.clone()));
    if let Some(fault) = &report.log_fault {
        notices.push(format!(
            "This command's log cannot be written ({fault}), so only its start and end are kept."
        ));
    }
    notices.extend(wall_notice(call, job, &report.record).await);
    // A command that a kill cut off has its change recorded by the next server.
    let recovered = call.app.journal().recovered(job.id.0).unwrap_or_default();
    notices.extend(recovered.notice);
    let status = match end {
        Some(_) => "done",
        None if report.waiting => "waiting",
        None => "running",
    };
    Reply::new(report.body)
        .with("status", status)
        .with("id", report.record.id)
        .with_some("exit", end.map(|end| end.status))
        .with_some(
            "change",
            end.and_then(|end| end.change).or(recovered.change),
        )
        .flag("screen", report.is_screen)
        .with_some("next_offset", report.next_offset)
        .at("cwd", &report.record.folder)
        .noting(notices)
}

/// The lines of a command's log that match `pattern`, from `offset` on. This blocks.
pub fn find(job: &Job, pattern: &Regex, offset: u64, max_bytes: Option<usize>) -> Reply {
    let record = job.record();
    let found = job.find(pattern, offset, budget(max_bytes));
    let mut notices = Vec::new();
    if let Some(next) = found.next_offset {
        notices.push(format!(
            "More lines match: send the same call with offset={next}."
        ));
    }
    if found.dropped > 0 {
        let size = text::size(found.dropped);
        notices.push(format!(
            "{size} of this log was not kept, and so was not searched."
        ));
    }
    let end = record.end.as_ref();
    notices.extend(end.and_then(|end| end.remark.clone()));
    Reply::new(found.text)
        .with("status", if end.is_some() { "done" } else { "running" })
        .with("id", record.id)
        .with_some("exit", end.map(|end| end.status))
        .with_some("change", end.and_then(|end| end.change))
        .with("matches", found.count)
        .with_some("next_offset", found.next_offset)
        .at("cwd", &record.folder)
        .noting(notices)
}

/// Adds to `reply` what a command changed before its shell was closed.
pub async fn with_change(call: &Call, job: &Job, reply: Reply) -> Reply {
    // If the time runs out, a later result announces the end.
    let _ = timeout_at(call.deadline, job.ended()).await;
    match job.record().end.filter(|end| end.change.is_some()) {
        Some(end) => reply
            .with_some("change", end.change)
            .noting(Vec::from_iter(end.remark)),
        None => reply,
    }
}

/// Says what the sandbox has kept from a command, unless this chat has been told.
async fn wall_notice(call: &Call, job: &Arc<Job>, record: &JobRecord) -> Option<String> {
    // An inspection has other walls, and its record names them.
    if !record.sandboxed || record.is_inspection() {
        return None;
    }
    let output_length = job.output_length();
    if output_length <= SMALL_OUTPUT {
        return find_walls(call, job, record, output_length);
    }
    let (call, job, record) = (call.clone(), job.clone(), record.clone());
    let notice = blocking(move || Ok(find_walls(&call, &job, &record, output_length))).await;
    notice.ok().flatten()
}

fn find_walls(call: &Call, job: &Job, record: &JobRecord, output_length: u64) -> Option<String> {
    let sandbox = sandbox::in_use(&call.scope.policy)?;
    let command = WatchedCommand {
        key: format!("{} {}", record.id, call.chat.id),
        text: &record.command,
        folder: &record.folder,
        status: record.end.as_ref().map(|end| end.status),
        output_length,
        read_output: &|offset, limit| job.read_output(offset, limit),
    };
    call.app
        .wall_watches()
        .notice(sandbox, &call.scope, &command)
}

/// A running command, as a line of a list.
pub fn describe(record: &JobRecord) -> String {
    let seconds = Timestamp::now().duration_since(record.started).as_secs();
    format!(
        "id={} shell={} running for {seconds} s in {}: {}",
        record.id,
        record.shell,
        record.folder.display(),
        short_command(record)
    )
}

/// The notice that a command has ended.
pub fn announce(record: &JobRecord) -> String {
    let id = record.id;
    let status = record.end.as_ref().map_or(0, |end| end.status);
    let change = record.end.as_ref().and_then(|end| end.change);
    let change = change.map(|id| format!(" change={id}")).unwrap_or_default();
    format!(
        "Finished: id={id} exit={status}{change} ({}). shell_poll id={id} has the rest of its \
         output.",
        short_command(record)
    )
}

/// A command, as an action's summary names it.
pub fn label(record: &JobRecord) -> String {
    format!("command {} ({})", record.id, short_command(record))
}

fn short_command(record: &JobRecord) -> String {
    text::clip(&text::one_line(&record.command), 120).into_owned()
}
