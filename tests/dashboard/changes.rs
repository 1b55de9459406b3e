//! Diffs and undo.

use super::{Page, next_result, write};
use crate::support::*;

#[test]
fn a_long_diff_has_every_file_to_its_end() {
    let (machine, chat) = Machine::started(BALANCED);
    let mut lines = vec!["*** Add File: a-long.txt".to_owned()];
    lines.extend((0..5000).map(|number| format!("+line {number}")));
    for number in 0..230 {
        lines.push(format!("*** Add File: b-{number:03}.txt\n+small {number}"));
    }
    let lines: Vec<&str> = lines.iter().map(String::as_str).collect();
    let change = chat.call("apply_patch", patch(&lines)).number("change");

    let mut page = Page::open(&machine);
    page.click(&format!("change-{change}"));
    page.await_text("diff", "+line 4999");
    page.press("more-files");
    page.await_text("diff", "+small 229");
    assert_eq!(page.evaluate("diff.querySelectorAll('.file').length"), 231);
    let printed = machine.cli(&["diff", &change.to_string()]);
    assert_has_all(&printed, &["+line 4999", "+small 229"]);
}

#[test]
fn a_double_click_undoes_once_and_the_undo_is_marked() {
    let (machine, chat) = Machine::started(BALANCED);
    machine.write("file", "old\n");
    write(&chat, "file", "new\n");
    let mut page = Page::open(&machine);
    page.click("change-1");
    let point = page.click("undo-1");
    page.await_text("undo-1", "Undone");
    for count in [2, 1] {
        page.click_at(point, count);
    }
    page.click("back");
    page.await_text("change-2", "You undid change 1");
    page.await_text("change-1", "Undone");
    assert_eq!(machine.read("file"), "old\n");
    let audit = machine.audit();
    assert_eq!(
        audit.iter().filter(|line| line["tool"] == "undo").count(),
        1
    );
    assert_has(&next_result(&chat), "The owner undid change 1");
}

#[test]
fn undo_does_not_hit_a_change_that_has_just_arrived() {
    let (machine, chat) = Machine::started(BALANCED);
    write(&chat, "seen", "text");
    let mut page = Page::open(&machine);
    page.click("change-1");
    let point = page.hover("undo-1");
    write(&chat, "newer", "text");
    page.pass_time();
    page.click_at(point, 1);
    page.await_text("report", "Undid change 1");
    assert!(!machine.work.join("seen").exists());
    assert_eq!(machine.read("newer"), "text");
}

#[test]
fn undo_all_takes_back_only_what_was_seen_of_one_chat() {
    let (machine, chat) = Machine::started(BALANCED);
    write(&machine.chat("other"), "theirs", "kept");
    machine.write("file", "original\n");
    write(&chat, "file", "draft\n");
    write(&chat, "file", "final\n");
    let mut page = Page::open(&machine);
    page.click("tab-net");
    page.await_text("diff", "+final");
    let diff = page.text("diff");
    assert_has(&diff, "-original");
    assert!(
        !diff.contains("draft") && !diff.contains("theirs"),
        "{diff}"
    );

    write(&chat, "newer", "unseen\n");
    page.click("undo-all");
    page.click("confirm");
    page.await_text("error", "newer changes");
    assert_eq!(machine.read("file"), "final\n");

    page.click("reload");
    page.await_text("diff", "+unseen");
    page.click("undo-all");
    page.click("confirm");
    page.await_text("diff", "no change in effect");
    assert_eq!(machine.read("file"), "original\n");
    assert!(!machine.work.join("newer").exists());
    assert_eq!(machine.read("theirs"), "kept");
}
