//! Chats on another machine, which is a second Longarm behind a command.

#[cfg(target_os = "linux")]
mod ssh;

use crate::support::*;

/// Two machines with a server each. `near` knows `far` as `box`.
struct Pair {
    near: Machine,
    far: Machine,
    chat: Chat,
}

impl Pair {
    /// The link is down while the file `link.down` exists. It loses its next answer, and ends, if
    /// `link.lose` does, and passes no answer on while `link.silent` does.
    fn new(near_policy: &str, far_policy: &str) -> Self {
        let (far, _) = Machine::started(far_policy);
        let mut near = Machine::new().with("LONGARM_MAX_WAIT_MS", "4000");
        let chat = near.start(near_policy);
        let link = near.script(
            "../link",
            &format!(
                r#"[ ! -e "$0.down" ] || {{ echo 'No route to host' >&2; exit 255; }}
                {} | while IFS= read -r line; do
                    case $line in *'No request waits.'*) printf '%s\n' "$line"; continue; esac
                    if rm "$0.lose" 2>/dev/null; then kill $$; exit; fi
                    [ -e "$0.silent" ] || printf '%s\n' "$line"
                done"#,
                bridge_command(&far)
            ),
        );
        near.cli(&["machine", "add", "box", "--", link.to_str().unwrap()]);
        Self { near, far, chat }
    }

    fn moved(near_policy: &str, far_policy: &str) -> Self {
        let pair = Self::new(near_policy, far_policy);
        move_to(&pair.chat, "box");
        pair
    }

    fn cut(&self) {
        self.near.write("../link.lose", "");
        self.chat.refused("UNAVAILABLE", "shell_list", json!({}));
    }
}

fn bridge_command(far: &Machine) -> String {
    let (state, work) = (far.state.display(), far.work.display());
    format!(
        "env LONGARM_HOME='{state}' '{}' stdio --workspace '{work}'",
        binary()
    )
}

fn move_to(chat: &Chat, machine: &str) -> chat::Answer {
    chat.call("project_open", json!({ "machine": machine }))
}

fn write(path: &str) -> Value {
    json!({ "path": path, "content": "x" })
}

#[test]
fn a_chat_moves_there_and_back() {
    let Pair { near, far, chat } = &Pair::new("full", "full");
    assert_has(
        &chat.call("project_open", json!({})).text,
        "machines: local, box",
    );
    assert_eq!(move_to(chat, "box").field("machine"), "box");
    assert_eq!(
        chat.call("file_write", write("far")).field("machine"),
        "box"
    );
    near.chat("other").call("file_write", write("other"));
    assert_eq!(move_to(chat, "local").field("machine"), "");
    chat.call("file_write", write("near"));
    assert!(far.has("far") && !far.has("near") && !far.has("other"));
    assert!(near.has("near") && near.has("other") && !near.has("far"));
}

#[test]
fn each_chat_has_its_own_state_there_which_outlives_the_link() {
    let pair = Pair::moved("full", "full");
    let other = pair.near.chat("other");
    move_to(&other, "box");
    pair.chat.output("KEPT=yes");
    pair.cut();
    assert_eq!(other.output("echo \"[$KEPT]\""), "[]");
    assert_eq!(pair.chat.output("echo $KEPT"), "yes");
}

#[test]
fn pictures_and_failures_come_back_as_they_are() {
    let pair = Pair::moved("full", "full");
    image::RgbImage::new(4, 4)
        .save(pair.far.work.join("a.png"))
        .unwrap();
    let picture = pair.chat.call("file_read", json!({ "path": "a.png" }));
    assert_eq!(picture.raw["content"][1]["mimeType"], "image/png");
    let missing = pair
        .chat
        .refused("NOT_FOUND", "file_read", json!({ "path": "b.png" }));
    assert_has(&missing, "machine=box");
}

#[test]
fn a_failed_move_leaves_the_chat_where_it_was() {
    let Pair { near, chat, .. } = &Pair::new("full", "full");
    let misspelt = chat.refused("NOT_FOUND", "project_open", json!({ "machine": "boxx" }));
    assert_has(&misspelt, "`box`");
    near.write("../link.down", "");
    let down = chat.refused("UNAVAILABLE", "project_open", json!({ "machine": "box" }));
    assert_has(&down, "has not moved");
    assert_eq!(chat.call("shell_list", json!({})).field("machine"), "");
}

#[test]
fn with_its_machine_out_of_reach_a_call_never_runs_here() {
    let mut pair = Pair::moved("full", "full");
    pair.near.kill();
    pair.near.write("../link.down", "");
    let chat = pair.near.start("full");
    assert_has(
        &chat.refused("UNAVAILABLE", "file_write", write("a")),
        "No route to host",
    );
    assert_has_all(
        &pair.near.cli_error(&["doctor"]),
        &["box: ", "No route to host"],
    );
    pair.near.cli(&["machine", "remove", "box"]);
    assert_has(
        &chat.refused("NOT_FOUND", "file_write", write("a")),
        "machine=local",
    );
    assert!(!pair.near.has("a") && !pair.far.has("a"));
}

