//! Idle sleep on Linux, which logind or the desktop decides.

use std::time::Duration;

use super::inhibitor::hold_with;
use super::{IdleSleep, query};

/// GNOME listens to its own inhibitors, and the other desktops to logind's.
pub async fn hold() -> String {
    let (logind, gnome) = tokio::join!(
        hold_with(
            "systemd-inhibit",
            &["--what=idle", "--who=Longarm", "--why=A chat is at work"]
        ),
        hold_with(
            "gnome-session-inhibit",
            &[
                "--inhibit",
                "suspend",
                "--app-id",
                "Longarm",
                "--reason",
                "A chat is at work"
            ]
        ),
    );
    format!("{logind}; {gnome}")
}

/// Other desktops keep the setting in files of their own, which are not read.
pub async fn idle_sleep() -> Option<IdleSleep> {
    let (gnome, logind) = tokio::join!(by_gnome(), by_logind());
    gnome.or(logind)
}

async fn by_gnome() -> Option<IdleSleep> {
    let setting = async |name: &str| {
        query(
            "gsettings",
            &["get", "org.gnome.settings-daemon.plugins.power", name],
        )
        .await
    };
    setting("sleep-inactive-ac-type")
        .await
        .filter(|action| ["'suspend'", "'hibernate'"].contains(&action.as_str()))?;
    let seconds: u64 = setting("sleep-inactive-ac-timeout")
        .await?
        .parse()
        .ok()
        .filter(|seconds| *seconds > 0)?;
    Some(IdleSleep {
        after: Duration::from_secs(seconds),
        remedy: "Turn off Automatic Suspend in Settings, Power",
    })
}

async fn by_logind() -> Option<IdleSleep> {
    // Each answer is a type letter and a value.
    let property = async |name: &str| {
        let manager = [
            "org.freedesktop.login1",
            "/org/freedesktop/login1",
            "org.freedesktop.login1.Manager",
        ];
        let answer = query(
            "busctl",
            &[&["get-property"], &manager[..], &[name]].concat(),
        )
        .await?;
        Some(answer.split_once(' ')?.1.to_owned())
    };
    property("IdleAction")
        .await
        .filter(|action| !["\"ignore\"", "\"lock\""].contains(&action.as_str()))?;
    let after = Duration::from_micros(property("IdleActionUSec").await?.parse().ok()?);
    Some(IdleSleep {
        after,
        remedy: "Set IdleAction=ignore in /etc/systemd/logind.conf",
    })
}
