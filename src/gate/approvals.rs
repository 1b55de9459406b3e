//! Requests that wait for the owner. Each is bound to one exact call, is used once, and expires.

use std::path::PathBuf;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::Instant;

use super::Permission;
use crate::failure::{Result, fail};
use crate::id::numeric_id;

const LIFETIME: Duration = Duration::from_secs(5 * 60);
const MAX_REQUESTS: usize = 64;

numeric_id! {
    /// Numbers a request for the owner's approval.
    RequestId
}

/// A request as the owner sees it. Its text is built from the call's real arguments, and is safe to
/// print.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ApprovalRequest {
    pub id: RequestId,
    pub chat: String,
    pub tool: String,
    pub summary: String,
    /// The diff of a file change.
    pub detail: String,
    pub reasons: Vec<String>,
    pub project: PathBuf,
    /// What `--chat` or `--always` would allow. Empty when the call can be approved only once.
    pub standing: Vec<Permission>,
}

/// What the owner says to a request. All but `Deny` approve it, for longer and longer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    Once,
    Chat,
    Always,
    Deny,
}

/// The requests that wait, and the answers that no call has used yet.
pub struct Approvals {
    entries: Mutex<Vec<StoredRequest>>,
    /// The last id given out. Sent on every change.
    changes: watch::Sender<u64>,
}

struct StoredRequest {
    request: ApprovalRequest,
    fingerprint: blake3::Hash,
    expires: Instant,
    answer: Option<Answer>,
}

/// How the request for a call stands.
pub enum ApprovalStatus {
    Approved,
    Denied,
    Waiting(RequestId),
}

impl Approvals {
    pub fn new() -> Self {
        // Ids start afresh in each run, so that a command copied from an old result approves
        // nothing new.
        let first = u64::from(getrandom::u32().unwrap_or_default() % 90) * 100 + 1000;
        Self {
            entries: Mutex::default(),
            changes: watch::Sender::new(first),
        }
    }

    /// Uses up the owner's answer to this call, or files the request if it is new.
    pub fn consult(
        &self,
        fingerprint: blake3::Hash,
        request: impl FnOnce(RequestId) -> ApprovalRequest,
    ) -> Result<ApprovalStatus> {
        let mut entries = self.live();
        let known = entries
            .iter()
            .position(|entry| entry.fingerprint == fingerprint);
        if let Some(index) = known {
            let Some(answer) = entries[index].answer else {
                return Ok(ApprovalStatus::Waiting(entries[index].request.id));
            };
            entries.remove(index);
            return Ok(if answer == Answer::Deny {
                ApprovalStatus::Denied
            } else {
                ApprovalStatus::Approved
            });
        }
        let waiting = entries.iter().filter(|entry| entry.answer.is_none());
        if waiting.count() >= MAX_REQUESTS {
            fail!(
                LimitExceeded,
                "{MAX_REQUESTS} calls already wait for approval. Ask the owner to run `longarm \
                 approvals`."
            );
        }
        let id = RequestId(*self.changes.borrow() + 1);
        entries.push(StoredRequest {
            request: request(id),
            fingerprint,
            expires: Instant::now() + LIFETIME,
            answer: None,
        });
        self.changes.send_replace(id.0);
        Ok(ApprovalStatus::Waiting(id))
    }

    /// Drops the request for a call that a standing approval now covers.
    pub fn withdraw(&self, fingerprint: blake3::Hash) {
        self.live().retain(|entry| entry.fingerprint != fingerprint);
        self.announce_change();
    }

    /// Drops the request of a call that was cancelled.
    pub fn withdraw_request(&self, id: RequestId) {
        self.live().retain(|entry| entry.request.id != id);
        self.announce_change();
    }

    /// Whether the request was answered before `deadline`.
    pub async fn answered(&self, id: RequestId, deadline: Instant) -> bool {
        let mut changes = self.changes.subscribe();
        while self.find(id).is_some() {
            let change = tokio::time::timeout_at(deadline, changes.changed());
            if change.await.is_err() {
                return false;
            }
        }
        true
    }

    pub fn find(&self, id: RequestId) -> Option<ApprovalRequest> {
        self.pending().into_iter().find(|request| request.id == id)
    }

    pub fn pending(&self) -> Vec<ApprovalRequest> {
        self.live()
            .iter()
            .filter(|entry| entry.answer.is_none())
            .map(|entry| entry.request.clone())
            .collect()
    }

    pub fn first_waiting(&self) -> Option<RequestId> {
        self.live()
            .iter()
            .find(|entry| entry.answer.is_none())
            .map(|entry| entry.request.id)
    }

    pub fn record(&self, id: RequestId, answer: Answer) {
        if let Some(entry) = self.live().iter_mut().find(|entry| entry.request.id == id) {
            entry.answer = Some(answer);
            entry.expires = Instant::now() + LIFETIME;
        }
        self.announce_change();
    }

    pub fn changes(&self) -> watch::Receiver<u64> {
        self.changes.subscribe()
    }

    fn announce_change(&self) {
        self.changes.send_modify(|_| ());
    }

    /// Locks the requests, and drops those that have expired.
    fn live(&self) -> MutexGuard<'_, Vec<StoredRequest>> {
        let mut entries = self.entries.lock();
        entries.retain(|entry| entry.expires > Instant::now());
        entries
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn an_unused_request_expires_whether_or_not_it_was_answered() {
        let approvals = Approvals::new();
        let consult = || {
            let request = |id| ApprovalRequest {
                id,
                chat: String::new(),
                tool: String::new(),
                summary: String::new(),
                detail: String::new(),
                reasons: Vec::new(),
                project: PathBuf::new(),
                standing: Vec::new(),
            };
            match approvals.consult(blake3::hash(b"call"), request).unwrap() {
                ApprovalStatus::Waiting(id) => id,
                _ => panic!("the call was answered"),
            }
        };
        let first = consult();
        assert_eq!(consult(), first);
        tokio::time::advance(LIFETIME).await;
        assert!(approvals.pending().is_empty());
        let second = consult();
        approvals.record(second, Answer::Once);
        tokio::time::advance(LIFETIME).await;
        assert!(consult() > second);
    }
}
