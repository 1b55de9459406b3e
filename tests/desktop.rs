//! The desktop tools, on Xvfb with openbox, xterm, xev and GTK's zenity.

mod headless;
mod input;
mod programs;
mod toolkits;
mod wayland;

use crate::support::chat::Answer;
use crate::support::display::Display;
use crate::support::*;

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

#[test]
fn a_gtk_program_is_worked_by_ref() {
    let (machine, _display, chat) = desktop("1280x800", "full");
    chat.open_window("zenity --forms --add-entry=Name --add-password=Secret >answer");
    let name = chat.element("text ");
    let secret = chat.element("password");
    let ok = chat.element("button \"OK\"");
    chat.act(json!([
        { "type": "type", "ref": name, "text": "Zoë \"界\" 🙂" },
        { "type": "type", "ref": secret, "text": "hunter2" },
    ]));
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
        "sh -c '(until [ -e begun ]; do sleep 0.05; done; sleep 0.5) | zenity --progress; \
         echo $? >answer'",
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
fn coordinates_follow_the_latest_capture() {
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
fn each_display_has_its_own_offset() {
    let (machine, _display, chat) = desktop("2000x800", "full");
    machine.sh("xrandr --setmonitor A 1200/300x800/200+800+0 screen; \
        xrandr --setmonitor B 800/200x600/150+0+200 none");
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
fn a_wayland_session_is_named_as_the_cause() {
    let mut machine = Machine::new().with("WAYLAND_DISPLAY", "wayland-0");
    assert_has(
        &machine
            .start("balanced")
            .refused("UNAVAILABLE", "screen_capture", json!({})),
        "Wayland",
    );
}

#[test]
fn a_display_is_used_for_as_long_as_it_is_there() {
    let mut machine = Machine::new().with("WAYLAND_DISPLAY", "wayland-0");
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
