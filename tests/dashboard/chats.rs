//! Chats' names and timelines, and messages to them.

use super::{Page, id_of, next_result, write};
use crate::support::*;

#[test]
fn each_chat_has_its_own_name_and_timeline_after_a_restart() {
    let (mut machine, first) = Machine::started(BALANCED);
    let second = machine.chat("second");
    write(&first, "cart.ts", "one");
    let command = format!("echo '{}'", machine.work.join("kept").display());
    first.output(&command);
    write(&second, "theme.css", "two");
    let first_id = id_of(&first);
    machine.stop();
    machine.start(BALANCED);

    let mut page = Page::open(&machine);
    page.await_text("chats", "my work: theme.css");
    page.click(&format!("open-{first_id}"));
    page.await_text("title", "my work: cart.ts");
    page.await_text("timeline", "Done");
    let timeline = page.text("timeline");
    assert_has_all(&timeline, &["Change 1", &command]);
    assert!(!timeline.contains("theme.css"), "{timeline}");
}

#[test]
fn a_timeline_pages_back_to_its_first_call() {
    let (machine, chat) = Machine::started(BALANCED);
    for number in 0..130 {
        chat.attempt("file_read", json!({ "path": format!("file-{number}.txt") }));
    }
    let mut page = Page::open(&machine);
    page.await_text("timeline", "file-129.txt");
    assert!(!page.text("timeline").contains("file-0.txt"));
    for earliest in ["file-10.txt", "file-0.txt"] {
        page.press("earlier");
        page.await_text("timeline", earliest);
    }
    assert_eq!(page.evaluate("timeline.querySelectorAll('li').length"), 130);
}

#[test]
fn a_message_goes_to_the_open_chat_whichever_called_last() {
    let (machine, first) = Machine::started(BALANCED);
    write(&first, "first.txt", "");
    let mut page = Page::open(&machine);
    page.type_into("message", "use staging");
    let second = machine.chat("second");
    write(&second, "second.txt", "");
    page.await_text("chats", "second.txt");
    page.press("message");
    page.await_text("timeline", "You said");
    assert!(!next_result(&second).contains("use staging"));
    assert_has(&next_result(&first), "Message from the owner: use staging");
}

#[test]
fn a_refused_message_is_an_error_and_stays_in_its_box() {
    let (machine, chat) = Machine::started(BALANCED);
    write(&chat, "file", "");
    let mut page = Page::open(&machine);
    page.type_into("message", &"x".repeat(8001));
    page.press("message");
    page.await_text("error", "8000");
    assert_eq!(
        page.evaluate("[message.value.length, message.ariaInvalid, report.textContent]"),
        json!([8001, "true", ""])
    );
}

#[test]
fn the_latest_chats_differ_clearly_in_colour() {
    let (machine, _) = Machine::started(BALANCED);
    for name in ["one", "two", "three", "four"] {
        id_of(&machine.chat(name));
    }
    let mut page = Page::open(&machine);
    page.await_true("chats.children.length >= 4");
    let script = "[...chats.querySelectorAll('.dot')]
        .map((dot) => Number(dot.style.getPropertyValue('--hue')))
        .sort((one, other) => one - other)
        .every((hue, index, hues) => index === 0 || hue - hues[index - 1] > 30)";
    assert_eq!(page.evaluate(script), true);
}
