//! The official filesystem and everything servers, and Playwright MCP.
//!
//! `scripts/toolchains` installs them.

use std::net::{TcpListener, TcpStream};
use std::process::Stdio;

use super::images;
use crate::support::site::{Site, pages};
use crate::support::*;

fn started() -> (Machine, Chat) {
    let mut machine = Machine::new().with("PATH", &std::env::var("PATH").unwrap());
    let chat = machine.start("full");
    (machine, chat)
}

fn real(tool: &str, arguments: Value) -> Value {
    json!({ "server": "real", "tool": tool, "arguments": arguments })
}

#[test]
#[ignore = "needs mcp-server-filesystem"]
fn the_filesystem_server_writes_and_reads() {
    let (machine, chat) = started();
    let folder = machine.outside.to_str().unwrap();
    machine.cli(&["mcp", "add", "real", "--", "mcp-server-filesystem", folder]);
    let path = machine.outside.join("a.txt");
    chat.call(
        "mcp_call",
        real("write_file", json!({ "path": path, "content": "one\ntwo" })),
    );
    let read = chat.call("mcp_call", real("read_text_file", json!({ "path": path })));
    assert_eq!(read.body, "one\ntwo");
    let beyond = real("read_text_file", json!({ "path": machine.work.join("b") }));
    assert_has(&chat.refused("FAILED", "mcp_call", beyond), "Access denied");
}

#[test]
#[ignore = "needs mcp-server-everything"]
fn the_everything_server_gives_each_kind_of_content() {
    let (mut machine, chat) = started();
    machine.cli(&["mcp", "add", "real", "--", "mcp-server-everything"]);
    let call = |tool, arguments| chat.call("mcp_call", real(tool, arguments));
    assert_eq!(images(&call("get-tiny-image", json!({}))), 1);
    let weather = call("get-structured-content", json!({ "location": "Chicago" }));
    assert_eq!(weather.body.matches("humidity").count(), 1);
    assert_has(
        &call("get-resource-links", json!({ "count": 1 })).body,
        "demo://",
    );
    let blob = call("get-resource-reference", json!({ "resourceType": "Blob" }));
    assert_has(&blob.body, "This is a base64 blob");
    // After this it no longer exits when its input is closed.
    call("toggle-simulated-logging", json!({}));
    machine.stop();
    assert!(!machine.runs("mcp-server-everything"));
}

#[test]
#[ignore = "needs mcp-server-everything"]
fn a_server_over_http_is_reached_again_after_it_was_down() {
    let (machine, chat) = started();
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    machine.cli(&[
        "mcp",
        "add",
        "real",
        "--url",
        &format!("http://{address}/mcp"),
    ]);
    let echo = real("echo", json!({ "message": "hello" }));
    chat.refused("UNAVAILABLE", "mcp_call", echo.clone());

    // By itself the server would listen on every address.
    let on_loopback = machine.write(
        "../loopback.cjs",
        "const { prototype } = require('net').Server; const { listen } = prototype;
         prototype.listen = function (port, done) { return listen.call(this, port, '127.0.0.1', done); };",
    );
    let mut server = machine
        .command("mcp-server-everything")
        .arg("streamableHttp")
        .env("PORT", address.port().to_string())
        .env("NODE_OPTIONS", format!("--require {on_loopback:?}"))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    until("it listens", || TcpStream::connect(address).is_ok());
    let answer = chat.attempt("mcp_call", echo);
    server.kill().unwrap();
    server.wait().unwrap();
    assert_has(&answer.text, "Echo: hello");
}

#[test]
#[ignore = "needs playwright-mcp"]
fn playwright_keeps_its_page_between_calls_and_ends_with_longarm() {
    let (machine, chat) = started();
    let mut machine = machine.with_chromium();
    let site = Site::serve(pages(&[("/", "<h1>Welcome</h1>")]));
    let add = "mcp add real -- playwright-mcp --headless --isolated --no-sandbox --executable-path";
    let mut words: Vec<&str> = add.split(' ').collect();
    words.push(&machine.env["LONGARM_CHROME"]);
    machine.cli(&words);
    let call = |tool, arguments| chat.call("mcp_call", real(tool, arguments));
    call("browser_navigate", json!({ "url": site.at("/") }));
    assert_has(&call("browser_snapshot", json!({})).body, "Welcome");
    assert_eq!(images(&call("browser_take_screenshot", json!({}))), 1);
    assert!(machine.runs("--headless"));
    machine.kill();
    until("Chromium ends", || !machine.runs("--headless"));
}
