//! A command's state and output, in words for a model.

use std::sync::Arc;

use jiff::Timestamp;
use regex::bytes::Regex;
use tokio::time::Instant;

use super::Call;
use super::paging::budget;
use crate::gate::Policy;
use crate::reply::Reply;
use crate::shell::{Job, JobRecord, JobReport, WaitOptions};
use crate::{sandbox, text};

const SANDBOX_HINT: &str = "\
The sandbox may be the cause: it hides credentials, and allows writes only in the allowed folders, \
less protected paths such as .git/config. If the command needs more, run it with unsandboxed=true, \
which asks the owner.";

/// How long to wait for a command, and which part of its output to show.
pub struct FollowOptions {
    pub deadline: Instant,
    /// Stop waiting once the output matches this.
    pub until: Option<Regex>,
    /// Show the log from this byte, in place of what the chat has not yet seen.
    pub offset: Option<u64>,
    pub max_bytes: Option<usize>,
}

impl FollowOptions {
    pub fn with_deadline(deadline: Instant) -> Self {
        Self {
            deadline,
            until: None,
            offset: None,
            max_bytes: None,
        }
    }
}

/// Waits for a command, and gives its state and output.
pub async fn follow(call: &Call, job: &Arc<Job>, options: FollowOptions) -> Reply {
    let wait = WaitOptions {
        until: options.until.as_ref(),
        deadline: options.deadline,
    };
    let budget = budget(options.max_bytes);
    let shells = &call.chat.chat_shells;
    let report = shells.follow(job, options.offset, &wait, budget).await;

    let notices = notices(&report, &call.scope.policy);
    let end = report.record.end.as_ref();
    let status = match end {
        Some(_) => "done",
        None if report.waiting => "waiting",
        None => "running",
    };
    Reply::new(report.body)
        .with("status", status)
        .with("id", report.record.id)
        .with_some("exit", end.map(|end| end.status))
        .with_some("change", end.and_then(|end| end.change))
        .flag("screen", report.is_screen)
        .with_some("next_offset", report.next_offset)
        .at("cwd", &report.record.folder)
        .noting(notices)
}

fn notices(report: &JobReport, policy: &Policy) -> Vec<String> {
    let mut notices = Vec::new();
    if let Some(end) = &report.record.end
        && let Some(remark) = &end.remark
    {
        notices.push(remark.clone());
    }
    if let Some(fault) = &report.log_fault {
        notices.push(format!(
            "This command's log cannot be written ({fault}), so only its start and end are kept."
        ));
    }
    if let Some(end) = &report.record.end
        && report.record.sandboxed
        && sandbox::may_have_blocked(&report.body, end.status, policy)
    {
        notices.push(SANDBOX_HINT.to_owned());
    }
    notices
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
    format!(
        "Finished: id={id} exit={status} ({}). shell_poll id={id} has the rest of its output.",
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
