//! What a release offered and stored keeps working. The samples in `released/` are added to, and
//! never changed.

use std::fs;
use std::path::{Path, PathBuf};

use crate::architecture::sources;
use crate::support::*;

fn released(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/released/1")
        .join(name)
}

fn sample(name: &str) -> String {
    fs::read_to_string(released(name)).unwrap()
}

/// Puts the sample of a used `LONGARM_HOME` in place, with the project that its changes were made
/// in.
fn upgraded_machine() -> (Machine, Chat) {
    let mut machine = Machine::new().with("LONGARM_PROXY_PORT", &http::free_port());
    let chat = blake3::hash(
        json!(["local", null, "first", machine.work])
            .to_string()
            .as_bytes(),
    )
    .to_hex();
    let blanks = [
        ("{chat}", &chat[..12]),
        ("{now}", &jiff::Timestamp::now().to_string()),
        ("{dot}", "."),
    ];
    let path = regex::Regex::new(r#"\{root\}([^"\\\n]*)"#).unwrap();
    // Paths stand in quoted strings, where a backslash is doubled.
    let spell = |found: &regex::Captures<'_>| {
        native(&format!("{}{}", machine.root.display(), &found[1])).replace('\\', r"\\")
    };
    let fill = |text: &str| {
        let text = path.replace_all(text, spell).into_owned();
        blanks
            .iter()
            .fold(text, |text, (blank, value)| text.replace(blank, value))
    };
    let files = ignore::WalkBuilder::new(released("home"))
        .standard_filters(false)
        .build()
        .flatten();
    for file in files.filter(|file| file.path().is_file()) {
        let name = file
            .path()
            .strip_prefix(released("home"))
            .unwrap()
            .to_str()
            .unwrap();
        machine.write(
            &format!("../state/{}", fill(name)),
            fill(&fs::read_to_string(file.path()).unwrap()),
        );
    }
    machine.make_folder("project/sub");
    machine.write("project/notes", "new\n");
    machine.write("project/after", "moved\n");
    let chat = machine.launch(machine.command(BINARY));
    (machine, chat)
}

#[test]
fn stored_settings_are_in_force() {
    let (_machine, chat) = upgraded_machine();
    if cfg!(unix) {
        assert_has(&chat.call("system_info", json!({})).body, "/zsh\n");
    } else {
        assert_has(&chat.call("system_info", json!({})).body, "policy.toml");
    }
    assert_has(
        &chat.refused(
            "PERMISSION_DENIED",
            "shell_run",
            json!({ "command": "terraform apply" }),
        ),
        "commands.deny",
    );
}

#[test]
fn stored_grants_are_in_force() {
    let (machine, chat) = upgraded_machine();
    assert_eq!(
        chat.call("project_open", json!({ "path": machine.outside }))
            .error,
        None
    );
    assert_has(
        &machine.cli(&["grants"]),
        "1  `git version …` outside the sandbox",
    );
}

