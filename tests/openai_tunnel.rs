//! OpenAI's tunnel, against a control plane on loopback.

use std::sync::Arc;
use std::time::Duration;

use crate::support::chat::{Answer, MODERN};
use crate::support::dialect::{append, await_file};
use crate::support::plane::{KEY, Plane, command};
use crate::support::*;

const SHOW_VARIABLES: &str = if cfg!(windows) { "cmd /c set" } else { "env" };

fn tunnel() -> (Machine, Arc<Plane>) {
    let mut machine = Machine::new();
    let plane = Plane::serve(&mut machine);
    machine.start("full");
    (machine, plane)
}

fn run(name: &str, script: &str) -> Value {
    command(
        name,
        &Chat::new("", name),
        "shell_run",
        json!({ "command": script }),
    )
}

fn with(mut command: Value, changes: Value) -> Value {
    command
        .as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    command
}

#[test]
fn each_well_formed_command_gets_its_kind_of_answer() {
    let (machine, plane) = tunnel();
    let notification = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
    plane.deliver([
        json!(7),
        with(
            run("future", "mkdir ran"),
            json!({ "command_type": "future" }),
        ),
        with(run("broken", "mkdir ran"), json!({ "headers": 3 })),
        with(
            run("expired", "mkdir ran"),
            json!({ "response_timeout": "0s" }),
        ),
        with(run("elsewhere", "mkdir ran"), json!({ "channel": "other" })),
        with(
            run("note", ""),
            json!({ "jsonrpc": notification, "headers": {} }),
        ),
        with(run("nonsense", ""), json!({ "jsonrpc": { "id": 4 } })),
        with(
            run("end", ""),
            json!({ "command_type": "session_termination" }),
        ),
        with(
            run("call", "echo ok"),
            json!({ "response_timeout": 30, "new_field": [] }),
        ),
    ]);
    assert_eq!(
        Answer::of(plane.answer("call")["resp_json"].clone()).done(0),
        "ok"
    );
    let outline = |name: &str| {
        let answer = plane.answer(name);
        json!([
            answer["resp_type"],
            answer["resp_code"],
            answer["channel"],
            answer.get("resp_json").is_some()
        ])
    };
    assert_eq!(outline("note"), json!(["notify_ack", 202, "main", false]));
    assert_eq!(
        outline("end"),
        json!(["session_termination_response", 204, "main", false])
    );
    assert_eq!(
        outline("elsewhere"),
        json!(["jsonrpc_response", 404, "other", true])
    );
    assert!(plane.answer("nonsense")["resp_json"]["error"].is_object());
    assert!(!machine.has("ran") && plane.traffic.lock().posts.len() == 5);
}

#[test]
fn a_poll_describes_the_server() {
    let (_machine, plane) = tunnel();
    until("it polls", || !plane.traffic.lock().polls.is_empty());
    let headers = plane.traffic.lock().polls[0].headers.clone();
    assert_has(
        headers["x-tunnel-mcp-server-info"].to_str().unwrap(),
        "proc_affinity",
    );
}

#[test]
fn only_the_owner_is_served() {
    let (machine, plane) = tunnel();
    plane.deliver([run("owner", "echo ok")]);
    plane.answer("owner");
    plane.deliver(
        [("stranger", Some("other")), ("nobody", None)].map(|(name, subject)| {
            command(
                name,
                &Chat::new("", name).by(subject),
                "shell_run",
                json!({ "command": "mkdir ran" }),
            )
        }),
    );
    for name in ["stranger", "nobody"] {
        assert_eq!(plane.answer(name)["resp_code"], 403);
    }
    assert!(!machine.has("ran"));
}

#[test]
fn the_key_reaches_no_command_or_log() {
    let (machine, plane) = tunnel();
    plane.deliver([run("call", SHOW_VARIABLES)]);
    let environment = Answer::of(plane.answer("call")["resp_json"].clone()).done(0);
    assert_has(&machine.cli(&["status"]), "connected at tunnel_1");
    assert!(
        ![environment, machine.log(), machine.cli(&["audit"])]
            .concat()
            .contains(KEY)
    );
}

#[test]
fn oauth_discovery_is_told_that_there_is_none() {
    let (_machine, plane) = tunnel();
    plane.deliver([
        json!({ "request_id": "1", "shard_token": "asked", "command_type": "oauth_discovery" }),
    ]);
    assert_eq!(
        plane.answer("asked"),
        json!({
            "request_id": "1",
            "channel": "main",
            "resp_type": "oauth_discovery_response",
            "resp_code": 404,
        })
    );
}

