//! The web tools and the browser, against a site on loopback.

use axum::body::{Body, Bytes};
use axum::routing::get;
use futures_util::stream;

use crate::support::site::{Site, pages};
use crate::support::*;
use crate::timing::*;

pub fn web() {
    let article = format!(
        "<title>Notes</title><article>{}</article>",
        "<p>A sentence of some length, in an article.".repeat(1000)
    );
    let counter =
        "<button onclick='count.textContent++'>Add</button><p>Count: <span id=count>0</span>";
    let rows: String = (0..2000)
        .map(|row| {
            format!("<tr><td>Row {row}.<td><a href=/{row}>Open</a><td><button>Edit</button>")
        })
        .collect();
    let gigabyte = async || {
        let megabyte = Ok::<_, String>(Bytes::from(vec![7; 1_000_000]));
        Body::from_stream(stream::iter(vec![megabyte; 1000]))
    };
    let table = format!("<table>{rows}</table>");
    let site = Site::serve(
        pages(&[
            ("/article", &article),
            ("/counter", counter),
            ("/table", &table),
        ])
        .route("/big", get(gigabyte)),
    );
    let mut machine = Machine::new().with_chromium();
    let chat = machine.start(OFFLINE);

    let fetch = repeat(30, |_| {
        assert_has(
            &chat
                .call("web_fetch", json!({ "url": site.at("/article") }))
                .body,
            "A sentence",
        )
    });
    assert!(!machine.has("../chrome.pid"));
    report(
        "Fetching a static page of 44 KB, with no browser",
        format!("{fetch:.0} ms"),
        "",
    );
    let before = machine.memory_mib("VmHWM");
    let saved = chat.call(
        "http_request",
        json!({ "url": site.at("/big"), "save_to": "big" }),
    );
    assert_eq!(saved.number("size"), 1_000_000_000);
    report(
        "Peak memory that a 1 GB download adds",
        format!("{:.1} MiB", machine.memory_mib("VmHWM") - before),
        "flat",
    );

    let act = |step: Value| chat.call("browser_act", json!({ "steps": [step] }));
    let page = act(json!({ "action": "open", "url": site.at("/counter") }));
    let (_, after_label) = page.body.split_once("\"Add\" [").unwrap();
    let (button, _) = after_label.split_once(']').unwrap();
    let click = repeat(40, |round| {
        assert_has(
            &act(json!({ "action": "click", "ref": button })).body,
            &format!("\"{}\"", round + 1),
        )
    });
    report(
        "A click with its snapshot",
        format!("{click:.0} ms"),
        "150 ms",
    );
    let size = act(json!({ "action": "open", "url": site.at("/table") }))
        .text
        .len();
    report(
        "The result for a page of 2,000 rows",
        format!("{size} bytes"),
        "16,000 bytes",
    );
    let find = repeat(5, |_| {
        assert_eq!(
            chat.call("browser_read", json!({ "find": "Row 1999." }))
                .number("matches"),
            1
        )
    });
    report("Finding its last row", format!("{find:.0} ms"), "");
}
