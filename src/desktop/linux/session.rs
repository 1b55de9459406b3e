//! Finding the owner's desktop session from a process that was started outside it: by a service, a
//! client or ssh.

use std::path::Path;

use super::bus::{Bus, Object};
use crate::desktop::backend::Variables;

/// What a program needs to join the session.
const NAMES: [&str; 10] = [
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "DBUS_SESSION_BUS_ADDRESS",
    "XDG_RUNTIME_DIR",
    "XDG_CURRENT_DESKTOP",
    "XDG_SESSION_TYPE",
    "XDG_CONFIG_DIRS",
    "XMODIFIERS",
    "SWAYSOCK",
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
    if has_display(&variables) {
        return variables;
    }
    let folder = runtime_folder(&variables);
    if Path::new(&folder).is_dir() {
        variables.insert("XDG_RUNTIME_DIR".to_owned(), folder);
    }
    let lines = systemd_environment(&variables).await.unwrap_or_default();
    for (name, value) in lines.iter().filter_map(|line| line.split_once('=')) {
        add(&mut variables, name, value);
    }
    variables
}

pub fn has_display(variables: &Variables) -> bool {
    variables.contains_key("DISPLAY") || variables.contains_key("WAYLAND_DISPLAY")
}

/// Where the session's bus is, if it has one.
pub fn bus_address(variables: &Variables) -> String {
    match variables.get("DBUS_SESSION_BUS_ADDRESS") {
        Some(address) => address.clone(),
        None => format!("unix:path={}/bus", runtime_folder(variables)),
    }
}

/// Where the session keeps its sockets.
pub fn runtime_folder(variables: &Variables) -> String {
    match variables.get("XDG_RUNTIME_DIR") {
        Some(folder) => folder.clone(),
        None => format!("/run/user/{}", rustix::process::getuid().as_raw()),
    }
}

/// Lines of the form `NAME=value`, or `None` if the owner's systemd cannot be reached.
async fn systemd_environment(known: &Variables) -> Option<Vec<String>> {
    let bus = Bus::at(&bus_address(known)).await.ok()?;
    bus.property(SYSTEMD, "org.freedesktop.systemd1.Manager.Environment")
        .await
}

/// Adds a variable, if it is one of the session's and has a value.
fn add(variables: &mut Variables, name: &str, value: &str) {
    if NAMES.contains(&name) && !value.is_empty() {
        variables.insert(name.to_owned(), value.to_owned());
    }
}
