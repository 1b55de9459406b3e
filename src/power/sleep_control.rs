//! What each system must provide to control idle sleep.

use std::time::Duration;

/// A system's control over idle sleep.
pub trait SleepControl {
    /// Holds idle sleep off until the future is dropped, or Longarm ends in any way. It resolves
    /// only if the hold fails, with the cause.
    fn hold() -> impl Future<Output = String> + Send;

    /// Reads the idle timer. Nothing if it is off, or cannot be read.
    fn idle_sleep() -> impl Future<Output = Option<IdleSleep>> + Send;
}

/// The system's own setting that puts an idle computer to sleep.
#[derive(Debug, PartialEq, Eq)]
pub struct IdleSleep {
    pub after: Duration,
    /// How the owner turns it off.
    pub remedy: &'static str,
}
