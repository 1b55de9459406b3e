//! The desktop tools, on a 1920×1080 display with two terminals full of text and a GTK window.

use crate::support::display::Display;
use crate::support::*;
use crate::timing::*;

pub fn desktop() {
    let mut machine = Machine::new();
    let _display = Display::start(&mut machine, "1920x1080");
    let chat = machine.start("full");
    machine.write("text", include_str!("../../src/desktop/input.rs"));
    for position in ["+0+0", "+1150+0"] {
        chat.open_window(&format!(
            "xterm -geometry 120x75{position} -e sh -c 'cat text -'"
        ));
    }
    chat.open_window(
        "zenity --text-info --filename text --checkbox Agreed --width 600 --height 700",
    );
    let checkbox = chat.element("check box");

    let capture = || chat.call("screen_capture", json!({}));
    let first = capture();
    assert_eq!(first.picture().dimensions(), (1600, 900));
    let time = repeat(40, |_| assert_eq!(capture().field("width"), "1600"));
    report("A capture at 1920×1080", format!("{time:.0} ms"), "80 ms");
    report(
        "Its size",
        format!("{} KB", first.image_bytes().len() / 1000),
        "300 KB",
    );
    let click = |aim: Value| {
        repeat(21, |_| {
            assert_eq!(chat.act(json!([aim])).field("width"), "1600")
        })
    };
    let by_pixel = click(json!({ "type": "click", "x": 800, "y": 450 }));
    report(
        "A click on the desktop, with its capture",
        format!("{by_pixel:.0} ms"),
        "250 ms",
    );
    report(
        "The same, by ref",
        format!(
            "{:.0} ms",
            click(json!({ "type": "click", "ref": checkbox }))
        ),
        "",
    );
    chat.element("\"Agreed\" checked");
    let before = machine.memory_mib("VmRSS");
    for _ in 0..1000 {
        capture();
    }
    report(
        "Memory that 1,000 more captures add",
        format!("{:.1} MiB", machine.memory_mib("VmRSS") - before),
        "flat",
    );
}
