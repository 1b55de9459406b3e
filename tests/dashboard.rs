//! The dashboard, in a real Chromium, and the commands that do the same from a terminal.

mod card;
mod changes;
mod chats;
mod commands;
mod page;
mod requests;
mod steadiness;
mod terminal;

use self::page::Page;
use crate::support::chrome::Tab;
use crate::support::dialect::await_file;
use crate::support::http::request;
use crate::support::*;

/// Gives the change's number.
fn write(chat: &Chat, path: &str, content: &str) -> u64 {
    let arguments = json!({ "path": path, "content": content });
    chat.call("file_write", arguments).number("change")
}

fn id_of(chat: &Chat) -> String {
    chat.call("system_info", json!({})).field("chat").to_owned()
}

/// All the text of the chat's next result.
fn next_result(chat: &Chat) -> String {
    chat.attempt("shell_list", json!({})).text
}

#[test]
fn the_owner_steers_by_keyboard_on_a_narrow_screen() {
    let mut machine = Machine::new();
    machine.write("file", "old\n");
    let chat = machine.start(BALANCED);
    let mut page = Page::open(&machine);
    page.resize(390);
    page.await_text("title", "No chats yet");

    let markup = "<img src=x onerror=\"document.title='hit'\">";
    let change = write(&chat, "file", markup);
    let wait = await_file("go");
    let command = format!("cat file; {wait}; echo live; sleep 300 # {markup}");
    let job = chat.background(&command, "img");
    page.await_text("timeline", markup);
    page.assert_fits(390);
    page.press("nav-running");
    page.press(&format!("job-{job}"));
    page.await_text("output", markup);
    machine.write("go", "");
    page.await_text("output", "live");
    page.assert_fits(390);

    page.press("back");
    page.press(&format!("change-{change}"));
    page.await_text("diff", &format!("+{markup}"));
    page.assert_fits(390);
    page.press(&format!("undo-{change}"));
    page.await_text(&format!("undo-{change}"), "Undone");
    assert_eq!(machine.read("file"), "old\n");

    let mut call = chat.begin(
        "shell_run",
        json!({ "command": "echo approved", "unsandboxed": true }),
    );
    // Where there is no sandbox to leave, this policy asks nothing.
    if cfg!(unix) {
        page.press("nav-requests");
        page.press(&format!("chat-{}", machine.pending()));
        page.await_text("report", "Approved request");
        page.assert_fits(390);
        page.press("nav-grants");
        page.press("revoke-1");
        page.await_text("report", "Ended grant 1");
    }
    assert_eq!(call.answer().done(0), "approved");

    page.press("nav-chats");
    page.press(&format!("open-{}", id_of(&chat)));
    page.type_into("message", "use staging");
    page.press("message");
    page.await_text("report", "next result");
    page.press("pause");
    page.await_text("state", "Paused");
    assert_has(&next_result(&chat), "use staging");
    assert_eq!(
        page.evaluate("[document.images.length, location.hash]"),
        json!([0, ""])
    );
    assert_eq!(page.complaints, [Value::Null; 0]);
}

#[test]
fn a_server_that_is_gone_does_not_look_healthy() {
    let (mut machine, chat) = Machine::started(BALANCED);
    write(&chat, "file", "text");
    let mut page = Page::open(&machine);
    page.type_into("message", "not yet sent");
    machine.kill();
    page.await_text("state", "Not answering");
    page.await_text("trouble", "how things stood");
    page.press("send");
    page.await_text("error", "does not answer");
    assert_eq!(page.evaluate("message.value"), "not yet sent");
}

#[cfg(unix)]
#[test]
fn a_server_that_hangs_does_not_look_healthy() {
    let (machine, _) = Machine::started(BALANCED);
    let mut page = Page::open(&machine);
    let signal = |name: &str| {
        let script = format!("kill -{name} {}", machine.pid());
        let status = machine.command("sh").args(["-c", &script]).status();
        assert!(status.unwrap().success());
    };
    signal("STOP");
    // The server must go on again even if the page is at fault, or the test would never end.
    let noticed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        page.press("pause");
        page.await_text("state", "Not answering");
    }));
    signal("CONT");
    assert!(noticed.is_ok());
    page.await_text("state", "Paused");
}

#[test]
fn an_idle_page_leaves_one_request_waiting() {
    let (machine, chat) = Machine::started(BALANCED);
    write(&chat, "file", "text");
    let mut page = Page::open(&machine);
    page.await_text("timeline", "Change 1");
    let answered = "performance.getEntriesByName(`${location.origin}/control`).length";
    page.pass_time();
    let before = page.evaluate(answered);
    page.pass_time();
    assert_eq!(page.evaluate(answered), before);
}

#[test]
fn the_page_allows_only_its_own_scripts() {
    let (machine, _) = Machine::started("balanced");
    let link = machine.cli(&["dashboard"]);
    let (page, _) = link.split_once('#').unwrap();
    assert_has(
        &request("GET", page, &[], "").headers,
        "content-security-policy: default-src 'none'; script-src 'self';",
    );
}

#[test]
fn a_link_works_once() {
    let (machine, _) = Machine::started("balanced");
    let link = machine.cli(&["dashboard"]);
    let (page, code) = link.split_once('#').unwrap();
    let with_code = |url: &str| {
        request(
            "POST",
            url,
            &[("Authorization", &format!("Bearer {code}"))],
            r#"{"order":"status"}"#,
        )
        .status
    };
    let control = page.replace("/dashboard", "/control");
    let session = format!("{page}/session");
    assert_eq!(
        [
            with_code(&control),
            with_code(&session),
            with_code(&session)
        ],
        [401, 200, 401]
    );
    Tab::open(&machine, &link).await_text("trouble", "Run `longarm dashboard`");
}
