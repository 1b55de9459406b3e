//! Wayland: sway with its protocols, and GNOME with its portal.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};

use super::red_spot;
use crate::support::*;

const RED_BUTTON: &str = "buttonbox button:last-child { background: #f00; color: #f00; }";

/// A program and all that it has started, which end when this is dropped.
struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        kill_process_group(Pid::from_child(&self.0), Signal::TERM).unwrap();
        self.0.wait().unwrap();
    }
}

/// Runs a script that starts a compositor, and points the machine at that.
fn start_compositor(machine: &mut Machine, script: &str) -> Group {
    let runtime = machine.env["XDG_RUNTIME_DIR"].clone();
    for (name, socket) in [
        ("DBUS_SESSION_BUS_ADDRESS", "bus"),
        ("DBUS_SYSTEM_BUS_ADDRESS", "system"),
    ] {
        machine
            .env
            .insert(name.into(), format!("unix:path={runtime}/{socket}"));
    }
    let mut command = machine.command("sh");
    command.args(["-c", script]).process_group(0);
    command.stdout(Stdio::piped()).stderr(Stdio::null());
    let mut group = Group(command.spawn().unwrap());
    let mut lines = BufReader::new(group.0.stdout.as_mut().unwrap()).lines();
    loop {
        let line = lines.next().expect("the compositor starts").unwrap();
        let Some((name, value)) = line.split_once('=') else {
            break;
        };
        machine.env.insert(name.into(), value.into());
    }
    group
}

fn sway() -> (Machine, Group) {
    let mut machine = Machine::new();
    let compositor = start_compositor(&mut machine, include_str!("sway.sh"));
    (machine, compositor)
}

fn gnome() -> (Machine, Group) {
    let mut machine = Machine::new()
        .with("WAYLAND_DISPLAY", "wayland-0")
        .with("XDG_CURRENT_DESKTOP", "GNOME")
        .with("XDG_SESSION_TYPE", "wayland");
    let compositor = start_compositor(&mut machine, include_str!("gnome.sh"));
    (machine, compositor)
}

/// Causes the portal's dialog, and presses one of its buttons as the owner.
fn answer_dialog(machine: &Machine, chat: &Chat, button: &str) {
    assert_has(
        &chat.refused("UNAVAILABLE", "screen_capture", json!({})),
        "asking its owner",
    );
    let mut owner = machine.command("/usr/bin/python3");
    owner.args(["-c", include_str!("consent.py"), button]);
    assert!(owner.status().unwrap().success());
}

/// Shows a question with a red OK, and gives its window's id.
fn open_entry(machine: &Machine, chat: &Chat) -> u64 {
    machine.write("../home/.config/gtk-3.0/gtk.css", RED_BUTTON);
    let arguments = ["-c", "exec zenity --entry --title Ask >answer"];
    chat.call("app_launch", json!({ "program": "sh", "args": arguments }));
    eventually("it is listed", || {
        let windows = chat.call("window_list", json!({})).body;
        let line = windows
            .lines()
            .find(|line| line.contains("title=\"Ask\""))?;
        line.strip_prefix("id=")?.split(' ').next()?.parse().ok()
    })
}

fn click_red(chat: &Chat, subject: &Value) {
    let (x, y) = eventually("the button is drawn and still", || {
        let look = || {
            let capture = chat.attempt("screen_capture", subject.clone());
            capture.error.is_none().then(|| red_spot(&capture))?
        };
        let spot = look()?;
        (look() == Some(spot)).then_some(spot)
    });
    chat.act(json!([{ "type": "click", "x": x, "y": y }]));
}

#[test]
fn sway_takes_any_text_and_a_click_by_ref() {
    let (mut machine, _sway) = sway();
    let chat = machine.start("full");
    open_entry(&machine, &chat);
    chat.call("clipboard", json!({ "text": "pasted" }));
    assert_eq!(chat.call("clipboard", json!({})).body, "pasted");
    let ok = chat.element("button \"OK\"");
    chat.act(json!([
        { "type": "type", "ref": chat.element("text "), "text": "Café \"界\" 🙂 " },
        { "type": "keypress", "keys": ["ctrl", "v"] },
    ]));
    chat.element("pasted");
    chat.act(json!([{ "type": "click", "ref": ok }]));
    until("zenity answers", || {
        machine.read("answer") == "Café \"界\" 🙂 pasted\n"
    });
}

#[test]
fn a_window_is_moved_and_clicked_on_a_scaled_and_turned_display() {
    let (mut machine, _sway) = sway();
    machine.sh("swaymsg output '*' scale 2 transform 90");
    let chat = machine.start("full");
    let id = open_entry(&machine, &chat);
    let bounds = json!({
        "window": id, "action": "set_bounds", "x": 40, "y": 90, "width": 300, "height": 200,
    });
    assert_has(&chat.call("window_control", bounds).body, "x=40 y=90");
    assert_eq!(
        chat.call("screen_capture", json!({}))
            .picture()
            .dimensions(),
        (800, 1280)
    );
    click_red(&chat, &json!({ "window": id }));
    until("zenity answers", || machine.read("answer") == "\n");
}

