//! What is known of the requests for approval that cross a link, at each of its ends.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;

use crate::gate::{Approvals, RequestId};

/// A chat, and the fingerprint of its call.
type CallKey = (String, blake3::Hash);

/// Notes beside [`Approvals`], which holds the requests themselves.
#[derive(Default)]
pub struct Requests {
    /// At the far end: those that running commands have made.
    from_commands: Mutex<Vec<RequestId>>,
    /// At the near end: the copy that stands for a call's request there.
    copies: Mutex<HashMap<CallKey, RequestId>>,
    /// At the near end: each machine and chat whose commands' requests are being followed.
    followed: Mutex<HashSet<(String, String)>>,
}

impl Requests {
    pub fn note_from_command(&self, approvals: &Approvals, id: RequestId) {
        let mut noted = self.from_commands.lock();
        noted.retain(|other| *other != id && approvals.find(*other).is_some());
        noted.push(id);
    }

    /// The oldest request of a command of `chat` that waits.
    pub fn first_from_command(&self, approvals: &Approvals, chat: &str) -> Option<RequestId> {
        let noted = self.from_commands.lock();
        let mut pending = approvals.pending().into_iter();
        let first = pending.find(|request| request.chat == chat && noted.contains(&request.id));
        first.map(|request| request.id)
    }

    pub fn note_copy(&self, approvals: &Approvals, chat: &str, call: blake3::Hash, id: RequestId) {
        let mut copies = self.copies.lock();
        copies.retain(|_, other| approvals.find(*other).is_some());
        copies.insert((chat.to_owned(), call), id);
    }

    /// For a call that has its result. Its request may have been answered on the far machine.
    pub fn withdraw_copy(&self, approvals: &Approvals, chat: &str, call: blake3::Hash) {
        let copy = self.copies.lock().remove(&(chat.to_owned(), call));
        if let Some(id) = copy {
            approvals.withdraw_request(id);
        }
    }

    /// False if that chat is followed already.
    pub fn begin_following(&self, machine: &str, chat: &str) -> bool {
        let key = (machine.to_owned(), chat.to_owned());
        self.followed.lock().insert(key)
    }

    pub fn end_following(&self, machine: &str, chat: &str) {
        let key = (machine.to_owned(), chat.to_owned());
        self.followed.lock().remove(&key);
    }
}
