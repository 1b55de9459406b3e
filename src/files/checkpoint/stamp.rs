//! What tells, without reading a file or listing a folder, that it has not changed.

use std::time::{SystemTime, UNIX_EPOCH};

use cap_std::fs::Metadata;
use serde::{Deserialize, Serialize};

use super::platform;

pub const SECOND: i64 = 1_000_000_000;
/// Longer than a tick of any system's file clock.
const TICK: i64 = SECOND / 40;
/// The same where times are whole seconds. FAT counts in twos.
const COARSE_TICK: i64 = 3 * SECOND;
/// A time further ahead than this was set by hand, and the next write will not repeat it.
const FUTURE: i64 = 60 * SECOND;

/// The size, times and identity of a file or folder. Times are in nanoseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub size: u64,
    pub modified: i64,
    /// The time that no program can set, where the system has one.
    pub changed: i64,
    pub identity: u64,
    /// It was taken so soon after a write that another could leave it the same.
    pub is_racy: bool,
}

impl Stamp {
    /// `before` is a moment before `metadata` was read.
    pub fn new(metadata: &Metadata, before: SystemTime) -> Self {
        let stamp = platform::stamp(metadata);
        let tick = if stamp.changed % SECOND == 0 {
            COARSE_TICK
        } else {
            TICK
        };
        let age = nanoseconds(before).saturating_sub(stamp.changed);
        Self {
            is_racy: (-FUTURE..tick).contains(&age),
            ..stamp
        }
    }

    /// Whether what was stamped is sure to be the same now that it has this `metadata`.
    pub fn vouches_for(&self, metadata: &Metadata) -> bool {
        *self == platform::stamp(metadata)
    }

    /// Whether the content was written or replaced between the two stamps.
    pub fn shows_write_since(&self, earlier: &Self) -> bool {
        self.size != earlier.size
            || self.modified != earlier.modified
            || self.identity != earlier.identity
    }
}

pub fn nanoseconds(time: SystemTime) -> i64 {
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    since.as_nanos().try_into().unwrap_or(i64::MAX)
}
