//! `longarm stdio`.

use crate::support::bridge::Bridge;
use crate::support::dialect::FOLDER_NAME;
use crate::support::*;

/// The server that a bridge starts here runs commands unasked.
fn unattended() -> Machine {
    let machine = Machine::new();
    if cfg!(windows) {
        let policy = machine.write("../policy.toml", UNASKED);
        return machine.with("LONGARM_POLICY", policy.to_str().unwrap());
    }
    machine
}

#[test]
fn the_first_bridge_starts_a_server_that_outlives_every_chat() {
    let machine = unattended();
    let [one, two] = [(); 2].map(|()| {
        let mut bridge = Bridge::open(&machine, &machine.work);
        assert_eq!(bridge.attempt("file_list", json!({})).error, None);
        bridge
    });
    assert_eq!(two.close(), "");
    assert_has(&one.close(), "started a server in the background");
    assert_has(&machine.cli(&["status"]), "chats: 0");
}

/// Some clients end every process below their bridge.
#[test]
#[cfg(target_os = "linux")]
fn a_bridges_server_is_not_below_it() {
    let machine = unattended();
    let mut bridge = Bridge::open(&machine, &machine.work);
    assert_eq!(bridge.attempt("file_list", json!({})).error, None);
    let below = processes::Process(bridge.child.id()).descendants();
    assert_eq!(below.len(), 0);
}

#[test]
fn a_bridge_says_why_its_server_did_not_start() {
    let machine = Machine::new().with("LONGARM_POLICY", "missing.toml");
    let error = machine.cli_error(&["stdio"]);
    assert_has_all(&error, &["the server did not start", "missing.toml"]);

    let machine = machine.with("LONGARM_POLICY", "absent.toml");
    let error = machine.cli_error(&["stdio"]);
    assert_has(&error, "absent.toml");
    assert!(!error.contains("missing.toml"), "{error}");
}

#[test]
fn a_bridge_says_that_its_own_policy_has_no_effect() {
    let machine = Machine::new();
    let policy = machine.write("../own.toml", UNASKED);
    let machine = machine.with("LONGARM_POLICY", policy.to_str().unwrap());
    let said = |machine: &Machine| Bridge::open(machine, &machine.work).close();
    assert_has(&said(&machine), "started a server");
    assert_eq!(said(&machine), "");
    let warning = said(&machine.with("LONGARM_POLICY", "read-only"));
    assert_has_all(&warning, &["LONGARM_POLICY has no effect", "own.toml"]);
}

#[test]
fn a_ping_does_not_start_a_server_that_was_stopped() {
    let machine = unattended();
    let mut bridge = Bridge::open(&machine, &machine.work);
    assert_eq!(bridge.attempt("file_list", json!({})).error, None);
    machine.cli(&["stop"]);
    bridge.send(json!({ "jsonrpc": "2.0", "id": 7, "method": "ping" }));
    assert_eq!(bridge.receive()["result"], json!({}));
    assert_eq!(machine.cli(&["stop"]), "No server is running.");
}

#[cfg(unix)]
#[test]
fn a_suspended_server_is_named_by_its_process() {
    use rustix::process::{Pid, Signal, kill_process};
    let (machine, _) = Machine::started("full");
    let pid = Pid::from_raw(machine.pid() as i32).unwrap();
    kill_process(pid, Signal::STOP).unwrap();
    let status = machine.command(BINARY).arg("status").output();
    kill_process(pid, Signal::CONT).unwrap();
    let error = String::from_utf8(status.unwrap().stderr).unwrap();
    assert_has(&error, &format!("resume or end process {}", machine.pid()));
}

#[test]
fn a_bridge_of_the_first_release_can_still_start_a_server() {
    let machine = unattended();
    machine.cli(&["launch", "--", "--tunnel", "none", "--for-bridge"]);
    assert_has(&machine.cli(&["status"]), "chats: 0");
}

#[test]
fn a_bridge_keeps_its_workspace_to_itself() {
    let machine = unattended();
    let file = machine.write("mine", "private");
    let mut one = Bridge::open(&machine, &machine.work);
    assert_eq!(
        one.attempt("file_read", json!({ "path": "mine" })).body,
        "private"
    );
    let mut two = Bridge::open(&machine, &machine.outside);
    assert_eq!(
        two.attempt("file_read", json!({ "path": file }))
            .error
            .unwrap(),
        "PERMISSION_DENIED"
    );
    assert_eq!(
        two.attempt("shell_run", json!({ "command": "echo \"$PWD\"" }))
            .done(0),
        machine.outside.to_str().unwrap()
    );
    two.close();
    one.close();
}

#[test]
fn a_bridge_goes_on_when_serve_replaces_its_server() {
    let mut machine = unattended();
    let mut bridge = Bridge::open(&machine, &machine.work);
    bridge.attempt("shell_run", json!({ "command": "mkdir sub; cd sub" }));
    bridge.attempt("shell_run", json!({ "command": "sleep 300", "wait_ms": 0 }));
    assert_has(&machine.cli_error(&["serve"]), "--yes");
    let mut command = machine.command(BINARY);
    command.args(["serve", "--yes"]);
    machine.launch(command);
    let folder = bridge.attempt(
        "shell_run",
        json!({ "command": format!("echo \"{FOLDER_NAME}\"") }),
    );
    assert_eq!(folder.done(0), "sub");
    bridge.close();
}

/// The bridge's call 1 is still waiting for its command.
fn busy_bridge() -> (Machine, Bridge) {
    let (machine, _) = Machine::started("full");
    let mut bridge = Bridge::open(&machine, &machine.work);
    bridge.begin(1, "shell_run", json!({ "command": machine.lingering() }));
    until("the command starts", || machine.lingers());
    (machine, bridge)
}

