//! `web_fetch`: finding the way in a page, and the way to it.

use axum::Router;

use super::without_a_browser;
use crate::support::site::{Site, pages};
use crate::support::*;

fn long_page() -> Site {
    let filler = "<p>Some other part of a long page.</p>".repeat(1000);
    let html = format!(
        "<nav><a href=/about>Menu</a></nav>\
         <main>{filler}<h2 id=split>split_once</h2><p>Gives two parts.</p>{filler}</main>"
    );
    let moved = "<meta http-equiv=refresh content='0; url=/'>";
    Site::serve(pages(&[("/", &html), ("/old", moved)]))
}

#[test]
fn a_fragment_starts_at_its_section_after_a_refresh() {
    let site = long_page();
    let (_machine, chat) = without_a_browser();
    let page = chat.call("web_fetch", json!({ "url": site.at("/old#split") }));
    assert!(page.body.starts_with("## split"), "{}", page.text);
    assert_eq!(page.field("url"), site.at("/#split"));
}

#[test]
fn a_missing_section_is_named() {
    let site = long_page();
    let (_machine, chat) = without_a_browser();
    let page = chat.call("web_fetch", json!({ "url": site.at("/#gone") }));
    assert_has(&page.text, "no #gone");
}

#[test]
fn find_gives_a_passage_with_its_offset() {
    let site = long_page();
    let (_machine, chat) = without_a_browser();
    let found = chat.call(
        "web_fetch",
        json!({ "url": site.url, "find": "Split_once" }),
    );
    assert_eq!(found.number("matches"), 1);
    assert_has_all(&found.body, &["[offset=", "Gives two parts."]);
}

#[test]
fn what_was_left_out_can_be_had() {
    let site = long_page();
    let (_machine, chat) = without_a_browser();
    let page = chat.call("web_fetch", json!({ "url": site.url }));
    assert_has(&page.text, "format=full");
    let whole = chat.call("web_fetch", json!({ "url": site.url, "format": "full" }));
    assert_has(&whole.body, "[Menu]");
}

#[test]
fn a_refresh_is_judged_as_a_redirect_is() {
    let (machine, chat) = without_a_browser();
    let refresh = |url: &str| format!("<meta http-equiv=refresh content='0;url={url}'>");
    let own_port = format!("http://127.0.0.1:{}/healthz", machine.port);
    let site = Site::serve(pages(&[
        ("/own", &refresh(&own_port)),
        ("/ping", &refresh("/pong")),
        ("/pong", &refresh("/ping")),
    ]));
    for (code, path) in [("PERMISSION_DENIED", "/own"), ("FAILED", "/ping")] {
        chat.refused(code, "web_fetch", json!({ "url": site.at(path) }));
    }
}

#[test]
fn a_name_that_only_the_proxy_knows_is_judged_by_its_form() {
    let proxy = Site::serve(Router::new().fallback(async || "by proxy"));
    let mut machine = Machine::new()
        .with("HTTP_PROXY", &proxy.url)
        .with("LONGARM_MAX_WAIT_MS", "3000");
    let chat = machine.start(BALANCED);
    // A label of over 63 bytes fails its lookup before any name server is asked.
    let host = format!("{}.test", "a".repeat(64));
    let page = chat.call("web_fetch", json!({ "url": format!("http://{host}/") }));
    assert_eq!(page.body, "by proxy");
    let private = json!({ "url": format!("http://{host}:81/") });
    chat.refused("APPROVAL_PENDING", "web_fetch", private);
}
