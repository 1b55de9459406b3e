//! Setup on a terminal, the service and completions, on Linux and macOS.

use std::io::{Read, Write};

use portable_pty::{CommandBuilder, PtySize, native_pty_system};
use rustix::process::{Pid, Signal, kill_process};

use crate::operations::before_setup;
use crate::support::plane::{KEY, command};
use crate::support::*;

/// Runs `longarm setup` on a terminal, answering each prompt. Gives all that it printed.
fn converse(machine: &Machine, script: &[(&str, &str)], at_last_prompt: impl FnOnce()) -> String {
    let terminal = native_pty_system()
        .openpty(PtySize {
            cols: 300,
            ..PtySize::default()
        })
        .unwrap();
    let mut setup = CommandBuilder::from_argv(vec![binary().into(), "setup".into()]);
    setup.env_clear();
    for (name, value) in &machine.env {
        setup.env(name, value);
    }
    setup.env("TERM", "xterm");
    setup.cwd(&machine.work);
    let mut child = terminal.slave.spawn_command(setup).unwrap();
    drop(terminal.slave);
    let mut reader = terminal.master.try_clone_reader().unwrap();
    let mut writer = terminal.master.take_writer().unwrap();
    let mut printed = String::new();
    let mut buffer = [0; 4096];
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
        until("echo is off", || {
            !prompt.starts_with("Paste") || !has_echo()
        });
        writer.write_all(answer.as_bytes()).unwrap();
    }
    at_last_prompt();
    drop(reader.read_to_string(&mut printed));
    child.wait().unwrap();
    printed
}

/// Answers each of setup's questions up to the one for consent.
fn answers_up_to_consent(pasted_key: &str) -> Vec<(&str, &str)> {
    vec![
        ("The folder to work in", "\r"),
        ("full: your whole", "\r"),
        ("none: local", "j\r"),
        ("The tunnel's id", "tunnel_1\r"),
        ("Paste", pasted_key),
    ]
}

#[test]
fn setup_saves_nothing_without_consent() {
    let (machine, _plane) = before_setup();
    let pasted = format!(" '{KEY}' \r");
    let mut script = answers_up_to_consent(&pasted);
    script.push(("Grant this?", "\x03"));
    converse(&machine, &script, || ());
    assert_eq!(machine.names("../state"), "");
}

#[test]
fn setup_leads_all_the_way_to_the_first_call() {
    let (machine, plane) = before_setup();
    let pasted = format!(" '{KEY}' \r");
    let mut script = answers_up_to_consent(&pasted);
    script.extend([
        ("Grant this?", "y\r"),
        ("whenever you sign in", "n"),
        ("Waiting for that first call", ""),
    ]);
    let printed = converse(&machine, &script, || {
        plane.deliver([command("1", &Chat::new("", "a"), "project_open", json!({}))])
    });
    for part in [
        "run commands in a sandbox",
        "pick the tunnel tunnel_1",
        "ChatGPT has called",
    ] {
        assert_has(&printed, part);
    }
    assert!(
        ![
            printed,
            machine.read("../state/config.toml"),
            machine.cli(&["logs"])
        ]
        .concat()
        .contains(KEY)
    );
    assert_eq!(machine.status()["workspace"], json!(machine.work));
}

/// A stand-in for the service manager. It has the system's own checker read the definition, and
/// runs the supervisor. Gives the call that removes the service.
fn stand_in_for_the_manager(machine: &Machine) -> String {
    let supervise = format!("'{}' supervise </dev/null >/dev/null 2>&1 &", binary());
    let note = r#"echo "$*" >>"$HOME/calls""#;
    if cfg!(target_os = "linux") {
        let check = r#"systemd-analyze --user verify "$HOME/.config/systemd/user/longarm.service""#;
        let cases = format!("enable) {check} ;;\nrestart) {supervise} ;;");
        machine.script(
            "../bin/systemctl",
            &format!("{note}\ncase $2 in\n{cases}\nesac"),
        );
        "--user disable --now longarm.service".to_owned()
    } else {
        let cases = format!(
            "bootstrap) plutil -lint \"$3\" || exit; {supervise} ;;\nkickstart) {supervise} ;;"
        );
        machine.script(
            "../bin/launchctl",
            &format!("{note}\ncase $1 in\n{cases}\nesac"),
        );
        format!(
            "bootout gui/{}/local.longarm",
            rustix::process::geteuid().as_raw()
        )
    }
}

