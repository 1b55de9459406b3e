//! The process table, from `/proc`.

use std::fs;

use super::Pid;

pub struct ProcessStatus {
    pub state: char,
    pub parent: Pid,
    pub group: Pid,
    pub session: Pid,
}

pub fn status(pid: Pid) -> Option<ProcessStatus> {
    // The name, in brackets, may hold any bytes, brackets included.
    let bytes = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let mut fields = text.rsplit_once(") ")?.1.split(' ');
    let state = fields.next()?.chars().next()?;
    let mut number = || fields.next()?.parse().ok();
    Some(ProcessStatus {
        state,
        parent: number()?,
        group: number()?,
        session: number()?,
    })
}

/// How often a process has gone to sleep, which grows whenever it does anything.
pub fn work_done(pid: Pid) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status
        .lines()
        .find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"))?
        .trim()
        .parse()
        .ok()
}

pub fn all_pids() -> Vec<Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect()
}

pub fn parent(pid: Pid) -> Option<Pid> {
    // The first process has no parent, and `hidepid` may hide it.
    if pid == 1 {
        Some(0)
    } else {
        Some(status(pid)?.parent)
    }
}

/// Every living process, with its parent and session.
pub fn snapshot() -> Vec<(Pid, Pid, Pid)> {
    let living = |pid| {
        status(pid)
            .filter(|status| status.state != 'Z')
            .map(|status| (pid, status.parent, status.session))
    };
    all_pids().into_iter().filter_map(living).collect()
}

/// Gives any process's children. Here each has a list of its own.
pub fn children_lookup() -> impl Fn(Pid) -> Vec<Pid> {
    children
}

fn children(pid: Pid) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten()
        .flatten();
    let lists: String = threads
        .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    lists
        .split_whitespace()
        .filter_map(|child| child.parse().ok())
        .collect()
}

/// Makes this process the parent of its descendants' orphans, so that a daemon cannot leave its tree.
pub fn adopt_orphans() -> std::io::Result<()> {
    Ok(rustix::process::set_child_subreaper(Some(
        rustix::process::getpid(),
    ))?)
}

/// On Linux, each thread has a niceness of its own.
pub fn lower_thread_priority() -> std::io::Result<()> {
    Ok(rustix::process::setpriority_process(
        Some(rustix::thread::gettid()),
        10,
    )?)
}

// With the unwinder linked in, the binary needs no library but libc.
#[cfg(target_env = "gnu")]
#[allow(unsafe_code)]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}
