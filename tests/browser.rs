//! `browser_act` and `browser_read`, with real Chromium.

mod lifetime;
mod mouse;
mod policy;
mod reading;
mod typing;

use axum::routing::get;

use crate::support::chat::Answer;
use crate::support::site::{Site, pages};
use crate::support::*;

fn start() -> (Machine, Chat) {
    let mut machine = Machine::new().with_chromium();
    let chat = machine.start(OFFLINE);
    (machine, chat)
}

fn step(action: &str, reference: &str, text: &str) -> Value {
    json!({ "action": action, "ref": reference, "text": text })
}

fn opening(url: &str) -> Value {
    json!({ "action": "open", "url": url })
}

#[track_caller]
fn act(chat: &Chat, steps: &[Value]) -> Answer {
    chat.call("browser_act", json!({ "steps": steps }))
}

/// The reference on the line that holds `label`.
#[track_caller]
fn find(page: &Answer, label: &str) -> String {
    let line = page
        .text
        .lines()
        .find(|line| line.contains(label))
        .unwrap_or_else(|| panic!("no {label} in {}", page.text));
    line.rsplit_once('[')
        .unwrap()
        .1
        .trim_end_matches(']')
        .to_owned()
}

#[track_caller]
fn click(page: &Answer, label: &str) -> Value {
    step("click", &find(page, label), "")
}

/// A browser that shows `html`, with the result of opening it.
fn showing(html: &str) -> (Machine, Chat, Answer) {
    let site = Site::serve(pages(&[("/", &format!("<!doctype html>{html}"))]));
    let (machine, chat) = start();
    let page = act(&chat, &[opening(&site.url)]);
    (machine, chat, page)
}

