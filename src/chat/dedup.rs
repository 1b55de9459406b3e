//! Recognising a changing call that was sent again, so that it does not act twice.
//!
//! Clients send a call again when they lose its answer. The first arrival gets a [`Completer`] and
//! does the work. Every arrival gets a [`Waiter`] for the outcome. An outcome is forgotten once a
//! caller has received it, since the same call after that is meant as a new one. Only a success
//! under a `request_id` is kept beyond that.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::failure::{Failure, Result, fail};

/// How long an outcome that nobody received is kept.
const UNDELIVERED_LIFETIME: Duration = Duration::from_secs(5 * 60);
const REMEMBERED_CALLS: usize = 64;

/// One chat's recent changing calls.
pub struct DedupCache<T> {
    calls: Mutex<Vec<KnownCall<T>>>,
}

/// What makes two calls the same.
pub struct CallIdentity {
    /// Of the tool and the arguments that matter.
    pub fingerprint: blake3::Hash,
    /// Of the id that the model gave the call, if it gave one.
    pub request_id: Option<blake3::Hash>,
}

/// The result of [`DedupCache::join`].
pub struct Joined<'a, T> {
    pub waiter: Waiter<'a, T>,
    /// Present only if the call is new.
    pub completer: Option<Completer<T>>,
}

/// A caller's claim on an outcome.
pub struct Waiter<'a, T> {
    cache: &'a DedupCache<T>,
    slot: Slot<T>,
}

/// Held by whoever does the work.
pub struct Completer<T> {
    slot: Slot<T>,
    cancelled: CancellationToken,
}

/// How a call ended.
#[derive(Clone)]
pub struct Outcome<T> {
    pub result: Result<T>,
    /// False for a failure that is known to have changed nothing. Its cause may pass, so it is
    /// never replayed.
    pub may_have_acted: bool,
}

struct KnownCall<T> {
    identity: CallIdentity,
    /// The JSON-RPC id under which it last arrived, by which a client cancels it.
    rpc_id: Option<String>,
    slot: Slot<T>,
    cancelled: CancellationToken,
    /// Another changing call has come since.
    is_superseded: bool,
    /// Its caller has timed out, so an answer that is sent now does not count as delivered.
    is_unheard: bool,
}

#[derive(Clone)]
struct Ended<T> {
    outcome: Outcome<T>,
    at: Instant,
}

type Slot<T> = Arc<watch::Sender<Option<Ended<T>>>>;

impl<T: Clone> DedupCache<T> {
    pub fn new() -> Self {
        Self {
            calls: Mutex::default(),
        }
    }

    pub fn join(&self, identity: CallIdentity, rpc_id: Option<String>) -> Result<Joined<'_, T>> {
        let mut calls = self.calls.lock();
        calls.retain(KnownCall::is_worth_replaying);
        if let Some(earlier) = calls
            .iter_mut()
            .find(|call| call.identity.is_same_call(&identity))
        {
            if earlier.identity.fingerprint != identity.fingerprint {
                fail!(
                    Conflict,
                    "this request_id was used for another call, so nothing ran. Give each call a \
                     request_id of its own."
                );
            }
            earlier.rpc_id = rpc_id;
            earlier.is_unheard = false;
            return Ok(Joined {
                waiter: Waiter {
                    cache: self,
                    slot: earlier.slot.clone(),
                },
                completer: None,
            });
        }
        for call in calls.iter_mut() {
            call.is_superseded = true;
        }
        if calls.len() >= REMEMBERED_CALLS
            && let Some(oldest) = calls.iter().position(|call| call.slot.borrow().is_some())
        {
            calls.remove(oldest);
        }
        let slot = Arc::new(watch::Sender::new(None));
        let cancelled = CancellationToken::new();
        let completer = Completer {
            slot: slot.clone(),
            cancelled: cancelled.clone(),
        };
        calls.push(KnownCall {
            identity,
            rpc_id,
            slot: slot.clone(),
            cancelled,
            is_superseded: false,
            is_unheard: false,
        });
        Ok(Joined {
            waiter: Waiter { cache: self, slot },
            completer: Some(completer),
        })
    }

    /// Keeps the call's outcome for a re-send, even if it reaches the caller's connection.
    pub fn mark_unheard(&self, rpc_id: &str) {
        let mut calls = self.calls.lock();
        if let Some(call) = calls
            .iter_mut()
            .rfind(|call| call.rpc_id.as_deref() == Some(rpc_id))
        {
            call.is_unheard = true;
        }
    }

    /// The client has left, so no call that still waits for approval is to act.
    pub fn cancel_all(&self) {
        for call in self.calls.lock().iter() {
            call.cancelled.cancel();
        }
    }

    /// The client's user has given the call up, so the same call after this is a new one, unless it
    /// has a `request_id`.
    pub fn cancel(&self, rpc_id: &str) {
        let mut calls = self.calls.lock();
        if let Some(index) = calls
            .iter()
            .rposition(|call| call.rpc_id.as_deref() == Some(rpc_id))
        {
            calls[index].cancelled.cancel();
            if calls[index].identity.request_id.is_none() {
                calls.remove(index);
            }
        }
    }
}

