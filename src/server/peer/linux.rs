//! Finding a socket's holder on Linux.
//!
//! The kernel names the socket's owner and inode, and `/proc` shows which process holds that inode.

use std::fs;
use std::net::{SocketAddr, SocketAddrV4};
use std::path::Path;

use parking_lot::Mutex;
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

use super::lookup::{SocketHolder, SocketLookup};
use crate::process::{self, Pid};

/// Newest first. They are searched first, since some clients connect anew for each call.
static RECENT_CLIENTS: Mutex<Vec<Pid>> = Mutex::new(Vec::new());
const RECENT_CLIENTS_KEPT: usize = 8;

/// The netlink message type of a `sock_diag` query, and of its answer.
const SOCK_DIAG_BY_FAMILY: u16 = 20;

/// Linux's tables of sockets and processes.
pub struct Sockets;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct SocketInfo {
    user: u32,
    /// Zero once the socket has been closed.
    inode: u32,
}

impl SocketLookup for Sockets {
    fn holder(client: SocketAddr, server: SocketAddr) -> SocketHolder {
        let (SocketAddr::V4(client), SocketAddr::V4(server)) = (client, server) else {
            return SocketHolder::Stranger;
        };
        let Some(socket) = ask_kernel(client, server).or_else(|| read_tables(client, server))
        else {
            return SocketHolder::Stranger;
        };
        if socket.user != rustix::process::geteuid().as_raw() || socket.inode == 0 {
            return SocketHolder::Stranger;
        }
        let Some(pid) = find_process(socket.inode) else {
            return SocketHolder::Hidden;
        };
        remember_client(pid);
        SocketHolder::Process(pid)
    }
}

fn find_process(inode: u32) -> Option<Pid> {
    let name = format!("socket:[{inode}]");
    let holds_socket = |pid: &Pid| has_open(*pid, Path::new(&name));
    let recent = RECENT_CLIENTS.lock().clone();
    if let Some(pid) = recent.into_iter().find(holds_socket) {
        return Some(pid);
    }
    // A client is more often a young process than an old one.
    process::all_pids().into_iter().rev().find(holds_socket)
}

fn has_open(pid: Pid, file: &Path) -> bool {
    let Ok(descriptors) = fs::read_dir(format!("/proc/{pid}/fd")) else {
        return false;
    };
    descriptors
        .flatten()
        .any(|descriptor| fs::read_link(descriptor.path()).is_ok_and(|target| target == file))
}

fn remember_client(pid: Pid) {
    let mut recent = RECENT_CLIENTS.lock();
    recent.retain(|other| *other != pid);
    recent.insert(0, pid);
    recent.truncate(RECENT_CLIENTS_KEPT);
}

/// One exact `sock_diag` query, which takes microseconds where the tables take milliseconds.
fn ask_kernel(client: SocketAddrV4, server: SocketAddrV4) -> Option<SocketInfo> {
    let socket = rustix::net::socket_with(
        AddressFamily::NETLINK,
        SocketType::DGRAM,
        SocketFlags::CLOEXEC,
        Some(netlink::SOCK_DIAG),
    )
    .ok()?;
    let query = encode_query(client, server);
    rustix::net::send(&socket, &query, SendFlags::empty()).ok()?;
    let mut buffer = [0_u8; 1024];
    let (length, _) = rustix::net::recv(&socket, &mut buffer[..], RecvFlags::DONTWAIT).ok()?;

    // struct nlmsghdr, then struct inet_diag_msg.
    let answer = &buffer[..length];
    let is_description = field::<2>(answer, 4)? == SOCK_DIAG_BY_FAMILY.to_ne_bytes();
    // With no such connection, the kernel would describe a listener on the client's port.
    let has_same_ports = field::<4>(answer, 20)? == field::<4>(&query, 24)?;
    if !is_description || !has_same_ports {
        return None;
    }
    Some(SocketInfo {
        user: u32::from_ne_bytes(field(answer, 80)?),
        inode: u32::from_ne_bytes(field(answer, 84)?),
    })
}

fn encode_query(client: SocketAddrV4, server: SocketAddrV4) -> [u8; 72] {
    const NLM_F_REQUEST: u16 = 1;
    const ALL_STATES: [u8; 4] = [0xff; 4];
    const NO_COOKIE: [u8; 8] = [0xff; 8];
    let mut query = [0; 72];
    let mut put =
        |offset: usize, bytes: &[u8]| query[offset..offset + bytes.len()].copy_from_slice(bytes);
    // struct nlmsghdr
    put(0, &72_u32.to_ne_bytes());
    put(4, &SOCK_DIAG_BY_FAMILY.to_ne_bytes());
    put(6, &NLM_F_REQUEST.to_ne_bytes());
    // struct inet_diag_req_v2
    put(16, &[libc::AF_INET as u8, libc::IPPROTO_TCP as u8]);
    put(20, &ALL_STATES);
    put(24, &client.port().to_be_bytes());
    put(26, &server.port().to_be_bytes());
    put(28, &client.ip().octets());
    put(44, &server.ip().octets());
    put(64, &NO_COOKIE);
    query
}

fn field<const SIZE: usize>(message: &[u8], offset: usize) -> Option<[u8; SIZE]> {
    message.get(offset..)?.first_chunk().copied()
}

/// For kernels built without `sock_diag`.
fn read_tables(client: SocketAddrV4, server: SocketAddrV4) -> Option<SocketInfo> {
    let client = table_spelling(client);
    let server = table_spelling(server);
    ["tcp", "tcp6"].into_iter().find_map(|name| {
        let table = fs::read_to_string(format!("/proc/net/{name}")).ok()?;
        table
            .lines()
            .find_map(|line| parse_if_between(line, &client, &server))
    })
}

fn table_spelling(address: SocketAddrV4) -> String {
    let ip = u32::from_ne_bytes(address.ip().octets());
    format!("{ip:08X}:{:04X}", address.port())
}

fn parse_if_between(line: &str, client: &str, server: &str) -> Option<SocketInfo> {
    let columns: Vec<&str> = line.split_whitespace().collect();
    let [_, from, to, _, _, _, _, user, _, inode, ..] = columns[..] else {
        return None;
    };
    // In `tcp6`, an IPv4 address is the end of a longer one.
    if !from.ends_with(client) || !to.ends_with(server) {
        return None;
    }
    Some(SocketInfo {
        user: user.parse().ok()?,
        inode: inode.parse().ok()?,
    })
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
            panic!("the connection is not IPv4")
        };
        let expected = SocketInfo {
            user: rustix::process::geteuid().as_raw(),
            inode: rustix::fs::fstat(&stream).unwrap().st_ino as u32,
        };
        assert_eq!(ask_kernel(client, server), Some(expected));
        assert_eq!(read_tables(client, server), Some(expected));
    }
}
