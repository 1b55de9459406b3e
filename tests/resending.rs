//! A call that is sent again acts once, unless its first sending was answered or cancelled.

use axum::Router;
use axum::routing::post;

use crate::support::bridge::Bridge;
use crate::support::chat::Answer;
use crate::support::dialect::{append, await_file};
use crate::support::http::request;
use crate::support::site::Site;
use crate::support::*;

/// What a failure says when it is the first sending's.
const REPLAYED: &str = "it was not run again";

/// A command that adds a line to `count`, and then waits for the file `go`.
fn slow_command() -> Value {
    let command = format!(
        "{}; {}; echo finished",
        append("ran", "count"),
        await_file("go")
    );
    json!({ "command": command })
}

fn times_run(machine: &Machine) -> usize {
    machine.read("count").lines().count()
}

/// The slow command runs, and its caller has hung up.
fn abandoned() -> (Machine, Chat) {
    let (machine, chat) = Machine::started("full");
    let first = chat.begin("shell_run", slow_command());
    until("the command starts", || machine.has("count"));
    first.hang_up();
    (machine, chat)
}

fn finish_slow_command(machine: &Machine) {
    machine.write("go", "");
    machine.await_outcome("shell_run");
}

/// Cancels the chat's latest call. A [`Chat`] gives every call the id 0.
fn cancel(chat: &Chat, reason: &str) {
    let meta = json!({ "openai/session": chat.name });
    let params = json!({ "requestId": 0, "reason": reason, "_meta": meta });
    let message =
        json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": params });
    assert_eq!(
        request("POST", &chat.url, &[], &message.to_string()).status,
        202
    );
}

#[test]
fn a_call_whose_answer_was_lost_is_replayed() {
    let (machine, chat) = abandoned();
    finish_slow_command(&machine);
    let again = chat.call("shell_run", slow_command());
    assert_eq!(again.done(0), "finished");
    assert_eq!(again.field("replayed"), "true");
    assert_eq!(times_run(&machine), 1);
}

#[test]
fn a_call_whose_answer_was_delivered_runs_anew() {
    let (machine, chat) = abandoned();
    finish_slow_command(&machine);
    chat.call("shell_run", slow_command());
    assert_eq!(chat.call("shell_run", slow_command()).field("replayed"), "");
    assert_eq!(times_run(&machine), 2);
}

fn logging(word: &str, request_id: &str) -> Value {
    json!({ "command": append(word, "log"), "request_id": request_id })
}

#[test]
fn a_call_with_a_request_id_is_replayed_even_after_others() {
    let (machine, chat) = Machine::started("full");
    chat.call("shell_run", logging("one", "r1"));
    chat.output("echo between");
    assert_eq!(
        chat.call("shell_run", logging("one", "r1"))
            .field("replayed"),
        "true"
    );
    assert_eq!(machine.read("log"), "one\n");
}

#[test]
fn a_request_id_is_for_one_call() {
    let (machine, chat) = Machine::started("full");
    chat.call("shell_run", logging("one", "r1"));
    chat.refused("CONFLICT", "shell_run", logging("two", "r1"));
    assert_eq!(machine.read("log"), "one\n");
}

#[test]
fn different_calls_with_an_empty_request_id_both_run() {
    let (machine, chat) = Machine::started("full");
    chat.call("shell_run", logging("one", ""));
    chat.call("shell_run", logging("two", ""));
    assert_eq!(machine.read("log"), "one\ntwo\n");
}

#[test]
fn the_same_call_with_an_empty_request_id_runs_twice() {
    let (machine, chat) = Machine::started("full");
    chat.call("shell_run", logging("one", ""));
    chat.call("shell_run", logging("one", ""));
    assert_eq!(machine.read("log"), "one\none\n");
}

/// A call that reached `/order` on its site, lost its caller, and then timed out.
struct TimedOut {
    _machine: Machine,
    chat: Chat,
    site: Site,
    tool: &'static str,
    arguments: Value,
}

impl TimedOut {
    fn new(mut machine: Machine, site: Site, tool: &'static str, arguments: Value) -> Self {
        let chat = machine.start(OFFLINE);
        let first = chat.begin(tool, arguments.clone());
        until("the order arrives", || site.hits("/order") == 1);
        first.hang_up();
        machine.await_outcome(tool);
        Self {
            _machine: machine,
            chat,
            site,
            tool,
            arguments,
        }
    }

