//! Walking and ending trees of processes.
//!
//! A shell gives each job its own process group, so signalling one group is never enough.

use std::collections::HashSet;
use std::time::{Duration, Instant};

pub use rustix::process::Signal;

use super::system::{Pid, ProcessEntry, ProcessTable};
use super::table::Table;

/// How long a process has to end by itself, before it is killed.
const GRACE: Duration = Duration::from_millis(700);
const SWEEP_TIMEOUT: Duration = Duration::from_secs(3);
const SWEEP_INTERVAL: Duration = Duration::from_millis(10);

/// Everything below `root`, parents first. The walk does not enter a process that `enter` refuses.
pub fn descendants(root: Pid, enter: impl Fn(Pid) -> bool) -> Vec<Pid> {
    let children_of = Table::children_lookup();
    let mut found = vec![root];
    let mut next = 0;
    while let Some(&pid) = found.get(next) {
        found.extend(children_of(pid).into_iter().filter(|child| enter(*child)));
        next += 1;
    }
    found.split_off(1)
}

/// `pid` and its parents, up to but without `root`.
pub fn lineage(pid: Pid, root: Pid) -> Vec<Pid> {
    let parent = Table::parent_lookup();
    std::iter::successors(Some(pid), |pid| parent(*pid))
        .take_while(|pid| *pid != root && *pid > 1)
        .collect()
}

/// Sends `signal` to one process, if it still can.
pub fn signal(pid: Pid, signal: Signal) {
    let Ok(pid) = i32::try_from(pid) else {
        return;
    };
    if let Some(pid) = rustix::process::Pid::from_raw(pid) {
        // The process may have ended, or be another user's; either way there is no more to do.
        let _ = rustix::process::kill_process(pid, signal);
    }
}

/// Ends everything in `leader`'s session or descended from it, but not `leader`. Each process is
/// asked to end before it is killed.
pub fn sweep(leader: Pid) {
    let began = Instant::now();
    let mut members = HashSet::new();
    let mut asked = HashSet::new();
    while began.elapsed() < SWEEP_TIMEOUT {
        members = find_members(leader, &members, &Table::snapshot());
        if members.is_empty() {
            return;
        }
        for &pid in &members {
            if began.elapsed() > GRACE {
                signal(pid, Signal::KILL);
            } else if asked.insert(pid) {
                ask_to_end(pid);
            }
        }
        std::thread::sleep(SWEEP_INTERVAL);
    }
    tracing::debug!("{} processes outlived a sweep", members.len());
}

fn ask_to_end(pid: Pid) {
    signal(pid, Signal::HUP);
    signal(pid, Signal::TERM);
    // A stopped process acts on neither until it runs again.
    signal(pid, Signal::CONT);
}

/// The processes in `table` that a sweep of `leader` must end. Those that were `known` before still
/// count, since the end of a parent takes its children out of the tree.
fn find_members(leader: Pid, known: &HashSet<Pid>, table: &[ProcessEntry]) -> HashSet<Pid> {
    let mut members = HashSet::from([leader]);
    // A child may be listed before its parent, so passes go on until one adds nothing.
    let mut count_before = 0;
    while members.len() > count_before {
        count_before = members.len();
        for process in table {
            if process.session == leader
                || members.contains(&process.parent)
                || known.contains(&process.pid)
            {
                members.insert(process.pid);
            }
        }
    }
    members.remove(&leader);
    members
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEADER: Pid = 10;

    fn entry(pid: Pid, parent: Pid, session: Pid) -> ProcessEntry {
        ProcessEntry {
            pid,
            parent,
            session,
        }
    }

    #[test]
    fn a_sweep_finds_descendants_that_left_the_session() {
        let table = [
            entry(12, 11, 12),
            entry(11, LEADER, 11),
            entry(LEADER, 1, LEADER),
            entry(20, 1, 20),
        ];
        let members = find_members(LEADER, &HashSet::new(), &table);
        assert_eq!(members, HashSet::from([11, 12]));
    }

    #[test]
    fn a_member_stays_one_after_its_parent_has_ended() {
        let known = HashSet::from([11, 12]);
        let members = find_members(LEADER, &known, &[entry(12, 1, 12)]);
        assert_eq!(members, HashSet::from([12]));
    }
}
