//! Setting up, checking, restarting, installing and removing.

use std::io::{Read, Write};

use portable_pty::{CommandBuilder, PtySize, native_pty_system};
use rustix::process::{Pid, Signal, kill_process};

use crate::support::plane::{KEY, Plane, command};
use crate::support::*;

fn status(machine: &Machine) -> Value {
    serde_json::from_slice(&machine.command(BINARY).args(["status", "--json"]).output().unwrap().stdout)
        .unwrap_or_default()
}

/// A machine whose only tunnel setting is the stand-in's address.
fn before_setup() -> (Machine, std::sync::Arc<Plane>) {
    let mut machine = Machine::new();
    let plane = Plane::serve(&mut machine);
    machine.env.retain(|name, _| !name.contains("TUNNEL"));
    (machine, plane)
}

/// Runs `longarm setup` on a terminal, answering each prompt. Gives all that it printed.
fn converse(machine: &Machine, script: &[(&str, &str)], at_last_prompt: impl FnOnce()) -> String {
    let terminal = native_pty_system().openpty(PtySize { cols: 300, ..PtySize::default() }).unwrap();
    let mut setup = CommandBuilder::from_argv(vec![BINARY.into(), "setup".into()]);
    setup.env_clear();
    machine.env.iter().for_each(|(name, value)| setup.env(name, value));
    setup.env("TERM", "xterm");
    setup.cwd(&machine.work);
    let mut child = terminal.slave.spawn_command(setup).unwrap();
    drop(terminal.slave);
    let (mut reader, mut writer) =
        (terminal.master.try_clone_reader().unwrap(), terminal.master.take_writer().unwrap());
    let (mut printed, mut buffer) = (String::new(), [0; 4096]);
    for (prompt, answer) in script {
        while !printed.contains(prompt) {
            let count = reader
                .read(&mut buffer)
                .ok()
                .filter(|count| *count > 0)
                .unwrap_or_else(|| panic!("no {prompt:?} in {printed}"));
            printed += &String::from_utf8_lossy(&buffer[..count]);
        }
        // A secret's prompt drops what was typed before echo went off.
        let has_echo = || {
            format!("{:?}", terminal.master.get_termios().unwrap().local_flags)
                .split(['(', ' '])
                .any(|flag| flag == "ECHO")
        };
        until("echo is off", || !prompt.starts_with("Paste") || !has_echo());
        writer.write_all(answer.as_bytes()).unwrap();
    }
    at_last_prompt();
    drop(reader.read_to_string(&mut printed));
    child.wait().unwrap();
    printed
}

#[test]
fn setup_asks_for_consent_saves_connects_and_sees_the_first_call() {
    let (machine, plane) = before_setup();
    let pasted = format!(" '{KEY}' \r");
    let mut script = vec![
        ("The folder to work in", "\r"),
        ("full: your whole", "\r"),
        ("none: local", "j\r"),
        ("The tunnel's id", "tunnel_1\r"),
        ("Paste", &*pasted),
        ("Grant this?", "\x03"),
    ];
    converse(&machine, &script, || ());
    assert_eq!(machine.sh("ls -A ../state"), "");
    script.splice(5.., [("Grant this?", "y\r"), ("whenever you sign in", "n"), ("Waiting for that first call", "")]);
    let printed =
        converse(&machine, &script, || plane.deliver([command("1", &Chat::new("", "a"), "project_open", json!({}))]));
    for part in ["run commands in a sandbox", "pick the tunnel tunnel_1", "ChatGPT has called"] {
        assert_has(&printed, part);
    }
    assert!(![printed, machine.read("../state/config.toml"), machine.cli(&["logs"])].concat().contains(KEY));
    assert_eq!(status(&machine)["workspace"], json!(machine.work));
}

#[test]
fn setup_by_flags_changes_only_what_it_is_given() {
    let (machine, _plane) = before_setup();
    let before = "\u{feff}# Mine\r\npolicy = \"full\"  # for now\r\nmax_wait_ms = 9\r\n";
    machine.write("../state/config.toml", before);
    assert_has(&machine.cli_error(&["setup", "--policy", "read-only"]), "--yes");
    for wrong in [["--policy", "ful"], ["--workspace", "missing"], ["--tunnel", "ngrok"], ["--tunnel-id", "sk-a"]] {
        machine.cli_error(&[&["setup", "--yes"], &wrong[..]].concat());
    }
    assert_eq!(machine.read("../state/config.toml"), before);
    machine.cli(&["setup", "--yes", "--policy", "read-only", "--tunnel", "none", "--workspace", "../outside"]);
    machine.cli(&["setup", "--yes"]);
    let after = machine.read("../state/config.toml");
    assert!(
        after.starts_with("# Mine\r\npolicy = \"read-only\"  # for now\r\nmax_wait_ms = 9\r\n")
            && after.contains("outside"),
        "{after}"
    );
    let connected =
        machine.sh(&format!("echo {KEY} | '{BINARY}' setup --yes --tunnel openai --tunnel-id tunnel_1 --secret-stdin"));
    assert_has(&connected, "connected at tunnel_1");
}