#[test]
fn only_missing_headers_are_made_from_the_message() {
    let (_machine, plane) = tunnel();
    for (name, headers, status) in [
        ("none", json!({}), 200),
        ("version", json!({ "Mcp-Protocol-Version": [MODERN] }), 200),
        ("method", json!({ "Mcp-Method": ["tools/call"] }), 200),
        ("contrary", json!({ "Mcp-Name": ["file_read"] }), 400),
    ] {
        let call = command(name, &Chat::new("", name), "shell_list", json!({}));
        plane.deliver([with(call, json!({ "headers": headers }))]);
        assert_eq!(plane.answer(name)["resp_code"], status, "{name}");
    }
}

#[test]
fn the_owner_is_told_every_step_in_chatgpt() {
    let (machine, _plane) = tunnel();
    until("the steps are printed", || {
        machine.log().contains("Keep Longarm running")
    });
    for part in [
        "Security and login",
        "to install it",
        "type @",
        "ChatGPT workspace's id",
    ] {
        assert_has(&machine.log(), part);
    }
}

#[test]
fn a_slow_command_delays_no_other() {
    let (machine, plane) = tunnel();
    plane.deliver([run("slow", &await_file("go")), run("quick", "echo ok")]);
    plane.answer("quick");
    assert!(plane.attempts("slow").is_empty());
    machine.write("go", "");
    plane.answer("slow");
}

#[test]
fn a_command_delivered_twice_acts_once() {
    let (machine, plane) = tunnel();
    let slow = run(
        "slow",
        &format!("{}; {}", append("once", "count"), await_file("go")),
    );
    plane.deliver([
        slow.clone(),
        with(slow.clone(), json!({ "shard_token": "during" })),
    ]);
    until("the command starts", || machine.has("count"));
    machine.write("go", "");
    assert_eq!(plane.answer("slow"), plane.answer("during"));
    plane.deliver([with(slow, json!({ "shard_token": "after" }))]);
    assert_eq!(plane.answer("after"), plane.answer("slow"));
    assert_eq!(machine.read("count").trim(), "once");
}

#[test]
fn an_answer_comes_before_its_deadline_or_not_at_all() {
    let (machine, plane) = tunnel();
    let waits = |name: &str, timeout: &str| {
        with(
            run(name, &format!("{}; mkdir {name}", await_file("go"))),
            json!({ "response_timeout": timeout }),
        )
    };
    plane.deliver([waits("late", "2s"), waits("prompt", "10s")]);
    assert_eq!(
        Answer::of(plane.answer("prompt")["resp_json"].clone()).field("status"),
        "running"
    );
    machine.write("go", "");
    until("the command ends", || machine.has("late"));
    plane.deliver([run("next", "echo ok")]);
    plane.answer("next");
    assert!(plane.attempts("late").is_empty());
}

#[test]
fn an_answer_is_posted_again_only_after_a_passing_fault() {
    let (_machine, plane) = tunnel();
    plane.traffic.lock().post_faults.extend([404]);
    plane.deliver([run("gone", "echo ok")]);
    until("the answer is refused", || plane.attempts("gone") == [404]);
    plane.traffic.lock().post_faults.extend([503, 429]);
    plane.deliver([run("retried", "echo ok")]);
    plane.answer("retried");
    assert_eq!(
        (plane.attempts("retried"), plane.attempts("gone")),
        (vec![503, 429, 200], vec![404])
    );
}

#[test]
fn a_poll_obeys_retry_after() {
    let (_machine, plane) = tunnel();
    let before = {
        let mut traffic = plane.traffic.lock();
        traffic.poll_faults.extend([429]);
        traffic.polls.len()
    };
    until("it polls again", || {
        plane.traffic.lock().polls.len() >= before + 2
    });
    let times: Vec<_> = plane
        .traffic
        .lock()
        .polls
        .iter()
        .map(|poll| poll.at)
        .collect();
    assert!(
        times
            .windows(2)
            .any(|pair| pair[1] - pair[0] >= Duration::from_secs(2)),
        "Retry-After was ignored"
    );
}

#[test]
fn a_refused_key_is_named_as_the_cause() {
    let (machine, plane) = tunnel();
    until("the tunnel connects", || {
        machine.cli(&["status"]).contains("connected at")
    });
    plane.traffic.lock().poll_faults.extend([401]);
    until("the log names the cause", || {
        machine.log().contains("Tunnels Read and Use")
    });
    assert_has(
        &machine.cli(&["status"]),
        "reconnecting: OpenAI refused the key",
    );
    assert!(!machine.log().contains(KEY));
}

#[test]
fn a_tunnel_that_cannot_start_leaves_the_server_running() {
    let mut machine = Machine::new().with("LONGARM_OPENAI_ORGANIZATION", "org\n1");
    let _plane = Plane::serve(&mut machine);
    let chat = machine.start("full");
    until("the status names the cause", || {
        let status = machine.cli(&["status"]);
        status.contains("not running: LONGARM_OPENAI_ORGANIZATION")
    });
    assert_eq!(chat.attempt("file_list", json!({})).error, None);
}
