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
    /// Another machine asks, and there even `once` opens a folder for the rest of the chat.
    #[serde(skip)]
    pub opens_far_folder: bool,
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
    /// Where one of the owner's devices can answer it.
    link: Option<String>,
    /// The owner will hear of it only from the model.
    is_unattended: bool,
    /// Its call stopped waiting before the answer came, and its chat has not been told since.
    is_left: bool,
}

/// How long a call waits for an answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    UntilDeadline,
    /// The same, except that a first wait ends once the request is known to be unattended.
    WhileAttended,
}

/// Marks a request as left if it is dropped before the answer has come.
struct WaitGuard<'a> {
    approvals: &'a Approvals,
    id: RequestId,
    is_answered: bool,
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
            link: None,
            is_unattended: false,
            is_left: false,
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

    /// Whether the request was answered before the wait ended.
    pub async fn answered(&self, id: RequestId, deadline: Instant, patience: Patience) -> bool {
        let mut changes = self.changes.subscribe();
        // A call that comes back has given the owner the link, so this time it waits for them.
        let has_come_back = self.with_entry(id, |entry| std::mem::take(&mut entry.is_left));
        let may_leave = patience == Patience::WhileAttended && has_come_back == Some(false);
        let mut guard = WaitGuard {
            approvals: self,
            id,
            is_answered: false,
        };
        while self.find(id).is_some() {
            if may_leave && self.with_entry(id, |entry| entry.is_unattended) == Some(true) {
                return false;
            }
            let change = tokio::time::timeout_at(deadline, changes.changed());
            if change.await.is_err() {
                return false;
            }
        }
        guard.is_answered = true;
        guard.is_answered
    }

    pub fn link(&self, id: RequestId) -> Option<String> {
        self.with_entry(id, |entry| entry.link.clone())?
    }

    pub fn set_link(&self, id: RequestId, link: String) {
        self.with_entry(id, |entry| entry.link = Some(link));
    }

    /// Nobody watches and nobody was rung, so the request's call need not wait.
    pub fn mark_unattended(&self, id: RequestId) {
        self.with_entry(id, |entry| entry.is_unattended = true);
        self.announce_change();
    }

    /// The answers that came after their calls had left, and that `chat` has not used or heard of.
    pub fn take_late_answers(&self, chat: &str) -> Vec<(ApprovalRequest, Answer)> {
        let mut late = Vec::new();
        for entry in self.live().iter_mut() {
            if entry.is_left
                && entry.request.chat == chat
                && let Some(answer) = entry.answer
            {
                entry.is_left = false;
                late.push((entry.request.clone(), answer));
            }
        }
        late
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

    /// The answer that [`Self::consult`] would use up.
    pub fn answer_to(&self, fingerprint: blake3::Hash) -> Option<Answer> {
        let entries = self.live();
        entries
            .iter()
            .find(|entry| entry.fingerprint == fingerprint)?
            .answer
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

    /// Uses the stored request, if it is still there.
    fn with_entry<T>(&self, id: RequestId, act: impl FnOnce(&mut StoredRequest) -> T) -> Option<T> {
        let mut entries = self.live();
        let found = entries.iter_mut().find(|entry| entry.request.id == id);
        found.map(act)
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

impl Drop for WaitGuard<'_> {
    fn drop(&mut self) {
        let is_left = !self.is_answered;
        self.approvals
            .with_entry(self.id, |entry| entry.is_left = is_left);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(approvals: &Approvals) -> RequestId {
        let request = |id| ApprovalRequest {
            id,
            chat: "chat".to_owned(),
            tool: String::new(),
            summary: String::new(),
            detail: String::new(),
            reasons: Vec::new(),
            project: PathBuf::new(),
            standing: Vec::new(),
            opens_far_folder: false,
        };
        match approvals.consult(blake3::hash(b"call"), request).unwrap() {
            ApprovalStatus::Waiting(id) => id,
            _ => panic!("the call was answered"),
        }
    }

    #[tokio::test(start_paused = true)]
    async fn only_the_first_wait_for_an_unattended_request_is_cut_short() {
        let approvals = Approvals::new();
        let id = file(&approvals);
        approvals.mark_unattended(id);
        let deadline = Instant::now() + Duration::from_secs(50);
        for is_cut_short in [true, false] {
            assert!(
                !approvals
                    .answered(id, deadline, Patience::WhileAttended)
                    .await
            );
            assert_eq!(Instant::now() < deadline, is_cut_short);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn an_answer_is_late_only_if_its_call_had_left() {
        for (seconds, late_answers) in [(0, 1), (50, 0)] {
            let approvals = Approvals::new();
            let id = file(&approvals);
            let deadline = Instant::now() + Duration::from_secs(seconds);
            let owner = async {
                tokio::time::sleep(Duration::from_secs(1)).await;
                approvals.record(id, Answer::Once);
            };
            tokio::join!(
                approvals.answered(id, deadline, Patience::UntilDeadline),
                owner
            );
            assert!(approvals.take_late_answers("other").is_empty());
            assert_eq!(approvals.take_late_answers("chat").len(), late_answers);
            assert!(approvals.take_late_answers("chat").is_empty());
        }
    }

    #[tokio::test(start_paused = true)]
    async fn an_unused_request_expires_whether_or_not_it_was_answered() {
        let approvals = Approvals::new();
        let consult = || file(&approvals);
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
