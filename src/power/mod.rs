//! Keeping the computer from idle sleep while it is wanted, and telling whether it is set to sleep.
//!
//! Only the idle timer is held off: a closed lid, or the owner's own command, still puts the
//! computer to sleep. `sleep_control.rs` says what each system's file provides.
//!
//! A hold lasts as long as its future. On Unix that future owns a child process, and on Windows a
//! handle. There are no tasks or locks here.

#[cfg(unix)]
mod inhibitor;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;
mod query;
mod sleep_control;

use std::time::Duration;

use tokio::sync::watch;

use self::platform::Power;
pub use self::sleep_control::IdleSleep;
use self::sleep_control::SleepControl;

/// A hold that has not failed within this time is taken to work.
const TRIAL_TIME: Duration = Duration::from_millis(700);

/// Holds sleep off whenever `wanted` is true.
pub async fn keep_awake(mut wanted: watch::Receiver<bool>) {
    while wanted.wait_for(|is_wanted| *is_wanted).await.is_ok() {
        tokio::select! {
            () = hold_or_warn() => {}
            _ = wanted.wait_for(|is_wanted| !is_wanted) => {}
        }
    }
}

/// Holds sleep off for a moment, to see that it can be.
pub async fn try_hold() -> Result<(), String> {
    match tokio::time::timeout(TRIAL_TIME, Power::hold()).await {
        Ok(cause) => Err(cause),
        Err(_still_holding) => Ok(()),
    }
}

/// The system's idle timer, if it is on and can be read.
pub async fn idle_sleep() -> Option<IdleSleep> {
    Power::idle_sleep().await
}

/// Never returns, so that a hold that fails is not tried again until it is next wanted.
async fn hold_or_warn() {
    let cause = Power::hold().await;
    tracing::warn!("the computer cannot be kept awake: {cause}");
    std::future::pending().await
}
