//! Waiting for a window system, which acts later and does not say when.

use std::time::{Duration, Instant};

use crate::failure::Result;

const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Blocks until `condition` holds or `timeout` has passed, and says whether it held.
pub fn wait_until(timeout: Duration, mut condition: impl FnMut() -> Result<bool>) -> Result<bool> {
    let began = Instant::now();
    while !condition()? {
        if began.elapsed() > timeout {
            return Ok(false);
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    Ok(true)
}
