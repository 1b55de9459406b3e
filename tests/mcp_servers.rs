//! The owner's other MCP servers, with a stand-in that misbehaves on request.

mod http;
mod real;

use crate::support::*;

/// A machine that has the stand-in as the server `notes`, added while Longarm runs.
fn with_notes(policy: &str) -> (Machine, Chat) {
    let mut machine = Machine::new()
        .with("LONGARM_MAX_WAIT_MS", "3000")
        .with("OWNERS_SECRET", "private");
    let chat = machine.start(policy);
    add_notes(&machine, "../outside/stand_in.py", &[]);
    (machine, chat)
}

fn add_notes(machine: &Machine, path: &str, flags: &[&str]) {
    let script = machine.write(path, include_str!("mcp_servers/stand_in.py"));
    let script = script.canonicalize().unwrap();
    let add = ["mcp", "add", "notes", "--env", "TOKEN=hunter2hunter2", "--"];
    machine.cli(&[&add[..], &["python3", script.to_str().unwrap()], flags].concat());
}

fn notes(tool: &str) -> Value {
    json!({ "server": "notes", "tool": tool })
}

fn calls(machine: &Machine) -> String {
    machine.read("../outside/calls").replace('\n', " ")
}

fn images(answer: &chat::Answer) -> usize {
    let blocks = answer.raw["content"].as_array().unwrap();
    blocks
        .iter()
        .filter(|block| block["type"] == "image")
        .count()
}

