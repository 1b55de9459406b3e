//! The dashboard, in a real Chromium.

use crate::support::chrome::Tab;
use crate::support::dialect::await_file;
use crate::support::http::request;
use crate::support::*;

#[test]
fn the_owner_steers_by_keyboard() {
    let mut machine = Machine::new();
    machine.write("file", "old\n");
    let chat = machine.start("balanced");
    let mut tab = Tab::open(&machine, &machine.cli(&["dashboard"]));
    tab.await_text("calls", "No calls yet");

    let markup = "<img src=x onerror=\"document.title='hit'\">";
    let change = chat
        .call("file_write", json!({ "path": "file", "content": markup }))
        .number("change");
    let command = format!(
        "cat file; {}; echo live; sleep 300 # {markup}",
        await_file("go")
    );
    let mut job = chat.begin(
        "shell_run",
        json!({ "command": command, "background": true, "until": "img" }),
    );
    // With no sandbox, every command asks.
    if cfg!(windows) {
        machine.cli(&["approve", &machine.pending()]);
    }
    assert_eq!(job.answer().field("status"), "running");
    tab.await_text("output", markup);
    machine.write("go", "");
    tab.await_text("output", "live");
    tab.press(&format!("change-{change}"));
    tab.await_text("changes", &format!("-old\n+{markup}"));
    tab.press(&format!("undo-{change}"));
    tab.await_text("changes", "Undone");
    assert_eq!(machine.read("file"), "old\n");

    let mut call = chat.begin(
        "shell_run",
        json!({ "command": "echo approved", "unsandboxed": true }),
    );
    tab.await_text("approvals", "echo approved");
    tab.press(&format!("chat-{}", machine.pending()));
    assert_eq!(call.answer().done(0), "approved");
    tab.press("revoke-1");
    tab.await_text("report", "Ended grant 1");

    tab.evaluate("document.getElementById('message').value = 'use staging'");
    tab.press("message");
    tab.await_text("report", "next result");
    tab.press("pause");
    tab.await_text("state", "Paused");
    assert_has(
        &chat.refused("PAUSED", "shell_list", json!({})),
        "use staging",
    );

    tab.send(
        "Emulation.setDeviceMetricsOverride",
        json!({ "width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": false }),
    );
    assert_eq!(
        tab.evaluate(
            "[document.documentElement.scrollWidth <= 360, document.images.length, location.hash]"
        ),
        json!([true, 0, ""])
    );
    assert_eq!(tab.complaints, [Value::Null; 0]);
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