#[test]
fn without_sways_socket_windows_are_listed_without_their_places() {
    let (mut machine, _sway) = sway();
    machine.env.remove("SWAYSOCK");
    let chat = machine.start("full");
    let id = open_entry(&machine, &chat);
    assert_has(
        &chat.call("window_list", json!({})).text,
        "does not tell where",
    );
    let refusal = chat.refused("UNAVAILABLE", "screen_capture", json!({ "window": id }));
    assert_has(&refusal, "Capture the display");
    let closed = chat.call("window_control", json!({ "window": id, "action": "close" }));
    assert_eq!(closed.field("state"), "closed");
}

#[test]
fn gnome_asks_once_and_is_then_seen_and_driven() {
    let (mut machine, _gnome) = gnome();
    let chat = machine.start("full");
    answer_dialog(&machine, &chat, "Share");
    chat.act(json!([{ "type": "keypress", "keys": ["shift"] }]));
    let id = open_entry(&machine, &chat);
    chat.element("button \"OK\"");

    let accented = json!({ "actions": [{ "type": "type", "text": "café" }] });
    assert_has_all(
        &chat.refused("UNAVAILABLE", "computer_input", accented),
        &["character number 4", "No action ran"],
    );
    chat.call("clipboard", json!({ "text": "café" }));
    chat.act(json!([
        { "type": "type", "text": "A <b> " },
        { "type": "keypress", "keys": ["ctrl", "v"] },
    ]));
    chat.element("café");
    let close = json!({ "window": id, "action": "close" });
    assert_has(
        &chat.refused("UNAVAILABLE", "window_control", close),
        "lets no program",
    );
    click_red(&chat, &json!({}));
    until("zenity answers", || {
        machine.read("answer") == "A <b> café\n"
    });
}

#[test]
fn an_owner_who_declines_is_not_captured() {
    let (mut machine, _gnome) = gnome();
    let chat = machine.start("full");
    answer_dialog(&machine, &chat, "Cancel");
    let capture = chat.attempt("screen_capture", json!({}));
    assert!(capture.error.is_some(), "{}", capture.text);
    assert!(!machine.state.join("portal.json").exists());
}

#[test]
fn consent_is_restored_by_the_next_server() {
    let (mut machine, _gnome) = gnome();
    let mut portal = machine.command("sh");
    let script = "exec /usr/bin/python3 -c \"$0\" >tokens";
    portal.args(["-c", script, include_str!("portal.py")]);
    let _portal = Group(portal.process_group(0).spawn().unwrap());
    until("it listens", || {
        machine.has("tokens") && machine.read("tokens") == "ready\n"
    });
    for _ in 0..3 {
        let chat = machine.start("approval = 'never'\nsensitive_reads = 'deny'");
        chat.act(json!([{ "type": "keypress", "keys": ["shift"] }]));
        chat.act(json!([{ "type": "keypress", "keys": ["shift"] }]));
        machine.stop();
    }
    assert_eq!(
        machine.read("tokens"),
        "ready\n2 None\n2 token1\n2 token2\n"
    );
}

#[test]
fn a_menu_item_whose_place_is_unknown_is_not_clicked() {
    let (mut machine, _sway) = sway();
    machine.write("menu.py", include_str!("menu.py"));
    let chat = machine.start("full");
    chat.open_window("/usr/bin/python3 menu.py");
    chat.act(json!([{ "type": "click", "ref": chat.element("label \"Choose") }]));
    let item = chat.element("menu item \"Second");
    let click = json!({ "actions": [{ "type": "click", "ref": item }] });
    assert_has_all(
        &chat.refused("CONFLICT", "computer_input", click),
        &["aim with x and y", "No action ran"],
    );
}

#[test]
fn on_gnome_an_approved_batch_does_not_go_to_an_unknown_window() {
    let (mut machine, _gnome) = gnome();
    let chat = machine.start("balanced");
    // Longarm opens no dashboard while someone watches.
    let mut watcher = machine.command(BINARY);
    watcher.args(["approvals", "--watch"]).process_group(0);
    watcher.stdin(Stdio::piped()).stdout(Stdio::null());
    let _watcher = Group(watcher.stderr(Stdio::null()).spawn().unwrap());

    let press = json!({ "actions": [{ "type": "keypress", "keys": ["shift"] }] });
    let mut call = chat.begin("computer_input", press.clone());
    let request = machine.pending();
    assert_has(&machine.cli(&["approvals"]), "approving once will not");
    machine.cli(&["approve", &request]);
    let mut answer = call.answer();
    if answer.error.as_deref() == Some("APPROVAL_PENDING") {
        answer = chat.attempt("computer_input", press);
    }
    assert_has_all(&answer.text, &["the focus may have moved", "No action ran"]);
}