/// The service is installed and running, from paths that need quoting. Also gives the call that
/// would remove it.
fn with_the_service() -> (Machine, String) {
    let machine = Machine::new();
    let home = machine.root.join("Zoë 李's 100% $HOME");
    let program = machine.root.join("a 界 100% $x/longarm");
    machine.sh(&format!(
        "mkdir '{0}'; cp '{1}' '{0}/longarm'",
        program.parent().unwrap().display(),
        binary()
    ));
    let removal = stand_in_for_the_manager(&machine);
    let tools = machine.root.join("bin");
    let mut machine = machine
        .with("HOME", home.to_str().unwrap())
        .with("PATH", &format!("{}:/usr/bin:/bin", tools.display()));
    machine.env.remove("LONGARM_HOME");
    machine.state = home.join(".local/state/longarm");
    machine.sh(&format!(
        "mkdir \"$HOME\"; '{}' service install",
        program.display()
    ));
    (machine, removal)
}

#[test]
fn the_service_comes_back_after_a_crash() {
    let (machine, _) = with_the_service();
    let first = machine.status();
    assert_eq!(first["workspace"], json!(machine.work));
    kill_process(
        Pid::from_raw(first["pid"].as_i64().unwrap() as i32).unwrap(),
        Signal::KILL,
    )
    .unwrap();
    until("it is back", || {
        machine.status()["pid"]
            .as_u64()
            .is_some_and(|pid| first["pid"] != pid)
    });
}

#[test]
fn a_restart_puts_the_service_in_the_place_of_a_bridges_server() {
    let (machine, _) = with_the_service();
    machine.cli(&["stop"]);
    machine.cli(&["stdio"]);
    assert_has(&machine.cli(&["restart"]), "Started the service");
    assert_eq!(machine.status()["started_by_bridge"], false);
}

#[test]
fn uninstalling_removes_the_service_with_all_but_the_owners_files() {
    let (machine, removal) = with_the_service();
    machine.write("kept", "");
    machine.cli_with_input(&["credentials", "set", "ngrok"], "token\n");
    machine.sh(r#"touch "$HOME/.config/longarm/my-policy.toml""#);
    assert_has(&machine.cli_error(&["uninstall"]), "--yes");
    assert_has(&machine.cli(&["uninstall", "--yes"]), "Revoke");
    assert_eq!(
        machine.sh("cd; find . -type f | sort; tail -1 calls"),
        format!("./.config/longarm/my-policy.toml\n./calls\n{removal}")
    );
    assert!(machine.has("kept"));
}

#[test]
fn uninstalling_an_old_home_leaves_the_service_of_another() {
    let (machine, removal) = with_the_service();
    let old_home = machine.root.join("old");
    let old = old_home.display();
    let old_definition = if cfg!(target_os = "linux") {
        format!("Environment=LONGARM_HOME={old}")
    } else {
        format!("<key>LONGARM_HOME</key><string>{old}</string>")
    };
    machine.write("../old/service.copy", old_definition);
    let said = machine.sh(&format!(
        "LONGARM_HOME='{}' '{}' service uninstall",
        old_home.display(),
        binary()
    ));
    assert_has(&said, "The service stays");
    assert_has(&machine.cli(&["service", "uninstall"]), "is removed");
    assert_eq!(machine.sh("cd; tail -1 calls"), removal);
}

#[test]
fn completions_offer_only_the_visible_commands() {
    let machine = Machine::new();
    let offered = machine.sh(&format!(
        "'{}' completions bash >script; bash -c '. ./script; \
         COMP_WORDS=(longarm s) COMP_CWORD=1; _longarm longarm s; echo ${{COMPREPLY[@]}}'",
        binary()
    ));
    assert_eq!(offered, "setup serve stdio status stop service say");
}
