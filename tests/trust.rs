//! Who gets in: the key, the owner, and the local port.

use std::fs;

use crate::support::dialect::pick;
use crate::support::http::request;
use crate::support::*;

fn remote(machine: &Machine) -> Chat {
    Chat::new(&machine.cli(&["url"]), "remote")
}

#[test]
fn exactly_one_of_many_first_callers_is_bound_for_good() {
    let mut machine = Machine::new();
    machine.start("full");
    let chat = remote(&machine);
    assert_eq!(
        chat.by(Some("browser")).rpc("tools/list", json!({})).status,
        200
    );
    let mut calls: Vec<_> = (0..12)
        .map(|number| {
            chat.by(Some(&format!("s{number}")))
                .begin("shell_list", json!({}))
        })
        .collect();
    let statuses: Vec<u16> = calls.iter_mut().map(|call| call.receive().status).collect();
    assert_eq!(statuses.iter().filter(|status| **status == 403).count(), 11);
    let winner = format!(
        "s{}",
        statuses.iter().position(|status| *status == 200).unwrap()
    );
    machine.stop();
    assert_has(&machine.cli(&["owner", "show"]), &format!("{winner},"));
    machine.start("full");
    assert_eq!(
        [Some(&*winner), Some("other"), Some(""), None]
            .map(|subject| remote(&machine).by(subject).status()),
        [200, 403, 403, 403]
    );
    assert_eq!(
        machine
            .audit()
            .iter()
            .filter(|entry| entry["decision"] == "deny" && entry["rule"] == "owner")
            .count(),
        14
    );
}

#[cfg(unix)]
#[test]
fn the_owner_file_is_private() {
    let (machine, _) = Machine::started("full");
    assert_eq!(remote(&machine).status(), 200);
    assert!(
        machine
            .sh("ls -l ../state/owner.json")
            .starts_with("-rw-------")
    );
}

#[test]
fn a_reset_acts_at_once() {
    let mut machine = Machine::new();
    machine.start("full");
    let first = remote(&machine);
    assert_eq!(first.status(), 200);
    assert_has(&machine.cli_error(&["owner", "reset"]), "--yes");
    machine.cli(&["owner", "reset", "--keep-url", "--yes"]);
    assert_eq!(
        [first.by(Some("next")).status(), first.status()],
        [200, 403]
    );
    machine.cli(&["owner", "reset", "--yes"]);
    assert_eq!(
        [first.by(Some("next")).status(), remote(&machine).status()],
        [404, 200]
    );
}

#[test]
fn a_damaged_owner_file_lets_no_remote_caller_in() {
    let mut machine = Machine::new();
    let local = machine.start("full");
    let chat = remote(&machine);
    assert_eq!(chat.status(), 200);
    let file = machine.state.join("owner.json");
    let whole = fs::read_to_string(&file).unwrap();
    let key = chat.url.rsplit('/').next().unwrap();
    for damaged in [
        "",
        &whole[..whole.len() / 2],
        &json!({ "version": 1, "key": key }).to_string(),
        &whole.replace("\"version\":1", "\"version\":9"),
    ] {
        fs::write(&file, damaged).unwrap();
        assert_eq!(
            [
                chat.status(),
                chat.by(Some("other")).status(),
                local.status()
            ],
            [403, 403, 200],
            "{damaged}"
        );
        assert_eq!(fs::read_to_string(&file).unwrap(), damaged);
        assert_has(
            &machine.cli_error(&["owner", "show"]),
            "longarm owner reset",
        );
    }
}

#[test]
fn without_the_key_nothing_binds() {
    let mut machine = Machine::new();
    machine.start("full");
    let url = machine.cli(&["url"]);
    let base = url.split("/mcp/").next().unwrap();
    for (url, status) in [
        (format!("{base}/mcp"), 401),
        (format!("{base}/mcp/"), 404),
        (url[..url.len() - 1].to_owned(), 404),
        (format!("{url}x"), 404),
    ] {
        assert_eq!(Chat::new(&url, "x").status(), status, "{url}");
    }
    assert_has(&machine.cli(&["owner", "show"]), "none yet");
}

#[test]
fn the_local_port_refuses_requests_from_elsewhere() {
    let mut machine = Machine::new();
    machine.start("full");
    let url = format!("http://127.0.0.1:{}/healthz", machine.port);
    let own = format!("http://localhost:{}", machine.port);
    for (header, status) in [
        (("Origin", &*own), 200),
        (("Origin", "http://localhost:5173"), 403),
        (("Origin", "null"), 403),
        (("Host", "localhost.example.com"), 403),
        (("X-Forwarded-Host", "example.com"), 403),
        (("CF-Connecting-IP", "192.0.2.1"), 403),
    ] {
        assert_eq!(
            request("GET", &url, &[header], "").status,
            status,
            "{header:?}"
        );
    }
}

