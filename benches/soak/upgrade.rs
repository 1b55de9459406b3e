//! An upgrade in place. The released program, which `RELEASED_LONGARM` names, stores something in
//! each of its formats. Then this one takes its place, and must find it all.

use std::fs;
use std::path::Path;

use crate::support::chatgpt::{ChatGpt, answer};
use crate::support::oauth::{BACK, Client};
use crate::support::*;

const SETTINGS: &str = "policy = 'policy.toml'\npublic_url = 'https://longarm.example'\n";
const POLICY: &str = "approval = 'never'\n[commands]\ndeny = ['terraform apply']\n";

pub fn upgrade() {
    let Some(released) = std::env::var_os("RELEASED_LONGARM") else {
        return println!("The upgrade was skipped, since RELEASED_LONGARM names no program.");
    };
    let site = ChatGpt::new("A");
    let port = http::free_port();
    let mut machine = Machine::new()
        .with_chromium()
        .with_signing_key()
        .with("LONGARM_CHATGPT_URL", &site.site.url)
        .with("LONGARM_PROXY_PORT", &port);
    machine.write("../state/config.toml", SETTINGS);
    machine.write("../state/policy.toml", POLICY);
    machine.write("../state/.env", "LONGARM_SHELL=zsh\n");
    machine.write("sub/notes", "old\n");
    let program = install(&machine, released.as_ref());
    let chat = machine.launch(machine.command(&program));
    let base = format!("http://127.0.0.1:{port}");

    assert_eq!(chat.output("cd sub; echo logged"), "logged");
    chat.call(
        "file_write",
        json!({ "path": "sub/notes", "content": "new\n" }),
    );
    let assignment = json!({ "agents": [{ "agent_id": "a", "prompt": "Go" }] });
    chat.call("subagent_run", assignment);
    assert_has(&subagents_answer(&chat), &answer(1));
    machine.cli(&["allow", machine.outside.to_str().unwrap()]);
    let url = machine.cli(&["url"]);
    let owner = Chat::new(&url.replace("https://longarm.example", &base), "remote");
    owner.call("file_list", json!({}));
    let client = Client::register(&base, json!({ "redirect_uris": [BACK] }));
    let tokens = client.connect(&machine);
    let grants = machine.cli(&["grants"]);
    let audit = machine.audit();
    let log = machine.cli(&["logs"]);

    install(&machine, binary().as_ref());
    machine.cli(&["restart"]);
    let record: Value = serde_json::from_str(&machine.read("../state/server.json")).unwrap();
    machine.port = record["port"].as_u64().unwrap() as u16;
    let chat = machine.chat("first");

    assert!(machine.audit().starts_with(&audit));
    assert_has(&machine.cli(&["logs"]), log.lines().last().unwrap());
    assert_eq!(machine.cli(&["grants"]), grants);
    assert_eq!(machine.cli(&["url"]), url);
    assert_eq!(owner.by(Some("stranger")).status(), 403);
    assert_eq!(owner.status(), 200);
    assert_eq!(client.chat(&tokens).status(), 200);
    assert_eq!(client.chat(&client.refresh(&tokens)).status(), 200);
    let denied = json!({ "command": "terraform apply" });
    chat.refused("PERMISSION_DENIED", "shell_run", denied);
    assert_eq!(
        chat.call("shell_poll", json!({ "id": 1 })).done(0),
        "logged"
    );
    assert_eq!(chat.output("echo ${PWD:t}"), "sub");
    assert_has(&subagents_answer(&chat), &answer(1));
    assert_eq!(chat.call("file_undo", json!({})).number("undid"), 1);
    assert_eq!(machine.read("sub/notes"), "old\n");
    // Only the new program has this tool.
    chat.call("project_changes", json!({}));
    println!("The upgrade lost nothing.");
}

/// Puts a copy of `program` in place as an installer would, and gives its path.
fn install(machine: &Machine, program: &Path) -> String {
    let staged = machine.root.join("longarm.new");
    let installed = machine.root.join("longarm");
    fs::copy(program, &staged).unwrap();
    fs::rename(staged, &installed).unwrap();
    installed.display().to_string()
}

fn subagents_answer(chat: &Chat) -> String {
    eventually("the subagent's turn ends", || {
        let result = chat.call("subagent_result", json!({ "turn_ids": [1] }));
        (result.field("status") != "running").then_some(result.text)
    })
}