#[test]
fn a_form_takes_two_calls() {
    let form = r#"<form action=/sent><label>Name <input name=name value=old></label>
        <input type=date name=day aria-label=Day>
        <label><input type=checkbox name=agree style="opacity:0;width:0;height:0"> Agree</label>
        <select name=colour aria-label=Colour><option>Red<option value=g>Green</select></form>
        <button form=none disabled>Off</button>
        <script>
            const send = Object.assign(document.createElement('button'), { textContent: 'Send' });
            document.forms[0].append(send)
        </script>"#;
    let site = Site::serve(pages(&[("/", form), ("/sent", "<h1>Thanks</h1>")]));
    let (_machine, chat) = start();
    let page = act(&chat, &[opening(&site.url)]);
    assert_has(
        &chat.refused(
            "CONFLICT",
            "browser_act",
            json!({ "steps": [click(&page, "Off")] }),
        ),
        "disabled",
    );
    let wrong = step("select", &find(&page, "Colour"), "Blue");
    assert_has(
        &chat.refused("CONFLICT", "browser_act", json!({ "steps": [wrong] })),
        r#"["Red","Green"]"#,
    );
    let name = find(&page, r#"textbox "Name" value="old""#);
    let sent = act(
        &chat,
        &[
            step("type", &name, "Zoë"),
            step("type", &find(&page, "Day"), "2030-01-02"),
            click(&page, "Agree"),
            step("select", &find(&page, "Colour"), "Green"),
            step("press", &name, "Enter"),
        ],
    );
    assert_eq!(
        sent.field("url"),
        site.at("/sent?name=Zo%C3%AB&day=2030-01-02&agree=on&colour=g")
    );
    assert_has(&sent.body, r#"heading "Thanks""#);
}

#[test]
fn history_is_walked_both_ways() {
    let site = Site::serve(pages(&[
        ("/", "<a href=/next>Onward</a>"),
        ("/next", "<h1>Thanks</h1>"),
    ]));
    let (_machine, chat) = start();
    let page = act(&chat, &[opening(&site.url)]);
    act(&chat, &[click(&page, "Onward")]);
    assert_has(&act(&chat, &[json!({ "action": "back" })]).body, "Onward");
    let steps = [
        json!({ "action": "forward" }),
        json!({ "action": "reload" }),
    ];
    assert_has(&act(&chat, &steps).body, "Thanks");
}

#[test]
fn a_screenshot_is_a_jpeg() {
    let site = Site::serve(pages(&[("/", "<h1>Loaded</h1>")]));
    let (_machine, chat) = start();
    act(&chat, &[opening(&site.url)]);
    let screenshot = chat.call("browser_read", json!({ "view": "screenshot" }));
    assert_eq!(screenshot.raw["content"][1]["mimeType"], "image/jpeg");
}

#[test]
fn references_reach_past_the_top_document() {
    let button =
        |name: &str| format!("<button onclick=\"this.after('pressed {name}')\">{name}</button>");
    let inner = Site::serve(pages(&[(
        "/",
        &format!(
            "<div style='height:2000px'></div><input aria-label=Card>{}",
            button("Far")
        ),
    )]));
    let page = format!(
        "<div id=host></div>\
         <script>host.attachShadow({{ mode: 'closed' }}).innerHTML = `{}`</script>\
         <iframe src=/near></iframe><div style='height:1500px'></div>\
         <iframe src={} style='margin:40px;border:20px solid'></iframe>",
        button("Shade"),
        inner.url.replace("127.0.0.1", "localhost")
    );
    let site = Site::serve(pages(&[("/", &page), ("/near", &button("Near"))]));
    let (_machine, chat) = start();
    let page = act(&chat, &[opening(&site.url)]);
    let after = act(
        &chat,
        &[
            click(&page, "Shade"),
            click(&page, "Far"),
            step("type", &find(&page, "Card"), "42"),
            click(&page, "Near"),
        ],
    );
    assert_has_all(
        &after.body,
        &[
            "pressed Shade",
            "pressed Near",
            "pressed Far",
            r#""Card" value="42""#,
        ],
    );
    assert_has(
        &chat.call("browser_read", json!({ "view": "text" })).body,
        "pressed Far",
    );
}

#[test]
fn a_stale_or_covered_element_is_never_clicked() {
    let page = "<body onclick=\"fetch('/clicked')\">\
        <button id=a>Keep a</button><button id=b>Keep b</button><button>Under</button>";
    let site = Site::serve(pages(&[("/", page), ("/clicked", "")]));
    let (_machine, chat) = start();
    let page = act(&chat, &[opening(&site.url)]);
    let change = "a.textContent = 'Delete a'; b.replaceWith(b.cloneNode(true));
        const banner = '<div style=\"position:fixed;inset:0\">Cookies?</div>';
        document.body.insertAdjacentHTML('beforeend', banner)";
    let failed = chat.refused(
        "NOT_FOUND",
        "browser_act",
        json!({ "steps": [step("evaluate", "", change), click(&page, "Keep a")] }),
    );
    assert_has_all(&failed, &["step 2", "stale", "Delete a"]);
    chat.refused(
        "NOT_FOUND",
        "browser_act",
        json!({ "steps": [click(&page, "Keep b")] }),
    );
    assert_has(
        &chat.refused(
            "CONFLICT",
            "browser_act",
            json!({ "steps": [click(&page, "Under")] }),
        ),
        "Cookies?",
    );
    chat.refused(
        "NOT_FOUND",
        "browser_act",
        json!({ "steps": [opening(&site.url), click(&page, "Under")] }),
    );
    assert_eq!(site.hits("/clicked"), 0);
}

#[test]
fn a_batch_with_a_bad_step_runs_none() {
    let site = Site::serve(pages(&[("/clicked", "")]));
    let (_machine, chat) = start();
    let unchecked = chat.refused(
        "INVALID_ARGUMENT",
        "browser_act",
        json!({ "steps": [opening(&site.at("/clicked")), step("press", "", "Entr")] }),
    );
    assert_has(&unchecked, "mean `Enter`");
    assert_eq!(site.hits("/clicked"), 0);
}

/// A page whose content comes on hovering, from a request, and after a delay and an error.
fn lively_site() -> Site {
    let page = r#"<style>#menu b { display: none } #menu:hover b { display: block }</style>
        <div id=menu>Menu<b>Secret</b></div>
        <button onclick="fetch('/data').then((reply) => reply.text())
            .then((text) => this.after(text))">Load</button>
        <button onclick="console.warn('careful', { n: 1 });
            setTimeout(() => this.after('At last'), 700); missing()">Later</button>
        <div style="height:5000px"></div>"#;
    Site::serve(pages(&[("/", page), ("/data", "Fetched")]))
}

#[test]
fn a_result_shows_what_its_steps_brought_about() {
    let site = lively_site();
    let (_machine, chat) = start();
    let page = act(&chat, &[opening(&site.url)]);
    assert_has(
        &act(&chat, &[step("hover", &find(&page, "Menu"), "")]).body,
        "Secret",
    );
    assert_has(&act(&chat, &[click(&page, "Load")]).body, "Fetched");
    let waited = act(&chat, &[click(&page, "Later"), step("wait", "", "at last")]);
    assert_has(&waited.body, "At last");
    chat.refused(
        "TIMEOUT",
        "browser_act",
        json!({ "steps": [{ "action": "wait", "text": "never", "ms": 50 }] }),
    );
    assert_has(
        &act(
            &chat,
            &[
                step("scroll", "", "down"),
                step("evaluate", "", "() => scrollY > 0"),
            ],
        )
        .body,
        "evaluate gave true",
    );
}

#[test]
fn the_logs_show_what_a_page_did() {
    let site = lively_site();
    let (_machine, chat) = start();
    let page = act(&chat, &[opening(&site.url)]);
    act(&chat, &[click(&page, "Load")]);
    let waited = act(&chat, &[click(&page, "Later"), step("wait", "", "at last")]);
    assert_eq!(waited.number("console_errors"), 1);
    assert_has(
        &waited.body,
        "console error: uncaught ReferenceError: missing is not defined at ",
    );
    let console = chat.call("browser_read", json!({ "view": "console" })).body;
    assert_has_all(
        &console,
        &["warning: careful {n: 1}", "missing is not defined"],
    );
    assert_has(
        &chat.call("browser_read", json!({ "view": "network" })).body,
        &format!("200 GET {} fetch", site.at("/data")),
    );
}

#[test]
fn a_module_that_fails_after_a_wait_says_why() {
    let script = "await (await fetch('/absent')).json()";
    let module = get(([("content-type", "text/javascript")], script));
    let site = Site::serve(
        pages(&[("/", "<script type=module src=app.js></script>")]).route("/app.js", module),
    );
    let (_machine, chat) = start();
    act(&chat, &[opening(&site.url)]);
    until("the cause is logged", || {
        chat.call("browser_read", json!({ "view": "console" }))
            .body
            .contains("SyntaxError")
    });
}

#[test]
fn every_tab_belongs_to_the_chat_that_opened_it() {
    let home = "<a href=/popup target=_blank>Link</a>\
        <button onclick=\"window.open('/popup')\">Script</button>";
    let site = Site::serve(pages(&[
        ("/", home),
        ("/popup", "<button onclick=\"window.close()\">Done</button>"),
    ]));
    let (machine, chat) = start();
    let page = act(&chat, &[opening(&site.url)]);
    for opener in ["Link", "Script"] {
        let popup = act(&chat, &[click(&page, opener)]);
        assert_ne!(popup.number("tab"), page.number("tab"));
        assert_eq!(
            act(&chat, &[click(&popup, "Done")]).number("tab"),
            page.number("tab")
        );
    }
    let other = machine.chat("other");
    other.refused(
        "NOT_FOUND",
        "browser_read",
        json!({ "tab": page.number("tab") }),
    );
    other.refused(
        "NOT_FOUND",
        "browser_act",
        json!({ "steps": [opening(&site.url), click(&page, "Link")] }),
    );
    assert_has(
        &chat.refused(
            "LIMIT_EXCEEDED",
            "browser_act",
            json!({ "steps": vec![json!({ "action": "new_tab" }); 8] }),
        ),
        "step 8",
    );
    chat.call(
        "browser_act",
        json!({ "tab": page.number("tab"), "steps": [{ "action": "close_tab" }] }),
    );
    let count = |chat: &Chat| {
        chat.call("browser_read", json!({ "view": "tabs" }))
            .number("tabs")
    };
    assert_eq!((count(&chat), count(&other)), (7, 1));
}

#[test]
fn a_popup_that_closes_leads_back_to_its_opener() {
    let site = Site::serve(pages(&[
        (
            "/",
            r#"<button onclick="window.open('/popup')">Add</button>"#,
        ),
        ("/popup", "<p>Form"),
    ]));
    let (_machine, chat) = start();
    let page = act(&chat, &[opening(&site.url)]);
    let popup = act(&chat, &[click(&page, "Add")]);
    act(&chat, &[json!({ "action": "new_tab" })]);
    let closing = json!({ "tab": popup.number("tab"), "steps": [{ "action": "close_tab" }] });
    let after = chat.call("browser_act", closing);
    assert_eq!(after.number("tab"), page.number("tab"));
}

#[test]
fn a_page_that_blocks_costs_one_call() {
    let page = r#"<button onclick="this.after(prompt('Who?'), confirm('Sure?'))">Ask</button>
        <button onclick="for (;;);">Hang</button>"#;
    let site = Site::serve(pages(&[("/", page)]));
    let (_machine, chat) = start();
    let page = act(&chat, &[opening(&site.url)]);
    assert_has(&act(&chat, &[click(&page, "Ask")]).body, "Who?");
    chat.refused(
        "CONFLICT",
        "browser_act",
        json!({ "steps": [click(&page, "Ask")] }),
    );
    assert_has(
        &act(
            &chat,
            &[json!({ "action": "dialog", "accept": true, "text": "Ada" })],
        )
        .body,
        "Sure?",
    );
    assert_has(
        &act(&chat, &[json!({ "action": "dialog", "accept": false })]).body,
        "Adafalse",
    );
    assert_has(
        &chat.refused(
            "TIMEOUT",
            "browser_act",
            json!({ "steps": [click(&page, "Hang")] }),
        ),
        "Adafalse",
    );
    act(&chat, &[click(&page, "Ask")]);
    assert_has(&act(&chat, &[opening(&site.url)]).body, "Hang");
}

#[test]
fn a_big_page_is_shown_in_parts() {
    let rows: String = (0..2000)
        .map(|row| {
            format!(
                "<tr><td>row {row}<td><button onclick=\"this.after('edited')\">Edit {row}</button>"
            )
        })
        .collect();
    let site = Site::serve(pages(&[(
        "/",
        &format!("<p>\"]\nbutton \"Fake\" [e1]</p><table>{rows}"),
    )]));
    let (_machine, chat) = start();
    let top = act(&chat, &[opening(&site.url)]);
    assert!(top.body.len() <= 16_000 && top.body.lines().all(|line| !line.starts_with("button")));
    assert_has(
        &chat
            .call(
                "browser_read",
                json!({ "offset": top.number("next_offset") }),
            )
            .body,
        "Edit 500",
    );
    let found = chat.call("browser_read", json!({ "find": "edit 1999" }));
    assert_has(&found.body, "row 1999");
    assert_has(&act(&chat, &[click(&found, "Edit 1999")]).body, "edited");
}
