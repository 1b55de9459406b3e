//! Keeping the computer from idle sleep while it is wanted, and telling whether it is set to sleep at all.
//!
//! Only the idle timer is held off: a closed lid, or the owner's own order, still puts the computer to sleep.

#[cfg(unix)]
mod inhibitor;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;
use tokio::sync::watch;

pub use self::platform::idle_sleep;
use crate::process;

/// The system's own setting that puts an idle computer to sleep.
#[derive(Debug, PartialEq, Eq)]
pub struct IdleSleep {
    pub after: Duration,
    /// How the owner turns it off.
    pub remedy: &'static str,
}

/// Holds sleep off whenever `wanted` is true.
pub async fn keep_awake(mut wanted: watch::Receiver<bool>) {
    while wanted.wait_for(|is_wanted| *is_wanted).await.is_ok() {
        let hold = async {
            let cause = platform::hold().await;
            tracing::warn!("the computer cannot be kept awake: {cause}");
            std::future::pending().await
        };
        tokio::select! {
            () = hold => {}
            _ = wanted.wait_for(|is_wanted| !is_wanted) => {}
        }
    }
}

/// Holds sleep off for a moment, to see that it can be.
pub async fn try_hold() -> Result<(), String> {
    tokio::time::timeout(Duration::from_millis(700), platform::hold())
        .await
        .map_or(Ok(()), Err)
}

/// What a program that reads the system's settings prints, if it works.
async fn query(program: &str, arguments: &[&str]) -> Option<String> {
    let mut command = Command::new(program);
    let output = process::run_helper(
        command.args(arguments),
        Stdio::null(),
        Duration::from_secs(5),
        64 * 1024,
    )
    .await
    .ok()?;
    output
        .success
        .then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
