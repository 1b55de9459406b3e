//! Whether a running command computes, as a build does, or mostly waits, as a server does.

use std::time::Duration;

use tokio::time::sleep;

use super::job::Job;
use super::pty::PseudoTerminal;
use crate::process::Pid;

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

/// With the time of their children that have ended.
#[cfg(target_os = "linux")]
fn processor_time(processes: &[Pid]) -> u64 {
    const MILLISECONDS_A_TICK: u64 = 10;
    let ticks_of = |pid: &Pid| {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let (_, after_name) = stat.rsplit_once(") ")?;
        let times = after_name.split(' ').skip(11).take(4);
        Some(
            times
                .filter_map(|time| time.parse::<u64>().ok())
                .sum::<u64>(),
        )
    };
    processes.iter().filter_map(ticks_of).sum::<u64>() * MILLISECONDS_A_TICK
}

#[cfg(not(target_os = "linux"))]
fn processor_time(processes: &[Pid]) -> u64 {
    use sysinfo::{Process, ProcessRefreshKind, ProcessesToUpdate, System};

    let ids: Vec<_> = processes
        .iter()
        .copied()
        .map(sysinfo::Pid::from_u32)
        .collect();
    let wanted = ProcessRefreshKind::nothing().with_cpu();
    let Ok(mut system) = System::new() else {
        return 0;
    };
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&ids), true, wanted);
    system
        .processes()
        .values()
        .map(Process::accumulated_cpu_time)
        .sum()
}
