//! `browser_act` and `browser_read`, with real Chromium.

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

#[cfg(target_os = "linux")]
#[test]
fn a_page_loads_on_a_desktop_whose_keyring_would_prompt() {
    let site = Site::serve(pages(&[("/", "<h1>Loaded</h1>")]));
    let mut machine = Machine::new().with_chromium();
    let _display = display::Display::start(&mut machine, "1280x800");
    assert_has(
        &act(&machine.start(OFFLINE), &[opening(&site.url)]).body,
        "Loaded",
    );
}

#[test]
fn a_form_takes_two_calls_and_history_works() {
    let form = r#"<form action=/sent><label>Name <input name=name value=old></label><input type=date name=day aria-label=Day>
        <label><input type=checkbox name=agree style="opacity:0;width:0;height:0"> Agree</label>
        <select name=colour aria-label=Colour><option>Red<option value=g>Green</select></form><button form=none disabled>Off</button>
        <script>document.forms[0].append(Object.assign(document.createElement('button'), { textContent: 'Send' }))</script>"#;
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
    assert_has(&act(&chat, &[json!({ "action": "back" })]).body, "Colour");
    assert_has(
        &act(
            &chat,
            &[
                json!({ "action": "forward" }),
                json!({ "action": "reload" }),
            ],
        )
        .body,
        "Thanks",
    );
    assert_eq!(
        chat.call("browser_read", json!({ "view": "screenshot" }))
            .raw["content"][1]["mimeType"],
        "image/jpeg"
    );
}

#[test]
fn references_reach_into_frames_and_shadow_trees() {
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
        "<div id=host></div><script>host.attachShadow({{ mode: 'closed' }}).innerHTML = `{}`</script><iframe src=/near></iframe>
         <div style='height:1500px'></div><iframe src={} style='margin:40px;border:20px solid'></iframe>",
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
    [
        "pressed Shade",
        "pressed Near",
        "pressed Far",
        r#""Card" value="42""#,
    ]
    .iter()
    .for_each(|part| assert_has(&after.body, part));
    assert_has(
        &chat.call("browser_read", json!({ "view": "text" })).body,
        "pressed Far",
    );
}

#[test]
fn a_stale_or_covered_element_is_an_error_and_never_a_wrong_click() {
    let page = "<body onclick=\"fetch('/clicked')\"><button id=a>Keep a</button><button id=b>Keep b</button><button>Under</button>";
    let site = Site::serve(pages(&[("/", page), ("/clicked", "")]));
    let (_machine, chat) = start();
    let page = act(&chat, &[opening(&site.url)]);
    let change = "a.textContent = 'Delete a'; b.replaceWith(b.cloneNode(true));
        document.body.insertAdjacentHTML('beforeend', '<div style=\"position:fixed;inset:0\">Cookies?</div>')";
    let failed = chat.refused(
        "NOT_FOUND",
        "browser_act",
        json!({ "steps": [step("evaluate", "", change), click(&page, "Keep a")] }),
    );
    ["step 2", "stale", "Delete a"]
        .iter()
        .for_each(|part| assert_has(&failed, part));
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
    let unchecked = chat.refused(
        "INVALID_ARGUMENT",
        "browser_act",
        json!({ "steps": [opening(&site.at("/clicked")), step("press", "", "Entr")] }),
    );
    assert_has(&unchecked, "mean `Enter`");
    assert_eq!(site.hits("/clicked"), 0);
}

