//! Real programs made with Qt, GTK 4 and LibreOffice.

use super::desktop;
use crate::support::display::Display;
use crate::support::*;

/// A program goes on drawing while its tree is read, so one part does not mean that all are there.
fn outline_with(chat: &Chat, parts: &[&str]) -> String {
    eventually(&format!("the outline has {parts:?}"), || {
        let outline = chat.attempt("screen_inspect", json!({})).body;
        let has_all = parts.iter().all(|part| outline.contains(part));
        has_all.then_some(outline)
    })
}

#[test]
fn qt_takes_letters_that_the_layout_lacks() {
    let (machine, _display, chat) = desktop("1280x800", "full");
    machine.write("note.txt", "");
    chat.open_window("featherpad note.txt");
    chat.element("note.txt");
    chat.act(json!([
        { "type": "type", "text": "café 界" },
        { "type": "keypress", "keys": ["ctrl", "s"] },
    ]));
    until("it is saved", || {
        machine.read("note.txt").trim() == "café 界"
    });
}

#[test]
fn gtk4_shows_its_controls_and_its_text() {
    let (machine, _display, chat) = desktop("1280x800", "full");
    machine.write("note.txt", "Hello");
    chat.open_window("gnome-text-editor note.txt");
    let outline = outline_with(&chat, &["value=\"Hello\"", "button \"Open\""]);
    assert!(!outline.contains("AdwGizmo"), "{outline}");
}

#[test]
fn gtk4_is_clicked_by_ref_and_gives_no_password() {
    let (machine, _display, chat) = desktop("1280x800", "full");
    machine.write("fields.py", include_str!("fields.py"));
    chat.open_window("/usr/bin/python3 fields.py >said");
    let outline = outline_with(&chat, &["In front", "password text", "value-withheld"]);
    assert!(
        !outline.contains("hunter") && !outline.contains("Behind"),
        "{outline}"
    );
    chat.act(json!([{ "type": "click", "ref": chat.element("button \"Send") }]));
    until("it is clicked", || machine.read("said") == "clicked\n");
}

#[test]
fn a_spreadsheet_gives_the_cells_in_view() {
    let (machine, _display, chat) = desktop("800x600", "full");
    let rows: Vec<String> = (1..=3000)
        .map(|row| format!("name{row},{row}.5\n"))
        .collect();
    machine.write("list.csv", rows.concat());
    let arguments = [
        "--calc",
        "--norestore",
        "--nologo",
        "--infilter=CSV:44,34,76",
        "list.csv",
    ];
    chat.call(
        "app_launch",
        json!({ "program": "soffice", "args": arguments }),
    );
    let parts = [
        "menu \"Insert\"",
        "rows in view",
        "table cell \"A5\" value=\"name5\" [",
        "\"B5\" value=\"5.5\"",
    ];
    let outline = outline_with(&chat, &parts);
    assert!(!outline.contains("table cell \"C5\""), "{outline}");
    assert!(!outline.contains("\"Print\" value="), "{outline}");
    assert_eq!(outline.matches("menu \"Insert\"").count(), 1, "{outline}");

    // Until the pointer has moved over it, LibreOffice places its cells too high.
    chat.act(json!([{ "type": "click", "ref": chat.element("table cell \"A5\"") }]));
    outline_with(&chat, &["text value=\"A5\""]);

    for item in ["menu \"View\"", "menu \"Freeze Cells\"", "Freeze First Row"] {
        chat.act(json!([{ "type": "click", "ref": chat.element(item) }]));
    }
    until("the frozen row is a table of its own", || {
        let outline = chat.attempt("screen_inspect", json!({})).body;
        outline.matches("rows in view").count() == 2
    });
    chat.act(json!([{ "type": "keypress", "keys": ["ctrl", "down"] }]));
    outline_with(&chat, &["table cell \"A3000\" value=\"name3000\""]);
    let outline = outline_with(&chat, &["table cell \"A1\" value=\"name1\""]);
    assert!(!outline.contains("\"name5\""), "{outline}");
}

#[test]
fn an_item_of_a_gtk4_menu_is_clicked_by_ref() {
    let (machine, _display, chat) = desktop("1280x800", "full");
    machine.write("menu.py", include_str!("menu.py"));
    chat.open_window("/usr/bin/python3 menu.py >said");
    chat.act(json!([{ "type": "click", "ref": chat.element("label \"Choose") }]));
    let item = chat.element("menu item \"Second");
    until("the menu is drawn", || {
        let windows = machine.sh("xdotool search --onlyvisible --class chooser");
        windows.lines().count() == 2
    });
    chat.act(json!([{ "type": "click", "ref": item }]));
    until("it is chosen", || machine.read("said") == "Second\n");
}

#[test]
fn a_button_with_only_an_icon_is_named_by_its_tooltip() {
    let (machine, _display, chat) = desktop("1280x800", "full");
    machine.write("note.txt", "");
    chat.open_window("featherpad note.txt");
    chat.element("note.txt");
    chat.act(json!([{ "type": "keypress", "keys": ["ctrl", "r"] }]));
    outline_with(&chat, &["button \"Replace all"]);
}

#[test]
fn a_busy_program_is_told_from_one_that_describes_nothing() {
    let mut machine = Machine::new();
    let _display = Display::start(&mut machine, "1280x800");
    let chat = machine.start("full");
    chat.open_window("sh -c 'echo $$ >pid; exec zenity --info'");
    chat.element("button \"OK\"");
    machine.sh("kill -STOP $(cat pid)");
    let answer = chat.attempt("screen_inspect", json!({}));
    machine.sh("kill -CONT $(cat pid)");
    assert_has(&answer.text, "too busy");
}
