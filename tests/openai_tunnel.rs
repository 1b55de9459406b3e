//! OpenAI's tunnel, against a control plane on loopback.

use std::sync::Arc;
use std::time::Duration;

use crate::support::chat::{Answer, MODERN};
use crate::support::plane::{KEY, Plane, command};
use crate::support::*;

const SHOW_VARIABLES: &str = if cfg!(windows) { "cmd /c set" } else { "env" };
const COUNT_ONCE: &str = if cfg!(windows) {
    "Add-Content count once"
} else {
    "echo once >>count"
};
const AWAIT_GO: &str = if cfg!(windows) {
    "while (-not (Test-Path go)) { Start-Sleep -Milliseconds 20 }"
} else {
    "until [ -e go ]; do sleep 0.02; done"
};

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
fn each_kind_of_command_gets_its_kind_of_answer_and_a_malformed_one_is_skipped() {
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
            run("call", SHOW_VARIABLES),
            json!({ "response_timeout": 30, "new_field": [] }),
        ),
    ]);
    let environment = Answer::of(plane.answer("call")["resp_json"].clone()).done(0);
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
    assert!(!machine.has("ran") && plane.ledger.lock().posts.len() == 5);
    assert_has(
        plane.ledger.lock().polls[0].1["x-tunnel-mcp-server-info"]
            .to_str()
            .unwrap(),
        "proc_affinity",
    );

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
    assert!(
        ["stranger", "nobody"]
            .iter()
            .all(|name| plane.answer(name)["resp_code"] == 403)
            && !machine.has("ran")
    );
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
        json!({ "request_id": "1", "channel": "main", "resp_type": "oauth_discovery_response", "resp_code": 404 })
    );
}

#[test]
fn missing_headers_are_made_from_the_message_and_given_ones_are_kept() {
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
fn a_command_delivered_twice_acts_once_and_a_slow_one_delays_no_other() {
    let (machine, plane) = tunnel();
    let slow = run("slow", &format!("{COUNT_ONCE}; {AWAIT_GO}"));
    plane.deliver([
        slow.clone(),
        with(slow.clone(), json!({ "shard_token": "during" })),
        run("quick", "echo ok"),
    ]);
    plane.answer("quick");
    assert!(plane.attempts("slow").is_empty());
    machine.write("go", "");
    assert_eq!(plane.answer("slow"), plane.answer("during"));
    plane.deliver([with(slow, json!({ "shard_token": "after" }))]);
    assert_eq!(plane.answer("after"), plane.answer("slow"));
    assert_eq!(machine.read("count").trim(), "once");
}

#[test]
fn a_wait_ends_before_the_deadline_and_nothing_is_posted_after_it() {
    let (machine, plane) = tunnel();
    let waits = |name: &str, timeout: &str| {
        with(
            run(name, &format!("{AWAIT_GO}; mkdir {name}")),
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
fn faults_are_retried_as_the_contract_says_and_status_names_the_cause() {
    let (machine, plane) = tunnel();
    plane.ledger.lock().post_faults.extend([404]);
    plane.deliver([run("gone", "echo ok")]);
    until("the answer is refused", || plane.attempts("gone") == [404]);
    plane.ledger.lock().post_faults.extend([503, 429]);
    plane.deliver([run("retried", "echo ok")]);
    plane.answer("retried");
    assert_eq!(
        (plane.attempts("retried"), plane.attempts("gone")),
        (vec![503, 429, 200], vec![404])
    );

    let before = {
        let mut ledger = plane.ledger.lock();
        ledger.poll_faults.extend([429]);
        ledger.polls.len()
    };
    until("it polls again", || {
        plane.ledger.lock().polls.len() >= before + 2
    });
    let times: Vec<_> = plane
        .ledger
        .lock()
        .polls
        .iter()
        .map(|poll| poll.0)
        .collect();
    assert!(
        times
            .windows(2)
            .any(|pair| pair[1] - pair[0] >= Duration::from_secs(2)),
        "Retry-After was ignored"
    );
    plane.ledger.lock().poll_faults.extend([401]);
    until("the log names the cause", || {
        machine.log().contains("Tunnels Read and Use")
    });
    assert_has(
        &machine.cli(&["status"]),
        "reconnecting: OpenAI refused the key",
    );
    assert!(!machine.log().contains(KEY));
}