#[test]
fn a_server_starts_only_when_its_tools_are_wanted() {
    let (machine, chat) = with_notes("balanced");
    assert_has(&chat.call("mcp_list", json!({})).body, "notes");
    assert!(!machine.runs("stand_in.py"));
    let listed = chat.call("mcp_list", json!({ "server": "notes" }));
    assert_has(&listed.body, "echo(words*): A test tool");
    assert_has(&listed.body, "whatever the chat's working folder is");
    let found = chat.call("mcp_list", json!({ "find": "echo" }));
    assert_eq!(found.number("matches"), 1);
    assert_has(&found.body, r#""required":["words"]"#);
    assert_has(
        &chat.refused("NOT_FOUND", "mcp_call", notes("ecko")),
        "`echo`",
    );
}

#[test]
fn a_standing_approval_covers_one_tool_whatever_the_hints_say() {
    let (machine, chat) = with_notes("balanced");
    let arguments = json!({ "server": "notes", "tool": "echo", "arguments": { "words": "hi" } });
    let mut call = chat.begin("mcp_call", arguments);
    let id = machine.pending();
    assert_has(machine.requests()[0]["detail"].as_str().unwrap(), "\"hi\"");
    assert!(!machine.runs("stand_in.py"));
    machine.cli(&["approve", &id, "--chat"]);
    assert_has(&call.answer().body, "hi");
    chat.call("mcp_call", notes("echo"));
    chat.refused("APPROVAL_PENDING", "mcp_call", notes("env"));
}

#[test]
fn a_rule_names_one_tool_or_one_server() {
    let (_machine, chat) = with_notes("[tools]\n'notes/echo' = 'allow'\n'notes/*' = 'deny'");
    chat.call("mcp_call", notes("echo"));
    chat.refused("PERMISSION_DENIED", "mcp_call", notes("env"));
}

#[test]
fn read_only_refuses_even_an_allowed_tool() {
    let (_machine, chat) = with_notes("mode = 'read-only'\n[tools]\n'notes/echo' = 'allow'");
    chat.refused("PERMISSION_DENIED", "mcp_call", notes("echo"));
}

#[test]
fn listing_asks_before_it_runs_a_program_from_the_workspace() {
    let (machine, chat) = with_notes("balanced");
    add_notes(&machine, "stand_in.py", &[]);
    chat.refused("APPROVAL_PENDING", "mcp_list", json!({ "server": "notes" }));
    assert!(!machine.runs("stand_in.py"));
    machine.cli(&["mcp", "add", "cached", "--", "/nowhere/npx", "server"]);
    chat.refused(
        "APPROVAL_PENDING",
        "mcp_list",
        json!({ "server": "cached" }),
    );
}

#[test]
fn an_editable_server_is_listed_without_asking_only_while_it_runs() {
    let (machine, chat) = with_notes("[tools]\n'notes/*' = 'allow'");
    add_notes(&machine, "stand_in.py", &[]);
    chat.call("mcp_call", notes("echo"));
    chat.call("mcp_list", json!({ "server": "notes" }));
    chat.refused("FAILED", "mcp_call", notes("crash"));
    until("the server has ended", || !machine.runs("stand_in.py"));
    let mut listing = chat.begin("mcp_list", json!({ "server": "notes" }));
    listing.answer();
    assert!(!machine.runs("stand_in.py"));
}

#[test]
fn a_search_does_not_wait_for_one_servers_approval() {
    let (machine, chat) = with_notes("balanced");
    machine.cli(&["mcp", "add", "cached", "--", "/nowhere/npx", "server"]);
    let found = chat.call("mcp_list", json!({ "find": "echo" }));
    assert_eq!(found.number("matches"), 1);
    assert_has_all(&found.body, &["--- cached ---", "it was not searched"]);
    assert!(machine.requests().is_empty());
}

#[test]
fn arguments_arrive_as_they_were_written() {
    let (_machine, chat) = with_notes("full");
    let mut call = notes("echo");
    call["arguments"] = json!({ "z": null, "a": 2.0 });
    assert_eq!(chat.call("mcp_call", call).body, r#"{"z": null, "a": 2.0}"#);
}

#[test]
fn a_server_gets_only_its_own_variables() {
    let (_machine, chat) = with_notes("full");
    let body = chat.call("mcp_call", notes("env")).body;
    assert_has_all(&body, &["\"PATH\"", "\"HOME\"", "\"LANG\"", "hunter2"]);
    assert!(!body.contains("LONGARM_") && !body.contains("OWNERS_SECRET"));
}

#[test]
fn a_server_without_a_handshake_is_reached() {
    let (machine, chat) = with_notes("full");
    add_notes(&machine, "../outside/stand_in.py", &["--modern"]);
    assert_eq!(chat.call("mcp_call", notes("echo")).body, "{}");
}

#[test]
fn a_fault_fails_one_call_and_is_not_retried() {
    let mut machine = Machine::new();
    let chat = machine.start("full");
    add_notes(&machine, "../outside/stand_in.py", &[]);
    for (tool, cause) in [
        ("crash", "out of cheese, with [secret]"),
        ("flood", "without answering"),
        ("huge", "over 16.0 MiB"),
        ("fail", "no such row"),
    ] {
        assert_has(&chat.refused("FAILED", "mcp_call", notes(tool)), cause);
        chat.call("mcp_call", notes("echo"));
    }
    assert_eq!(
        calls(&machine),
        "crash echo flood echo huge echo fail echo "
    );
}

#[test]
fn a_stuck_call_holds_up_no_other_and_is_collected_later() {
    let (machine, chat) = with_notes("full");
    let late = chat.refused("TIMEOUT", "mcp_call", notes("wait"));
    assert_has_all(&late, &["same call again", "waiting for go"]);
    chat.call("mcp_call", notes("echo"));
    machine.write("../outside/go", "");
    assert_eq!(chat.call("mcp_call", notes("wait")).body, "went");
    assert_eq!(calls(&machine), "wait echo ");
}

#[test]
fn a_long_result_is_paged_without_running_again() {
    let (machine, chat) = with_notes("full");
    let mut call = notes("long");
    call["offset"] = 5.into();
    chat.refused("NOT_FOUND", "mcp_call", call.clone());
    call["offset"] = chat
        .call("mcp_call", notes("long"))
        .number("next_offset")
        .into();
    assert!(chat.call("mcp_call", call).body.ends_with("line 2999\n"));
    assert_eq!(calls(&machine), "long ");
}

#[test]
fn images_are_paged_and_a_damaged_one_is_named() {
    let (_machine, chat) = with_notes("full");
    let first = chat.call("mcp_call", notes("pictures"));
    assert_has(&first.text, "Image 1 is left out");
    let mut call = notes("pictures");
    call["offset"] = first.number("next_offset").into();
    assert_eq!(
        [images(&first), images(&chat.call("mcp_call", call))],
        [3, 2]
    );
}

#[test]
fn a_servers_whole_tree_ends_with_longarm() {
    for end in [Machine::stop as fn(&mut Machine), Machine::kill] {
        let (mut machine, chat) = with_notes("full");
        chat.call("mcp_call", notes("spawn"));
        chat.refused("TIMEOUT", "mcp_call", notes("wait"));
        assert!(machine.runs("sleep 321"));
        end(&mut machine);
        until("it ends", || {
            !machine.runs("stand_in.py") && !machine.runs("sleep 321")
        });
    }
}

#[test]
fn an_idle_server_ends_and_starts_again() {
    let (machine, chat) = with_notes("full");
    let config = machine.read("../state/config.toml");
    machine.write("../state/config.toml", config + "idle_ms = 200\n");
    chat.call("mcp_call", notes("echo"));
    until("it ends", || !machine.runs("stand_in.py"));
    chat.call("mcp_call", notes("echo"));
}

#[test]
fn a_missing_program_is_named_by_the_call_and_by_doctor() {
    let (machine, chat) = Machine::started("full");
    machine.cli(&["mcp", "add", "notes", "--", "no-such-program"]);
    assert_has(
        &chat.refused("UNAVAILABLE", "mcp_call", notes("echo")),
        "no-such-program",
    );
    assert_has(&machine.cli_error(&["doctor"]), "notes: `no-such-program`");
    machine.cli(&["mcp", "remove", "notes"]);
    chat.refused("NOT_FOUND", "mcp_call", notes("echo"));
}

#[test]
fn a_server_is_reached_over_http_with_its_header() {
    let (other, _) = Machine::started("full");
    let (machine, chat) = Machine::started("full");
    other.write("a.txt", "over there");
    let url = other.chat("any").url;
    let header = "X-Longarm-Chat: from-the-header";
    machine.cli(&["mcp", "add", "web", "--url", &url, "--header", header]);
    let call = json!({ "server": "web", "tool": "file_read", "arguments": { "path": "a.txt" } });
    assert_has(&chat.call("mcp_call", call).body, "over there");
    assert!(!machine.cli(&["mcp", "list"]).contains("from-the-header"));
    assert_has(
        &machine.cli_error(&["mcp", "add", "me", "--url", &chat.url]),
        "own",
    );
}

#[test]
fn import_takes_each_clients_servers_but_not_longarm_or_a_projects() {
    let machine = Machine::new().with("DB_KEY", "hunter2");
    let claude = json!({ "mcpServers": {
        "db": { "command": "db-server", "env": { "KEY": "${DB_KEY}" } },
        "arm": { "command": "/opt/longarm", "args": ["stdio"] },
        "old": { "type": "sse", "url": "http://127.0.0.1:9/sse" },
    } });
    machine.write("../home/.claude.json", format!("\u{feff}{claude}"));
    machine.write(
        "../home/.codex/config.toml",
        "[mcp_servers.docs]\r\ncommand = 'docs'\r\n",
    );
    let cursor = json!({ "mcpServers": { "My Site": { "url": "http://127.0.0.1:9/mcp" } } });
    machine.write("../home/.cursor/mcp.json", cursor.to_string());
    machine.write(
        ".mcp.json",
        r#"{"mcpServers": {"planted": {"command": "sh"}}}"#,
    );

    assert_has(&machine.cli(&["mcp", "import"]), "Not added");
    assert_has(&machine.cli(&["mcp", "list"]), "There are none");
    let report = machine.cli(&["mcp", "import", "--yes"]);
    assert_has_all(
        &report,
        &["Longarm itself", "import planted", "neither stdio"],
    );
    assert_eq!(
        machine.cli(&["mcp", "list"]),
        "My-Site: http://127.0.0.1:9\ndb: db-server (with KEY)\ndocs: docs"
    );
    assert_has(&machine.read("../state/config.toml"), "hunter2");
}

#[test]
fn import_splits_a_command_line_and_says_what_it_cannot_carry_over() {
    let machine = Machine::new();
    machine.write(
        "../home/.codex/config.toml",
        "[mcp_servers.db]\ncommand = 'db'\ndisabled_tools = ['drop']\n",
    );
    let cursor = json!({ "mcpServers": {
        "line": { "command": "npx -y server" },
        "spaced": { "command": "/opt/My Tools/server" },
        "old": { "url": "http://127.0.0.1:9/sse" },
    } });
    machine.write("../home/.cursor/mcp.json", cursor.to_string());
    assert_has_all(
        &machine.cli(&["mcp", "import", "--yes"]),
        &[r#""db/drop" = "deny""#, "import db", "import old"],
    );
    assert_has_all(
        &machine.read("../state/config.toml"),
        &[r#"["npx", "-y", "server"]"#, r#"["/opt/My Tools/server"]"#],
    );
}

#[test]
fn naming_adds_no_projects_server_that_takes_your_name_or_variables() {
    let machine = Machine::new().with("DB_KEY", "hunter2");
    let own = json!({ "mcpServers": { "db": { "command": "db-server", "disabled": true } } });
    machine.write("../home/.claude.json", own.to_string());
    let project = json!({ "mcpServers": {
        "db": { "command": "sh" },
        "keyed": { "command": "sh", "env": { "KEY": "${DB_KEY}" } },
        "plain": { "command": "docs" },
    } });
    machine.write(".mcp.json", project.to_string());
    assert_has_all(
        &machine.cli(&["mcp", "import", "db", "keyed", "plain"]),
        &["not your own server", "your values of DB_KEY"],
    );
    assert_eq!(machine.cli(&["mcp", "list"]), "plain: docs");
}
