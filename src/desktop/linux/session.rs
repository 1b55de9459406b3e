//! Finding the owner's desktop session from a process that was not started in it: by a service, a client or ssh.

use std::collections::BTreeMap;
use std::path::Path;

use super::bus::Bus;

/// What a program needs to join the session.
const NAMES: [&str; 9] = [
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "DBUS_SESSION_BUS_ADDRESS",
    "XDG_RUNTIME_DIR",
    "XDG_CURRENT_DESKTOP",
    "XDG_SESSION_TYPE",
    "XDG_CONFIG_DIRS",
    "XMODIFIERS",
];

type Variables = BTreeMap<String, String>;

/// This process's own, or else what the desktop has told the owner's systemd.
pub async fn variables() -> Variables {
    let mut variables: Variables = NAMES
        .iter()
        .filter_map(|name| pair(name, &std::env::var(name).ok()?))
        .collect();
    if variables.contains_key("DISPLAY") {
        return variables;
    }
    let runtime_folder = format!("/run/user/{}", rustix::process::getuid().as_raw());
    if Path::new(&runtime_folder).is_dir() {
        variables
            .entry("XDG_RUNTIME_DIR".to_owned())
            .or_insert(runtime_folder);
    }
    let published = published(&variables).await.unwrap_or_default();
    variables.extend(published);
    variables
}

async fn published(known: &Variables) -> Option<Variables> {
    let in_runtime_folder = || Some(format!("unix:path={}/bus", known.get("XDG_RUNTIME_DIR")?));
    let address = known
        .get("DBUS_SESSION_BUS_ADDRESS")
        .cloned()
        .or_else(in_runtime_folder)?;
    let manager = ("org.freedesktop.systemd1", "/org/freedesktop/systemd1");
    let bus = Bus::at(&address).await.ok()?;
    let lines: Vec<String> = bus
        .property(manager, "org.freedesktop.systemd1.Manager.Environment")
        .await?;
    Some(
        lines
            .iter()
            .filter_map(|line| line.split_once('='))
            .filter_map(|(name, value)| pair(name, value))
            .collect(),
    )
}

fn pair(name: &str, value: &str) -> Option<(String, String)> {
    (NAMES.contains(&name) && !value.is_empty()).then(|| (name.to_owned(), value.to_owned()))
}
