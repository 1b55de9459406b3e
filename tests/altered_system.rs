//! Servers on a Linux system that has been altered for them alone, in a mount namespace.

use std::path::PathBuf;
use std::process::Stdio;

use crate::support::bridge::Bridge;
use crate::support::*;

/// Starts a server in the background, with bubblewrap's `mounts` over the real system.
fn start_with_mounts(machine: &Machine, mounts: &[&str]) -> Bridge {
    let mut command = machine.command("bwrap");
    let output = command
        .args(["--dev-bind", "/", "/"])
        .args(mounts)
        .args([BINARY, "restart"])
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Bridge::open(machine, &machine.work)
}

fn script(machine: &Machine, body: &str) -> String {
    machine
        .script("../script", body)
        .to_str()
        .unwrap()
        .to_owned()
}

fn real_path(program: &str) -> PathBuf {
    which::which(program).unwrap().canonicalize().unwrap()
}

#[test]
fn a_bubblewrap_that_confines_nothing_gives_way_to_landlock() {
    let machine = Machine::new();
    let sham = script(
        &machine,
        r#"while [ "$1" != -- ]; do shift || exit 0; done; shift; exec "$@""#,
    );
    let mut bridge = start_with_mounts(
        &machine,
        &["--ro-bind", &sham, real_path("bwrap").to_str().unwrap()],
    );
    let status = machine.cli(&["status"]);
    assert_has(&status, "Landlock");
    assert_has(&status, "since bubblewrap cannot run here");
    bridge
        .attempt(
            "shell_run",
            json!({ "command": "touch inside ../outside/new" }),
        )
        .done(1);
    assert!(machine.has("inside") && !machine.has("../outside/new"));
}

#[test]
fn where_no_sandbox_is_seen_to_work_a_command_runs_once_approved() {
    let machine = Machine::new();
    let mut bridge = start_with_mounts(
        &machine,
        &[
            "--ro-bind",
            "/usr/bin/true",
            real_path("sh").to_str().unwrap(),
        ],
    );
    assert_has(
        &machine.cli(&["status"]),
        "Landlock does not work here (a shell in it did not run its start-up file)",
    );
    bridge.begin(1, "shell_run", json!({ "command": "echo approved" }));
    machine.cli(&["approve", &machine.pending()]);
    assert_eq!(chat::Answer::of(bridge.receive()).done(0), "approved");
}

/// macOS has it, and Homebrew's folder comes from it.
#[test]
fn path_helper_runs_before_the_owners_files() {
    for shell in SHELLS {
        let machine = Machine::new().with("LONGARM_SHELL", shell);
        let helper = script(
            &machine,
            r#"echo "PATH=\"$PATH:/opt/homebrew/bin\"; export PATH;""#,
        );
        for file in ["../home/.bash_profile", "../home/.zshenv"] {
            machine.write(file, "SEEN=${PATH##*:}\n");
        }
        let mounts = [
            "--tmpfs",
            "/usr/libexec",
            "--ro-bind",
            &helper,
            "/usr/libexec/path_helper",
        ];
        let answer = start_with_mounts(&machine, &mounts)
            .attempt("shell_run", json!({ "command": "echo $SEEN ${PATH##*:}" }));
        assert_eq!(answer.done(0), "/opt/homebrew/bin /opt/homebrew/bin");
    }
}

/// The part of the owner's systemd to which a desktop tells its variables.
struct Manager;

#[zbus::interface(name = "org.freedesktop.systemd1.Manager")]
impl Manager {
    #[zbus(property)]
    fn environment(&self) -> Vec<String> {
        vec!["DISPLAY=:77".to_owned(), "UNRELATED=1".to_owned()]
    }
}

#[test]
fn a_server_that_starts_with_a_stripped_environment_finds_the_display() {
    let mut machine = Machine::new().with("LONGARM_POLICY", "full");
    let runtime_folder = machine.env.remove("XDG_RUNTIME_DIR").unwrap();
    let address = format!("unix:path={runtime_folder}/bus");
    let mut daemon = machine.command("dbus-daemon");
    let mut daemon = daemon
        .args(["--session", "--address", &address])
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let serve = || async {
        let builder = zbus::connection::Builder::address(address.as_str())?
            .name("org.freedesktop.systemd1")?;
        builder
            .serve_at("/org/freedesktop/systemd1", Manager)?
            .build()
            .await
    };
    let _manager = eventually("the bus is up", || runtime.block_on(serve()).ok());

    let usual_folder = format!("/run/user/{}", rustix::process::getuid().as_raw());
    let mut bridge = start_with_mounts(
        &machine,
        &["--tmpfs", "/run", "--bind", &runtime_folder, &usual_folder],
    );
    let answer = bridge.attempt("shell_run", json!({ "command": "echo $DISPLAY$UNRELATED" }));
    daemon.kill().unwrap();
    daemon.wait().unwrap();
    assert_eq!(answer.done(0), ":77");
}
