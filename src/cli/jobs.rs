//! `longarm jobs`, which works whether or not a server runs.

use anyhow::Result;

use super::context::CliContext;
use super::terminal::{print, print_json};
use crate::owner::JobSummary;
use crate::owner::requests::ListJobs;
use crate::text;

const SHOWN_ENDED: usize = 20;

/// The running commands come last, where a terminal leaves them in view.
pub async fn list(context: &CliContext, chat: Option<String>, all: bool, json: bool) -> Result<()> {
    let jobs = context.send_even_offline(ListJobs { chat }).await?;
    if json {
        return print_json(&jobs);
    }
    if jobs.is_empty() {
        return print("There are no commands.");
    }
    let (running, mut ended): (Vec<JobSummary>, Vec<JobSummary>) =
        jobs.into_iter().partition(|job| job.exit.is_none());
    if !all && ended.len() > SHOWN_ENDED {
        let older = ended.len() - SHOWN_ENDED;
        print(&format!(
            "[{older} older ones are left out; --all lists them.]"
        ))?;
        ended.truncate(SHOWN_ENDED);
    }
    for job in ended.iter().rev().chain(running.iter().rev()) {
        print(&describe(job))?;
    }
    Ok(())
}

fn describe(job: &JobSummary) -> String {
    let state = match job.exit {
        Some(status) => format!("exit {status}"),
        None => "running".to_owned(),
    };
    let note = if job.waits_for_input {
        "  [waits for input]"
    } else {
        ""
    };
    format!(
        "{:<5} {state:<8}  {}  {}  {}{note}",
        job.id,
        text::local_time(job.started, "%Y-%m-%d %H:%M:%S"),
        job.chat,
        text::one_line(&job.command)
    )
}
