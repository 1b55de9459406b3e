//! Nothing moves under the pointer, the focus or a selection.

use super::page::element;
use super::{Page, id_of, write};
use crate::support::*;

/// A page whose timeline is long enough to scroll, and ends with change 30.
fn busy_page() -> (Machine, Chat, Page) {
    let (machine, chat) = Machine::started(BALANCED);
    write_files(&chat, 0..30);
    let mut page = Page::open(&machine);
    page.middle_of("change-30");
    (machine, chat, page)
}

fn write_files(chat: &Chat, numbers: std::ops::Range<u32>) {
    for number in numbers {
        write(chat, &format!("file-{number}"), "text");
    }
}

/// Adds ten rows, and checks that the row of change 28 stays where it is.
#[track_caller]
fn assert_still(chat: &Chat, page: &mut Page) {
    let before = page.middle_of("change-28");
    write_files(chat, 30..40);
    page.await_text("timeline", "Change 40");
    page.pass_time();
    assert_eq!(page.middle_of("change-28"), before);
}

#[test]
fn a_timeline_stays_under_the_pointer_and_follows_once_it_leaves() {
    let (_machine, chat, mut page) = busy_page();
    page.hover("change-28");
    assert_still(&chat, &mut page);
    page.look_away();
    page.middle_of("change-40");
}

#[test]
fn a_focused_row_keeps_its_place_and_the_focus() {
    let (_machine, chat, mut page) = busy_page();
    page.evaluate(&format!("{}.focus()", element("change-28")));
    assert_still(&chat, &mut page);
    assert_eq!(page.evaluate("document.activeElement.id"), "change-28");
}

#[test]
fn a_selection_outlasts_new_rows() {
    let (_machine, chat, mut page) = busy_page();
    let row = element("change-28");
    page.evaluate(&format!("getSelection().selectAllChildren({row})"));
    assert_still(&chat, &mut page);
    let selected = page.evaluate("getSelection().toString()");
    assert_has(selected.as_str().unwrap(), "file-27");
}

#[cfg(unix)]
#[test]
fn a_selection_outlasts_new_output() {
    let (machine, chat) = Machine::started(BALANCED);
    let command = "while :; do seq 100; sleep 0.1; done";
    let job = chat.background(command, "100");
    let mut page = Page::open(&machine);
    page.click("nav-running");
    page.click(&format!("job-{job}"));
    page.await_true(
        "(text => (getSelection().setBaseAndExtent(text, 0, text, 5), true))
            (output.querySelector(':scope > div > pre').firstChild)",
    );
    let state = "[getSelection().toString(), output.scrollTop]";
    let before = page.evaluate(state);
    let length = page.text("output").len();
    page.await_true(&format!("output.textContent.length > {length} + 2000"));
    assert_eq!(page.evaluate(state), before);
}

#[test]
fn the_chats_keep_their_order_under_the_pointer() {
    let (machine, first) = Machine::started(BALANCED);
    let link = format!("open-{}", id_of(&first));
    write(&machine.chat("second"), "second.txt", "");
    let mut page = Page::open(&machine);
    let point = page.hover(&link);
    write(&machine.chat("third"), "third.txt", "");
    write(&first, "first.txt", "");
    page.await_text("chats", "first.txt");
    page.pass_time();
    assert_eq!(page.middle_of(&link), point);
    page.look_away();
    page.await_true("chats.firstChild.textContent.includes('first.txt')");
}
