//! Approval cards, grants and the consent page.

use super::Page;
use super::page::element;
use crate::support::oauth::Client;
use crate::support::site::{Site, pages};
use crate::support::*;

const ASKING: &str = "approval = 'always'";

#[test]
fn a_card_shows_all_of_a_command_above_its_buttons() {
    let (machine, chat) = Machine::started(ASKING);
    let command = format!("echo {}{}echo the-end", "w".repeat(900), "\n".repeat(80));
    let _call = chat.begin("shell_run", json!({ "command": command }));
    let id = machine.pending();
    let mut page = Page::open(&machine);
    page.resize(390);
    page.await_text("approvals", "81 lines");
    assert_has(&page.text("approvals"), &command);
    let script = format!(
        "(text => [
            text.scrollHeight - text.clientHeight,
            text.scrollWidth - text.clientWidth,
            text.getBoundingClientRect().bottom < {}.getBoundingClientRect().top,
        ])(approvals.querySelector('pre'))",
        element(&format!("once-{id}"))
    );
    assert_eq!(page.evaluate(&script), json!([0, 0, true]));
}

#[test]
fn a_card_names_its_one_file_once() {
    let (machine, chat) = Machine::started(ASKING);
    let _call = chat.begin(
        "file_write",
        json!({ "path": "only.txt", "content": "text\n" }),
    );
    let mut page = Page::open(&machine);
    page.await_text("approvals", "+text");
    assert_eq!(page.text("approvals").matches("only.txt (+1").count(), 1);
}

#[cfg(unix)]
#[test]
fn a_card_says_what_a_standing_approval_would_cover() {
    let (machine, chat) = Machine::started("balanced");
    let arguments = json!({ "command": "echo hello", "unsandboxed": true });
    let _call = chat.begin("shell_run", arguments);
    let mut page = Page::open(&machine);
    page.await_text("approvals", "as your whole account, for this chat");
    let always = format!(
        "for every chat that works in or below {}",
        machine.work.display()
    );
    assert_has(&page.text("approvals"), &always);
}

#[test]
fn a_link_leads_to_its_request_or_says_that_it_is_gone() {
    let (machine, chat) = Machine::started(ASKING);
    let mut page = Page::open(&machine);
    page.resize(390);
    let _call = chat.begin("shell_run", json!({ "command": "echo hello" }));
    let id = machine.pending();
    page.evaluate(&format!("location.hash = 'request-{id}'"));
    page.click(&format!("deny-{id}"));
    page.await_text("report", "Denied");
    page.evaluate("location.hash = 'request-1'");
    page.await_text("error", "no longer waits");
}

#[test]
fn a_double_click_answers_one_request() {
    let (machine, chat) = Machine::started(ASKING);
    let mut first = chat.begin("shell_run", json!({ "command": "echo first" }));
    let id = machine.pending();
    let other = machine.chat("other");
    let _second = other.begin("shell_run", json!({ "command": "echo second" }));
    let mut page = Page::open(&machine);
    page.await_text("approvals", "echo second");
    let point = page.click(&format!("once-{id}"));
    assert_eq!(first.answer().done(0), "first");
    page.click_at(point, 2);
    page.pass_time();
    page.click_at(point, 1);

    page.look_away();
    page.await_true("approvals.children.length === 1");
    assert_eq!(machine.requests().len(), 1);
}

#[test]
fn a_double_click_revokes_one_grant() {
    let (machine, _) = Machine::started("balanced");
    for name in ["one", "two"] {
        let folder = machine.outside.join(name);
        std::fs::create_dir(&folder).unwrap();
        machine.cli(&["allow", folder.to_str().unwrap()]);
    }
    let mut page = Page::open(&machine);
    page.click("nav-grants");
    let point = page.click("revoke-1");
    page.await_text("revoke-1", "Ended");
    page.click_at(point, 2);
    page.pass_time();
    page.click_at(point, 1);

    page.look_away();
    page.await_true("grants.children.length === 1");
    assert_has(&machine.cli(&["grants"]), "two");
}

#[test]
fn a_double_click_on_the_consent_page_connects() {
    let mut machine = Machine::new().with_signing_key();
    machine.start("full");
    let site = Site::serve(pages(&[("/back", "<p id=done>Connected")]));
    let back = site.at("/back");
    let metadata = json!({ "client_name": "Tester", "redirect_uris": [back] });
    let client = Client::register(&machine.remote_base(), metadata);
    let mut page = Page::other(&machine, &client.page_url(&[("redirect_uri", &back)]));
    page.type_into("code", &machine.cli(&["pair"]));
    // The second click comes after the server has taken the code, and before its answer is shown.
    let slow = json!({
        "offline": false, "latency": 1000, "downloadThroughput": -1, "uploadThroughput": -1,
    });
    page.send("Network.enable", json!({}));
    page.send("Network.emulateNetworkConditions", slow);
    page.evaluate("allow.click(), setTimeout(() => allow.click(), 500)");
    page.await_text("done", "Connected");
    assert_eq!(machine.cli(&["grants"]).lines().count(), 1);
}

#[test]
fn an_error_does_not_follow_the_owner_to_another_place() {
    let (machine, _) = Machine::started(ASKING);
    let mut page = Page::open(&machine);
    page.resize(390);
    page.evaluate("location.hash = 'request-1'");
    page.await_text("error", "no longer waits");
    page.click("nav-chats");
    page.await_true(&format!("{}.hidden", element("error")));
}
