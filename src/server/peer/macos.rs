//! Finding a socket's holder on macOS, with the system's `lsof`.

use std::io;
use std::net::SocketAddr;
use std::process::{Command, Stdio};

use super::lookup::{SocketHolder, SocketLookup};
use crate::process::Pid;

/// The sockets that `lsof` shows.
pub struct Sockets;

impl SocketLookup for Sockets {
    fn holder(client: SocketAddr, server: SocketAddr) -> SocketHolder {
        let listing = match list_own_sockets(client.port()) {
            Ok(listing) => listing,
            Err(error) => {
                tracing::warn!("a local client cannot be identified, since lsof failed: {error}");
                return SocketHolder::Stranger;
            }
        };
        match find_process(&listing, &format!("n{client}->{server}")) {
            Some(pid) => SocketHolder::Process(pid),
            None => SocketHolder::Stranger,
        }
    }
}

/// This account's TCP sockets with `port` at either end.
fn list_own_sockets(port: u16) -> io::Result<String> {
    let user = rustix::process::geteuid().as_raw().to_string();
    let output = Command::new("/usr/sbin/lsof")
        .args(["-nPw", "-Fpn", "-a", "-u", &user])
        .arg(format!("-iTCP:{port}"))
        .env_clear()
        .stdin(Stdio::null())
        .output()?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The listing has a `p` line for each process, followed by an `n` line for each of its sockets.
fn find_process(listing: &str, socket_line: &str) -> Option<Pid> {
    let mut pid = None;
    for line in listing.lines() {
        if line == socket_line {
            return pid;
        }
        if let Some(number) = line.strip_prefix('p') {
            pid = number.parse().ok();
        }
    }
    None
}