#[test]
fn late_content_hovering_scrolling_and_the_logs() {
    let page = r#"<style>#menu b { display: none } #menu:hover b { display: block }</style><div id=menu>Menu<b>Secret</b></div>
        <button onclick="fetch('/data').then((reply) => reply.text()).then((text) => this.after(text))">Load</button>
        <button onclick="console.warn('careful', { n: 1 }); setTimeout(() => this.after('At last'), 700); missing()">Later</button>
        <div style="height:5000px"></div>"#;
    let site = Site::serve(pages(&[("/", page), ("/data", "Fetched")]));
    let (_machine, chat) = start();
    let page = act(&chat, &[opening(&site.url)]);
    assert_has(
        &act(&chat, &[step("hover", &find(&page, "Menu"), "")]).body,
        "Secret",
    );
    assert_has(&act(&chat, &[click(&page, "Load")]).body, "Fetched");
    let waited = act(&chat, &[click(&page, "Later"), step("wait", "", "at last")]);
    assert_eq!(
        (
            waited.body.contains("At last"),
            waited.number("console_errors")
        ),
        (true, 1)
    );
    assert_has(
        &waited.body,
        "console error: uncaught ReferenceError: missing is not defined at ",
    );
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
    let console = chat.call("browser_read", json!({ "view": "console" })).body;
    ["warning: careful {n: 1}", "missing is not defined"]
        .iter()
        .for_each(|part| assert_has(&console, part));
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
fn tabs_and_popups_belong_to_their_chat() {
    let home = "<a href=/popup target=_blank>Link</a><button onclick=\"window.open('/popup')\">Script</button>";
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
fn dialogs_hangs_and_crashes_cost_one_call() {
    let page = r#"<button onclick="this.after(prompt('Who?'), confirm('Sure?'))">Ask</button><button onclick="for (;;);">Hang</button>"#;
    let site = Site::serve(pages(&[("/", page)]));
    let (machine, chat) = start();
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
    machine.kill_chromium();
    assert!(chat.attempt("browser_read", json!({})).error.is_some());
    assert_has(&act(&chat, &[opening(&site.url)]).body, "Hang");
}

#[test]
fn uploads_and_downloads_obey_the_file_policy() {
    let page = r#"<input type=file id=pick hidden multiple onchange="Promise.all([...files].map((file) => file.text())).then((all) => this.after(all.join()))">
        <button onclick="pick.click()">Choose</button><a href=/report>Report</a>"#;
    let report = get((
        [(
            "content-disposition",
            "attachment; filename=\"../report.tar.gz\"",
        )],
        "figures",
    ));
    let site = Site::serve(pages(&[("/", page)]).route("/report", report));
    let (machine, chat) = start();
    ["a", "b", "../outside/c"]
        .iter()
        .for_each(|name| drop(machine.write(name, format!("from {name}"))));
    let page = act(&chat, &[opening(&site.url)]);
    let choose = find(&page, "Choose");
    chat.refused(
        "PERMISSION_DENIED",
        "browser_act",
        json!({ "steps": [step("upload", &choose, "../outside/c")] }),
    );
    act(
        &chat,
        &[
            step("upload", &choose, "a\nb"),
            step("wait", "", "from a,from b"),
        ],
    );
    act(&chat, &[click(&page, "Report")]);
    assert_has(
        &act(&chat, &[opening(&site.at("/report"))]).body,
        "Downloaded change=2",
    );
    let saved = machine.names("downloads");
    for ending in ["report.tar.gz", "report-2.tar.gz"] {
        let name = saved
            .split(' ')
            .find(|name| name.ends_with(ending))
            .expect(&saved);
        assert_eq!(machine.read(&format!("downloads/{name}")), "figures");
    }
    assert_eq!(saved.split(' ').count(), 2);
    std::fs::remove_dir_all(machine.work.join("downloads")).unwrap();
    machine.link_folder("downloads", "../outside");
    assert_has(&act(&chat, &[click(&page, "Report")]).body, "was not saved");
    assert_eq!(machine.names("../outside"), "c");
}

#[test]
fn a_big_page_is_bounded_and_shown_where_it_was_used() {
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

#[test]
fn no_page_leads_the_browser_past_the_policy() {
    let mut machine = Machine::new()
        .with_chromium()
        .with("LONGARM_MAX_WAIT_MS", "15000");
    let chat = machine.start(OFFLINE);
    let own = format!("http://127.0.0.1:{}/healthz", machine.port);
    let page = format!(
        "<a href={own}>Own</a><a href={own} target=_blank>Popup</a><a href=http://203.0.113.7/>Away</a><iframe src={own}></iframe>"
    );
    let site = Site::serve(pages(&[("/", &page)]));
    let page = act(&chat, &[opening(&site.url)]);
    assert_has(&page.body, "A frame was not loaded");
    let load =
        format!("fetch('{own}', {{ mode: 'no-cors' }}).then(() => 'loaded', () => 'refused')");
    assert_has(
        &act(&chat, &[step("evaluate", "", &load)]).body,
        "gave \"refused\"",
    );
    for steps in [
        step("press", "", "Control+v"),
        click(&page, "Own"),
        click(&page, "Away"),
        click(&page, "Popup"),
    ] {
        chat.refused(
            "PERMISSION_DENIED",
            "browser_act",
            json!({ "steps": [steps] }),
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn no_command_can_drive_the_browser() {
    let site = Site::serve(pages(&[("/", "<h1>Loaded</h1>")]));
    let (machine, chat) = start();
    act(&chat, &[opening(&site.url)]);
    let pid = machine.chromium_pid().as_raw_pid();
    let listening = format!(
        "ls -l /proc/{pid}/fd | grep -Ff <(awk '$4 == \"0A\" {{ print \"[\" $10 \"]\" }}' /proc/net/tcp*) || true"
    );
    assert_eq!(
        machine
            .command("bash")
            .args(["-c", &listening])
            .output()
            .unwrap()
            .stdout,
        b""
    );
    let reach = format!(
        "(echo >/proc/{pid}/fd/3 || ls {}/chrome/browser) 2>/dev/null",
        machine.state.display()
    );
    assert_ne!(chat.run(&reach).number("exit"), 0);
}

#[test]
fn the_browser_ends_when_idle_and_with_the_server() {
    let site = Site::serve(pages(&[(
        "/",
        "<script>document.write(localStorage.visits = +(localStorage.visits ?? 0) + 1)</script>",
    )]));
    let mut machine = Machine::new()
        .with_chromium()
        .with("LONGARM_BROWSER_IDLE_MS", "300");
    let has_ended = |machine: &Machine| until("Chromium ends", || !machine.runs("--user-data-dir"));
    act(&machine.start(OFFLINE), &[opening(&site.url)]);
    has_ended(&machine);
    machine.stop();
    machine.env.remove("LONGARM_BROWSER_IDLE_MS");
    for (visits, end) in [
        ("\"2\"", Machine::stop as fn(&mut Machine)),
        ("\"3\"", Machine::kill),
    ] {
        assert_has(
            &act(&machine.start(OFFLINE), &[opening(&site.url)]).body,
            visits,
        );
        assert!(machine.runs("--user-data-dir"));
        end(&mut machine);
        has_ended(&machine);
    }
}
