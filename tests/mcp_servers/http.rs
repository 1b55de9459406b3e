//! Servers over HTTP that refuse a request in ways of their own.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::*;

#[test]
fn a_forgotten_session_is_begun_again_and_no_call_acts_twice() {
    let (machine, chat) = Machine::started("full");
    let script = machine.write("../outside/server.py", include_str!("http_stand_in.py"));
    // It ends when its input is closed.
    let mut server = machine
        .command("python3")
        .arg(script)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut port = String::new();
    let mut output = BufReader::new(server.stdout.take().unwrap());
    output.read_line(&mut port).unwrap();
    let url = format!("http://127.0.0.1:{}/mcp", port.trim());
    machine.cli(&["mcp", "add", "web", "--url", &url]);
    let web = |tool: &str| json!({ "server": "web", "tool": tool });

    // Each of these ends the session, and chooses how the next call is refused.
    for tool in ["bare", "text", "id"] {
        chat.call("mcp_call", web(tool));
    }
    for (tool, cause) in [("quota", "over the quota"), ("own", "session ended")] {
        assert_has(&chat.refused("FAILED", "mcp_call", web(tool)), cause);
    }
    let calls = chat.call("mcp_call", web("calls")).body;
    assert_eq!(calls, "bare text id quota own calls");

    server.wait().unwrap();
    assert_has(&chat.attempt("mcp_call", web("calls")).text, "refused");
}
