//! PowerShell keeps the contract of the other shells. Where there is a sandbox, it runs inside.

use crate::client::*;

/// Starts PowerShell again, as a native program.
const NATIVE: &str = "& (Get-Process -Id $PID).Path -NoProfile -Command";

fn powershell() -> Client {
    let shell = chosen_powershell().unwrap_or_else(|| which::which("pwsh").unwrap());
    Client::start(if cfg!(windows) { "full" } else { "balanced" }, Some(shell))
}

#[test]
#[cfg_attr(unix, ignore = "needs pwsh")]
fn state_persists_and_each_end_has_its_status() {
    let mut client = powershell();
    assert_eq!(
        client.run("$kept = 'é界'; function twice($a) { $a * 2 }; $null = mkdir 'a [b]'; cd -LiteralPath 'a [b]'", 0),
        ""
    );
    let result = client.call("shell_run", json!({ "command": "twice $kept\n\nif ($true) {\n  'second'\n}" }));
    assert!(done(&result, 0) == "é界é界\nsecond" && result.lines().next().unwrap().ends_with("a [b]"), "{result}");
    assert_eq!(client.run(&format!("cd ..; {NATIVE} 'exit 42'"), 42), "");
    assert_eq!(client.run("# only a comment", 0), "");
    assert_has(&client.run("Get-Item nothing", 1), "nothing");
    assert_has(&client.run("throw 'broken'; 'unreached'", 1), "broken");
    assert_has(&client.run("$kept = 1; 'open", 1), "ParserError");
    client.run("Set-StrictMode -Version 3; $ErrorActionPreference = 'Stop'; function prompt { 'mine>' }", 0);
    assert_eq!(client.run("$kept", 0), "é界");
    assert_eq!(client.run(&format!("'{}'.Length", "x".repeat(200_000)), 0), "200000");
    assert_eq!(client.run("1..120", 0), Vec::from_iter((1..=120).map(|number| number.to_string())).join("\n"));
    // Some consoles end each row that they wrap.
    assert_eq!(client.run("'y' * 500", 0).replace('\n', if cfg!(windows) { "" } else { "\n" }), "y".repeat(500));
    client.run("exit 7", 7);
    assert_has(&client.run("$null -eq $kept", 0), "True");
}

#[test]
#[cfg_attr(unix, ignore = "needs pwsh")]
fn a_prompt_is_reported_and_unread_input_never_runs() {
    let mut client = powershell();
    let asking = client.call("shell_run", json!({ "command": "$name = Read-Host 'Name'; \"Hello, $name\"" }));
    assert!(asking.starts_with("status=waiting") && asking.contains("Name:"), "{asking}");
    let answered =
        client.call("shell_input", json!({ "id": id(&asking), "text": "Zoë\nmkdir smuggled\n", "wait_ms": 30_000 }));
    assert_has(&done(&answered, 0), "Hello, Zoë");
    assert_eq!(client.run("Test-Path smuggled", 0), "False");
    assert!(client.call("shell_run", json!({ "command": "Read-Host 'Again'" })).starts_with("status=waiting"));
}

#[test]
#[cfg(unix)]
#[ignore = "needs pwsh"]
fn commands_may_follow_each_other_at_once_and_each_finds_a_sane_terminal() {
    let mut client = powershell();
    (0..100).for_each(|turn| assert_eq!(client.run(&turn.to_string(), 0), turn.to_string()));
    client.run("stty raw -echo", 0);
    let modes = client.run("stty -a", 0);
    assert!(modes.contains(" icanon") && modes.contains(" echo "), "{modes}");
}

#[test]
#[cfg_attr(unix, ignore = "needs pwsh")]
fn ctrl_c_and_a_stop_end_the_command_and_keep_the_shell() {
    let mut client = powershell();
    client.run("$kept = 'yes'", 0);
    let mut start = |command: &str| id(&client.call("shell_run", json!({ "command": command, "until": "up" })));
    let looping = start("'up'; while ($true) { Start-Sleep -Milliseconds 20 }; mkdir after");
    done(&client.call("shell_input", json!({ "id": looping, "keys": ["ctrl-c"], "wait_ms": 30_000 })), 130);
    let native = format!("{NATIVE} \"'up'; Start-Sleep 300\"; mkdir after");
    let waiting = id(&client.call("shell_run", json!({ "command": native, "until": "up" })));
    assert_has(&client.call("shell_stop", json!({ "id": waiting })), "status=done");
    assert_eq!(client.run("$kept; Test-Path after", 0), "yes\nFalse");
}

#[test]
#[cfg_attr(unix, ignore = "needs pwsh")]
fn a_background_job_has_the_variables_and_ends_with_the_server() {
    let mut client = powershell();
    client.run("$env:PASSED = 'é=1'", 0);
    let listen = "$server = [Net.Sockets.TcpListener]::new([Net.IPAddress]::Loopback, 0); $server.Start(); \
                  Write-Host $env:PASSED $server.LocalEndpoint.Port up; Start-Sleep 300";
    let started = client
        .call("shell_run", json!({ "command": format!("{NATIVE} '{listen}'"), "background": true, "until": " up" }));
    let port: u16 = started.split_once("é=1 ").expect(&started).1.split(' ').next().unwrap().parse().unwrap();
    let is_listening = || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok();
    assert!(is_listening());
    client.cli(&["stop"]);
    until("its process ends", || !is_listening());
}

#[test]
#[cfg_attr(unix, ignore = "needs pwsh")]
fn apply_patch_takes_a_here_string() {
    let mut client = powershell();
    client.run("@'\n*** Begin Patch\n*** Add File: new.txt\n+é $x\n*** End Patch\n'@ | apply_patch", 0);
    assert_eq!(std::fs::read_to_string(client.work.join("new.txt")).unwrap(), "é $x\n");
    assert_has(&client.run("apply_patch 'nonsense'", 1), "INVALID_ARGUMENT");
}
