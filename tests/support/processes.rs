//! The processes below one of ours, as `/proc` shows them.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

#[derive(Clone, Copy, PartialEq)]
pub struct Process(pub u32);

impl Process {
    pub fn own() -> Self {
        Self(std::process::id())
    }

    pub fn children(self) -> Vec<Self> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.0))
            .into_iter()
            .flatten()
            .flatten();
        let lists: String = threads
            .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
            .collect();
        lists
            .split_whitespace()
            .map(|child| Self(child.parse().unwrap()))
            .collect()
    }

    pub fn descendants(self) -> Vec<Self> {
        self.children()
            .into_iter()
            .flat_map(|child| [vec![child], child.descendants()].concat())
            .collect()
    }

    /// Tells it from a later process with its id.
    pub fn birth(self) -> Option<u64> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0)).ok()?;
        // The 22nd field. The second is a name in brackets, which may hold anything.
        stat.rsplit_once(')')?
            .1
            .split_whitespace()
            .nth(19)?
            .parse()
            .ok()
    }

    pub fn open_files(self) -> usize {
        fs::read_dir(format!("/proc/{}/fd", self.0))
            .unwrap()
            .count()
    }

    /// How far the peak of its memory rises during `work`.
    pub fn peak_growth_mib(self, work: impl FnOnce() + Send) -> f64 {
        let peak = || self.number("status", "VmHWM").unwrap() / 1024.0;
        let before = peak();
        work();
        peak() - before
    }

    /// Empty once it has ended.
    pub fn command_line(self) -> String {
        String::from_utf8_lossy(&fs::read(format!("/proc/{}/cmdline", self.0)).unwrap_or_default())
            .replace('\0', " ")
    }

    /// The number after `field` in one of its files, such as `status`.
    pub fn number(self, file: &str, field: &str) -> Option<f64> {
        let text = fs::read_to_string(format!("/proc/{}/{file}", self.0)).ok()?;
        text.lines()
            .find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?
            .split_whitespace()
            .next()?
            .parse()
            .ok()
    }

    /// It may have ended already.
    pub fn kill(self) {
        let _ = kill_process(Pid::from_raw(self.0 as i32).unwrap(), Signal::KILL);
    }
}
