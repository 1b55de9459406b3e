//! Calls of other servers' tools that still run, or whose results are still wanted.
//!
//! A chat names a call by sending it again. Until its result has been collected, that waits for the
//! result and runs nothing. After that, only its later pages are kept.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use super::connection::Connection;
use super::output::Flattened;
use crate::failure::{Result, fail, failure};

const MAX_UNCOLLECTED: usize = 32;
const MAX_PAGED: usize = 8;

/// What makes two calls the same.
#[derive(Clone, PartialEq, Eq)]
pub struct CallKey {
    pub chat: String,
    /// Of the server, the tool and the arguments.
    pub fingerprint: blake3::Hash,
}

/// One call of another server's tool.
pub struct ServerCall {
    key: CallKey,
    /// Reads "server/tool".
    label: String,
    state: watch::Sender<State>,
    is_collected: AtomicBool,
    /// Cancelled when the call is no longer kept.
    pub(super) forgotten: CancellationToken,
}

enum State {
    Running(Arc<Connection>),
    Ended(Result<Arc<Flattened>>),
}

/// The calls that are kept, oldest first.
#[derive(Default)]
pub struct Calls {
    kept: Mutex<Vec<Arc<ServerCall>>>,
}

impl ServerCall {
    pub fn is_collected(&self) -> bool {
        self.is_collected.load(Ordering::SeqCst)
    }

    /// The first end stands.
    pub(super) fn end(&self, result: Result<Arc<Flattened>>) {
        self.state.send_modify(|state| {
            if matches!(state, State::Running(_)) {
                *state = State::Ended(result);
            }
        });
    }
}

impl Calls {
    pub fn find(&self, key: &CallKey) -> Option<Arc<ServerCall>> {
        let kept = self.kept.lock();
        kept.iter().rfind(|call| call.key == *key).cloned()
    }

    /// Takes the place of an earlier call that is the same.
    pub fn add(
        &self,
        key: CallKey,
        label: String,
        connection: Arc<Connection>,
    ) -> Result<Arc<ServerCall>> {
        if let Some(earlier) = self.find(&key) {
            self.forget(&earlier);
        }
        let mut kept = self.kept.lock();
        if kept.iter().filter(|call| !call.is_collected()).count() >= MAX_UNCOLLECTED {
            fail!(
                LimitExceeded,
                "nothing was done: {MAX_UNCOLLECTED} calls of MCP servers still run or are not \
                 collected. Send those again for their results."
            );
        }
        let call = Arc::new(ServerCall {
            key,
            label,
            state: watch::Sender::new(State::Running(connection)),
            is_collected: AtomicBool::new(false),
            forgotten: CancellationToken::new(),
        });
        kept.push(call.clone());
        Ok(call)
    }

    /// Waits for the result. One that is longer than a page stays for its later pages.
    pub async fn collect(
        &self,
        call: &Arc<ServerCall>,
        deadline: Instant,
        is_long: fn(&Flattened) -> bool,
    ) -> Result<Arc<Flattened>> {
        let mut state = call.state.subscribe();
        let ended = state.wait_for(|state| matches!(state, State::Ended(_)));
        // The state says below whether the wait was enough.
        drop(timeout_at(deadline, ended).await);
        let result = match &*call.state.borrow() {
            State::Ended(result) => result.clone(),
            State::Running(connection) => {
                connection.is_suspect.store(true, Ordering::SeqCst);
                return Err(connection.explain(failure!(
                    Timeout,
                    "{} is still running. Send the same call again to collect its result; that \
                     does not run it again.",
                    call.label
                )));
            }
        };
        call.is_collected.store(true, Ordering::SeqCst);
        if !result.as_deref().is_ok_and(is_long) {
            self.forget(call);
        } else if let Some(oldest) = self.oldest_excess() {
            self.forget(&oldest);
        }
        result
    }

    pub fn forget(&self, call: &Arc<ServerCall>) {
        self.kept.lock().retain(|other| !Arc::ptr_eq(other, call));
        call.forgotten.cancel();
    }

    fn oldest_excess(&self) -> Option<Arc<ServerCall>> {
        let kept = self.kept.lock();
        let mut paged = kept.iter().filter(|call| call.is_collected());
        paged.nth_back(MAX_PAGED).cloned()
    }
}
