//! Requests, the console, searches and long pages.

use axum::http::StatusCode;
use axum::routing::post;

use super::{act, find, opening, showing, start, step};
use crate::support::site::{Site, pages};
use crate::support::*;

#[test]
fn a_request_is_shown_whole_but_for_its_credentials() {
    let page = r#"<script>document.cookie = 'id=hunter2-cookie';
        fetch('/api', {
            method: 'POST',
            headers: { authorization: 'Bearer hunter2-token', 'x-shop': 'north' },
            body: JSON.stringify({ item: 'tea', password: 'hunter2' }),
        }).then((reply) => reply.text())</script>"#;
    let answer = (
        StatusCode::UNPROCESSABLE_ENTITY,
        "hunter2-token gave no quantity",
    );
    let site = Site::serve(pages(&[("/", page)]).route("/api", post(answer)));
    let (_machine, chat) = start();
    act(&chat, &[opening(&site.url)]);
    let shown = chat
        .call("browser_read", json!({ "view": "network", "find": "/api" }))
        .body;
    assert_has_all(
        &shown,
        &["422 POST", "> x-shop: north", "tea", "gave no quantity"],
    );
    assert!(!shown.contains("hunter2"), "{shown}");
}

#[test]
fn the_console_has_nested_values() {
    let (_machine, chat, _) =
        showing("<script>console.log('cart', { items: [{ name: 'tea' }] })</script>");
    let console = chat.call("browser_read", json!({ "view": "console" })).body;
    assert_has(&console, r#"cart {items: [{name: "tea"}]}"#);
}

#[test]
fn find_does_not_match_references() {
    let (_machine, chat, page) = showing("<button>Go</button>");
    let found = chat.call("browser_read", json!({ "find": find(&page, "Go") }));
    assert_eq!(found.number("matches"), 0);
}

#[test]
fn the_audit_log_has_no_password_from_a_url() {
    let site = Site::serve(pages(&[("/", "<p>In")]));
    let (machine, chat) = start();
    act(&chat, &[opening(&site.url.replace("//", "//ada:hunter2@"))]);
    let log = json!(machine.audit()).to_string();
    assert!(
        log.contains("open http") && !log.contains("hunter2"),
        "{log}"
    );
}

#[test]
fn a_long_page_that_changes_by_itself_is_read_afresh() {
    let rows = "<p><b>Row</b>".repeat(2000);
    let site = Site::serve(pages(&[("/", &format!("<input id=field>{rows}"))]));
    let (_machine, chat) = start();
    let later = step(
        "evaluate",
        "",
        "setTimeout(() => (field.value = 'changed'), 3000)",
    );
    act(&chat, &[opening(&site.url), later]);
    until("the new value shows", || {
        chat.call("browser_read", json!({ "find": "changed" }))
            .number("matches")
            == 1
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_long_page_takes_little_memory() {
    let row = |row| format!("<p><a href=/{row}>link {row}</a> text <button>b{row}</button></p>");
    let site = Site::serve(pages(&[("/", &(0..3000).map(row).collect::<String>())]));
    let (machine, chat) = start();
    let before = machine.memory_mib("VmHWM");
    assert_has(&act(&chat, &[opening(&site.url)]).body, "link 0");
    let added = machine.memory_mib("VmHWM") - before;
    assert!(added < 50.0, "{added} MiB");
}

#[cfg(target_os = "linux")]
#[test]
fn a_long_pages_memory_is_given_back() {
    let row = |row| format!("<p><a href=/{row}>link {row}</a> text <button>b{row}</button></p>");
    let long: String = (0..3000).map(row).collect();
    let site = Site::serve(pages(&[("/", "<p>Short"), ("/long", &long)]));
    let (machine, chat) = start();
    act(&chat, &[opening(&site.url)]);
    let before = machine.memory_mib("RssAnon");
    act(&chat, &[opening(&site.at("/long"))]);
    chat.call("browser_read", json!({ "view": "text" }));
    until("the memory is given back", || {
        act(&chat, &[opening(&site.url)]);
        machine.memory_mib("RssAnon") - before < 10.0
    });
}

#[test]
fn a_thrown_object_has_its_nested_values() {
    let (_machine, chat, _) = showing("<script>Promise.reject({ why: { code: 7 } })</script>");
    until("the whole object is logged", || {
        let console = chat.call("browser_read", json!({ "view": "console" })).body;
        console.contains("error: uncaught {why: {code: 7}}")
    });
}

#[test]
fn a_full_log_says_that_it_has_dropped_entries() {
    let (_machine, chat, _) = showing(
        "<script>for (let i = 0; i < 310; i++) { console.log(i); fetch('/?' + i) }</script>",
    );
    for (read, what) in [
        (json!({ "view": "console" }), "messages are kept."),
        (json!({ "view": "network" }), "requests are kept."),
        (
            json!({ "view": "network", "find": "absent" }),
            "requests are kept.",
        ),
    ] {
        until("the loss is told", || {
            chat.call("browser_read", read.clone()).body.contains(what)
        });
    }
}

#[test]
fn a_screenshot_says_when_its_element_is_cut_off() {
    let (_machine, chat, page) = showing(
        r#"<div style="height:50px;overflow:auto"><button style="height:200px">Boxed</button></div>
        <button style="height:2000px">Tall</button>"#,
    );
    for (label, is_cut_off) in [("Boxed", true), ("Tall", false)] {
        let read = json!({ "view": "screenshot", "ref": find(&page, label) });
        let shown = chat.call("browser_read", read).text;
        assert_eq!(shown.contains("cuts it off"), is_cut_off, "{shown}");
    }
}
