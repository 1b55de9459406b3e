//! The system's `lsof` shows which of this account's processes hold a socket.

use std::net::SocketAddr;
use std::process::{Command, Stdio};

use super::{Peer, classify};

pub fn identify(client: SocketAddr, server: SocketAddr) -> Peer {
    let user = rustix::process::geteuid().as_raw().to_string();
    let mut lsof = Command::new("/usr/sbin/lsof");
    lsof.args([
        "-nPw",
        "-Fpn",
        "-a",
        "-u",
        &user,
        &format!("-iTCP:{}", client.port()),
    ])
    .env_clear()
    .stdin(Stdio::null());
    let listing = lsof
        .output()
        .map(|output| String::from_utf8_lossy(&output.stdout).into_owned())
        .unwrap_or_default();
    let (wanted, mut pid) = (format!("n{client}->{server}"), None);
    for line in listing.lines() {
        match line.strip_prefix('p') {
            Some(number) => pid = number.parse().ok(),
            None if line == wanted => return pid.map_or(Peer::Stranger, classify),
            None => {}
        }
    }
    Peer::Stranger
}
