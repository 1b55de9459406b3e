//! Where credentials are kept: in the system's own store, or else in a file.

use crate::support::plane::{KEY, Plane};
use crate::support::*;

fn keep_key(machine: &mut Machine) -> String {
    machine.env.remove("LONGARM_OPENAI_TUNNEL_KEY");
    machine.cli_with_input(
        &["credentials", "set", "openai"],
        &format!(" \"{KEY}\"\r\n"),
    )
}

fn assert_connects(machine: &mut Machine) {
    machine.start("full");
    until("the tunnel connects", || {
        machine.cli(&["status"]).contains("connected at")
    });
    machine.stop();
}

#[cfg(unix)]
#[test]
fn with_no_system_store_a_private_file_keeps_them_until_they_are_forgotten() {
    let mut machine = Machine::new();
    Plane::serve(&mut machine);
    assert_has(
        &keep_key(&mut machine),
        "credentials.json, which only you can read",
    );
    assert!(
        machine
            .sh("ls -l ../state/credentials.json")
            .starts_with("-rw-------")
    );
    assert_connects(&mut machine);
    assert!(!machine.cli(&["credentials"]).contains(KEY));
    machine.cli(&["credentials", "forget", "openai"]);
    assert_has(&machine.cli_error(&["serve"]), "needs an API key");
}

#[cfg(target_os = "linux")]
#[test]
fn losing_the_secret_service_that_keeps_them_stops_only_the_tunnel() {
    let mut machine = Machine::new();
    Plane::serve(&mut machine);
    let mut display = display::Display::start(&mut machine, "640x480");
    display.unlock_keyring(&machine);

    assert_has(&keep_key(&mut machine), "is kept in the Secret Service");
    machine.cli(&["pair"]);
    let index = machine.read("../state/credentials.json");
    assert!(
        !index.contains(KEY) && !index.contains("lak_") && index.contains("SIGNING"),
        "{index}"
    );
    assert_connects(&mut machine);
    drop(display);
    machine.start("full").output("true");
    assert_has(
        &machine.cli(&["status"]),
        "not running: LONGARM_OPENAI_TUNNEL_KEY cannot be read",
    );
}

#[cfg(windows)]
#[test]
#[ignore = "writes to this account's Credential Manager"]
fn credential_manager_keeps_them_until_they_are_forgotten() {
    let mut machine = Machine::new();
    Plane::serve(&mut machine);
    assert_has(&keep_key(&mut machine), "is kept in Credential Manager");
    assert!(!machine.read("../state/credentials.json").contains(KEY));
    assert_connects(&mut machine);
    machine.cli(&["credentials", "forget", "openai"]);
    assert_has(&machine.cli_error(&["serve"]), "needs an API key");
}
