//! The private display of a machine that has none.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::chat::Answer;
use crate::support::*;

/// A terminal that notes its display, and then the first line that is typed into it.
fn launch_terminal(machine: &Machine, chat: &Chat) -> Answer {
    let script = "echo $DISPLAY >display; read -r line; echo $line >typed; read -r line";
    let arguments = ["-T", "Scratch", "-e", "/bin/sh", "-c", script];
    let launched = chat.call(
        "app_launch",
        json!({ "program": "xterm", "args": arguments }),
    );
    until("the terminal is ready", || {
        let windows = chat.call("window_list", json!({})).body;
        windows.contains("focused") && machine.has("display") && !machine.read("display").is_empty()
    });
    launched
}

/// A machine with only these programs on its PATH.
fn machine_with(programs: &[&str]) -> Machine {
    let machine = Machine::new();
    let folder = machine.root.join("bin");
    fs::create_dir(&folder).unwrap();
    for program in programs.iter().chain(&["sh", "bash"]) {
        symlink(which::which(program).unwrap(), folder.join(program)).unwrap();
    }
    machine.with("PATH", folder.to_str().unwrap())
}

#[test]
fn a_launch_starts_a_desktop_with_an_accessibility_bus() {
    let (machine, chat) = Machine::started("full");
    assert_has(
        &chat.refused("UNAVAILABLE", "screen_capture", json!({})),
        "app_launch",
    );
    assert_has(&launch_terminal(&machine, &chat).text, "private");
    chat.open_window("zenity --entry >answer");
    chat.act(json!([
        { "type": "type", "text": "café" },
        { "type": "click", "ref": chat.element("button \"OK\"") },
    ]));
    until("zenity answers", || machine.read("answer") == "café\n");
    chat.call("clipboard", json!({ "text": "copied" }));
    assert_eq!(chat.call("clipboard", json!({})).body, "copied");
}

#[test]
fn with_xvfb_alone_a_new_window_gets_the_keyboard() {
    let mut machine = machine_with(&["Xvfb", "xterm"]);
    let chat = machine.start("full");
    launch_terminal(&machine, &chat);
    chat.act(json!([{ "type": "type", "text": "hello\n" }]));
    until("it is typed", || {
        machine.has("typed") && machine.read("typed") == "hello\n"
    });
}

#[test]
fn a_page_starts_no_private_display() {
    let (_machine, chat) = Machine::started("full");
    let page = json!({ "url": "http://127.0.0.1:9/", "visible": false });
    assert_has(
        &chat.refused("UNAVAILABLE", "app_launch", page),
        "no display",
    );
}

#[test]
fn without_xvfb_the_package_is_named() {
    let mut machine = machine_with(&["xterm"]);
    let chat = machine.start("full");
    let refusal = chat.refused("UNAVAILABLE", "app_launch", json!({ "program": "xterm" }));
    assert_has(&refusal, "apt install xvfb");
}

#[test]
fn the_private_display_is_closed_to_a_sandboxed_command() {
    let (machine, chat) = Machine::started("approval = 'never'\nsensitive_reads = 'allow'");
    launch_terminal(&machine, &chat);
    let display = machine.read("display");
    let folder = machine.state.join("display");
    let try_with = |cookie: &str| {
        format!(
            "XAUTHORITY={cookie} xdpyinfo -display {} >/dev/null 2>&1 && echo open || echo closed",
            display.trim()
        )
    };
    let with_cookie = try_with(&format!("{}/Xauthority", folder.display()));
    assert_eq!(machine.sh(&with_cookie).trim(), "open");
    assert_eq!(machine.sh(&try_with("/dev/null")).trim(), "closed");
    assert_eq!(chat.output(&with_cookie).trim(), "closed");

    let try_bus = format!(
        "dbus-send --bus=unix:path={}/bus --print-reply --dest=org.freedesktop.DBus / \
         org.freedesktop.DBus.GetId >/dev/null 2>&1 && echo open || echo closed",
        folder.display()
    );
    assert_eq!(machine.sh(&try_bus).trim(), "open");
    assert_eq!(chat.output(&try_bus).trim(), "closed");
}

#[test]
fn the_private_display_ends_with_a_server_that_is_killed() {
    let (mut machine, chat) = Machine::started("full");
    launch_terminal(&machine, &chat);
    let programs = ["Xvfb", "dbus-daemon", "openbox", "xterm"];
    assert!(programs.iter().all(|program| machine.runs(program)));
    machine.kill();
    until("they end", || {
        !programs.iter().any(|program| machine.runs(program))
    });
}