    /// To a site that never answers.
    fn post() -> Self {
        let silence = post(std::future::pending::<()>);
        let site = Site::serve(Router::new().route("/order", silence));
        let call = json!({ "url": site.at("/order"), "method": "POST", "timeout_ms": 2000 });
        Self::new(Machine::new(), site, "http_request", call)
    }

    /// Gives the failure's text.
    #[track_caller]
    fn send_again(&self) -> String {
        self.chat
            .refused("TIMEOUT", self.tool, self.arguments.clone())
    }

    fn orders(&self) -> usize {
        self.site.hits("/order")
    }
}

#[test]
fn a_post_that_timed_out_unheard_is_not_sent_again() {
    let call = TimedOut::post();
    assert_has(&call.send_again(), REPLAYED);
    assert_eq!(call.orders(), 1);
}

#[test]
fn a_post_is_sent_anew_once_its_failure_was_delivered() {
    let call = TimedOut::post();
    call.send_again();
    assert!(!call.send_again().contains(REPLAYED));
    assert_eq!(call.orders(), 2);
}

/// These need Chromium, and are picked out by this name.
mod browser {
    use super::{REPLAYED, TimedOut};
    use crate::support::site::{Site, pages};
    use crate::support::*;

    #[test]
    fn a_half_run_batch_runs_again_only_once_its_failure_was_delivered() {
        let site = Site::serve(pages(&[("/order", "<h1>Ordered</h1>")]));
        let steps = json!({ "steps": [
            { "action": "open", "url": site.at("/order") },
            { "action": "wait", "text": "never", "ms": 2000 },
        ] });
        let batch = TimedOut::new(Machine::new().with_chromium(), site, "browser_act", steps);
        assert_has(&batch.send_again(), REPLAYED);
        assert_eq!(batch.orders(), 1);
        assert!(!batch.send_again().contains(REPLAYED));
        assert_eq!(batch.orders(), 2);
    }
}

#[test]
fn a_cancelled_call_runs_when_it_is_sent_again() {
    let (machine, chat) = abandoned();
    cancel(&chat, "The user pressed stop");
    finish_slow_command(&machine);
    assert_eq!(chat.call("shell_run", slow_command()).field("replayed"), "");
    assert_eq!(times_run(&machine), 2);
}

#[test]
fn a_call_cancelled_through_a_bridge_runs_when_it_is_sent_again() {
    let (machine, _) = Machine::started("full");
    let mut bridge = Bridge::open(&machine, &machine.work);
    bridge.begin(1, "shell_run", slow_command());
    until("the command starts", || machine.has("count"));
    bridge.cancel(1);
    // A bridge takes its lines in order, so this is answered after the cancellation has arrived.
    bridge.send(json!({ "jsonrpc": "2.0", "id": 2, "method": "ping" }));
    assert_eq!(bridge.receive()["id"], 2);
    finish_slow_command(&machine);

    bridge.begin(3, "shell_run", slow_command());
    assert_eq!(Answer::of(bridge.receive()).field("replayed"), "");
    assert_eq!(times_run(&machine), 2);
    bridge.close();
}

#[test]
fn a_call_cancelled_for_a_timeout_is_still_replayed() {
    let (machine, chat) = abandoned();
    cancel(&chat, "McpError: Request timed out");
    finish_slow_command(&machine);
    assert_eq!(
        chat.call("shell_run", slow_command()).field("replayed"),
        "true"
    );
    assert_eq!(times_run(&machine), 1);
}

#[test]
fn a_call_cancelled_while_it_waits_for_approval_never_acts() {
    let (machine, chat) = Machine::started("approval = 'changes'");
    let mut call = chat.begin("file_write", json!({ "path": "new", "content": "" }));
    let request = machine.pending();
    cancel(&chat, "The user pressed stop");
    assert_has(&call.answer().text, "cancelled");
    assert!(machine.requests().is_empty());
    assert_has(&machine.cli_error(&["approve", &request]), "not waiting");
    assert!(!machine.has("new"));
}
