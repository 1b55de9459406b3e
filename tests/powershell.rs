//! PowerShell keeps the contract of the other shells. Where there is a sandbox, it runs inside.

use crate::support::*;

/// Starts PowerShell again, as a native program.
const NATIVE: &str = "& (Get-Process -Id $PID).Path -NoProfile -Command";

fn powershell() -> (Machine, Chat) {
    let shell = std::env::var("TEST_POWERSHELL");
    let shell = shell.unwrap_or_else(|_| which::which("pwsh").unwrap().display().to_string());
    let mut machine = Machine::new().with("LONGARM_SHELL", &shell);
    // Some builds of PowerShell find .NET by this.
    if let Ok(folder) = std::env::var("DOTNET_ROOT") {
        machine.env.insert("DOTNET_ROOT".to_owned(), folder);
    }
    machine.work = machine.root.join("Zoë's work 界");
    std::fs::create_dir(&machine.work).unwrap();
    let chat = machine.start(BALANCED);
    (machine, chat)
}

#[test]
#[cfg_attr(unix, ignore = "needs pwsh")]
fn a_shell_goes_on_from_one_command_to_the_next() {
    let (_machine, chat) = powershell();
    assert_eq!(
        chat.output(
            "$kept = 'é界'; function twice($a) { $a * 2 }; $null = mkdir 'a [b]'; \
            cd -LiteralPath 'a [b]'"
        ),
        ""
    );
    let answer = chat.run("twice $kept\n\nif ($true) {\n  'second'\n}");
    assert_eq!(answer.done(0), "é界é界\nsecond");
    assert!(answer.field("cwd").ends_with("a [b]"), "{}", answer.text);
    assert_eq!(chat.run(&format!("cd ..; {NATIVE} 'exit 42'")).done(42), "");
    assert_eq!(chat.output("# only a comment"), "");
    assert_has(&chat.run("Get-Item nothing").done(1), "nothing");
    assert_has(&chat.run("throw 'broken'; 'unreached'").done(1), "broken");
    assert_has(&chat.run("$kept = 1; 'open").done(1), "ParserError");
    chat.output(
        "Set-StrictMode -Version 3; $ErrorActionPreference = 'Stop'; function prompt { 'mine>' }",
    );
    assert_eq!(chat.output("$kept"), "é界");
    chat.run("exit 7").done(7);
    assert_eq!(chat.output("twice $kept"), "é界é界");
}

#[test]
#[cfg_attr(unix, ignore = "needs pwsh")]
fn an_object_that_cannot_outlive_its_shell_costs_one_refusal() {
    let (_machine, chat) = powershell();
    chat.output("$item = Get-Item .; $list = 1, 'b'; $env:PASSED = 'é'");
    chat.run("exit 1").done(1);
    let show = json!({ "command": "\"$list $env:PASSED $($null -eq $item)\"" });
    assert_has(
        &chat.refused("CONFLICT", "shell_run", show.clone()),
        "(item)",
    );
    assert_eq!(chat.call("shell_run", show).done(0), "1 b é True");
}

#[test]
#[cfg_attr(unix, ignore = "needs pwsh")]
fn long_text_passes_whole() {
    let (_machine, chat) = powershell();
    assert_eq!(
        chat.output(&format!("'{}'.Length", "x".repeat(200_000))),
        "200000"
    );
    assert_eq!(
        chat.output("1..120"),
        Vec::from_iter((1..=120).map(|number| number.to_string())).join("\n")
    );
    // Some consoles end each row that they wrap.
    assert_eq!(
        chat.output("'y' * 500")
            .replace('\n', if cfg!(windows) { "" } else { "\n" }),
        "y".repeat(500)
    );
}

#[test]
#[cfg_attr(unix, ignore = "needs pwsh")]
fn a_prompt_takes_only_the_input_that_it_reads() {
    let (_machine, chat) = powershell();
    let asking = chat.run("$name = Read-Host 'Name'; \"Hello, $name\"");
    assert!(
        asking.field("status") == "waiting" && asking.body.contains("Name:"),
        "{}",
        asking.text
    );
    let typed =
        json!({ "id": asking.number("id"), "text": "Zoë\nmkdir smuggled\n", "wait_ms": 30_000 });
    assert_has(&chat.call("shell_input", typed).done(0), "Hello, Zoë");
    assert_eq!(chat.output("Test-Path smuggled"), "False");
    assert_eq!(chat.run("Read-Host 'Again'").field("status"), "waiting");
}

#[test]
#[cfg(unix)]
#[ignore = "needs pwsh"]
fn each_command_finds_a_sane_terminal_however_soon_it_comes() {
    let (_machine, chat) = powershell();
    for turn in 0..100 {
        assert_eq!(chat.output(&turn.to_string()), turn.to_string());
    }
    chat.output("stty raw -echo");
    let modes = chat.output("stty -a");
    assert!(
        modes.contains(" icanon") && modes.contains(" echo "),
        "{modes}"
    );
}

#[test]
#[cfg_attr(unix, ignore = "needs pwsh")]
fn ctrl_c_or_a_stop_ends_only_the_command() {
    let (_machine, chat) = powershell();
    chat.output("$kept = 'yes'");
    let start = |command: &str| {
        chat.call("shell_run", json!({ "command": command, "until": "up" }))
            .number("id")
    };
    let looping = start("'up'; while ($true) { Start-Sleep -Milliseconds 20 }; mkdir after");
    chat.call(
        "shell_input",
        json!({ "id": looping, "keys": ["ctrl-c"], "wait_ms": 30_000 }),
    )
    .done(130);
    let waiting = start(&format!("{NATIVE} \"'up'; Start-Sleep 300\"; mkdir after"));
    assert_eq!(
        chat.call("shell_stop", json!({ "id": waiting }))
            .field("status"),
        "done"
    );
    assert_eq!(chat.output("$kept; Test-Path after"), "yes\nFalse");
}

#[test]
#[cfg_attr(unix, ignore = "needs pwsh")]
fn a_background_job_with_its_shells_variables_ends_with_the_server() {
    let (machine, chat) = powershell();
    chat.output("$env:PASSED = 'é=1'");
    let listen = "$server = [Net.Sockets.TcpListener]::new([Net.IPAddress]::Loopback, 0); \
                  $server.Start(); \
                  Write-Host $env:PASSED $server.LocalEndpoint.Port up; Start-Sleep 300";
    let job =
        json!({ "command": format!("{NATIVE} '{listen}'"), "background": true, "until": " up" });
    let started = chat.call("shell_run", job).text;
    let port: u16 = started
        .split_once("é=1 ")
        .expect(&started)
        .1
        .split(' ')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    let is_listening = || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok();
    assert!(is_listening());
    machine.cli(&["stop"]);
    until("its process ends", || !is_listening());
}

#[test]
#[cfg_attr(unix, ignore = "needs pwsh")]
fn apply_patch_takes_a_here_string() {
    let (machine, chat) = powershell();
    chat.output(
        "@'\n*** Begin Patch\n*** Add File: new.txt\n+é $x\n*** End Patch\n'@ | apply_patch",
    );
    assert_eq!(machine.read("new.txt"), "é $x\n");
    assert_has(
        &chat.run("apply_patch 'nonsense'").done(1),
        "INVALID_ARGUMENT",
    );
}
