//! How long to wait before trying a request again.

use std::time::Duration;

const FIRST_PAUSE: Duration = Duration::from_millis(400);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// Pauses that double with each failure in a row.
#[derive(Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    /// Counts a failure. The pause has jitter, and comes on top of any that was `asked` for.
    pub fn next_pause(&mut self, asked: Option<Duration>) -> Duration {
        let doubled = FIRST_PAUSE * 2_u32.pow(self.failures.min(8));
        self.failures = self.failures.saturating_add(1);
        let random = f64::from(getrandom::u32().unwrap_or_default()) / f64::from(u32::MAX);
        let jittered = doubled.min(LONGEST_PAUSE).mul_f64(0.5 + random / 2.0);
        asked.unwrap_or_default() + jittered
    }
}
