//! Asks the kernel what each thread of the foreground job is blocked on.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use libc::c_long;

use super::contract::TtyWaitState;
use crate::process::{self, Pid, tree};

const READ_CALLS: &[c_long] = &[libc::SYS_read, libc::SYS_readv];
const SELECT_CALLS: &[c_long] = &[
    libc::SYS_pselect6,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_select,
];
const POLL_CALLS: &[c_long] = &[
    libc::SYS_ppoll,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_poll,
];
const EPOLL_CALLS: &[c_long] = &[
    libc::SYS_epoll_pwait,
    libc::SYS_epoll_pwait2,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_epoll_wait,
];

/// No program that waits for a person watches more descriptors than this.
const WATCHED_LIMIT: u64 = 64;
const POLLFD_SIZE: usize = 8;

/// `device` is the terminal's device number, and `group` its foreground process group.
pub fn wait_state(keeper: Pid, group: Pid, device: u64) -> TtyWaitState {
    let mut sleeping = Vec::new();
    for pid in tree::descendants(keeper, |_| true) {
        let Some(status) = process::status(pid).filter(|status| status.group == group) else {
            continue;
        };
        match status.state {
            // Running, or waiting for the disk.
            'R' | 'D' => return TtyWaitState::Busy,
            'Z' => {}
            _ => sleeping.push(pid),
        }
    }
    sleeping
        .into_iter()
        .flat_map(threads_of)
        .map(|thread| thread_wait_state(&thread, device).unwrap_or(TtyWaitState::Unknown))
        .max()
        .unwrap_or(TtyWaitState::Unknown)
}

/// The folder in `/proc` of each of a process's threads.
fn threads_of(pid: Pid) -> Vec<PathBuf> {
    match fs::read_dir(format!("/proc/{pid}/task")) {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(_) => Vec::new(),
    }
}

/// `None` when the thread may not be looked into, as with `sudo`.
fn thread_wait_state(thread: &Path, device: u64) -> Option<TtyWaitState> {
    // The call's number, then its arguments in hexadecimal; or the word "running".
    let line = fs::read_to_string(thread.join("syscall")).ok()?;
    let mut fields = line.split(' ');
    let Some(call) = fields.next().and_then(|call| call.parse::<c_long>().ok()) else {
        return Some(TtyWaitState::Busy);
    };
    let mut next_argument = || u64::from_str_radix(fields.next()?.strip_prefix("0x")?, 16).ok();
    let first = next_argument()?;
    let second = next_argument()?;

    let is_read = READ_CALLS.contains(&call);
    let watched = if is_read {
        vec![first]
    } else if SELECT_CALLS.contains(&call) {
        watched_by_select(thread, second, first)?
    } else if POLL_CALLS.contains(&call) {
        watched_by_poll(thread, first, second)?
    } else if EPOLL_CALLS.contains(&call) {
        watched_by_epoll(thread, first)?
    } else {
        Vec::new()
    };
    if !watched.iter().any(|fd| is_terminal(thread, *fd, device)) {
        return Some(TtyWaitState::Busy);
    }
    Some(if is_read {
        TtyWaitState::Reading
    } else {
        TtyWaitState::Polling
    })
}

/// `address` is that of a set of `count` bits, one for each descriptor.
fn watched_by_select(thread: &Path, address: u64, count: u64) -> Option<Vec<u64>> {
    let count = count.min(WATCHED_LIMIT);
    let set = read_memory(thread, address, count.div_ceil(8))?;
    let is_in_set = |fd: &u64| {
        let byte = set.get(*fd as usize / 8);
        byte.is_some_and(|byte| (byte >> (fd % 8)) & 1 == 1)
    };
    Some((0..count).filter(is_in_set).collect())
}

/// `address` is that of `count` of `struct pollfd`: a descriptor, then the events that are wanted.
fn watched_by_poll(thread: &Path, address: u64, count: u64) -> Option<Vec<u64>> {
    let length = count.min(WATCHED_LIMIT) * POLLFD_SIZE as u64;
    let list = read_memory(thread, address, length)?;
    let mut watched = Vec::new();
    for &[fd0, fd1, fd2, fd3, events0, events1, ..] in list.as_chunks::<POLLFD_SIZE>().0 {
        if i16::from_ne_bytes([events0, events1]) & libc::POLLIN != 0 {
            watched.push(u64::from(u32::from_ne_bytes([fd0, fd1, fd2, fd3])));
        }
    }
    Some(watched)
}

fn watched_by_epoll(thread: &Path, epoll_fd: u64) -> Option<Vec<u64>> {
    let list = fs::read_to_string(thread.join(format!("fdinfo/{epoll_fd}"))).ok()?;
    let watched = list.lines().filter_map(epoll_input_descriptor);
    Some(watched.take(WATCHED_LIMIT as usize).collect())
}

/// The descriptor in a line of an epoll's `fdinfo`, if it is watched for input.
fn epoll_input_descriptor(line: &str) -> Option<u64> {
    let fields: Vec<&str> = line.split_whitespace().collect();
    let ["tfd:", fd, "events:", events, ..] = fields[..] else {
        return None;
    };
    if i32::from_str_radix(events, 16).ok()? & libc::EPOLLIN == 0 {
        return None;
    }
    fd.parse().ok()
}

/// A null pointer reads as no bytes.
fn read_memory(thread: &Path, address: u64, length: u64) -> Option<Vec<u8>> {
    let length = if address == 0 { 0 } else { length };
    let mut bytes = vec![0; usize::try_from(length).ok()?];
    let memory = File::open(thread.join("mem")).ok()?;
    memory.read_exact_at(&mut bytes, address).ok()?;
    Some(bytes)
}

fn is_terminal(thread: &Path, fd: u64, device: u64) -> bool {
    let dev_tty = rustix::fs::makedev(5, 0);
    let file = fs::metadata(thread.join(format!("fd/{fd}")));
    file.is_ok_and(|file| [device, dev_tty].contains(&file.rdev()))
}
