//! A local client asks its own user for an approval, at both revisions of the protocol.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use crate::support::bridge::Bridge;
use crate::support::chat::{Answer, MODERN};
use crate::support::http::request;
use crate::support::*;

/// A call that always needs approval.
fn echo(word: &str) -> Value {
    json!({ "command": format!("echo {word}"), "unsandboxed": true })
}

fn accepted(answer: &str) -> Value {
    json!({ "action": "accept", "content": { "answer": answer } })
}

fn response_to(form: &Value, result: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": form["id"], "result": result })
}

fn handshake() -> Value {
    let params = json!({
        "protocolVersion": "2025-11-25",
        "capabilities": { "elicitation": {} },
        "clientInfo": { "name": "test", "version": "1" },
    });
    json!({ "jsonrpc": "2.0", "id": "hello", "method": "initialize", "params": params })
}

fn bridge_with_forms(machine: &Machine) -> Bridge {
    let mut bridge = Bridge::open(machine, &machine.work);
    bridge.send(handshake());
    assert!(bridge.receive()["result"].is_object());
    bridge
}

/// A call of the revision with no handshake, from a client that shows forms.
fn modern_call(chat: &Chat, word: &str) -> Value {
    let params = json!({ "name": "shell_run", "arguments": echo(word) });
    let mut message = chat.message("tools/call", params);
    message["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] =
        json!({ "elicitation": { "form": {} } });
    message
}

/// The same call again, with the client's `result` for the form in `reply`.
fn retry(call: &Value, reply: &Value, result: Value) -> Value {
    let mut call = call.clone();
    call["params"]["requestState"] = reply["result"]["requestState"].clone();
    call["params"]["inputResponses"] = json!({ "approval": result });
    call
}

fn post_call(chat: &Chat, call: &Value) -> Value {
    let headers = [
        ("Mcp-Protocol-Version", MODERN),
        ("Mcp-Method", "tools/call"),
        ("Mcp-Name", "shell_run"),
    ];
    request("POST", &chat.url, &headers, &call.to_string()).json()
}

#[track_caller]
fn assert_is_form(form: &Value, command: &str) {
    assert_eq!(form["method"], "elicitation/create", "{form}");
    let message = form["params"]["message"].as_str().unwrap();
    assert_has_all(message, &[command, "my work", "Needs approval", "chat: "]);
    let schema = &form["params"]["requestedSchema"];
    assert_eq!(schema["required"], json!(["answer"]));
    let field = &schema["properties"]["answer"];
    assert_eq!(field["enum"], json!(["once", "chat", "deny"]));
    assert!(field["default"].is_null());
}

#[test]
fn a_bridge_carries_the_form_and_its_answer() {
    let (machine, _) = Machine::started("balanced");
    let mut bridge = bridge_with_forms(&machine);
    for (answer, error) in [
        ("deny", Some("PERMISSION_DENIED")),
        ("once", None),
        ("chat", None),
    ] {
        bridge.begin(1, "shell_run", echo("asked"));
        let form = bridge.receive();
        assert_is_form(&form, "echo asked");
        bridge.send(response_to(&form, accepted(answer)));
        assert_eq!(Answer::of(bridge.receive()).error.as_deref(), error);
    }
    assert_eq!(bridge.attempt("shell_run", echo("asked")).done(0), "asked");
    assert_has(&machine.cli(&["audit"]), "in a local client's form");
    bridge.close();
}

#[test]
fn a_form_with_no_choice_leaves_the_request_waiting() {
    let mut machine = Machine::new().with("LONGARM_MAX_WAIT_MS", "300");
    machine.start("balanced");
    let mut bridge = bridge_with_forms(&machine);
    for result in [
        json!({ "action": "decline" }),
        json!({ "action": "cancel" }),
        json!({ "action": "accept", "content": {} }),
        accepted("always"),
    ] {
        bridge.begin(1, "shell_run", echo("asked"));
        // The last round's form may be taken back first.
        let form = eventually("a form comes", || {
            Some(bridge.receive()).filter(|message| message["id"].is_string())
        });
        bridge.send(response_to(&form, result));
        let error = Answer::of(bridge.receive()).error;
        assert_eq!(error.as_deref(), Some("APPROVAL_PENDING"));
    }
    assert_eq!(machine.requests().len(), 1);
    bridge.close();
}

#[test]
fn a_form_is_taken_back_when_the_owner_answers_elsewhere() {
    let (machine, _) = Machine::started("balanced");
    let mut bridge = bridge_with_forms(&machine);
    bridge.begin(1, "shell_run", echo("asked"));
    let form = bridge.receive();
    machine.cli(&["approve", &machine.pending()]);
    let cancellation = bridge.receive();
    assert_eq!(cancellation["method"], "notifications/cancelled");
    assert_eq!(cancellation["params"]["requestId"], form["id"]);
    assert_eq!(Answer::of(bridge.receive()).done(0), "asked");
    bridge.close();
}

#[test]
fn a_form_can_be_answered_after_its_call_has_ended() {
    let mut machine = Machine::new().with("LONGARM_MAX_WAIT_MS", "300");
    machine.start("balanced");
    let mut bridge = bridge_with_forms(&machine);
    bridge.begin(1, "shell_run", echo("asked"));
    let form = bridge.receive();
    assert_has(&Answer::of(bridge.receive()).head, "APPROVAL_PENDING");
    bridge.send(response_to(&form, accepted("once")));
    until("the answer arrives", || machine.requests().is_empty());
    let next = bridge.attempt("shell_list", json!({}));
    assert_has(&next.text, "The owner has approved");
    bridge.close();
}

#[test]
fn over_http_the_form_is_an_event_before_the_result() {
    let (machine, chat) = Machine::started("balanced");
    let headers = request("POST", &chat.url, &[], &handshake().to_string()).headers;
    let mut lines = headers.lines();
    let session = lines.find(|line| line.starts_with("mcp-session-id: "));
    let params = json!({ "name": "shell_run", "arguments": echo("asked") });
    let call = json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": params });
    let body = call.to_string();
    let mut stream = TcpStream::connect(("127.0.0.1", machine.port)).unwrap();
    let head = format!(
        "POST /mcp HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n{}\r\n\
         Content-Type: application/json\r\nContent-Length: {}\r\n\r\n",
        session.unwrap(),
        body.len()
    );
    stream.write_all((head + &body).as_bytes()).unwrap();
    let mut events = BufReader::new(stream)
        .lines()
        .map(Result::unwrap)
        .filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data:")?).ok());

    let form = events.next().unwrap();
    assert_is_form(&form, "echo asked");
    let respond = |url: &str, form: &Value| {
        request(
            "POST",
            url,
            &[],
            &response_to(form, accepted("once")).to_string(),
        )
        .status
    };
    respond(&chat.url, &json!({ "id": machine.pending() }));
    respond(&machine.cli(&["url"]), &form);
    assert_eq!(machine.requests().len(), 1);
    assert_eq!(respond(&chat.url, &form), 202);
    assert_eq!(Answer::of(events.next().unwrap()).done(0), "asked");
}

#[test]
fn a_modern_client_gets_the_form_in_place_of_a_result() {
    let (machine, chat) = Machine::started("balanced");
    let mut bridge = Bridge::open(&machine, &machine.work);
    let mut over_stdio = |call: &Value| {
        bridge.send(call);
        bridge.receive()
    };
    let mut over_http = |call: &Value| post_call(&chat, call);
    let transports: [&mut dyn FnMut(&Value) -> Value; 2] = [&mut over_stdio, &mut over_http];
    for send in transports {
        let call = modern_call(&chat, "asked");
        let reply = send(&call);
        assert_eq!(reply["result"]["resultType"], "input_required", "{reply}");
        assert_is_form(&reply["result"]["inputRequests"]["approval"], "echo asked");
        let answered = retry(&call, &reply, accepted("once"));
        assert_eq!(Answer::of(send(&answered)).done(0), "asked");

        // A form is answered once, so the same retry only brings a new one.
        let reply = send(&answered);
        let denied = Answer::of(send(&retry(&call, &reply, accepted("deny"))));
        assert_eq!(denied.error.as_deref(), Some("PERMISSION_DENIED"));
    }
    bridge.close();
}

#[test]
fn a_modern_client_that_declines_waits_and_loses_no_notice() {
    let mut machine = Machine::new().with("LONGARM_MAX_WAIT_MS", "300");
    let chat = machine.start("balanced");
    chat.call("shell_list", json!({}));
    machine.cli(&["say", "use staging"]);
    let call = modern_call(&chat, "asked");
    let reply = post_call(&chat, &call);
    let declined = retry(&call, &reply, json!({ "action": "decline" }));
    let answer = Answer::of(post_call(&chat, &declined));
    assert_has_all(&answer.text, &["APPROVAL_PENDING", "use staging"]);
    assert_eq!(machine.requests().len(), 1);
}

#[test]
fn a_remote_caller_is_never_asked_and_cannot_answer() {
    let mut machine = Machine::new().with("LONGARM_MAX_WAIT_MS", "300");
    let local = machine.start("balanced");
    let remote = Chat::new(&machine.cli(&["url"]), "remote");
    let greeting = request("POST", &remote.url, &[], &handshake().to_string());
    assert!(!greeting.headers.contains("mcp-session-id"));

    let local_form = post_call(&local, &modern_call(&local, "asked"));
    let call = modern_call(&remote, "asked");
    for message in [retry(&call, &local_form, accepted("once")), call] {
        let error = Answer::of(post_call(&remote, &message)).error;
        assert_eq!(error.as_deref(), Some("APPROVAL_PENDING"));
    }
    assert_eq!(machine.requests().len(), 2);
}
