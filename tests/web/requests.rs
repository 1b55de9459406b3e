//! `http_request`: what it sends, and what it saves.

use axum::Router;
use axum::body::Body;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::routing::{any, get};
use futures_util::{StreamExt, stream};

use super::{hops, megabytes};
use crate::support::chat::Answer;
use crate::support::processes::Process;
use crate::support::site::Site;
use crate::support::*;

/// `/echo` answers with the request that it got.
fn echoing_site() -> Site {
    let echo = async |method: Method, headers: HeaderMap, body: String| {
        (
            StatusCode::IM_A_TEAPOT,
            format!("{method} {headers:?} {body}"),
        )
    };
    Site::serve(hops().route("/echo", any(echo)))
}

fn send_with_key(chat: &Chat, url: &str) -> Answer {
    chat.call(
        "http_request",
        json!({ "url": url, "method": "patch", "headers": { "X-Key": "hush" }, "body": "ping" }),
    )
}

#[test]
fn a_request_carries_what_it_is_given() {
    let site = echoing_site();
    let (_machine, chat) = Machine::started(OFFLINE);
    let echoed = send_with_key(&chat, &site.at("/hop?to=/echo"));
    assert_eq!(echoed.field("status"), "418");
    assert_has_all(
        &echoed.text,
        &["PATCH", "hush", "ping", "content-type: text/plain"],
    );
}

#[test]
fn a_requests_credentials_stay_with_their_site() {
    let site = echoing_site();
    let other = echoing_site();
    let (machine, chat) = Machine::started(OFFLINE);
    let elsewhere = site.at(&format!("/hop?to={}", other.at("/echo")));
    assert!(!send_with_key(&chat, &elsewhere).body.contains("hush"));
    assert!(!machine.cli(&["audit", "--json"]).contains("hush"));
}

#[test]
fn a_failure_does_not_repeat_the_password_in_its_address() {
    let site = echoing_site();
    let (machine, chat) = Machine::started(OFFLINE);
    let url = site.at("/loop").replace("://", "://me:hush@");
    let refusal = chat.refused("FAILED", "http_request", json!({ "url": url }));
    assert_has(&refusal, "probably a loop");
    assert!(!machine.cli(&["audit", "--json"]).contains("hush"));
}

#[test]
fn a_header_with_a_line_end_is_refused() {
    let site = echoing_site();
    let (_machine, chat) = Machine::started(OFFLINE);
    chat.refused(
        "INVALID_ARGUMENT",
        "http_request",
        json!({ "url": site.url, "headers": { "a": "b\r\nc: d" } }),
    );
}

#[test]
fn a_download_that_fails_changes_no_file() {
    let start = || stream::iter([Ok::<_, std::io::Error>("start")]);
    let broken = move || {
        start().chain(stream::once(async {
            tokio::task::yield_now().await;
            Err(std::io::Error::other(""))
        }))
    };
    let site = Site::serve(
        Router::new()
            .route(
                "/slow",
                get(async move || Body::from_stream(start().chain(stream::pending()))),
            )
            .route("/broken", get(async move || Body::from_stream(broken()))),
    );
    let (machine, chat) = Machine::started(OFFLINE);
    machine.write("kept", "old");
    chat.refused(
        "TIMEOUT",
        "http_request",
        json!({ "url": site.at("/slow"), "save_to": "new", "timeout_ms": 200 }),
    );
    chat.refused(
        "FAILED",
        "http_request",
        json!({ "url": site.at("/broken"), "save_to": "kept" }),
    );
    assert_has(
        &chat
            .call(
                "http_request",
                json!({ "url": site.at("/gone"), "save_to": "kept" }),
            )
            .text,
        "Nothing was saved",
    );
    assert_eq!(machine.names("."), "kept");
    assert_eq!(machine.read("kept"), "old");
}

fn site_with_a_file(size_in_mib: usize) -> Site {
    Site::serve(Router::new().route("/big", get(async move || megabytes(size_in_mib))))
}

#[test]
fn a_download_keeps_memory_flat() {
    let site = site_with_a_file(200);
    let (machine, chat) = Machine::started(OFFLINE);
    // The first download also brings its code into memory.
    let small = site_with_a_file(1);
    chat.call(
        "http_request",
        json!({ "url": small.at("/big"), "save_to": "small" }),
    );
    let download = json!({ "url": site.at("/big"), "save_to": "big" });
    let growth = Process(machine.pid()).peak_growth_mib(|| {
        assert_eq!(
            chat.call("http_request", download).number("size"),
            200 << 20
        )
    });
    assert!(growth < 30.0, "{growth} MiB");
}

#[test]
fn a_download_can_be_undone() {
    let site = site_with_a_file(1);
    let (machine, chat) = Machine::started(OFFLINE);
    machine.write("big", "old");
    let download = json!({ "url": site.at("/big"), "save_to": "big" });
    chat.call("http_request", download);
    chat.call("file_undo", json!({}));
    assert_eq!(machine.read("big"), "old");
}

#[test]
fn a_download_is_saved_only_in_an_allowed_folder() {
    let site = site_with_a_file(1);
    let (_machine, chat) = Machine::started(OFFLINE);
    chat.refused(
        "PERMISSION_DENIED",
        "http_request",
        json!({ "url": site.at("/big"), "save_to": "../outside/big" }),
    );
}

#[test]
fn empty_options_count_as_left_out() {
    let site = echoing_site();
    let (_machine, chat) = Machine::started(OFFLINE);
    let request = json!({ "url": site.at("/echo"), "method": "", "save_to": "", "timeout_ms": 0 });
    assert_has(&chat.call("http_request", request).body, "GET ");
}

#[test]
fn a_token_in_an_address_is_sent_and_not_logged() {
    let site = echoing_site();
    let (machine, chat) = Machine::started(OFFLINE);
    let url = site.at("/echo").replace("://", "://my-token@");
    let echoed = chat.call("http_request", json!({ "url": url }));
    assert_has(&echoed.body, "authorization");
    machine.await_outcome("http_request");
    let audit = json!(machine.audit()).to_string();
    assert!(!audit.contains("my-token"), "{audit}");
}
