//! Time by the wall clock, which goes on while the computer sleeps and across restarts.

use std::time::Duration;

use jiff::Timestamp;

pub fn age(moment: Timestamp) -> Duration {
    Timestamp::now().duration_since(moment).unsigned_abs()
}
