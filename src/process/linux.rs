//! The process table from `/proc`, and what else only Linux can tell or do.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;

use super::system::{NO_PARENT, Pid, ProcessEntry, ProcessTable};

const LOW_PRIORITY: i32 = 10;
const MILLISECONDS_A_TICK: u64 = 10;

/// The process table as `/proc` shows it.
pub struct Table;

/// Some fields of `/proc/PID/stat`.
pub struct ProcessStatus {
    /// `R` for running, `S` for asleep, `D` for waiting on a device, `Z` for ended, and others.
    pub state: char,
    pub parent: Pid,
    pub group: Pid,
    pub session: Pid,
    /// Its processor time, with that of its children that have ended.
    ticks: u64,
}

impl ProcessTable for Table {
    fn parent_lookup() -> impl Fn(Pid) -> Option<Pid> {
        |pid| {
            // The first process has no parent, and `hidepid` may hide it.
            if pid == 1 {
                return Some(NO_PARENT);
            }
            Some(status(pid)?.parent)
        }
    }

    fn snapshot() -> Vec<ProcessEntry> {
        all_pids().into_iter().filter_map(living_entry).collect()
    }

    /// Each process has a list of its own, so no snapshot is needed.
    fn children_lookup() -> impl Fn(Pid) -> Vec<Pid> {
        children
    }

    fn adopt_orphans() -> io::Result<()> {
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        Ok(())
    }
}

/// Nothing for a process that is gone, or hidden.
pub fn status(pid: Pid) -> Option<ProcessStatus> {
    let bytes = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    // The name, in brackets, may hold any bytes, brackets included.
    let (_, after_name) = text.rsplit_once(") ")?;
    let mut fields = after_name.split(' ');
    let state = fields.next()?.chars().next()?;
    let mut number = || fields.next()?.parse().ok();
    let [parent, group, session]: [Pid; 3] = [number()?, number()?, number()?];
    // These are fields 14 to 17 in proc_pid_stat(5).
    let times = fields.skip(7).take(4);
    Some(ProcessStatus {
        state,
        parent,
        group,
        session,
        ticks: times.filter_map(|time| time.parse::<u64>().ok()).sum(),
    })
}

/// The processor time that `processes` have used, in milliseconds.
pub fn processor_time(processes: &[Pid]) -> u64 {
    let statuses = processes.iter().copied().filter_map(status);
    statuses.map(|status| status.ticks).sum::<u64>() * MILLISECONDS_A_TICK
}

/// How often a process has gone to sleep, which grows whenever it does anything.
pub fn work_done(pid: Pid) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let switches = status
        .lines()
        .find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"))?;
    switches.trim().parse().ok()
}

/// The id that a process has in its own namespace.
pub fn innermost_id(pid: Pid) -> Option<Pid> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let ids = status.lines().find(|line| line.starts_with("NSpid:"))?;
    ids.split_whitespace().last()?.parse().ok()
}

/// Every process that can be seen, in ascending order.
pub fn all_pids() -> Vec<Pid> {
    let Ok(entries) = fs::read_dir("/proc") else {
        return Vec::new();
    };
    entries
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect()
}

/// Lowers the priority of the calling thread alone: on Linux, each has a niceness of its own.
pub fn lower_thread_priority() -> io::Result<()> {
    rustix::process::setpriority_process(Some(rustix::thread::gettid()), LOW_PRIORITY)?;
    Ok(())
}

fn living_entry(pid: Pid) -> Option<ProcessEntry> {
    let status = status(pid).filter(|status| status.state != 'Z')?;
    Some(ProcessEntry {
        pid,
        parent: status.parent,
        session: status.session,
    })
}

/// A child is listed under the thread that started it.
fn children(pid: Pid) -> Vec<Pid> {
    let Ok(threads) = fs::read_dir(format!("/proc/{pid}/task")) else {
        return Vec::new();
    };
    let lists: String = threads
        .flatten()
        .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    lists
        .split_whitespace()
        .filter_map(|child| child.parse().ok())
        .collect()
}

/// The lists of some processes' children, kept open. Opening them costs many times more than reading.
pub struct ChildLists(Vec<File>);

impl ChildLists {
    /// `None` if one of them has several threads, each with a list of its own.
    pub fn open(pids: impl Iterator<Item = Pid>) -> Option<Self> {
        let open = |pid: Pid| {
            let threads = fs::read_dir(format!("/proc/{pid}/task")).ok()?;
            let list = File::open(format!("/proc/{pid}/task/{pid}/children")).ok()?;
            (threads.count() == 1).then_some(list)
        };
        pids.map(open).collect::<Option<_>>().map(Self)
    }

    /// Whether they surely have no children but `known`, which are a few.
    pub fn hold_only(&self, known: &[Pid]) -> bool {
        self.0.iter().all(|list| {
            let mut buffer = [0; 128];
            let Ok(length) = list.read_at(&mut buffer, 0) else {
                return false;
            };
            let is_known = |child: &str| child.parse().is_ok_and(|child| known.contains(&child));
            let children = String::from_utf8_lossy(&buffer[..length]);
            children.split_whitespace().all(is_known)
        })
    }
}

// With the unwinder linked in, the binary needs no library but libc.
#[cfg(target_env = "gnu")]
#[allow(unsafe_code)]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}
