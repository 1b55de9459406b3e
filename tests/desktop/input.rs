//! The keyboard and the pointer.

use super::desktop;
use crate::support::*;

const TERMINAL: &str = "xterm -u8 -e sh -c 'stty -icanon; cat >typed'";
const EVENTS: &str = "stdbuf -oL xev -geometry 600x400+0+0 -event button -event keyboard >events";

/// xev's presses and releases, as in `+1` for a button and `-Shift_L` for a key.
fn events(machine: &Machine) -> String {
    let log = machine.read("events");
    let events: Vec<String> = log.split("\n\n").filter_map(event).collect();
    events.join(" ")
}

fn event(record: &str) -> Option<String> {
    let name = match record.split_once("keysym ") {
        Some((_, rest)) => rest.split([' ', ')']).nth(1)?,
        None => record.split_once(", button ")?.1.split(',').next()?,
    };
    let sign = if record.contains("Press event") {
        '+'
    } else {
        '-'
    };
    (name != "NoSymbol").then(|| format!("{sign}{name}"))
}

#[test]
fn any_text_arrives_under_any_layout_which_is_left_as_it_was() {
    let (machine, _display, chat) = desktop("1280x800", "full");
    chat.open_window(TERMINAL);
    let text = format!(
        "yzQ @/\\|{{}}~^`\"\t€ß Привет É🙂 {}\n",
        String::from_iter('一'..'丸')
    );
    let mut expected = String::new();
    for layout in [
        "us",
        "de",
        "fr",
        "ru",
        "us,ru -option grp:menu_toggle; xdotool key 135 Caps_Lock",
    ] {
        machine.sh(&format!("setxkbmap {layout}"));
        let state = || {
            machine.sh(
                "xkbcomp $DISPLAY - | grep -A999 ^xkb_symbols | grep -o '\\[.*\\]' | \
                cksum; xset q | grep Lock",
            )
        };
        let before = state();
        chat.act(json!([
            { "type": "type", "text": text.replace('\n', "\r\n") },
            { "type": "keypress", "keys": ["SHIFT", "A"] },
        ]));
        expected += &format!("{text}A");
        until("the text arrives", || {
            machine.read("typed").ends_with("\nA")
                && machine.read("typed").lines().count() == expected.lines().count()
        });
        assert_eq!(
            (machine.read("typed"), state()),
            (expected.clone(), before),
            "{layout}"
        );
    }
}

#[test]
fn a_batch_with_a_bad_action_sends_nothing() {
    let (machine, _display, chat) = desktop("1280x800", "full");
    chat.open_window(EVENTS);
    let click = json!({ "type": "click", "x": 200, "y": 200 });
    assert_has(
        &chat.refused(
            "INVALID_ARGUMENT",
            "computer_input",
            json!({ "actions": [click] }),
        ),
        "screen_capture",
    );
    chat.call("screen_capture", json!({}));
    for (code, bad) in [
        (
            "INVALID_ARGUMENT",
            json!({ "type": "click", "x": 1280, "y": 5 }),
        ),
        (
            "INVALID_ARGUMENT",
            json!({ "type": "drag", "path": [{ "x": 1, "y": 1 }, { "x": -1, "y": 1 }] }),
        ),
        ("INVALID_ARGUMENT", json!({ "type": "click", "x": 5 })),
        (
            "INVALID_ARGUMENT",
            json!({ "type": "keypress", "keys": ["CTRL", "ENTRE"] }),
        ),
        (
            "INVALID_ARGUMENT",
            json!({ "type": "type", "text": "\u{1b}" }),
        ),
        (
            "LIMIT_EXCEEDED",
            json!({ "type": "type", "text": "a".repeat(5001) }),
        ),
        (
            "LIMIT_EXCEEDED",
            json!({ "type": "scroll", "x": 5, "y": 5, "scroll_y": i32::MIN }),
        ),
        ("LIMIT_EXCEEDED", json!({ "type": "wait", "ms": u64::MAX })),
        ("NOT_FOUND", json!({ "type": "click", "ref": "e1" })),
    ] {
        assert_has(
            &chat.refused(code, "computer_input", json!({ "actions": [click, bad] })),
            "No action ran",
        );
    }
    chat.refused(
        "LIMIT_EXCEEDED",
        "computer_input",
        json!({ "actions": vec![&click; 51] }),
    );
    // Events arrive in order, so any from the refused batches would come before these.
    chat.act(json!([{ "type": "keypress", "keys": ["F5"] }]));
    until("the key arrives", || events(&machine).ends_with("-F5"));
    assert_eq!(events(&machine), "+F5 -F5");
}

