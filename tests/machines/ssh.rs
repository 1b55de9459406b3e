//! A link through the real ssh and sshd, on loopback. `scripts/toolchains` installs sshd.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::sync::mpsc::{self, Receiver};

use super::{bridge_command, move_to};
use crate::support::*;

/// Starts sshd for each connection, as inetd does. Gives the port, and each connection as it comes.
///
/// It runs as an account that only it can see, so it needs no root and reads no real home.
fn serve_ssh(far: &Machine) -> (u16, Receiver<TcpStream>) {
    far.sh("for key in host user; do ssh-keygen -q -t ed25519 -N '' -f ../$key; done");
    let root = far.root.display();
    let passwd = far.write(
        "../passwd",
        format!("owner:x:1000:1000::{root}/home:/bin/sh\n"),
    );
    let config = far.write(
        "../sshd_config",
        format!("HostKey {root}/host\nAuthorizedKeysFile {root}/user.pub\nStrictModes no\n"),
    );
    let mut sshd = far.command("bwrap");
    sshd.args("--dev-bind / / --unshare-user --uid 1000 --gid 1000 --ro-bind".split(' '))
        .arg(passwd)
        .arg("/etc/passwd")
        .arg(which::which("sshd").unwrap())
        .args(["-i", "-q", "-f"])
        .arg(config);

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let (sender, connections) = mpsc::channel();
    std::thread::spawn(move || {
        for connection in listener.incoming().flatten() {
            let copy = || OwnedFd::from(connection.try_clone().unwrap());
            sshd.stdin(copy()).stdout(copy());
            sender.send(connection).unwrap();
            sshd.status().unwrap();
        }
    });
    (port, connections)
}

#[test]
#[ignore = "needs sshd"]
fn a_cut_ends_no_command_and_the_call_that_is_sent_again_acts_once() {
    let (far, _) = Machine::started("full");
    let (near, chat) = Machine::started("full");
    let (port, connections) = serve_ssh(&far);
    let add = format!(
        "machine add box -- ssh -F none -i {}/user -p {port} -o BatchMode=yes \
         -o IdentitiesOnly=yes -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null \
         -o LogLevel=error owner@127.0.0.1",
        far.root.display()
    );
    let bridge = bridge_command(&far);
    let mut words: Vec<&str> = add.split(' ').collect();
    words.push(&bridge);
    near.cli(&words);
    move_to(&chat, "box");
    let job = chat.background(&far.lingering(), "up");

    for round in 1..=3 {
        let command = format!("echo x >>log{round}; until [ -e go{round} ]; do sleep 0.05; done");
        let mut call = chat.begin("shell_run", json!({ "command": command }));
        until("it begins", || far.has(&format!("log{round}")));
        connections
            .recv()
            .unwrap()
            .shutdown(Shutdown::Both)
            .unwrap();
        let cut = call.answer();
        assert_eq!(cut.error.as_deref(), Some("UNAVAILABLE"), "{}", cut.text);
        far.write(&format!("go{round}"), "");
        chat.output(&command);
        assert_eq!(far.read(&format!("log{round}")), "x\n");
    }
    let polled = chat.call("shell_poll", json!({ "id": job, "wait_ms": 0 }));
    assert_eq!(polled.field("status"), "running");
}
