//! Idle sleep on macOS.

use std::time::Duration;

use super::inhibitor::hold_with;
use super::{IdleSleep, query};

pub async fn hold() -> String {
    hold_with("/usr/bin/caffeinate", &["-i"]).await
}

/// For the power source that is in use.
pub async fn idle_sleep() -> Option<IdleSleep> {
    parse(&query("/usr/bin/pmset", &["-g"]).await?)
}

fn parse(settings: &str) -> Option<IdleSleep> {
    let number = |name: &str| {
        let mut lines = settings.lines().map(str::split_whitespace);
        lines.find_map(|mut words| {
            words
                .next()
                .filter(|first| *first == name)
                .and(words.next())?
                .parse::<u64>()
                .ok()
        })
    };
    let minutes =
        number("sleep").filter(|minutes| *minutes > 0 && number("SleepDisabled") != Some(1))?;
    Some(IdleSleep {
        after: Duration::from_secs(minutes * 60),
        remedy: "Run `sudo pmset -c sleep 0`",
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_computers_own_timer_counts() {
        let timer = |line: &str| {
            parse(&format!(
                "Currently in use:\n disksleep  10\n{line}\n displaysleep  5\n"
            ))
        };
        assert_eq!(
            timer(" sleep  1 (sleep prevented by powerd)")
                .unwrap()
                .after,
            Duration::from_secs(60)
        );
        assert_eq!(timer(" sleep  0"), None);
    }
}
