//! The numbers, such as the 12 of `e12`, by which steps name the elements of a tab.
//!
//! An element keeps its number from one snapshot to the next, also across snapshots that leave it
//! out, as those do that are taken while a popup hides the page. No number is ever reused.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use super::accessibility::{DocumentId, NodeIdentity};

/// For how many snapshots an element that is left out is remembered. The first of these that keeps
/// few enough applies.
const AGE_LIMITS: [u64; 3] = [200, 10, 1];
const MAX_LEFT_OUT: usize = 50_000;

/// The elements that a tab's snapshots have shown.
#[derive(Default)]
pub struct References {
    known: HashMap<NodeIdentity, Entry>,
    /// Counts the snapshots.
    snapshot: u64,
}

struct Entry {
    number: u64,
    last_snapshot: u64,
}

impl References {
    /// The number of an element in the snapshot that is being made.
    pub fn number(&mut self, identity: NodeIdentity) -> u64 {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);
        let entry = self.known.entry(identity).or_insert_with(|| Entry {
            number: NEXT_NUMBER.fetch_add(1, Ordering::Relaxed),
            last_snapshot: 0,
        });
        entry.last_snapshot = self.snapshot;
        entry.number
    }

    /// Ends a snapshot, and forgets the elements that will not come back.
    pub fn finish_snapshot(&mut self, is_shown: impl Fn(DocumentId) -> bool) {
        let now = self.snapshot;
        for limit in AGE_LIMITS {
            self.known.retain(|identity, entry| {
                now - entry.last_snapshot <= limit && is_shown(identity.document)
            });
            let entries = self.known.values();
            if entries.filter(|entry| entry.last_snapshot < now).count() <= MAX_LEFT_OUT {
                break;
            }
        }
        self.known.shrink_to_fit();
        self.snapshot += 1;
    }

    pub fn identity(&self, number: u64) -> Option<NodeIdentity> {
        let mut known = self.known.iter();
        let (identity, _) = known.find(|(_, entry)| entry.number == number)?;
        Some(*identity)
    }
}
