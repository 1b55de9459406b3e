//! Idle sleep on macOS.

use std::time::Duration;

use super::inhibitor::hold_with;
use super::query::query;
use super::sleep_control::{IdleSleep, SleepControl};

/// Power management by `caffeinate` and `pmset`.
pub struct Power;

impl SleepControl for Power {
    async fn hold() -> String {
        hold_with("/usr/bin/caffeinate", &["-i"]).await
    }

    /// For the power source that is in use.
    async fn idle_sleep() -> Option<IdleSleep> {
        let settings = query("/usr/bin/pmset", &["-g"]).await?;
        parse(&settings)
    }
}

fn parse(settings: &str) -> Option<IdleSleep> {
    let minutes = number_named("sleep", settings)?;
    if minutes == 0 || number_named("SleepDisabled", settings) == Some(1) {
        return None;
    }
    Some(IdleSleep {
        after: Duration::from_secs(minutes * 60),
        remedy: "Run `sudo pmset -c sleep 0`",
    })
}

/// Each line is a name, a value, and perhaps a remark.
fn number_named(name: &str, settings: &str) -> Option<u64> {
    settings.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        if words.next()? != name {
            return None;
        }
        words.next()?.parse().ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timer(line: &str) -> Option<Duration> {
        let settings = format!("Currently in use:\n disksleep  10\n{line}\n displaysleep  5\n");
        parse(&settings).map(|sleep| sleep.after)
    }

    #[test]
    fn only_the_computers_own_timer_counts() {
        let minute = Duration::from_secs(60);
        assert_eq!(timer(" sleep  1 (sleep prevented by powerd)"), Some(minute));
        assert_eq!(timer(" sleep  0"), None);
    }
}
