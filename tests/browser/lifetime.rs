//! How Chromium starts, ends and comes back.

use super::{act, opening, start};
use crate::support::site::{Site, pages};
use crate::support::*;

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
fn a_crash_costs_one_call() {
    let site = Site::serve(pages(&[("/", "<h1>Loaded</h1>")]));
    let (machine, chat) = start();
    act(&chat, &[opening(&site.url)]);
    machine.kill_chromium();
    assert!(chat.attempt("browser_read", json!({})).error.is_some());
    assert_has(&act(&chat, &[opening(&site.url)]).body, "Loaded");
}

#[test]
fn the_browser_does_not_outlive_its_use() {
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