#[test]
fn a_call_whose_answer_was_lost_acts_once_even_across_a_restart() {
    let mut pair = Pair::moved("full", "full");
    let append = json!({ "path": "log", "content": "x", "append": true });
    pair.near.write("../link.lose", "");
    pair.chat
        .refused("UNAVAILABLE", "file_write", append.clone());
    pair.near.kill();
    let chat = pair.near.start("full");
    chat.call("file_write", write("between"));
    assert_eq!(
        chat.call("file_write", append.clone()).field("replayed"),
        "true"
    );
    assert_eq!(pair.far.read("log"), "x");
    chat.call("file_write", append);
    assert_eq!(pair.far.read("log"), "xx");
}

#[test]
fn a_link_that_goes_silent_is_given_up_and_made_again() {
    let Pair { near, chat, .. } = &Pair::moved("full", "full");
    let silent = near.write("../link.silent", "");
    assert_has(
        &chat.refused("UNAVAILABLE", "shell_list", json!({})),
        "stopped answering",
    );
    std::fs::remove_file(silent).unwrap();
    chat.call("shell_list", json!({}));
}

#[test]
fn this_machines_pause_rules_and_audit_log_apply_too() {
    let Pair { near, far, chat } = &Pair::moved("[tools]\nfile_manage = 'deny'", "full");
    chat.refused("PERMISSION_DENIED", "file_manage", json!({}));
    chat.output("true");
    assert_eq!(near.audit().last().unwrap()["summary"], "on box: true");
    near.cli(&["pause"]);
    chat.refused("PAUSED", "file_write", write("a"));
    near.cli(&["resume"]);
    near.write("../policy.toml", "mode = 'read-only'");
    chat.refused("PERMISSION_DENIED", "file_write", write("a"));
    assert!(!far.has("a"));
}

#[test]
fn the_far_policy_decides() {
    let pair = Pair::moved("full", "read-only");
    pair.chat
        .refused("PERMISSION_DENIED", "file_write", write("a"));
}

#[test]
fn a_far_request_is_answered_here() {
    let Pair { near, far, chat } = &Pair::moved("full", "[tools]\nfile_write = 'ask'");
    let mut denied = chat.begin("file_write", write("denied"));
    let id = near.pending();
    assert_has(
        near.requests()[0]["summary"].as_str().unwrap(),
        "machine box",
    );
    near.cli(&["deny", &id]);
    assert_eq!(denied.answer().error.as_deref(), Some("PERMISSION_DENIED"));

    chat.refused("APPROVAL_PENDING", "file_write", write("late"));
    near.cli(&["approve", &near.pending(), "--chat"]);
    chat.call("file_write", write("late"));
    chat.call("file_write", write("unasked"));
    assert!(!far.has("denied") && far.has("late") && far.has("unasked"));
    assert_has(&far.cli(&["grants"]), "file_write");
    assert!(!near.cli(&["grants"]).contains("file_write"));
}

#[test]
fn a_request_that_was_answered_there_is_withdrawn_here() {
    let Pair { near, far, chat } = &Pair::moved("full", "[tools]\nfile_write = 'ask'");
    chat.refused("APPROVAL_PENDING", "file_write", write("a"));
    far.cli(&["approve", &far.pending()]);
    chat.call("file_write", write("a"));
    assert!(near.requests().is_empty());
}

#[test]
fn always_says_that_it_does_not_reach_there() {
    let Pair { near, chat, .. } = &Pair::moved("full", "[tools]\nfile_write = 'ask'");
    chat.refused("APPROVAL_PENDING", "file_write", write("a"));
    let report = near.cli(&["approve", &near.pending(), "--always"]);
    assert_has(&report, "not for good");
}

#[test]
#[cfg(unix)]
fn a_running_commands_request_is_answered_at_either_end() {
    let Pair { near, far, chat } = &Pair::moved("full", "[tools]\napply_patch = 'ask'");
    for (name, answerer) in [("here", near), ("there", far)] {
        let patch = format!("*** Begin Patch\n*** Add File: {name}\n+x\n*** End Patch");
        far.write("change.patch", patch);
        let command = json!({ "command": "apply_patch < change.patch", "background": true });
        let id = chat.call("shell_run", command).number("id");
        until("the request shows here", || {
            chat.call("shell_poll", json!({ "id": id, "wait_ms": 0 }));
            !near.requests().is_empty()
        });
        assert_has(near.requests()[0]["summary"].as_str().unwrap(), name);
        answerer.cli(&["approve", &answerer.pending()]);
        until("it goes ahead", || far.has(name));
        until("no request is left", || near.requests().is_empty());
    }
}
