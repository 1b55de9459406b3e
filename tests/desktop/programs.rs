//! Other programs: their windows, starting them, and the clipboard that they share.

use super::desktop;
use crate::support::display::Display;
use crate::support::*;

#[test]
fn each_window_action_reports_what_came_of_it() {
    let (_machine, _display, chat) = desktop("1280x800", "full");
    let id = chat.open_window("zenity --text-info --title \"$(printf 'a\"b\\nid=7')\"");
    let request = |action: &str| json!({ "window": id, "action": action });
    assert_has(
        &chat.call("window_list", json!({})).body,
        r#"title="a\"b\nid=7" app="Zenity" pid="#,
    );
    assert_eq!(
        chat.call("window_control", request("maximize"))
            .field("state"),
        "maximized"
    );
    let bounds = json!({
        "window": id,
        "action": "set_bounds",
        "x": 40,
        "y": 50,
        "width": 600,
        "height": 500,
    });
    assert_has(
        &chat.call("window_control", bounds).body,
        "x=40 y=50 width=600 height=500 state=normal",
    );
    assert_eq!(
        chat.call("window_control", request("minimize"))
            .field("state"),
        "minimized"
    );
    assert_has(
        &chat.refused("CONFLICT", "screen_capture", json!({ "window": id })),
        "minimized",
    );
    assert_eq!(
        chat.call("window_control", request("restore"))
            .field("state"),
        "normal"
    );
    assert_eq!(
        chat.call("screen_capture", json!({ "window": id }))
            .picture()
            .dimensions(),
        (600, 500)
    );
    assert_eq!(
        chat.call("window_control", request("quit_app"))
            .field("state"),
        "closed"
    );
    chat.refused("NOT_FOUND", "window_control", request("focus"));
    chat.refused(
        "NOT_FOUND",
        "computer_input",
        json!({ "actions": [{ "type": "click", "x": 5, "y": 5 }] }),
    );
}

#[test]
fn a_window_that_does_not_close_is_reported() {
    let (machine, _display, chat) = desktop("1280x800", "full");
    let stubborn = chat.open_window("xterm");
    // A stopped program cannot close its window.
    let pid = machine.sh(&format!("xdotool getwindowpid {stubborn}"));
    machine.sh(&format!("kill -STOP {pid}"));
    assert_has(
        &chat.refused(
            "FAILED",
            "window_control",
            json!({ "window": stubborn, "action": "close" }),
        ),
        "still showing",
    );
    machine.sh(&format!("kill -CONT {pid}"));
}

#[test]
fn a_window_that_goes_while_it_is_restored_does_not_hold_up_the_desktop() {
    let (machine, _display, chat) = desktop("1280x800", "full");
    machine.write("leaving.py", include_str!("leaving.py"));
    let id = chat.open_window("/usr/bin/python3 leaving.py");
    for action in ["maximize", "minimize"] {
        chat.call("window_control", json!({ "window": id, "action": action }));
    }
    machine.write("leave", "");
    // What this answers depends on the moment at which the window goes.
    let bounds = json!({ "window": id, "action": "set_bounds", "x": 40 });
    chat.attempt("window_control", bounds);
    until("it has gone", || {
        !chat.call("window_list", json!({})).body.contains("Leaving")
    });
}

/// Programs start unasked, but the screen may not be read.
const LAUNCH_POLICY: &str = "approval = 'never'\nsensitive_reads = 'deny'\nnetwork = false";

#[test]
fn a_launched_program_has_a_clean_environment() {
    let mut machine = Machine::new().with("SOME_TOKEN", "x");
    let _display = Display::start(&mut machine, "1280x800");
    let chat = machine.start(LAUNCH_POLICY);
    let ended = chat.call(
        "app_launch",
        json!({ "program": "sh", "args": ["-c", "env >seen"] }),
    );
    let seen = machine.read("seen");
    assert!(
        ended.field("status") == "done"
            && seen.contains("DISPLAY=")
            && !seen.contains("TOKEN")
            && !seen.contains("LONGARM"),
        "{seen}"
    );
}

