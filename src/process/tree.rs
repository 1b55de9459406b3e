//! Trees of processes. A shell gives each job its own process group, so signalling one group is never enough.

use std::collections::HashSet;
use std::time::{Duration, Instant};

pub use rustix::process::Signal;

use super::{Pid, table};

const GRACE: Duration = Duration::from_millis(700);
const PATIENCE: Duration = Duration::from_secs(3);

/// Everything below `root`, parents first. The walk does not enter a process that `enter` refuses.
pub fn descendants(root: Pid, enter: impl Fn(Pid) -> bool) -> Vec<Pid> {
    let children_of = table::children_lookup();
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
    std::iter::successors(Some(pid), |pid| table::parent(*pid))
        .take_while(|pid| *pid != root && *pid > 1)
        .collect()
}

pub fn signal(pid: Pid, signal: Signal) {
    if let Some(pid) = i32::try_from(pid)
        .ok()
        .and_then(rustix::process::Pid::from_raw)
    {
        // The process may have ended, or be another user's; either way there is no more to do.
        let _ = rustix::process::kill_process(pid, signal);
    }
}

/// Ends everything in `leader`'s session or descended from it, but not `leader`: politely at first.
pub fn sweep(leader: Pid) {
    let began = Instant::now();
    let mut members = HashSet::from([leader]);
    let mut warned = HashSet::new();
    while began.elapsed() < PATIENCE {
        let table = table::snapshot();
        members.retain(|member| *member == leader || table.iter().any(|(pid, ..)| pid == member));
        let mut known = 0;
        while members.len() > known {
            known = members.len();
            for (pid, parent, session) in &table {
                if *session == leader || members.contains(parent) {
                    members.insert(*pid);
                }
            }
        }
        if members.len() == 1 {
            return;
        }
        for &pid in members.iter().filter(|pid| **pid != leader) {
            if began.elapsed() > GRACE {
                signal(pid, Signal::KILL);
            } else if warned.insert(pid) {
                [Signal::HUP, Signal::TERM, Signal::CONT]
                    .into_iter()
                    .for_each(|polite| signal(pid, polite));
            }
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}
