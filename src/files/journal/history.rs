//! Which of the recorded changes are still in effect.

use std::collections::HashSet;

use super::index::JournalIndex;
use super::record::{ChangeId, Header};

/// One chat's changes from some number on, less those that have been undone. Newest first.
#[derive(Default)]
pub struct Stretch {
    pub certain: Vec<ChangeId>,
    pub uncertain: Vec<ChangeId>,
}

impl JournalIndex {
    /// The latest change, by `chat` or by anyone, that is neither an undo nor undone.
    pub fn last_in_effect(&self, chat: Option<&str>) -> Option<Header> {
        let mut undone = HashSet::new();
        for header in self.headers() {
            if undone.contains(&header.id) {
                continue;
            }
            undone.extend(header.undone());
            if header.undoes.is_none() && chat.is_none_or(|chat| chat == header.chat) {
                return Some(header);
            }
        }
        None
    }

    pub fn stretch(&self, chat: &str, since: ChangeId) -> Stretch {
        let mut stretch = Stretch::default();
        let mut undone = HashSet::new();
        for header in self.headers().take_while(|header| header.id >= since) {
            if undone.contains(&header.id) {
                continue;
            }
            let is_own = header.chat == chat;
            // An undo cancels out with its changes, unless it reaches back before the stretch.
            let reaches_back = is_own && header.undone().any(|earlier| earlier < since);
            if header.undoes.is_some() && !reaches_back {
                undone.extend(header.undone());
            } else if is_own && header.is_uncertain() {
                stretch.uncertain.push(header.id);
            } else if is_own {
                stretch.certain.push(header.id);
            }
        }
        stretch
    }
}

/// Those that `headers`, which are newest first, show to be undone.
pub fn undone_changes(headers: &[Header]) -> HashSet<ChangeId> {
    let mut undone = HashSet::new();
    for header in headers {
        if !undone.contains(&header.id) {
            undone.extend(header.undone());
        }
    }
    undone
}
