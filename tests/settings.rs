//! Settings: their order, their files as people save them, and mistakes in them.

use crate::support::dialect::pick;
use crate::support::*;

#[test]
fn flags_beat_variables_which_beat_the_files_outside_the_workspace() {
    let mut machine = Machine::new();
    machine.write(".env", "LONGARM_POLICY=full\n");
    machine.write("../own.toml", "mode = 'full'");
    let policy_with = |machine: &mut Machine, flags: &[&str]| {
        let mut command = machine.command(BINARY);
        command.args(flags);
        machine.launch(command);
        let policy = machine.status()["policy"]
            .as_str()
            .unwrap()
            .rsplit(std::path::is_separator)
            .next()
            .unwrap()
            .to_owned();
        machine.stop();
        policy
    };
    assert_eq!(policy_with(&mut machine, &[]), "balanced");
    machine.write(
        "../state/config.toml",
        "\u{feff}version = 1\r\n  policy  =  '../own.toml'  \r\n",
    );
    assert_eq!(policy_with(&mut machine, &[]), "own.toml");
    machine.write(
        "../state/.env",
        "\u{feff}# mine\r\nexport LONGARM_POLICY = \"read-only\" \r\nOTHER=1\r\n",
    );
    assert_eq!(policy_with(&mut machine, &[]), "read-only");
    machine.env.insert("LONGARM_POLICY".into(), "full".into());
    assert_eq!(policy_with(&mut machine, &[]), "full");
    assert_eq!(
        policy_with(&mut machine, &["serve", "--policy", "balanced"]),
        "balanced"
    );
}

#[test]
fn a_mistaken_flag_is_told_its_remedy() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    for (flags, expected) in [
        (["--port", &port], "with --port or LONGARM_PORT"),
        (["--workspace", "nowhere"], "create it"),
        (["--policy", "ful"], "Did you mean `full`?"),
        (["--tunnel", "ngrok"], "NGROK_AUTHTOKEN"),
        (["--public-url", "http://example.com"], "loopback only"),
    ] {
        assert_has(&Machine::new().cli_error(&flags), expected);
    }
}

#[test]
fn a_mistake_in_a_file_is_given_its_line() {
    for (file, text, expected) in [
        (
            "config.toml",
            "\nprot = 1",
            "line 2: unknown setting `prot`. Did you mean `port`?",
        ),
        (
            "config.toml",
            "max_wait_ms = 'soon'",
            "line 1: `max_wait_ms` is `soon`",
        ),
        (
            ".env",
            "A=1\nLONGARM_POLCY=full",
            "line 2: unknown setting LONGARM_POLCY. Did you mean `LONGARM_POLICY`?",
        ),
        (
            ".env",
            "\nNGROK_AUTHTOKEN=secret words",
            "line 2: expected NAME=value",
        ),
    ] {
        let machine = Machine::new();
        machine.write(&format!("../state/{file}"), text);
        let said = machine.cli_error(&[]);
        assert_has(&said, expected);
        assert!(!said.contains("secret"));
    }
}

#[test]
fn a_mistyped_variable_is_given_the_nearest_name() {
    assert_has(
        &Machine::new().with("LONGARM_WORKSPCE", "x").cli_error(&[]),
        "Did you mean LONGARM_WORKSPACE?",
    );
}

#[test]
fn no_broad_folder_is_the_workspace_unasked() {
    let mut machine = Machine::new();
    let system = match machine.env.get("SYSTEMROOT") {
        Some(windows) => [
            windows[..3].to_owned(),
            windows.clone(),
            format!(r"{windows}\System32"),
        ],
        None => ["/", "/etc", "/usr/bin"].map(str::to_owned),
    };
    let own = [machine.home.clone(), machine.root.clone()];
    for folder in own.into_iter().chain(system.map(std::path::PathBuf::from)) {
        let mut command = machine.command(BINARY);
        command.current_dir(folder);
        machine.launch(command);
        assert_eq!(
            machine.status()["workspace"],
            machine.home.join("longarm-workspace").to_str().unwrap()
        );
        machine.stop();
    }
}

#[test]
fn with_no_tunnel_the_owner_is_told_how_to_get_one() {
    let mut machine = Machine::new();
    machine.launch(machine.command(BINARY));
    until("the way to a tunnel is printed", || {
        machine.log().contains("NGROK_AUTHTOKEN")
    });
    assert_has(&machine.cli_error(&["url"]), "NGROK_AUTHTOKEN");
}

#[test]
fn a_second_server_points_to_the_first() {
    let (machine, chat) = Machine::started("full");
    let said = machine.cli_error(&[]);
    assert_has_all(&said, &[&chat.url, &machine.cli(&["url"]), "longarm stop"]);
}

#[test]
fn the_terminal_shows_one_harmless_line_a_call() {
    let mut machine = Machine::new();
    let nothing = pick(":", "$null =");
    machine
        .start("full")
        .output(&format!("{nothing} '\x1b[2J'\n{nothing} 2"));
    let line = eventually("the call is shown", || {
        machine
            .log()
            .lines()
            .find(|line| line.contains("shell_run"))
            .map(str::to_owned)
    });
    assert_has(
        &line,
        &format!(r"{nothing} '\u{{1b}}[2J'\n{nothing} 2  → status=done id=1 exit=0"),
    );
}
