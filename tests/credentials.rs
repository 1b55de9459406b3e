//! Where credentials are kept: in a real Secret Service, or else in a file.

use crate::support::display::Display;
use crate::support::plane::{KEY, Plane};
use crate::support::*;

fn keep_key(machine: &mut Machine) -> String {
    machine.env.remove("LONGARM_OPENAI_TUNNEL_KEY");
    machine.sh(&format!("printf ' \"{KEY}\"\\r\\n' | '{BINARY}' credentials set openai"))
}

fn assert_connects(machine: &mut Machine) {
    machine.start("full");
    until("the tunnel connects", || machine.cli(&["status"]).contains("connected at"));
    machine.stop();
}

#[test]
fn with_no_secret_service_a_private_file_is_used_and_named() {
    let mut machine = Machine::new();
    Plane::serve(&mut machine);
    assert_has(&keep_key(&mut machine), "credentials.json, which only you can read");
    assert_eq!(machine.sh("stat -c %a ../state/credentials.json"), "600");
    assert_connects(&mut machine);
    assert!(!machine.cli(&["credentials"]).contains(KEY));
    machine.cli(&["credentials", "forget", "openai"]);
    assert_has(&machine.cli_error(&["serve"]), "needs an API key");
}

#[test]
fn the_secret_service_keeps_them_and_losing_it_stops_only_the_tunnel() {
    let mut machine = Machine::new();
    Plane::serve(&mut machine);
    let mut display = Display::start(&mut machine, "640x480");
    display.unlock_keyring(&machine);

    assert_has(&keep_key(&mut machine), "is kept in the Secret Service");
    machine.cli(&["pair"]);
    let index = machine.read("../state/credentials.json");
    assert!(!index.contains(KEY) && !index.contains("lak_") && index.contains("SIGNING"), "{index}");
    assert_connects(&mut machine);
    drop(display);
    machine.start("full").output("true");
    assert_has(&machine.cli(&["status"]), "not running: LONGARM_OPENAI_TUNNEL_KEY cannot be read");
}
