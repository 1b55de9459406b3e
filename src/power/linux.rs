//! Idle sleep on Linux, which logind or the desktop decides.

use std::time::Duration;

use super::inhibitor::hold_with;
use super::query::query;
use super::sleep_control::{IdleSleep, SleepControl};

const LOGIND_HOLD: &[&str] = &["--what=idle", "--who=Longarm", "--why=A chat is at work"];
const GNOME_HOLD: &[&str] = &[
    "--inhibit",
    "suspend",
    "--app-id",
    "Longarm",
    "--reason",
    "A chat is at work",
];

/// Power management by logind and GNOME.
pub struct Power;

impl SleepControl for Power {
    /// GNOME listens to its own inhibitors, and the other desktops to logind's.
    async fn hold() -> String {
        let (logind, gnome) = tokio::join!(
            hold_with("systemd-inhibit", LOGIND_HOLD),
            hold_with("gnome-session-inhibit", GNOME_HOLD),
        );
        format!("{logind}; {gnome}")
    }

    /// Other desktops keep the setting in files of their own, which are not read.
    async fn idle_sleep() -> Option<IdleSleep> {
        let (gnome, logind) = tokio::join!(gnome_idle_sleep(), logind_idle_sleep());
        gnome.or(logind)
    }
}

async fn gnome_idle_sleep() -> Option<IdleSleep> {
    let action = gnome_setting("sleep-inactive-ac-type").await?;
    if !matches!(action.as_str(), "'suspend'" | "'hibernate'") {
        return None;
    }
    let timeout = gnome_setting("sleep-inactive-ac-timeout").await?;
    let seconds: u64 = timeout.parse().ok()?;
    if seconds == 0 {
        return None;
    }
    Some(IdleSleep {
        after: Duration::from_secs(seconds),
        remedy: "Turn off Automatic Suspend in Settings, Power",
    })
}

async fn gnome_setting(name: &str) -> Option<String> {
    let arguments = ["get", "org.gnome.settings-daemon.plugins.power", name];
    query("gsettings", &arguments).await
}

async fn logind_idle_sleep() -> Option<IdleSleep> {
    let action = logind_property("IdleAction").await?;
    if matches!(action.as_str(), "\"ignore\"" | "\"lock\"") {
        return None;
    }
    let microseconds = logind_property("IdleActionUSec").await?;
    Some(IdleSleep {
        after: Duration::from_micros(microseconds.parse().ok()?),
        remedy: "Set IdleAction=ignore in /etc/systemd/logind.conf",
    })
}

async fn logind_property(name: &str) -> Option<String> {
    let arguments = [
        "get-property",
        "org.freedesktop.login1",
        "/org/freedesktop/login1",
        "org.freedesktop.login1.Manager",
        name,
    ];
    let answer = query("busctl", &arguments).await?;
    let (_type_letter, value) = answer.split_once(' ')?;
    Some(value.to_owned())
}
