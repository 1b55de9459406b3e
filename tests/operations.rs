//! Setting up, checking, restarting and removing.

use crate::support::plane::{KEY, Plane};
use crate::support::*;

/// A machine whose only tunnel setting is the stand-in's address.
pub fn before_setup() -> (Machine, std::sync::Arc<Plane>) {
    let mut machine = Machine::new();
    let plane = Plane::serve(&mut machine);
    machine.env.retain(|name, _| !name.contains("TUNNEL"));
    (machine, plane)
}

#[test]
fn setup_by_flags_changes_only_what_it_is_given() {
    let (machine, _plane) = before_setup();
    let before = "\u{feff}# Mine\r\npolicy = \"full\"  # for now\r\nmax_wait_ms = 9\r\n";
    machine.write("../state/config.toml", before);
    assert_has(
        &machine.cli_error(&["setup", "--policy", "read-only"]),
        "--yes",
    );
    for wrong in [
        ["--policy", "ful"],
        ["--workspace", "missing"],
        ["--tunnel", "ngrok"],
        ["--tunnel-id", "sk-a"],
    ] {
        machine.cli_error(&[&["setup", "--yes"], &wrong[..]].concat());
    }
    assert_eq!(machine.read("../state/config.toml"), before);
    machine.cli(&[
        "setup",
        "--yes",
        "--policy",
        "read-only",
        "--tunnel",
        "none",
        "--workspace",
        "../outside",
    ]);
    machine.cli(&["setup", "--yes"]);
    let after = machine.read("../state/config.toml");
    assert!(
        after.starts_with("# Mine\r\npolicy = \"read-only\"  # for now\r\nmax_wait_ms = 9\r\n")
            && after.contains("outside"),
        "{after}"
    );
}

#[test]
#[cfg_attr(windows, ignore = "writes to this account's Credential Manager")]
fn setup_takes_a_secret_from_standard_input() {
    let (machine, _plane) = before_setup();
    let words = [
        "setup",
        "--yes",
        "--tunnel",
        "openai",
        "--tunnel-id",
        "tunnel_1",
        "--secret-stdin",
    ];
    let connected = machine.cli_with_input(&words, &format!("{KEY}\n"));
    machine.cli(&["credentials", "forget", "openai"]);
    assert_has(&connected, "connected at tunnel_1");
}

#[test]
fn doctor_tries_each_capability() {
    let mut machine = Machine::new().with_chromium();
    Plane::serve(&mut machine);
    let output = machine.command(BINARY).arg("doctor").output().unwrap();
    let report = String::from_utf8(output.stdout).unwrap();
    let sandbox = if cfg!(windows) {
        "off    sandbox"
    } else {
        "ok     sandbox"
    };
    for line in [
        "ok     tunnel",
        "ok     files",
        "ok     shell",
        sandbox,
        "ok     web",
        "ok     browser",
    ] {
        assert_has(&report, line);
    }
    // The other systems have a real desktop, which may or may not let Longarm in.
    if cfg!(target_os = "linux") {
        assert_has(&report, "off    desktop");
    }
    let failures: Vec<&str> = report
        .lines()
        .filter(|line| line.starts_with("FAILED"))
        .collect();
    assert!(
        failures
            .iter()
            .all(|line| line.starts_with("FAILED desktop")),
        "{report}"
    );
    assert_eq!(output.status.success(), failures.is_empty(), "{report}");
    assert_eq!([machine.names("."), machine.names("../state")], ["", ""]);
}

#[test]
fn doctor_tries_the_rest_when_a_part_is_broken() {
    let mut machine = Machine::new();
    Plane::serve(&mut machine);
    // Longarm itself makes a browser that fails at once.
    let broken = machine
        .with("LONGARM_CHROME", &binary())
        .with("LONGARM_SHELL", "/no/bash")
        .with("LONGARM_OPENAI_TUNNEL_KEY", "other");
    let report = broken.cli_error(&["doctor"]);
    for line in [
        "FAILED tunnel     OpenAI refused the key",
        "FAILED shell",
        "--shell",
        "FAILED browser",
        "ok     files",
    ] {
        assert_has(&report, line);
    }
    assert_eq!([broken.names("."), broken.names("../state")], ["", ""]);
}

#[test]
fn a_restart_keeps_the_flags() {
    let (machine, _) = Machine::started("mode = 'read-only'");
    let record = machine.read("../state/server.json");
    machine.cli(&["restart"]);
    assert_ne!(machine.read("../state/server.json"), record);
    let status = machine.status();
    assert!(status["policy"].as_str().unwrap().ends_with("policy.toml"));
    // On Windows no process can take another's place.
    assert!(cfg!(windows) || status["pid"] == machine.pid());
}

#[cfg(unix)]
#[test]
fn a_restart_finds_the_version_that_homebrew_has_put_in_place() {
    let mut machine = Machine::new();
    machine.sh(&format!(
        "cd ..; mkdir -p opt Cellar/longarm/1/bin; cp '{}' Cellar/longarm/1/bin/longarm
        ln -s ../Cellar/longarm/1 opt/longarm",
        binary()
    ));
    let program = machine.root.join("opt/longarm/bin/longarm");
    let command = machine.command(program.to_str().unwrap());
    machine.start_with(command, "read-only");
    machine
        .sh("cd ..; mv Cellar/longarm/1 Cellar/longarm/2; ln -sfn ../Cellar/longarm/2 opt/longarm");
    machine.cli(&["restart"]);
    assert_eq!(machine.status()["pid"], machine.pid());
}

#[test]
fn a_restart_begins_a_new_log_without_the_key() {
    let (machine, chat) = Machine::started("read-only");
    chat.call("shell_list", json!({}));
    let key = machine.cli(&["url"]).rsplit('/').next().unwrap().to_owned();
    machine.write("../state/server.log", "old\n".repeat(600_000));
    machine.cli(&["restart"]);
    until("the log has the new start", || {
        machine.cli(&["logs"]).contains("/mcp/[secret]")
    });
    assert!(machine.has("../state/server.1.log") && !machine.cli(&["logs"]).contains(&key));
}

#[test]
fn a_restart_is_refused_if_the_server_could_not_start() {
    let (machine, _) = Machine::started("read-only");
    machine.write("../state/config.toml", "prot = 1");
    assert_has(&machine.cli_error(&["restart"]), "`port`");
    assert_eq!(machine.status()["pid"], machine.pid());
}

#[test]
fn uninstalling_leaves_only_the_owners_files() {
    let mut machine = Machine::new();
    machine
        .start("full")
        .call("file_write", json!({ "path": "kept", "content": "" }));
    machine.write("../state/my-policy.toml", "");
    let samples = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/3");
    // The passkey is a device's, not Longarm's.
    for sample in std::fs::read_dir(samples).unwrap() {
        let name = sample.unwrap().file_name();
        let place = machine.state.join(&name);
        if name != "device-passkey.json" && !place.exists() {
            machine.write(place.to_str().unwrap(), "");
        }
    }
    assert_has(&machine.cli_error(&["uninstall"]), "--yes");
    assert_has(&machine.cli(&["uninstall", "--yes"]), "Revoke");
    until("the server ends", || {
        machine
            .server
            .as_mut()
            .unwrap()
            .try_wait()
            .unwrap()
            .is_some()
    });
    assert_eq!(
        [machine.names("."), machine.names("../state")],
        ["kept", "my-policy.toml"]
    );
}