impl CallIdentity {
    fn is_same_call(&self, other: &Self) -> bool {
        match self.request_id {
            Some(_) => self.request_id == other.request_id,
            None => other.request_id.is_none() && self.fingerprint == other.fingerprint,
        }
    }
}

impl<T> KnownCall<T> {
    fn is_worth_replaying(&self) -> bool {
        let ended = self.slot.borrow();
        let Some(ended) = &*ended else { return true };
        let is_fresh = !self.is_superseded && ended.at.elapsed() < UNDELIVERED_LIFETIME;
        ended.outcome.may_have_acted && (is_fresh || self.identity.request_id.is_some())
    }
}

impl<T: Clone> Waiter<'_, T> {
    /// Finishing this counts as delivery. A caller who hangs up drops it, and the outcome waits for
    /// the next.
    pub async fn receive(self) -> Result<T> {
        let mut slot = self.slot.subscribe();
        let ended = slot
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|ended| ended.clone());
        let result = ended.map_or_else(|| Err(Failure::own_fault()), |ended| ended.outcome.result);
        let stays = |call: &KnownCall<T>| {
            call.is_unheard || (call.identity.request_id.is_some() && result.is_ok())
        };
        self.cache
            .calls
            .lock()
            .retain(|call| !Arc::ptr_eq(&call.slot, &self.slot) || stays(call));
        result
    }
}

impl<T> Completer<T> {
    /// Set when the client cancels the call.
    pub fn cancellation(&self) -> CancellationToken {
        self.cancelled.clone()
    }

    pub fn complete(self, outcome: Outcome<T>) {
        self.slot.send_replace(Some(Ended {
            outcome,
            at: Instant::now(),
        }));
    }
}

impl<T> Drop for Completer<T> {
    fn drop(&mut self) {
        let lost = || Outcome {
            result: Err(Failure::own_fault()),
            may_have_acted: true,
        };
        self.slot.send_modify(|ended| {
            ended.get_or_insert_with(|| Ended {
                outcome: lost(),
                at: Instant::now(),
            });
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::failure::failure;

    fn join<'a>(cache: &'a DedupCache<()>, call: &str, request_id: Option<&str>) -> Joined<'a, ()> {
        let hash = |text: &str| blake3::hash(text.as_bytes());
        let identity = CallIdentity {
            fingerprint: hash(call),
            request_id: request_id.map(hash),
        };
        cache.join(identity, Some("1".to_owned())).unwrap()
    }

    /// Sends a call and hangs up. Gives whether it ran.
    fn send(cache: &DedupCache<()>, call: &str, outcome: Outcome<()>) -> bool {
        join(cache, call, None)
            .completer
            .map(|completer| completer.complete(outcome))
            .is_some()
    }

    fn success() -> Outcome<()> {
        Outcome {
            result: Ok(()),
            may_have_acted: true,
        }
    }

    fn timeout(may_have_acted: bool) -> Outcome<()> {
        Outcome {
            result: Err(failure!(Timeout, "no answer")),
            may_have_acted,
        }
    }

    #[test]
    fn an_undelivered_answer_lasts_until_another_change() {
        let cache = DedupCache::new();
        let ran = ["a", "a", "b", "a", "a"].map(|call| send(&cache, call, success()));
        assert_eq!(ran, [true, false, true, true, false]);
    }

    #[tokio::test(start_paused = true)]
    async fn an_undelivered_answer_expires() {
        let cache = DedupCache::new();
        send(&cache, "a", success());
        tokio::time::advance(UNDELIVERED_LIFETIME).await;
        assert!(send(&cache, "a", success()));
    }

    #[tokio::test]
    async fn a_failure_that_may_have_acted_is_replayed_until_it_is_delivered() {
        let cache = DedupCache::new();
        send(&cache, "post", timeout(true));
        let again = join(&cache, "post", None);
        assert!(again.completer.is_none());
        assert_eq!(again.waiter.receive().await, timeout(true).result);
        assert!(send(&cache, "post", success()));
    }

    #[test]
    fn a_failure_that_changed_nothing_is_tried_again() {
        let cache = DedupCache::new();
        send(&cache, "post", timeout(false));
        assert!(send(&cache, "post", success()));
    }

    #[tokio::test]
    async fn an_answer_to_a_caller_that_timed_out_is_not_delivered() {
        let cache = DedupCache::new();
        let first = join(&cache, "a", None);
        cache.mark_unheard("1");
        first.completer.unwrap().complete(success());
        first.waiter.receive().await.unwrap();
        let again = join(&cache, "a", None);
        assert!(again.completer.is_none());
        again.waiter.receive().await.unwrap();
        assert!(send(&cache, "a", success()));
    }

    #[test]
    fn a_cancelled_call_runs_again() {
        let cache = DedupCache::new();
        let completer = join(&cache, "a", None).completer.unwrap();
        cache.cancel("1");
        assert!(completer.cancellation().is_cancelled());
        assert!(send(&cache, "a", success()));
    }

    #[tokio::test]
    async fn a_success_under_a_request_id_outlasts_its_delivery() {
        let cache = DedupCache::new();
        let first = join(&cache, "a", Some("id"));
        first.completer.unwrap().complete(success());
        first.waiter.receive().await.unwrap();
        send(&cache, "b", success());
        assert!(join(&cache, "a", Some("id")).completer.is_none());
    }
}
