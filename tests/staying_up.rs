//! A server that a client or a login started: it finds the owner's things, outlives its starter,
//! and holds off sleep.

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::support::bridge::Bridge;
use crate::support::*;

#[test]
fn a_server_is_no_child_of_the_bridge_that_started_it() {
    let machine = Machine::new();
    let mut bridge = Bridge::open(&machine, &machine.work);
    assert_eq!(bridge.attempt("file_list", json!({})).error, None);
    let server = Pid::from_u32(machine.status()["pid"].as_u64().unwrap() as u32);
    let mut system = System::new().unwrap();
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[server]),
        true,
        ProcessRefreshKind::nothing(),
    );
    assert_ne!(
        system.process(server).unwrap().parent(),
        Some(Pid::from_u32(bridge.child.id()))
    );
    bridge.close();
    assert_eq!(machine.status()["pid"], server.as_u32());
}

#[cfg(unix)]
mod without_xdg_variables {
    use super::*;

    /// The owner's folders are moved and hold a read-only policy. The machine is left without the
    /// variables.
    fn machine_with_moved_folders() -> Machine {
        let mut machine = Machine::new();
        machine.env.remove("LONGARM_HOME");
        machine.write("../config/longarm/config.toml", "policy = \"read-only\"\n");
        machine.state = machine.root.join("moved/longarm");
        let mut command = machine.command(BINARY);
        command
            .env("XDG_CONFIG_HOME", machine.root.join("config"))
            .env("XDG_STATE_HOME", machine.root.join("moved"));
        assert!(command.arg("grants").output().unwrap().status.success());
        machine
    }

    fn may_write(machine: &Machine) -> bool {
        let mut bridge = Bridge::open(machine, &machine.work);
        bridge
            .attempt("file_write", json!({ "path": "new", "content": "" }))
            .error
            .is_none()
    }

    #[test]
    fn a_bridge_finds_the_owners_moved_folders() {
        let machine = machine_with_moved_folders();
        assert!(!may_write(&machine));
        assert!(machine.state.join("server.json").exists());
        assert_has(&machine.cli(&["status"]), "read-only");
    }

    #[test]
    fn uninstalling_removes_the_note_of_where_they_are() {
        let machine = machine_with_moved_folders();
        assert!(!may_write(&machine));
        machine.cli(&["uninstall", "--yes"]);
        assert!(!machine.home.join(".local/state/longarm").exists());
    }

    #[test]
    fn a_run_in_scratch_folders_does_not_take_the_owners_place() {
        let machine = machine_with_moved_folders();
        for verb in ["grants", "restart", "stop"] {
            let mut command = machine.command(BINARY);
            command
                .env("XDG_CONFIG_HOME", machine.root.join("scratch"))
                .env("XDG_STATE_HOME", &machine.outside);
            assert!(command.arg(verb).output().unwrap().status.success());
        }
        assert!(!may_write(&machine));
    }

    #[test]
    fn usual_folders_that_are_in_use_stay_the_owners_once_a_server_starts_there() {
        let mut machine = machine_with_moved_folders();
        machine.write("../home/.config/longarm/config.toml", "policy = \"full\"\n");
        assert!(!may_write(&machine));
        let mut stop = machine.command(BINARY);
        stop.env("XDG_STATE_HOME", machine.root.join("moved"))
            .arg("stop");
        assert!(stop.output().unwrap().status.success());

        machine.state = machine.home.join(".local/state/longarm");
        machine.cli(&["restart"]);
        machine.cli(&["stop"]);
        assert!(may_write(&machine));
    }
}

/// Stand-ins take the place of the system's programs, which would reach its real bus.
#[cfg(target_os = "linux")]
mod sleep {
    use super::*;

    const SLEEPS_AFTER_15_MINUTES: &str =
        r#"case $3 in *-type) echo "'suspend'" ;; *-timeout) echo 900 ;; esac"#;

    fn with_program(machine: Machine, name: &str, script: &str) -> Machine {
        machine.script(&format!("../bin/{name}"), script);
        // A path that led through the workspace would not be trusted.
        let folder = machine.root.join("bin");
        let path = format!("{}:{}", folder.display(), machine.env["PATH"]);
        machine.with("PATH", &path)
    }

    #[test]
    fn is_held_off_from_a_call_until_the_server_ends() {
        let inhibit = r#"echo "$*" >"$HOME/held"; for last; do :; done; "$last"; rm "$HOME/held""#;
        let mut machine = with_program(Machine::new(), "systemd-inhibit", inhibit)
            .with("LONGARM_KEEP_AWAKE", "on");
        let chat = machine.start("balanced");
        chat.output("true");
        until("sleep is held off", || {
            machine.has("../home/held") && machine.read("../home/held").contains("--what=idle")
        });
        machine.kill();
        until("the hold ends", || !machine.has("../home/held"));
    }

    #[test]
    fn doctor_says_when_it_would_cut_the_tunnel() {
        let machine = with_program(Machine::new(), "gsettings", SLEEPS_AFTER_15_MINUTES)
            .with("LONGARM_CHROME", "no-such-browser");
        assert_has(
            &machine.cli_error(&["doctor"]),
            "ok     sleep      this computer sleeps after 15 idle minutes",
        );
        let report = machine
            .with("LONGARM_PROXY_PORT", "0")
            .cli_error(&["doctor"]);
        assert_has(&report, "note   sleep");
        assert_has(
            &report,
            "ChatGPT then cannot reach it. Turn off Automatic Suspend",
        );
    }

    #[test]
    fn a_hold_that_is_refused_is_reported() {
        let machine = with_program(Machine::new(), "gsettings", SLEEPS_AFTER_15_MINUTES);
        let machine = with_program(machine, "gnome-session-inhibit", "exit 1");
        let mut machine =
            with_program(machine, "systemd-inhibit", "echo Access denied >&2; exit 1")
                .with("LONGARM_KEEP_AWAKE", "on")
                .with("LONGARM_CHROME", "no-such-browser");
        assert_has(
            &machine.cli_error(&["doctor"]),
            "may sleep in mid-command: systemd-inhibit ended (Access denied)",
        );
        machine.start("balanced").output("true");
        until("it is logged", || {
            machine.cli(&["logs"]).contains("cannot be kept awake")
        });
    }
}