#[test]
fn control_needs_the_owners_secret() {
    let (machine, _) = Machine::started("full");
    assert_eq!(
        request(
            "POST",
            &format!("http://127.0.0.1:{}/control", machine.port),
            &[],
            r#"{"order":"stop"}"#
        )
        .status,
        401
    );
}

/// A command that prints the status with which the local port answers it.
fn knock(machine: &Machine) -> String {
    let port = machine.port;
    if cfg!(windows) {
        format!(
            "$stream = [Net.Sockets.TcpClient]::new('127.0.0.1', {port}).GetStream(); \
             $request = [Text.Encoding]::ASCII.GetBytes(\
             \"GET /healthz HTTP/1.1`r`nHost: localhost:{port}`r`n`r`n\"); \
             $stream.Write($request, 0, $request.Length); \
             [IO.StreamReader]::new($stream).ReadLine().Split(' ')[1]"
        )
    } else {
        format!("curl -s -o /dev/null -w '%{{http_code}}' http://127.0.0.1:{port}/healthz")
    }
}

#[test]
fn the_local_port_refuses_longarms_own_children() {
    let (machine, chat) = Machine::started("full");
    let knock = knock(&machine);
    assert_eq!(
        request(
            "GET",
            &format!("http://127.0.0.1:{}/healthz", machine.port),
            &[],
            ""
        )
        .status,
        200
    );
    assert_eq!(chat.output(&knock), "403");
    // Only Linux can keep hold of an orphan.
    if cfg!(target_os = "linux") {
        let orphan =
            format!("(setsid {knock} > code &); until [ -s code ]; do sleep 0.02; done; cat code");
        assert_eq!(chat.output(&orphan), "403");
    }
}

#[cfg(unix)]
#[test]
fn the_local_port_refuses_other_accounts() {
    let mut machine = Machine::new();
    machine.start("full");
    let knock = knock(&machine);
    assert_eq!(machine.sh(&knock), "200");
    let as_nobody = if cfg!(target_os = "linux") {
        "setpriv --reuid 65534 --regid 65534 --clear-groups"
    } else {
        "sudo -n -u nobody"
    };
    if rustix::process::geteuid().is_root() {
        assert_eq!(machine.sh(&format!("{as_nobody} {knock}")), "403");
    } else if std::env::var_os("CI").is_some()
        || machine
            .command("sudo")
            .args(["-n", "true"])
            .output()
            .is_ok_and(|sudo| sudo.status.success())
    {
        assert_eq!(machine.sh(&format!("sudo -n {as_nobody} {knock}")), "403");
    } else {
        std::io::Write::write_all(
            &mut std::io::stderr(),
            b"skipped: calling as another account needs root or sudo\n",
        )
        .unwrap();
    }
}

const TOKEN: &str = "synthetic_2abcDEFghiJKL";

fn with_a_token() -> (Machine, Chat) {
    let mut machine = Machine::new().with("NGROK_AUTHTOKEN", TOKEN);
    let chat = machine.start("full");
    (machine, chat)
}

#[test]
fn secrets_reach_no_command() {
    let (_machine, chat) = with_a_token();
    let count = pick(
        "env | grep -c -e synthetic -e LONGARM; true",
        "@(Get-ChildItem Env: | \
         Where-Object { \"$($_.Name)=$($_.Value)\" -cmatch 'synthetic|LONGARM' }).Count",
    );
    assert_eq!(chat.output(count), "0");
}

#[test]
fn secrets_reach_no_tool() {
    let (machine, chat) = with_a_token();
    chat.refused(
        "PERMISSION_DENIED",
        "file_read",
        json!({ "path": "../state/owner.json" }),
    );
    if cfg!(target_os = "linux") {
        for process in [machine.pid().to_string(), "self".to_owned()] {
            chat.refused(
                "PERMISSION_DENIED",
                "file_read",
                json!({ "path": format!("/proc/{process}/environ") }),
            );
        }
    }
}

#[test]
fn secrets_reach_no_audit_line() {
    let (machine, chat) = with_a_token();
    let url = machine.cli(&["url"]);
    chat.output(&format!("echo {TOKEN} {url}"));
    let audit = fs::read_to_string(machine.state.join("audit.jsonl")).unwrap();
    assert_has(&audit, "[secret]");
    assert!(!audit.contains(TOKEN));
    assert!(!audit.contains(url.rsplit('/').next().unwrap()));
}