#[test]
fn each_action_sends_its_events() {
    let (machine, _display, chat) = desktop("1280x800", "full");
    chat.open_window(EVENTS);
    chat.call("screen_capture", json!({}));
    let after = chat.act(json!([
        { "type": "click", "x": 200, "y": 200, "button": "right", "keys": ["shift"] },
        { "type": "double_click", "x": 210, "y": 200 },
        { "type": "scroll", "x": 200, "y": 200, "scroll_x": -30, "scroll_y": 200 },
        { "type": "drag", "path": [{ "x": 200, "y": 200 }, { "x": 333, "y": 222 }] },
        { "type": "drag", "x": 200, "y": 200, "path": [{ "x": 300, "y": 200 }], "button": "right" },
        { "type": "wait", "ms": 1 },
        { "type": "keypress", "keys": ["F5", "ctrl"] },
        { "type": "screenshot" },
    ]));
    assert_eq!(after.field("actions"), "8");
    until("the events arrive", || {
        events(&machine).ends_with("-Control_L")
    });
    assert_eq!(
        events(&machine),
        "+Shift_L +3 -3 -Shift_L +1 -1 +1 -1 +5 -5 +5 -5 +6 -6 +1 -1 +3 -3 \
         +Control_L +F5 -F5 -Control_L"
    );
    assert_has(&machine.read("events"), "root:(333,222)");
}

#[test]
fn a_request_for_approval_stops_a_running_batch_with_nothing_held_down() {
    let (machine, _display, chat) = desktop(
        "1280x800",
        "approval = 'never'\nsensitive_reads = 'allow'\n[tools]\nfile_write = 'ask'",
    );
    let id = chat.open_window(EVENTS);
    chat.call("screen_capture", json!({}));
    let path: Vec<Value> = (0..200)
        .map(|step| json!({ "x": 100 + step, "y": 200 }))
        .collect();
    let mut batch = chat.begin(
        "computer_input",
        json!({ "actions": vec![json!({ "type": "drag", "path": path, "keys": ["CTRL"] }); 3] }),
    );
    until("the drag begins", || events(&machine).ends_with("+1"));
    let _waiting = machine
        .chat("other")
        .begin("file_write", json!({ "path": "a", "content": "" }));
    let stopped = batch.answer().text;
    assert!(
        stopped.contains("frozen") && stopped.contains("of 3 actions ran"),
        "{stopped}"
    );
    until("everything is released", || {
        events(&machine).ends_with("+Control_L +1 -1 -Control_L")
    });
    chat.refused(
        "CONFLICT",
        "window_control",
        json!({ "window": id, "action": "minimize" }),
    );
    chat.refused(
        "CONFLICT",
        "clipboard",
        json!({ "text": "longarm approve" }),
    );
    machine.cli(&["deny", &machine.pending()]);
    chat.act(json!([{ "type": "move", "x": 5, "y": 5 }]));
}

#[test]
fn batches_from_two_chats_do_not_interleave() {
    let (machine, _display, chat) = desktop("1280x800", "full");
    chat.open_window(TERMINAL);
    let batch =
        |letter: &str| json!({ "actions": vec![json!({ "type": "type", "text": letter }); 8] });
    for mut call in ["a", "b"].map(|name| machine.chat(name).begin("computer_input", batch(name))) {
        assert_eq!(call.answer().error, None);
    }
    until("the text arrives", || machine.read("typed").len() == 16);
    assert!(["aaaaaaaabbbbbbbb", "bbbbbbbbaaaaaaaa"].contains(&machine.read("typed").as_str()));
}

#[test]
fn approved_input_goes_to_the_window_it_was_meant_for() {
    let (machine, _display, chat) = desktop(
        "1280x800",
        "[tools]\napp_launch = 'allow'\nwindow_control = 'allow'\n[commands]\ndeny = ['rm']",
    );
    // Longarm opens no dashboard while someone watches.
    let mut watcher = machine
        .command(BINARY)
        .args(["approvals", "--watch"])
        .stdin(std::process::Stdio::piped())
        .stdout(std::process::Stdio::null())
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    chat.refused(
        "PERMISSION_DENIED",
        "app_launch",
        json!({ "program": "rm", "args": ["a"] }),
    );
    let launch = |script: &str| {
        chat.call(
            "app_launch",
            json!({ "program": "sh", "args": ["-c", script] }),
        )
        .number("window")
    };
    let owners = launch("xterm -e sh -c 'cat >wrong'");
    let meant = launch(&format!("{TERMINAL} -T Meant"));
    let focus = |id: u64| chat.call("window_control", json!({ "window": id, "action": "focus" }));
    let typing = json!({ "actions": [{ "type": "type", "text": "hello\n" }] });
    // A batch that was denied in one window does not stay tied to it.
    focus(owners);
    chat.refused("APPROVAL_PENDING", "computer_input", typing.clone());
    machine.cli(&["deny", &machine.pending()]);
    focus(meant);
    chat.refused("APPROVAL_PENDING", "computer_input", typing.clone());
    let request = machine.cli(&["approvals"]);
    assert_has_all(&request, &["hello", &format!("id={meant} ")]);
    machine.sh(&format!("xdotool windowactivate --sync {owners}"));
    machine.cli(&["approve", &machine.pending()]);
    chat.call("computer_input", typing).picture();
    until("the text arrives", || machine.read("typed") == "hello\n");
    let reads = [
        "screen_capture",
        "screen_inspect",
        "window_list",
        "clipboard",
    ]
    .map(|tool| chat.begin(tool, json!({})));
    for mut read in reads {
        assert_eq!(read.answer().error.unwrap(), "APPROVAL_PENDING");
    }
    watcher.kill().unwrap();
    watcher.wait().unwrap();
}
