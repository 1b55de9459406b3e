//! The policy holds in the browser, for files, for addresses and against commands.

use axum::http::StatusCode;
use axum::routing::get;

use super::{act, click, find, opening, start, step};
use crate::support::site::{Site, pages};
use crate::support::*;

#[test]
fn an_upload_obeys_the_file_policy() {
    let page = r#"<input type=file id=pick hidden multiple
        onchange="Promise.all([...files].map((file) => file.text()))
            .then((all) => this.after(all.join()))">
        <button onclick="pick.click()">Choose</button>"#;
    let site = Site::serve(pages(&[("/", page)]));
    let (machine, chat) = start();
    for name in ["a", "b", "../outside/c"] {
        machine.write(name, format!("from {name}"));
    }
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
}

#[test]
fn a_download_obeys_the_file_policy() {
    let page = "<a href=/report>Report</a>";
    let report = get((
        [(
            "content-disposition",
            "attachment; filename=\"../report.tar.gz\"",
        )],
        "figures",
    ));
    let site = Site::serve(pages(&[("/", page)]).route("/report", report));
    let (machine, chat) = start();
    let page = act(&chat, &[opening(&site.url)]);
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
    assert_eq!(machine.names("../outside"), "");
}

#[test]
fn downloads_over_the_limit_are_reported() {
    let report = get(([("content-disposition", "attachment; filename=a.txt")], "a"));
    let site = Site::serve(pages(&[]).route("/", report));
    let (_machine, chat) = start();
    let steps = vec![opening(&site.url); 24];
    assert_has(&act(&chat, &steps).body, "Downloads were cancelled");
}

#[test]
fn a_download_is_still_saved_after_a_rendered_fetch() {
    let report = get((
        [("content-disposition", "attachment; filename=a.txt")],
        "figures",
    ));
    let site = Site::serve(pages(&[("/", "<h1>Home</h1>")]).route("/report", report));
    let (machine, chat) = start();
    chat.call("web_fetch", json!({ "url": site.url, "render": "always" }));
    assert_has(
        &act(&chat, &[opening(&site.at("/report"))]).body,
        "Downloaded",
    );
    assert_eq!(machine.read("downloads/a.txt"), "figures");
}

#[test]
fn no_page_leads_the_browser_past_the_policy() {
    let mut machine = Machine::new()
        .with_chromium()
        .with("LONGARM_MAX_WAIT_MS", "15000");
    let chat = machine.start(OFFLINE);
    let own = format!("http://127.0.0.1:{}/healthz", machine.port);
    let page = format!(
        "<a href={own}>Own</a><a href={own} target=_blank>Popup</a>\
         <a href=http://203.0.113.7/>Away</a><iframe src={own}></iframe>"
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
        "ls -l /proc/{pid}/fd | grep -Ff <(awk '$4 == \"0A\" {{ print \"[\" $10 \"]\" }}' \
         /proc/net/tcp*) || true"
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
fn a_failure_names_an_address_without_its_login() {
    let (machine, chat) = start();
    let own = format!("127.0.0.1:{}/healthz", machine.port);
    let onward = get((
        StatusCode::FOUND,
        [("location", format!("http://ada:hunter2@{own}"))],
    ));
    let site = Site::serve(pages(&[]).route("/", onward));
    let steps = [opening(&site.url)];
    let refusal = chat.refused(
        "PERMISSION_DENIED",
        "browser_act",
        json!({ "steps": steps }),
    );
    assert_has(&refusal, &format!("The address was http://{own}"));

    // The site does not speak TLS.
    let steps = [opening(
        &site.url.replace("http://", "https://ada:hunter2@"),
    )];
    let failure = chat.refused("FAILED", "browser_act", json!({ "steps": steps }));
    assert_has(&failure, "cannot open 127.0.0.1:");
}