#[test]
fn a_launch_reports_its_outcome() {
    let (_machine, _display, chat) = desktop("1280x800", LAUNCH_POLICY);
    assert_has(
        &chat.refused(
            "FAILED",
            "app_launch",
            json!({ "program": "sh", "args": ["-c", "exit 3"] }),
        ),
        "3",
    );
    chat.refused(
        "NOT_FOUND",
        "app_launch",
        json!({ "program": "xterm -e top" }),
    );
    assert_has(
        &chat
            .call(
                "app_launch",
                json!({ "program": "xterm", "visible": false }),
            )
            .body,
        "state=minimized",
    );
}

#[test]
fn a_url_opens_in_the_named_profile() {
    let mut machine = Machine::new();
    let _display = Display::start(&mut machine, "1280x800");
    machine.write(
        "../home/.config/google-chrome/Local State",
        r#"{"profile":{"info_cache":{"Profile 2":{"name":"Work"}}}}"#,
    );
    let browser = machine.script("browser", r#"echo "$@" >opened"#);
    machine
        .env
        .insert("LONGARM_CHROME".into(), browser.display().to_string());
    let chat = machine.start(LAUNCH_POLICY);
    chat.call(
        "app_launch",
        json!({ "url": "http://127.0.0.1:9/a?b", "profile": "work" }),
    );
    until("the browser starts", || {
        machine.has("opened")
            && machine.read("opened") == "--profile-directory=Profile 2 http://127.0.0.1:9/a?b\n"
    });
    assert_has(
        &chat.refused(
            "NOT_FOUND",
            "app_launch",
            json!({ "url": "http://127.0.0.1:9/", "profile": "Play" }),
        ),
        "Work",
    );
    chat.refused(
        "INVALID_ARGUMENT",
        "app_launch",
        json!({ "url": "file:///etc/passwd" }),
    );
}

#[test]
fn a_request_to_launch_shows_the_folder_or_the_whole_address() {
    let (machine, _display, chat) = desktop("640x480", "balanced");
    machine.write("inner/file", "");
    let url = format!("http://someone@127.0.0.1:9/{}end", "a/".repeat(1100));
    for (arguments, shown) in [
        (json!({ "program": "sh", "cwd": "inner" }), "/inner"),
        (json!({ "url": url }), url.as_str()),
    ] {
        let mut launch = chat.begin("app_launch", arguments);
        let id = machine.pending();
        assert_has(machine.requests()[0]["detail"].as_str().unwrap(), shown);
        machine.cli(&["deny", &id]);
        assert!(launch.answer().error.is_some());
    }
}

#[test]
fn input_returns_no_capture_where_the_screen_may_not_be_read() {
    let (_machine, _display, chat) = desktop("1280x800", LAUNCH_POLICY);
    let blind = chat.act(json!([{ "type": "keypress", "keys": ["shift"] }]));
    assert_eq!(
        blind.raw["content"].as_array().unwrap().len(),
        1,
        "{}",
        blind.text
    );
}

#[test]
fn the_clipboard_is_shared_with_other_programs() {
    let (mut machine, _display, chat) = desktop("640x480", "full");
    assert_has(
        &chat.refused("NOT_FOUND", "clipboard", json!({})),
        "no text",
    );
    for text in ["é\r\n界".to_owned(), "x".repeat(300_000)] {
        chat.call("clipboard", json!({ "text": text }));
        assert_eq!(machine.sh("xclip -o -selection clipboard"), text);
    }
    assert!(chat.call("clipboard", json!({})).number("next_offset") <= 16_000);
    chat.refused(
        "LIMIT_EXCEEDED",
        "clipboard",
        json!({ "text": "x".repeat(2 << 20) }),
    );
    machine.sh("printf theirs | xclip -selection clipboard >/dev/null 2>&1");
    until("the copy is read", || {
        chat.call("clipboard", json!({})).body == "theirs"
    });
    machine.stop();
    until("the holder ends", || !machine.runs("hold-clipboard"));
}
