//! The kernel names a socket's owner and inode; `/proc` shows which process holds that inode.

use std::fs;
use std::net::{SocketAddr, SocketAddrV4};
use std::path::Path;

use parking_lot::Mutex;
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

use super::{Peer, classify};
use crate::process::{self, Pid};

/// Clients that connect for each call are looked for first.
static RECENT_CLIENTS: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

pub fn identify(client: SocketAddr, server: SocketAddr) -> Peer {
    let (SocketAddr::V4(client), SocketAddr::V4(server)) = (client, server) else {
        return Peer::Stranger;
    };
    let socket = ask_kernel(client, server).or_else(|| read_table(client, server));
    let Some((_, inode)) =
        socket.filter(|(user, inode)| *user == rustix::process::geteuid().as_raw() && *inode != 0)
    else {
        return Peer::Stranger;
    };
    let name = format!("socket:[{inode}]");
    let holds = |pid: &Pid| {
        let mut descriptors = fs::read_dir(format!("/proc/{pid}/fd"))
            .into_iter()
            .flatten()
            .flatten();
        descriptors.any(|descriptor| {
            fs::read_link(descriptor.path()).is_ok_and(|target| target == Path::new(&name))
        })
    };
    let recent = RECENT_CLIENTS.lock().clone();
    let Some(pid) = recent
        .into_iter()
        .find(holds)
        .or_else(|| process::all_pids().into_iter().rev().find(holds))
    else {
        return Peer::Hidden;
    };
    let mut recent = RECENT_CLIENTS.lock();
    *recent = [pid]
        .into_iter()
        .chain(recent.iter().copied().filter(|other| *other != pid))
        .take(8)
        .collect();
    classify(pid)
}

/// One exact `sock_diag` query, which takes microseconds where reading the table takes milliseconds.
fn ask_kernel(client: SocketAddrV4, server: SocketAddrV4) -> Option<(u32, u32)> {
    const BY_FAMILY: u16 = 20;
    const REQUEST: u16 = 1;
    let mut message = [0; 72];
    let mut put =
        |offset: usize, bytes: &[u8]| message[offset..offset + bytes.len()].copy_from_slice(bytes);
    // struct nlmsghdr, then struct inet_diag_req_v2 with all states and no cookie.
    put(0, &72_u32.to_ne_bytes());
    put(4, &BY_FAMILY.to_ne_bytes());
    put(6, &REQUEST.to_ne_bytes());
    put(16, &[libc::AF_INET as u8, libc::IPPROTO_TCP as u8]);
    put(20, &[0xff; 4]);
    put(24, &client.port().to_be_bytes());
    put(26, &server.port().to_be_bytes());
    put(28, &client.ip().octets());
    put(44, &server.ip().octets());
    put(64, &[0xff; 8]);
    let socket = rustix::net::socket_with(
        AddressFamily::NETLINK,
        SocketType::DGRAM,
        SocketFlags::CLOEXEC,
        Some(netlink::SOCK_DIAG),
    )
    .ok()?;
    rustix::net::send(&socket, &message, SendFlags::empty()).ok()?;
    let mut reply = [0; 1024];
    let (length, _) = rustix::net::recv(&socket, &mut reply[..], RecvFlags::DONTWAIT).ok()?;
    let number = |offset: usize| {
        reply[..length]
            .get(offset..)?
            .first_chunk()
            .copied()
            .map(u32::from_ne_bytes)
    };
    // With no such connection, the kernel would describe a listener on the client's port.
    (reply[4..6] == BY_FAMILY.to_ne_bytes() && reply[20..24] == message[24..28])
        .then(|| number(80).zip(number(84)))?
}

/// For kernels built without `sock_diag`.
fn read_table(client: SocketAddrV4, server: SocketAddrV4) -> Option<(u32, u32)> {
    let spell = |address: SocketAddrV4| {
        format!(
            "{:08X}:{:04X}",
            u32::from_ne_bytes(address.ip().octets()),
            address.port()
        )
    };
    let (client, server) = (spell(client), spell(server));
    let tables: String = ["tcp", "tcp6"]
        .iter()
        .filter_map(|table| fs::read_to_string(format!("/proc/net/{table}")).ok())
        .collect();
    tables.lines().find_map(
        |line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, from, to, _, _, _, _, user, _, inode, ..]
                if from.ends_with(&client) && to.ends_with(&server) =>
            {
                user.parse().ok().zip(inode.parse().ok())
            }
            _ => None,
        },
    )
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn both_sources_name_the_same_socket() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let stream = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (Ok(SocketAddr::V4(client)), Ok(SocketAddr::V4(server))) =
            (stream.local_addr(), stream.peer_addr())
        else {
            panic!()
        };
        let expected = (
            rustix::process::geteuid().as_raw(),
            rustix::fs::fstat(&stream).unwrap().st_ino as u32,
        );
        assert_eq!(
            (ask_kernel(client, server), read_table(client, server)),
            (Some(expected), Some(expected))
        );
    }
}
