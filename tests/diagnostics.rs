//! The server's log at `debug`, and the report that carries it.

use crate::support::edge::Edge;
use crate::support::*;

const TOKEN: &str = "synthetic_2abcDEFghiJKL";

/// A server behind ngrok has logged three remote calls at `trace`, with secrets in its settings and
/// in the calls. Also gives the key in its URL.
fn after_traced_calls(edge: &Edge) -> (Machine, String) {
    let mut machine = Machine::new()
        .with("LONGARM_TUNNEL", "ngrok")
        .with("NGROK_AUTHTOKEN", TOKEN)
        .with("LONGARM_NGROK_SERVER", &edge.agent_url)
        .with("LONGARM_CHROME", "no-such-browser")
        .with("LONGARM_CHATGPT_CDP", "http://127.0.0.1:9/?token=sesame")
        .with("LONGARM_LOG", "trace");
    machine.start("full");
    let url = machine.cli(&["url"]);
    let key = url.rsplit('/').next().unwrap().to_owned();
    let chat = Chat::new(&url, "remote");
    chat.call(
        "file_write",
        json!({ "path": "notes", "content": "private words" }),
    );
    chat.call("file_read", json!({ "path": "notes" }));
    chat.refused(
        "NOT_FOUND",
        "file_read",
        json!({ "path": format!("{TOKEN}-{key}") }),
    );
    (machine, key)
}

#[test]
fn a_report_ties_the_log_to_the_audit() {
    let edge = Edge::start();
    let (machine, _) = after_traced_calls(&edge);
    let report = machine.cli_error(&["doctor", "--report"]);
    let call = machine.audit()[0]["call"].clone();
    let span = format!("call{{id={call} tool=\"file_write\"");
    for part in [
        env!("CARGO_PKG_VERSION"),
        "NGROK_AUTHTOKEN = [secret]",
        "LONGARM_LOG = trace",
        "FAILED browser",
        &span,
    ] {
        assert_has(&report, part);
    }
}

#[test]
fn no_secret_reaches_a_report_even_from_a_trace() {
    let edge = Edge::start();
    let (machine, key) = after_traced_calls(&edge);
    let report = machine.cli_error(&["doctor", "--report"]);
    let log = std::fs::read_to_string(machine.state.join("server.log")).unwrap();
    assert_has(&log, " ngrok::");
    for secret in [TOKEN, key.as_str(), "private words", "sesame"] {
        assert!(
            !report.contains(secret) && !log.contains(secret),
            "{secret} is in:\n{report}\n{log}"
        );
    }
}

#[test]
fn the_log_is_quiet_by_default() {
    let mut machine = Machine::new();
    machine.start("balanced").call("file_list", json!({}));
    assert!(!machine.cli(&["logs"]).contains("DEBUG"));
}

#[test]
fn a_mistyped_log_level_is_refused() {
    let machine = Machine::new().with("LONGARM_LOG", "debgu");
    assert_has(&machine.cli_error(&["serve"]), "Did you mean `debug`");
    assert_has(
        &machine.with("LONGARM_LOG", "verbose").cli_error(&["serve"]),
        "must be a level",
    );
}

#[test]
fn a_report_leaves_the_calls_arguments_out() {
    let mut machine = Machine::new()
        .with("LONGARM_LOG", "debug")
        .with("LONGARM_CHROME", "no-such-browser");
    let chat = machine.start("full");
    chat.output("echo sesame");
    chat.refused("NOT_FOUND", "file_read", json!({ "path": "sesame" }));
    chat.refused(
        "INVALID_ARGUMENT",
        "http_request",
        json!({ "url": "127.0.0.1:9", "headers": "Key: sesame" }),
    );
    until("the calls are logged", || {
        machine.cli(&["logs"]).contains("→ INVALID_ARGUMENT")
    });
    assert!(!machine.audit()[2].to_string().contains("sesame"));
    let report = machine.cli_error(&["doctor", "--report"]);
    assert_has(&report, "file_read  → NOT_FOUND");
    assert!(!report.contains("sesame"), "{report}");
}

#[test]
fn a_report_is_made_even_from_settings_that_cannot_be_used() {
    let machine = Machine::new()
        .with("LONGARM_PORT", "many")
        .with("NGROK_AUTHTOKEN", TOKEN);
    let report = machine.cli_error(&["doctor", "--report"]);
    assert_has(&report, "FAILED settings");
    assert_has(&report, "LONGARM_PORT = many");
    assert!(!report.contains(TOKEN), "{report}");
}
