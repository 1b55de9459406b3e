//! Telling a chat what the sandbox kept from a command, and the narrowest way through.
//!
//! No sandbox reports what it refuses, so a wall is inferred. The command's `words`, the `errors`
//! in its output and some well-known `messages` give the suspects. One is named only if the scope
//! and the `machine` agree that the sandbox is the cause, which `paths` judges for a path.
//!
//! Only a suspect is sought on the disk. Each look reads only the output that is new.

mod errors;
mod inquiry;
mod machine;
mod messages;
mod paths;
#[cfg(test)]
#[cfg(unix)]
mod tests;
mod wall;
mod words;

use std::collections::VecDeque;
use std::path::Path;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use self::inquiry::{Inquiry, SandboxKind};
use super::platform::Sandbox;
use crate::gate::Scope;

const REMEMBERED_COMMANDS: usize = 256;
/// How much output is in memory at once.
const PIECE: usize = 256 * 1024;
/// Of a flood, this much of the start and of the end is looked through.
const FLOOD_EDGE: u64 = 8 * 1024 * 1024;
/// After this long, only the last piece is still looked through.
const TIME_LIMIT: Duration = Duration::from_millis(300);
const WALLS_IN_A_NOTICE: usize = 3;
/// A server may go on meeting new walls for as long as it runs.
const WALLS_OF_A_COMMAND: usize = 30;

/// A sandboxed command, running or ended.
pub struct WatchedCommand<'a> {
    /// Stands for the command and for who is told about it.
    pub key: String,
    pub text: &'a str,
    pub folder: &'a Path,
    /// `None` while it runs.
    pub status: Option<i32>,
    pub output_length: u64,
    /// Gives up to so many bytes from an offset or, if those are gone, from a later one, and that
    /// offset.
    pub read_output: &'a dyn Fn(u64, usize) -> (u64, Vec<u8>),
}

/// What has been said about the latest commands, so that each wall is named once.
#[derive(Default)]
pub struct WallWatches(Mutex<VecDeque<Watch>>);

#[derive(Default)]
struct Watch {
    key: String,
    /// How much of the output has been looked through.
    offset: u64,
    /// The subjects of the walls that have been met.
    met: Vec<String>,
}

impl WallWatches {
    /// The notice of the walls that `command` has met since the last look, if it has met any.
    pub fn notice(
        &self,
        sandbox: &Sandbox,
        scope: &Scope,
        command: &WatchedCommand<'_>,
    ) -> Option<String> {
        self.notice_under(SandboxKind::of(sandbox), scope, command)
    }

    fn notice_under(
        &self,
        kind: SandboxKind,
        scope: &Scope,
        command: &WatchedCommand<'_>,
    ) -> Option<String> {
        let mut watch = self.take(&command.key);
        let mut inquiry = Inquiry::new(kind, scope, command);
        watch.offset = read_new_output(command, watch.offset, &mut inquiry);
        inquiry.judge_command();

        let mut walls = Vec::new();
        for wall in inquiry.walls {
            let subject = wall.subject();
            if watch.met.len() < WALLS_OF_A_COMMAND && !watch.met.contains(&subject) {
                watch.met.push(subject);
                walls.push(wall);
            }
        }
        self.keep(watch);
        (!walls.is_empty()).then(|| wall::notice(&walls, WALLS_IN_A_NOTICE))
    }

    fn take(&self, key: &str) -> Watch {
        let mut watches = self.0.lock();
        let index = watches.iter().rposition(|watch| watch.key == key);
        let known = index.and_then(|index| watches.remove(index));
        known.unwrap_or_else(|| Watch {
            key: key.to_owned(),
            ..Watch::default()
        })
    }

    fn keep(&self, watch: Watch) {
        let mut watches = self.0.lock();
        if watches.len() >= REMEMBERED_COMMANDS {
            watches.pop_front();
        }
        watches.push_back(watch);
    }
}

/// Gives `inquiry` the whole lines from `from` on. Returns where the next look starts.
fn read_new_output(command: &WatchedCommand<'_>, from: u64, inquiry: &mut Inquiry<'_>) -> u64 {
    let length = command.output_length;
    let began = Instant::now();
    let mut offset = from;
    while offset < length {
        if began.elapsed() > TIME_LIMIT {
            offset = offset.max(length.saturating_sub(PIECE as u64));
        } else if offset - from >= FLOOD_EDGE {
            offset = offset.max(length.saturating_sub(FLOOD_EDGE));
        }
        let (start, bytes) = (command.read_output)(offset, PIECE);
        let is_last = start + bytes.len() as u64 >= length;
        let usable = match memchr::memrchr(b'\n', &bytes) {
            _ if is_last && command.status.is_some() => bytes.len(),
            Some(line_end) => line_end + 1,
            None if is_last => 0,
            None => bytes.len(),
        };
        inquiry.judge_output(&String::from_utf8_lossy(&bytes[..usable]));
        offset = offset.max(start + usable as u64);
        if is_last || usable == 0 {
            break;
        }
    }
    offset
}