#[test]
fn a_stored_audit_log_is_added_to() {
    let (machine, chat) = upgraded_machine();
    chat.call("file_list", json!({}));
    let calls = sample("home/audit.jsonl")
        .lines()
        .filter(|line| !line.contains(r#""outcome":null"#))
        .count();
    assert_eq!(machine.audit().len(), calls + 1);
}

#[test]
fn a_stored_server_log_is_shown() {
    let (machine, _) = upgraded_machine();
    assert_has(
        &machine.cli(&["logs"]),
        sample("home/server.log").lines().next().unwrap(),
    );
}

#[test]
fn a_stored_chat_keeps_its_commands_logs() {
    let (_machine, chat) = upgraded_machine();
    assert_eq!(
        chat.call("shell_poll", json!({ "id": 1 })).done(0),
        "logged"
    );
}

#[test]
fn a_stored_chat_keeps_its_subagents() {
    let (_machine, chat) = upgraded_machine();
    assert_has(
        &chat
            .call("subagent_result", json!({ "turn_ids": [1] }))
            .body,
        &chatgpt::answer(1),
    );
}

/// The sample's shell is zsh.
#[cfg(unix)]
#[test]
fn a_stored_chat_goes_on_with_its_shell() {
    let (_machine, chat) = upgraded_machine();
    let next = chat.run("basename $PWD");
    assert_eq!((next.done(0), next.number("id")), ("sub".to_owned(), 3));
}

/// The sample's changes have modes and owners.
#[cfg(unix)]
#[test]
fn a_stored_chat_can_undo_its_changes() {
    let (machine, chat) = upgraded_machine();
    assert_eq!(
        [(); 3].map(|()| chat.call("file_undo", json!({})).number("undid")),
        [3, 2, 1]
    );
    assert_eq!(
        chat.call("file_read", json!({ "path": "notes" })).body,
        "old\n"
    );
    assert_eq!(
        machine.sh("cd project; cat before gone/link; ls"),
        "moved\nkept\nbefore\ngone\nnotes\nsub"
    );
}

fn proxy_base(machine: &Machine) -> String {
    format!("http://127.0.0.1:{}", machine.env["LONGARM_PROXY_PORT"])
}

#[test]
fn the_stored_owner_keeps_their_access() {
    let (machine, _) = upgraded_machine();
    let key = serde_json::from_str::<Value>(&sample("home/owner.json")).unwrap()["key"].take();
    assert_eq!(
        machine.cli(&["url"]),
        format!("https://sample.example/mcp/{}", key.as_str().unwrap())
    );
    let base = proxy_base(&machine);
    let remote = Chat::new(&format!("{base}/mcp/{}", key.as_str().unwrap()), "remote");
    assert_eq!(
        [remote.by(Some("stranger")).status(), remote.status()],
        [403, 200]
    );
}

#[test]
fn a_stored_oauth_client_keeps_its_access() {
    let (mut machine, _) = upgraded_machine();
    let held: Value = serde_json::from_str(&sample("oauth-client.json")).unwrap();
    let client = oauth::Client {
        base: proxy_base(&machine),
        id: held["client_id"].as_str().unwrap().to_owned(),
        secret: String::new(),
    };
    assert_eq!(client.chat(&client.refresh(&held)).status(), 200);
    machine.stop();
    let stored = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    assert_eq!(
        stored(&machine.read("../state/credentials.json")),
        stored(&sample("home/credentials.json"))
    );
}

#[test]
fn a_server_of_that_release_is_still_found() {
    let mut machine = Machine::new();
    machine.start("full");
    let [mut record, own] = [sample("server.json"), machine.read("../state/server.json")]
        .map(|text| serde_json::from_str::<Value>(&text).unwrap());
    for field in ["port", "token"] {
        record[field] = own[field].clone();
    }
    machine.write("../state/server.json", record.to_string());
    assert_has(&machine.cli(&["status"]), "Local URL");
}

#[cfg(unix)]
#[test]
fn a_stored_note_of_moved_folders_is_followed() {
    let mut machine = Machine::new();
    machine.env.remove("LONGARM_HOME");
    let note = sample("../2/folders.json").replace("{root}", machine.root.to_str().unwrap());
    machine.write("../home/.local/state/longarm/folders.json", note);
    machine.write("../config/longarm/config.toml", "");
    machine.write("../moved/longarm/server.log", "said in the moved folder");
    assert_eq!(machine.cli(&["logs"]), "said in the moved folder");
}

#[test]
fn every_stored_format_has_a_sample() {
    let sources = sources();
    let versions: Vec<&str> = sources
        .iter()
        .flat_map(|(_, code)| code.split("const VERSION: u32 = ").skip(1))
        .map(|rest| rest.split(';').next().unwrap())
        .collect();
    assert_eq!(
        versions, ["1"; 19],
        "add a sample of the new format to tests/released, and open it here"
    );
}

#[test]
fn released_tools_take_all_that_they_took() {
    let mut machine = Machine::new();
    let listed = machine
        .start("read-only")
        .rpc("tools/list", json!({}))
        .json();
    for old in sample("tools.jsonl")
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
    {
        let now = listed["result"]["tools"]
            .as_array()
            .unwrap()
            .iter()
            .find(|tool| tool["name"] == old["name"]);
        assert_covers(
            now.unwrap_or(&Value::Null),
            &old,
            old["name"].as_str().unwrap(),
        );
    }
}

/// Anything may be added, except a required argument.
fn assert_covers(now: &Value, old: &Value, path: &str) {
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    match old {
        Value::Object(fields) => {
            if fields.contains_key("properties") {
                assert!(
                    items(&now["required"])
                        .iter()
                        .all(|name| items(&old["required"]).contains(name)),
                    "{path} requires more"
                );
            }
            for (key, field) in fields.iter().filter(|(key, _)| *key != "required") {
                assert_covers(&now[key], field, &format!("{path}.{key}"));
            }
        }
        Value::Array(choices) => {
            assert!(
                choices.iter().all(|choice| items(now).contains(choice)),
                "{path} lost a choice"
            )
        }
        _ => assert_eq!(now, old, "{path}"),
    }
}

#[test]
fn released_commands_keep_their_flags() {
    let machine = Machine::new();
    for line in sample("commands.txt").lines() {
        let (flags, command): (Vec<&str>, Vec<&str>) = line
            .split(' ')
            .skip(1)
            .partition(|word| word.starts_with('-'));
        let help = machine.cli(&[&command[..], &["--help"]].concat());
        assert!(
            flags
                .iter()
                .all(|flag| help.split([' ', ',', '\n']).any(|word| word == *flag)),
            "{line}"
        );
    }
}