#[test]
fn doctor_tries_each_capability_and_its_status_is_true() {
    let mut machine = Machine::new().with_chromium();
    Plane::serve(&mut machine);
    let report = machine.cli(&["doctor"]);
    for line in [
        "ok     tunnel",
        "ok     files",
        "ok     shell",
        "ok     sandbox",
        "ok     web",
        "ok     browser",
        "off    desktop",
    ] {
        assert_has(&report, line);
    }
    let broken = machine
        .with("LONGARM_CHROME", "/bin/false")
        .with("LONGARM_SHELL", "/no/bash")
        .with("LONGARM_OPENAI_TUNNEL_KEY", "other");
    let report = broken.cli_error(&["doctor"]);
    for line in
        ["FAILED tunnel     OpenAI refused the key", "FAILED shell", "--shell", "FAILED browser", "ok     files"]
    {
        assert_has(&report, line);
    }
    assert_eq!(broken.sh("ls -A . ../state"), ".:\n\n../state:");
}

#[test]
fn a_restart_keeps_the_flags_and_is_refused_if_the_server_could_not_start() {
    let mut machine = Machine::new();
    machine.start("mode = 'read-only'").call("shell_list", json!({}));
    let key = machine.cli(&["url"]).rsplit('/').next().unwrap().to_owned();
    machine.write("../state/server.log", "old\n".repeat(600_000));
    let record = machine.read("../state/server.json");
    machine.cli(&["restart"]);
    assert!(
        machine.read("../state/server.json") != record
            && status(&machine)["policy"].as_str().unwrap().ends_with("policy.toml")
    );
    until("the log has the new start", || machine.cli(&["logs"]).contains("/mcp/[secret]"));
    assert!(machine.has("../state/server.1.log") && !machine.cli(&["logs"]).contains(&key));
    machine.write("../state/config.toml", "prot = 1");
    assert_has(&machine.cli_error(&["restart"]), "`port`");
    assert_eq!(status(&machine)["pid"], machine.pid());
}

/// The stand-in for systemctl has the real systemd read the unit, and runs the supervisor in its place.
#[test]
fn the_service_is_installed_restarted_after_a_crash_and_removed_with_all_but_the_workspace() {
    let machine = Machine::new();
    let home = machine.root.join("Zoë 李's 100% $HOME");
    let program = machine.root.join("a 界 100% $x/longarm");
    machine.sh(&format!("mkdir '{0}'; cp '{BINARY}' '{0}'", program.parent().unwrap().display()));
    let unit = "\"$HOME/.config/systemd/user/longarm.service\"";
    let systemctl = format!(
        "#!/bin/sh\necho \"$*\" >>\"$HOME/calls\"\ncase $2 in\n\
         enable) systemd-analyze --user verify {unit} ;;\nrestart) '{BINARY}' supervise </dev/null >/dev/null 2>&1 & ;;\nesac\n"
    );
    let tools = machine.write("../bin/systemctl", systemctl).parent().unwrap().to_owned();
    machine.write("kept", "");
    machine.sh("chmod +x ../bin/systemctl");
    let mut machine =
        machine.with("HOME", home.to_str().unwrap()).with("PATH", &format!("{}:/usr/bin:/bin", tools.display()));
    machine.env.remove("LONGARM_HOME");
    machine.sh(&format!("mkdir \"$HOME\"; '{}' service install", program.display()));
    let first = status(&machine);
    assert_eq!(first["workspace"], json!(machine.work));
    kill_process(Pid::from_raw(first["pid"].as_i64().unwrap() as i32).unwrap(), Signal::KILL).unwrap();
    until("it is back", || status(&machine)["pid"].as_u64().is_some_and(|pid| first["pid"] != pid));
    machine.cli(&["stop"]);
    machine.cli(&["stdio"]);
    assert_has(&machine.cli(&["restart"]), "Started the service");
    assert_eq!(status(&machine)["started_by_bridge"], false);

    machine
        .sh(&format!("echo token | '{BINARY}' credentials set ngrok; touch \"$HOME/.config/longarm/my-policy.toml\""));
    assert_has(&machine.cli_error(&["uninstall"]), "--yes");
    assert_has(&machine.cli(&["uninstall", "--yes"]), "Revoke");
    assert_eq!(
        machine.sh("cd; find . -type f | sort; tail -1 calls"),
        "./.config/longarm/my-policy.toml\n./calls\n--user disable --now longarm.service"
    );
    assert!(machine.has("kept"));
}

#[test]
fn completions_load_and_offer_no_hidden_command() {
    let machine = Machine::new();
    let offered = machine.sh(&format!(
        "'{BINARY}' completions bash >script; bash -c '. ./script; COMP_WORDS=(longarm s) COMP_CWORD=1; _longarm longarm s; echo ${{COMPREPLY[@]}}'"
    ));
    assert_eq!(offered, "setup serve stdio status stop service say");
}
