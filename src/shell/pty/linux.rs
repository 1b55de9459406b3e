//! Asks the kernel what each thread of the foreground job is blocked on.

use std::fs;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use libc::c_long;

use super::TtyWaitState;
use crate::process::{self, Pid, tree};

#[cfg(target_arch = "x86_64")]
const OLD_CALLS: [c_long; 3] = [libc::SYS_select, libc::SYS_poll, libc::SYS_epoll_wait];
#[cfg(not(target_arch = "x86_64"))]
const OLD_CALLS: [c_long; 3] = [c_long::MIN; 3];

/// No program that waits for a person watches more descriptors than this.
const WATCHED_LIMIT: u64 = 64;

/// `device` is the terminal's device number, and `group` its foreground process group.
pub fn wait_state(keeper: Pid, group: Pid, device: u64) -> TtyWaitState {
    let in_foreground = |pid: Pid| {
        Some((
            pid,
            process::status(pid)
                .filter(|status| status.group == group)?
                .state,
        ))
    };
    let members: Vec<(Pid, char)> = tree::descendants(keeper, |_| true)
        .into_iter()
        .filter_map(in_foreground)
        .collect();
    if members.iter().any(|(_, state)| matches!(state, 'R' | 'D')) {
        return TtyWaitState::Busy;
    }
    let threads = |pid: Pid| {
        fs::read_dir(format!("/proc/{pid}/task"))
            .into_iter()
            .flatten()
            .flatten()
    };
    (members.iter().filter(|(_, state)| *state != 'Z'))
        .flat_map(|(pid, _)| threads(*pid))
        .map(|thread| thread_stance(&thread.path(), device).unwrap_or(TtyWaitState::Unknown))
        .max()
        .unwrap_or(TtyWaitState::Unknown)
}

/// `None` when the thread may not be looked into, as with `sudo`.
fn thread_stance(thread: &Path, device: u64) -> Option<TtyWaitState> {
    let line = fs::read_to_string(thread.join("syscall")).ok()?;
    let mut fields = line.split(' ');
    let Some(call) = fields.next().and_then(|call| call.parse::<c_long>().ok()) else {
        return Some(TtyWaitState::Busy);
    };
    let mut argument = || u64::from_str_radix(fields.next()?.strip_prefix("0x")?, 16).ok();
    let (first, second) = (argument()?, argument()?);
    let memory = |address: u64, length: u64| {
        let mut bytes = vec![
            0;
            if address == 0 {
                0
            } else {
                usize::try_from(length).ok()?
            }
        ];
        fs::File::open(thread.join("mem"))
            .ok()?
            .read_exact_at(&mut bytes, address)
            .ok()
            .map(|()| bytes)
    };
    let (wait_state, watched): (TtyWaitState, Vec<u64>) =
        if [libc::SYS_read, libc::SYS_readv].contains(&call) {
            (TtyWaitState::Reading, vec![first])
        } else if [libc::SYS_pselect6, OLD_CALLS[0]].contains(&call) {
            let count = first.min(WATCHED_LIMIT);
            let set = memory(second, count.div_ceil(8))?;
            (
                TtyWaitState::Polling,
                (0..count)
                    .filter(|fd| {
                        set.get(*fd as usize / 8)
                            .is_some_and(|byte| byte >> (fd % 8) & 1 == 1)
                    })
                    .collect(),
            )
        } else if [libc::SYS_ppoll, OLD_CALLS[1]].contains(&call) {
            let list = memory(first, second.min(WATCHED_LIMIT) * 8)?;
            let for_input = |&[a, b, c, d, low, high, ..]: &[u8; 8]| {
                (i16::from_ne_bytes([low, high]) & libc::POLLIN != 0)
                    .then(|| u32::from_ne_bytes([a, b, c, d]).into())
            };
            (
                TtyWaitState::Polling,
                list.as_chunks().0.iter().filter_map(for_input).collect(),
            )
        } else if [libc::SYS_epoll_pwait, libc::SYS_epoll_pwait2, OLD_CALLS[2]].contains(&call) {
            let list = fs::read_to_string(thread.join(format!("fdinfo/{first}"))).ok()?;
            let for_input = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["tfd:", fd, "events:", events, ..]
                    if i32::from_str_radix(events, 16).ok()? & libc::EPOLLIN != 0 =>
                {
                    fd.parse().ok()
                }
                _ => None,
            };
            (
                TtyWaitState::Polling,
                list.lines()
                    .filter_map(for_input)
                    .take(WATCHED_LIMIT as usize)
                    .collect(),
            )
        } else {
            return Some(TtyWaitState::Busy);
        };
    let terminals = [device, rustix::fs::makedev(5, 0)];
    let is_terminal = |fd: &u64| {
        fs::metadata(thread.join(format!("fd/{fd}")))
            .is_ok_and(|file| terminals.contains(&file.rdev()))
    };
    Some(if watched.iter().any(is_terminal) {
        wait_state
    } else {
        TtyWaitState::Busy
    })
}
