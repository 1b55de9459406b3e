//! Whether a running command computes, as a build does, or mostly waits, as a server does.

use std::time::Duration;

use tokio::time::sleep;

use super::job::Job;
use super::pty::PseudoTerminal;
use crate::process::processor_time;

const SAMPLE: Duration = Duration::from_millis(250);
/// A fifth of one core.
const BUSY_MILLISECONDS: u64 = 50;

/// Watches the command's processes for a moment.
pub async fn is_idle(job: &Job) -> bool {
    let before = time_used_by(job).await;
    sleep(SAMPLE).await;
    match (before, time_used_by(job).await) {
        // The sum falls when a process that has worked ends.
        (Some(before), Some(after)) => after.abs_diff(before) < BUSY_MILLISECONDS,
        _ => false,
    }
}

/// The processor time of the command's living processes, in milliseconds.
async fn time_used_by(job: &Job) -> Option<u64> {
    let session = job.session()?;
    let earlier = session.processes_before(job.id)?;
    let measure = move || processor_time(&session.pty.processes_since(&earlier));
    tokio::task::spawn_blocking(measure).await.ok()
}
