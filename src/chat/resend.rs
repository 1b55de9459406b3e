//! Recognising a changing call that was sent again, so that it does not act twice.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::failure::{Failure, Result, fail};

/// How long an answer that nobody collected is kept.
const UNCOLLECTED_LIFETIME: Duration = Duration::from_secs(5 * 60);
const REMEMBERED_IDS: usize = 64;

pub struct Resends<T> {
    calls: Mutex<Vec<Call<T>>>,
}

/// What makes two calls the same.
pub struct Identity {
    pub fingerprint: blake3::Hash,
    pub request_id: Option<String>,
}

struct Call<T> {
    identity: Identity,
    outcome: Outcome<T>,
    /// Another changing call has come since.
    superseded: bool,
}

type Outcome<T> = Arc<watch::Sender<Option<(Result<T>, Instant)>>>;

/// A caller's claim on an outcome.
pub struct Ticket<'a, T> {
    resends: &'a Resends<T>,
    outcome: Outcome<T>,
}

/// Held by whoever does the work.
pub struct Promise<T>(Outcome<T>);

impl<T: Clone> Resends<T> {
    pub fn new() -> Self {
        Self { calls: Mutex::default() }
    }

    /// A promise is given only when the call is new, and must be kept.
    pub fn join(&self, identity: Identity) -> Result<(Ticket<'_, T>, Option<Promise<T>>)> {
        let mut calls = self.calls.lock();
        calls.retain(|call| match &*call.outcome.borrow() {
            None => true,
            // A call that failed changed nothing, and its cause may have passed.
            Some((Err(_), _)) => false,
            Some((Ok(_), ended)) => {
                call.identity.request_id.is_some() || (!call.superseded && ended.elapsed() < UNCOLLECTED_LIFETIME)
            }
        });
        let is_same = |call: &&Call<T>| {
            call.identity.request_id == identity.request_id
                && (identity.request_id.is_some() || call.identity.fingerprint == identity.fingerprint)
        };
        if let Some(earlier) = calls.iter().find(is_same) {
            if earlier.identity.fingerprint != identity.fingerprint {
                fail!(
                    Conflict,
                    "this request_id was used for another call, so nothing ran. Give each call a request_id of its own."
                );
            }
            return Ok((Ticket { resends: self, outcome: earlier.outcome.clone() }, None));
        }
        calls.iter_mut().for_each(|call| call.superseded = true);
        if let Some(oldest) =
            calls.iter().position(|call| call.outcome.borrow().is_some()).filter(|_| calls.len() >= REMEMBERED_IDS)
        {
            calls.remove(oldest);
        }
        let outcome = Arc::new(watch::Sender::new(None));
        calls.push(Call { identity, outcome: outcome.clone(), superseded: false });
        Ok((Ticket { resends: self, outcome: outcome.clone() }, Some(Promise(outcome))))
    }
}

impl<T: Clone> Ticket<'_, T> {
    /// Finishing this counts as delivery. A caller who hangs up drops it, and the outcome waits for the next.
    pub async fn collect(self) -> Result<T> {
        let mut outcome = self.outcome.subscribe();
        let result =
            outcome.wait_for(Option::is_some).await.ok().and_then(|ended| ended.clone()).map(|(result, _)| result);
        self.resends
            .calls
            .lock()
            .retain(|call| call.identity.request_id.is_some() || !Arc::ptr_eq(&call.outcome, &self.outcome));
        result.unwrap_or_else(|| Err(Failure::own_fault()))
    }
}

impl<T> Promise<T> {
    pub fn keep(self, result: Result<T>) {
        self.0.send_replace(Some((result, Instant::now())));
    }
}

impl<T> Drop for Promise<T> {
    fn drop(&mut self) {
        self.0.send_modify(|outcome| {
            outcome.get_or_insert_with(|| (Err(Failure::own_fault()), Instant::now()));
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sends a call and hangs up. Gives whether it acted.
    fn send(resends: &Resends<()>, call: &str) -> bool {
        let (_, promise) =
            resends.join(Identity { fingerprint: blake3::hash(call.as_bytes()), request_id: None }).unwrap();
        promise.map(|promise| promise.keep(Ok(()))).is_some()
    }

    #[tokio::test(start_paused = true)]
    async fn an_uncollected_answer_lasts_five_minutes_or_until_another_change() {
        let resends = Resends::new();
        assert_eq!(["a", "a", "b", "a", "a"].map(|call| send(&resends, call)), [true, false, true, true, false]);
        tokio::time::advance(UNCOLLECTED_LIFETIME).await;
        assert!(send(&resends, "a"));
    }
}
