//! Stopping a command, with more force at each step.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::job::Job;
use super::pty::{Force, PseudoTerminal};
use super::session::ShellSession;
use crate::failure::Result;
use crate::gate::{Effect, Permit};

const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// Each degree of force, and how long it is given to work.
const ESCALATION: [(Force, Duration); 3] = [
    (Force::Interrupt, Duration::from_millis(1000)),
    (Force::Terminate, Duration::from_millis(1500)),
    (Force::Kill, Duration::from_millis(1500)),
];

/// Ends `job` and every process that it started. The shell is kept unless it will not let go of the
/// command.
pub async fn stop(job: &Job, permit: &Permit) -> Result<()> {
    permit.require(&Effect::Stop)?;
    let Some(session) = job.session() else {
        return Ok(());
    };
    for (force, limit) in ESCALATION {
        session.signal_command(job.id, force);
        let stopped = async {
            while has_anything_to_stop(&session, job) {
                sleep(POLL_INTERVAL).await;
            }
        };
        if timeout(limit, stopped).await.is_ok() {
            return Ok(());
        }
    }
    if !job.has_ended() {
        session.close("its command could not be stopped in any other way");
        session.ended().await;
    }
    Ok(())
}

fn has_anything_to_stop(session: &ShellSession, job: &Job) -> bool {
    // Once the shell is at another command, new processes are that one's.
    let Some(earlier) = session.processes_before(job.id) else {
        return false;
    };
    !job.has_ended() || !session.pty.processes_since(&earlier).is_empty()
}