#[test]
fn a_bad_line_is_answered_while_a_call_runs() {
    let (_machine, mut bridge) = busy_bridge();
    bridge.send("not json\r");
    assert_eq!(bridge.receive()["error"]["code"], -32700);
    bridge.cancel(1);
    bridge.close();
}

#[test]
fn a_request_with_odd_parameters_is_answered_under_its_own_id() {
    let (machine, _) = Machine::started("full");
    let mut bridge = Bridge::open(&machine, &machine.work);
    for params in [json!([]), json!(5)] {
        bridge.send(json!({ "jsonrpc": "2.0", "id": 2, "method": "ping", "params": params }));
        assert_eq!(bridge.receive()["id"], 2, "{params}");
    }
    bridge.close();
}

#[test]
fn a_message_with_no_method_is_refused_unless_it_is_a_response() {
    let (machine, _) = Machine::started("full");
    let mut bridge = Bridge::open(&machine, &machine.work);
    bridge.send(json!({ "id": 9, "result": null }));
    for message in [
        json!({ "id": 10 }),
        json!({ "id": "a", "method": 5 }),
        json!({}),
    ] {
        bridge.send(&message);
        let refused = bridge.receive();
        assert_eq!(refused["id"], message["id"]);
        assert_eq!(refused["error"]["code"], -32600);
    }
    bridge.close();
}

#[test]
fn a_cancelled_call_leaves_its_command_running() {
    let (machine, mut bridge) = busy_bridge();
    bridge.cancel(1);
    bridge.send(machine.chat("first").message("server/discover", json!({})));
    assert!(bridge.receive()["result"]["supportedVersions"].is_array());
    bridge.close();
    assert!(machine.lingers());
}

#[test]
fn an_oversized_call_is_refused_under_its_own_id() {
    let (machine, _) = Machine::started("full");
    let mut bridge = Bridge::open(&machine, &machine.work);
    bridge.begin(
        2,
        "file_write",
        json!({ "path": "big", "content": "x".repeat(17 << 20) }),
    );
    let refused = bridge.receive();
    assert_eq!(refused["id"], 2);
    assert_has(&refused["error"].to_string(), "16 MiB");
    bridge.close();
}

#[cfg(unix)]
#[test]
fn a_bridge_that_is_ended_by_a_signal_takes_its_waiting_request_along() {
    use rustix::process::{Pid, Signal, kill_process};
    let (machine, _) = Machine::started("approval = 'changes'");
    let mut bridge = Bridge::open(&machine, &machine.work);
    bridge.begin(1, "file_write", json!({ "path": "new", "content": "" }));
    machine.pending();
    kill_process(Pid::from_child(&bridge.child), Signal::TERM).unwrap();
    bridge.child.wait().unwrap();
    until("the request is withdrawn", || machine.requests().is_empty());
    assert!(
        machine.audit()[0]["outcome"]
            .as_str()
            .is_none_or(|outcome| outcome.contains("cancelled"))
    );
}

#[test]
fn a_call_gets_an_error_when_its_server_dies_and_the_next_finds_the_new_one() {
    let (mut machine, mut bridge) = busy_bridge();
    // This leaves a second connection open and idle.
    assert_eq!(bridge.attempt("file_list", json!({})).error, None);
    machine.kill();
    let lost = bridge.receive();
    assert_eq!(lost["id"], 1);
    assert_has(&lost["error"].to_string(), "went away");
    machine.start("full");
    assert_eq!(bridge.attempt("file_list", json!({})).error, None);
    bridge.close();
}

#[test]
fn a_call_is_answered_as_it_is_over_http() {
    let (machine, _) = Machine::started("full");
    machine.write("a", "\"é\"\n");
    let mut bridge = Bridge::open(&machine, &machine.work);
    let url = machine.chat("first").url;
    for params in [
        json!({ "name": "file_read", "arguments": { "path": "a" } }),
        json!({ "name": "file_read", "_meta": { "progressToken": 1 } }),
        json!({ "name": "file_read", "arguments": 5 }),
        json!({ "name": "no_such_tool" }),
    ] {
        let call = json!({ "jsonrpc": "2.0", "id": "x", "method": "tools/call", "params": params });
        bridge.send(&call);
        let over_http = http::request("POST", &url, &[], &call.to_string());
        assert_eq!(bridge.receive(), over_http.json(), "{call}");
    }
    bridge.close();
}

#[test]
fn input_may_be_a_file_with_odd_lines() {
    let (machine, _) = Machine::started("full");
    let lines = "\r\n\u{feff}not json\r\n\nnor this, which has no ending";
    let input = std::fs::File::open(machine.write("input", lines)).unwrap();
    let mut command = machine.command(BINARY);
    let output = command.arg("stdio").stdin(input).output().unwrap();
    assert!(output.status.success());
    let answers = String::from_utf8(output.stdout).unwrap();
    assert_eq!(answers.matches("-32700").count(), 2, "{answers}");
}

#[test]
fn a_call_that_is_not_utf8_is_refused_under_its_own_id() {
    use std::io::Write;
    let (machine, _) = Machine::started("full");
    let mut bridge = Bridge::open(&machine, &machine.work);
    let params = json!({ "name": "file_write", "arguments": { "path": "a", "content": "café" } });
    let call = json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": params });
    let latin1: Vec<u8> = format!("{call}\n").chars().map(|one| one as u8).collect();
    let input = bridge.child.stdin.as_mut().unwrap();
    input.write_all(&latin1).unwrap();
    let refused = bridge.receive();
    assert_eq!(refused["id"], 2);
    assert_has(&refused["error"].to_string(), "not UTF-8");
    assert!(!machine.has("a"));
    bridge.close();
}
