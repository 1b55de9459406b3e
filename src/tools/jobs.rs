//! A command's state and output, in words for a model.

use std::sync::Arc;

use super::Call;
use super::paging::budget;
use crate::reply::Reply;
use crate::shell::{Job, JobRecord, JobReport, WaitOptions};
use crate::{sandbox, text};

/// A running command, as a line of a list.
pub fn describe(record: &JobRecord) -> String {
    let seconds = jiff::Timestamp::now()
        .duration_since(record.started)
        .as_secs();
    let JobRecord {
        id, shell, folder, ..
    } = record;
    format!(
        "id={id} shell={shell} running for {seconds} s in {}: {}",
        folder.display(),
        brief(record)
    )
}

/// The notice that a command has ended.
pub fn announce(record: &JobRecord) -> String {
    let status = record.end.as_ref().map_or(0, |end| end.status);
    format!(
        "Finished: id={0} exit={status} ({1}). shell_poll id={0} has the rest of its output.",
        record.id,
        brief(record)
    )
}

pub fn label(record: &JobRecord) -> String {
    format!("command {} ({})", record.id, brief(record))
}

fn brief(record: &JobRecord) -> String {
    text::clip(&text::one_line(&record.command), 120).into_owned()
}

pub async fn follow(
    call: &Call,
    job: &Arc<Job>,
    offset: Option<u64>,
    watch: WaitOptions<'_>,
    max_bytes: Option<usize>,
) -> Reply {
    let JobReport {
        record,
        waiting,
        body,
        is_screen,
        next_offset,
        log_fault,
    } = call
        .chat
        .chat_shells
        .follow(job, offset, &watch, budget(max_bytes))
        .await;
    let end = record.end.as_ref();
    let mut notices: Vec<String> = end.and_then(|end| end.remark.clone()).into_iter().collect();
    notices.extend(log_fault.map(|fault| {
        format!(
            "This command's log cannot be written ({fault}), so only its start and end are kept."
        )
    }));
    if record.sandboxed
        && end.is_some_and(|end| sandbox::may_have_blocked(&body, end.status, &call.scope.policy))
    {
        notices.push(
            "The sandbox may be the cause: it hides credentials, and allows writes only in the allowed folders, less protected \
             paths such as .git/config. If the command needs more, run it with unsandboxed=true, which asks the owner."
                .to_owned(),
        );
    }
    let status = match (end, waiting) {
        (Some(_), _) => "done",
        (None, true) => "waiting",
        (None, false) => "running",
    };
    Reply::new(body)
        .with("status", status)
        .with("id", record.id)
        .with_some("exit", end.map(|end| end.status))
        .with_some("change", end.and_then(|end| end.change))
        .flag("screen", is_screen)
        .with_some("next_offset", next_offset)
        .at("cwd", &record.folder)
        .noting(notices)
}
