//! Whether the owner is watching for approval requests, through a command or a dashboard.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// How long a watcher that was answered has to ask again.
const RETURN_TIME: Duration = Duration::from_secs(2);

/// The `approvals --watch` commands and dashboards that wait for news.
#[derive(Default)]
pub(super) struct Watchers {
    waiting: AtomicUsize,
    last_answer: Mutex<Option<Instant>>,
}

/// Counts as one watcher until it is dropped.
pub(super) struct WatcherGuard<'a> {
    watchers: &'a Watchers,
}

impl Watchers {
    pub fn add(&self) -> WatcherGuard<'_> {
        self.waiting.fetch_add(1, Ordering::SeqCst);
        WatcherGuard { watchers: self }
    }

    pub fn any_at(&self, now: Instant) -> bool {
        self.waiting.load(Ordering::SeqCst) > 0
            || (self.last_answer.lock()).is_some_and(|answered| now < answered + RETURN_TIME)
    }
}

impl WatcherGuard<'_> {
    /// A new request ends the wait, so the watcher must still count while it shows that request.
    pub fn answer(self) {
        *self.watchers.last_answer.lock() = Some(Instant::now());
    }
}

impl Drop for WatcherGuard<'_> {
    fn drop(&mut self) {
        self.watchers.waiting.fetch_sub(1, Ordering::SeqCst);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_watcher_that_hangs_up_no_longer_counts() {
        let watchers = Watchers::default();
        let watcher = watchers.add();
        assert!(watchers.any_at(Instant::now()));
        drop(watcher);
        assert!(!watchers.any_at(Instant::now()));
    }

    #[test]
    fn a_watcher_that_was_answered_counts_until_it_should_be_back() {
        let watchers = Watchers::default();
        let asked = Instant::now();
        watchers.add().answer();
        assert!(watchers.any_at(asked));
        assert!(!watchers.any_at(Instant::now() + RETURN_TIME));
    }
}
