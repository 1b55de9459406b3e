//! Finding the owner's desktop session from a process that was started outside it: by a service, a
//! client or ssh.

use std::path::Path;

use super::bus::{Bus, Object};
use crate::desktop::backend::Variables;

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
const SYSTEMD: Object<'_> = Object {
    peer: "org.freedesktop.systemd1",
    path: "/org/freedesktop/systemd1",
};

/// This process's own if they name a display, or else what the desktop told the owner's systemd.
pub async fn variables() -> Variables {
    let mut variables = Variables::new();
    for name in NAMES {
        if let Ok(value) = std::env::var(name) {
            add(&mut variables, name, &value);
        }
    }
    if variables.contains_key("DISPLAY") {
        return variables;
    }
    let runtime_folder = format!("/run/user/{}", rustix::process::getuid().as_raw());
    if Path::new(&runtime_folder).is_dir() {
        variables
            .entry("XDG_RUNTIME_DIR".to_owned())
            .or_insert(runtime_folder);
    }
    let lines = systemd_environment(&variables).await.unwrap_or_default();
    for (name, value) in lines.iter().filter_map(|line| line.split_once('=')) {
        add(&mut variables, name, value);
    }
    variables
}

/// Lines of the form `NAME=value`, or `None` if the owner's systemd cannot be reached.
async fn systemd_environment(known: &Variables) -> Option<Vec<String>> {
    let address = match known.get("DBUS_SESSION_BUS_ADDRESS") {
        Some(address) => address.clone(),
        None => format!("unix:path={}/bus", known.get("XDG_RUNTIME_DIR")?),
    };
    let bus = Bus::at(&address).await.ok()?;
    bus.property(SYSTEMD, "org.freedesktop.systemd1.Manager.Environment")
        .await
}

/// Adds a variable, if it is one of the session's and has a value.
fn add(variables: &mut Variables, name: &str, value: &str) {
    if NAMES.contains(&name) && !value.is_empty() {
        variables.insert(name.to_owned(), value.to_owned());
    }
}
