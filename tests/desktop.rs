//! The desktop tools, on Xvfb with openbox, xterm, xev and GTK's zenity.

use crate::support::chat::Answer;
use crate::support::display::Display;
use crate::support::*;

const TERMINAL: &str = "xterm -u8 -e sh -c 'stty -icanon; cat >typed'";
const EVENTS: &str = "stdbuf -oL xev -geometry 600x400+0+0 -event button -event keyboard >events";

fn desktop(size: &str, policy: &str) -> (Machine, Display, Chat) {
    let mut machine = Machine::new().with("LONGARM_MAX_WAIT_MS", "3000");
    let display = Display::start(&mut machine, size);
    let chat = machine.start(policy);
    (machine, display, chat)
}

/// The middle of what is pure red, as a model would find it.
fn red_spot(capture: &Answer) -> Option<(u32, u32)> {
    let picture = capture.picture();
    let red = picture
        .enumerate_pixels()
        .filter(|(.., pixel)| pixel[0] > 220 && pixel[1] < 40 && pixel[2] < 40);
    let (x, y, count) = red.fold((0, 0, 0), |sum, (x, y, _)| {
        (sum.0 + x, sum.1 + y, sum.2 + 1)
    });
    (count > 50).then(|| (x / count, y / count))
}

/// xev's presses and releases, as in `+1` for a button and `-Shift_L` for a key.
fn events(machine: &Machine) -> String {
    let event = |record: &str| {
        let name = record
            .split_once("keysym ")
            .map(|(_, rest)| rest.split([' ', ')']).nth(1));
        let name = name.unwrap_or_else(|| record.split_once(", button ")?.1.split(',').next())?;
        Some(format!(
            "{}{name}",
            if record.contains("Press event") {
                '+'
            } else {
                '-'
            }
        ))
        .filter(|_| name != "NoSymbol")
    };
    machine
        .read("events")
        .split("\n\n")
        .filter_map(event)
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn a_gtk_program_is_filled_in_and_clicked_by_ref() {
    let (machine, _display, chat) = desktop("1280x800", "full");
    chat.open_window("zenity --forms --add-entry=Name --add-password=Secret >answer");
    let (name, secret, ok) = (
        chat.element("text "),
        chat.element("password"),
        chat.element("button \"OK\""),
    );
    chat.act(json!([{ "type": "type", "ref": name, "text": "Zoë \"界\" 🙂" }, { "type": "type", "ref": secret, "text": "hunter2" }]));
    let outline = chat.call("screen_inspect", json!({})).body;
    assert!(
        !outline.contains("hunter2") && outline.contains(&format!("[{ok}]")),
        "{outline}"
    );
    assert_eq!(
        chat.call("screen_inspect", json!({ "find": "zoë" }))
            .field("matches"),
        "1",
        "{outline}"
    );
    let click = json!({ "actions": [{ "type": "click", "ref": ok }] });
    assert_has(
        &machine
            .chat("other")
            .refused("NOT_FOUND", "computer_input", click.clone()),
        "not a ref of this chat",
    );

    chat.open_window("xterm -geometry 200x55+0+0");
    chat.call("computer_input", click.clone());
    until("zenity answers", || machine.read("answer").ends_with('\n'));
    assert_eq!(machine.read("answer"), "Zoë \"界\" 🙂|hunter2\n");
    assert_has(&chat.refused("NOT_FOUND", "computer_input", click), "stale");
    assert!(!machine.cli(&["audit", "--json"]).contains("hunter2"));
}

#[test]
fn the_capture_after_a_key_waits_for_its_effect() {
    let (machine, _display, chat) = desktop("1280x800", "full");
    machine.write(
        "late",
        r"stty -echo; touch ready; read -r _; sleep 0.2; printf '\033[101m\033[2J'; read -r _",
    );
    chat.open_window("xterm -xrm '*color9: red' -e sh late");
    until("it reads", || machine.has("ready"));
    assert!(red_spot(&chat.act(json!([{ "type": "keypress", "keys": ["enter"] }]))).is_some());
}

#[test]
fn a_click_waits_for_what_an_earlier_action_enables() {
    let (machine, _display, chat) = desktop("1280x800", "full");
    chat.open_window(
        "sh -c '(until [ -e begun ]; do sleep 0.05; done; sleep 0.5) | zenity --progress; echo $? >answer'",
    );
    let click = json!({ "type": "click", "ref": chat.element("button \"OK\"") });
    assert_has(
        &chat.refused("CONFLICT", "computer_input", json!({ "actions": [click] })),
        "disabled",
    );
    machine.write("begun", "");
    chat.act(json!([{ "type": "keypress", "keys": ["shift"] }, click]));
    until("zenity answers", || {
        machine.has("answer") && machine.read("answer") == "0\n"
    });
}

#[test]
fn coordinates_follow_the_scale_and_crop_of_the_latest_capture() {
    let (machine, _display, chat) = desktop("3200x1800", "full");
    machine.write(
        "../home/.config/gtk-3.0/gtk.css",
        "button:last-child { background: #f00; color: #f00; }",
    );
    for subject in ["display", "window", "region"] {
        let id = chat.open_window(&format!("sh -c 'zenity --question; echo $? >{subject}'"));
        chat.call(
            "window_control",
            json!({ "window": id, "action": "set_bounds", "x": 2500, "y": 1400 }),
        );
        let (whole, (x, y)) = eventually("the button is drawn", || {
            let capture = chat.attempt("screen_capture", json!({}));
            let spot = capture.error.is_none().then(|| red_spot(&capture))??;
            Some((capture, spot))
        });
        assert_eq!(
            (whole.picture().dimensions(), whole.field("width")),
            ((1600, 900), "1600")
        );
        let capture = match subject {
            "window" => chat.call("screen_capture", json!({ "window": id })),
            "region" => chat.call(
                "screen_capture",
                json!({ "region": { "x": x - 150, "y": y - 60, "width": 200, "height": 100 } }),
            ),
            _ => whole,
        };
        assert!(subject != "region" || capture.picture().dimensions() == (400, 200));
        let (x, y) = red_spot(&capture).unwrap();
        chat.act(json!([{ "type": "click", "x": x, "y": y, "button": "left" }]));
        until("zenity answers", || {
            machine.has(subject) && machine.read(subject) == "0\n"
        });
    }
}

#[test]
fn each_display_is_captured_and_clicked_at_its_own_offset() {
    let (machine, _display, chat) = desktop("2000x800", "full");
    machine.sh("xrandr --setmonitor A 1200/300x800/200+800+0 screen; xrandr --setmonitor B 800/200x600/150+0+200 none");
    let second = chat.call("screen_capture", json!({ "display": 2 }));
    assert_eq!(
        second.picture().dimensions(),
        (800, 600),
        "{}",
        chat.call("window_list", json!({})).text
    );
    chat.act(json!([{ "type": "move", "x": 10, "y": 20 }]));
    assert_has(&machine.sh("xdotool getmouselocation"), "x:10 y:220 ");
    chat.call("screen_capture", json!({ "display": "all" }));
    let gap = json!({ "actions": [{ "type": "move", "x": 5, "y": 5 }] });
    assert_has(
        &chat.refused("INVALID_ARGUMENT", "computer_input", gap),
        "gap",
    );
    chat.refused("NOT_FOUND", "screen_capture", json!({ "display": "3" }));
    machine.sh("xrandr --delmonitor B");
    chat.refused(
        "CONFLICT",
        "computer_input",
        json!({ "actions": [{ "type": "move", "x": 1000, "y": 5 }] }),
    );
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
            machine.sh("xkbcomp $DISPLAY - | grep -A999 ^xkb_symbols | grep -o '\\[.*\\]' | cksum; xset q | grep Lock")
        };
        let before = state();
        chat.act(json!([{ "type": "type", "text": text.replace('\n', "\r\n") }, { "type": "keypress", "keys": ["SHIFT", "A"] }]));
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
fn each_action_sends_its_events_and_a_bad_batch_sends_none() {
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
    let after = chat.act(json!([
        { "type": "click", "x": 200, "y": 200, "button": "right", "keys": ["shift"] },
        { "type": "double_click", "x": 210, "y": 200 },
        { "type": "scroll", "x": 200, "y": 200, "scroll_x": -30, "scroll_y": 200 },
        { "type": "drag", "path": [{ "x": 200, "y": 200 }, { "x": 333, "y": 222 }] },
        { "type": "wait", "ms": 1 },
        { "type": "keypress", "keys": ["F5", "ctrl"] },
        { "type": "screenshot" },
    ]));
    assert_eq!(after.field("actions"), "7");
    until("the events arrive", || {
        events(&machine).ends_with("-Control_L")
    });
    assert_eq!(
        events(&machine),
        "+Shift_L +3 -3 -Shift_L +1 -1 +1 -1 +5 -5 +5 -5 +6 -6 +1 -1 +Control_L +F5 -F5 -Control_L"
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
    let (owners, meant) = (
        launch("xterm -e sh -c 'cat >wrong'"),
        launch(&format!("{TERMINAL} -T Meant")),
    );
    chat.call(
        "window_control",
        json!({ "window": meant, "action": "focus" }),
    );
    let typing = json!({ "actions": [{ "type": "type", "text": "hello\n" }] });
    chat.refused("APPROVAL_PENDING", "computer_input", typing.clone());
    assert_has(&machine.cli(&["approvals"]), "hello");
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

#[test]
fn window_orders_report_what_came_of_them() {
    let (machine, _display, chat) = desktop("1280x800", "full");
    let id = chat.open_window("zenity --text-info --title \"$(printf 'a\"b\\nid=7')\"");
    let order = |action: &str| json!({ "window": id, "action": action });
    assert_has(
        &chat.call("window_list", json!({})).body,
        r#"title="a\"b\nid=7" app="Zenity" pid="#,
    );
    assert_eq!(
        chat.call("window_control", order("maximize"))
            .field("state"),
        "maximized"
    );
    let bounds = json!({ "window": id, "action": "set_bounds", "x": 40, "y": 50, "width": 600, "height": 500 });
    assert_has(
        &chat.call("window_control", bounds).body,
        "x=40 y=50 width=600 height=500 state=normal",
    );
    assert_eq!(
        chat.call("window_control", order("minimize"))
            .field("state"),
        "minimized"
    );
    assert_has(
        &chat.refused("CONFLICT", "screen_capture", json!({ "window": id })),
        "minimized",
    );
    assert_eq!(
        chat.call("window_control", order("restore")).field("state"),
        "normal"
    );
    assert_eq!(
        chat.call("screen_capture", json!({ "window": id }))
            .picture()
            .dimensions(),
        (600, 500)
    );
    assert_eq!(
        chat.call("window_control", order("quit_app"))
            .field("state"),
        "closed"
    );
    chat.refused("NOT_FOUND", "window_control", order("focus"));
    chat.refused(
        "NOT_FOUND",
        "computer_input",
        json!({ "actions": [{ "type": "click", "x": 5, "y": 5 }] }),
    );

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
fn a_launch_has_a_clean_environment_and_reports_its_outcome() {
    let mut machine = Machine::new().with("SOME_TOKEN", "x");
    let _display = Display::start(&mut machine, "1280x800");
    machine.write(
        "../home/.config/google-chrome/Local State",
        r#"{"profile":{"info_cache":{"Profile 2":{"name":"Work"}}}}"#,
    );
    let browser = machine.write("browser", "#!/bin/sh\necho \"$@\" >opened\n");
    machine.sh("chmod +x browser");
    machine
        .env
        .insert("LONGARM_CHROME".into(), browser.display().to_string());
    let chat = machine.start("approval = 'never'\nsensitive_reads = 'deny'\nnetwork = false");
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

#[test]
fn a_display_that_comes_and_goes_is_picked_up() {
    let mut machine = Machine::new().with("WAYLAND_DISPLAY", "wayland-0");
    assert_has(
        &machine
            .start("balanced")
            .refused("UNAVAILABLE", "screen_capture", json!({})),
        "Wayland",
    );
    machine.stop();
    // Far above the numbers that the other tests are given.
    machine.env.insert(
        "DISPLAY".into(),
        format!(":{}", 1000 + std::process::id() % 30_000),
    );
    let chat = machine.start("full");
    for size in ["640x480", "800x600"] {
        chat.refused("UNAVAILABLE", "window_list", json!({}));
        assert_has(
            &chat.call("system_info", json!({})).body,
            "desktop: unavailable",
        );
        let _display = Display::bare(&mut machine, size);
        assert_has(
            &chat.call("system_info", json!({})).body,
            &format!("desktop: {}", size.replace('x', "×")),
        );
        chat.call("clipboard", json!({ "text": size }));
        assert_eq!(chat.call("clipboard", json!({})).body, size);
        let id = chat.open_window("xterm -bw 0 -bg black -fg black -cr black");
        assert_has(
            &chat.refused("UNAVAILABLE", "screen_capture", json!({ "window": id })),
            "blank",
        );
    }
}
