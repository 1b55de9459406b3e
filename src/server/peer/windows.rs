//! Finding a socket's holder on Windows, whose TCP table names the process of each connection.

use std::net::{SocketAddr, SocketAddrV4};

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};
use windows_sys::Win32::NetworkManagement::IpHelper::{
    GetExtendedTcpTable, TCP_TABLE_OWNER_PID_ALL,
};

use super::lookup::{SocketHolder, SocketLookup};
use crate::process::Pid;

/// The table can grow between learning its size and reading it.
const READ_ATTEMPTS: usize = 4;

/// Windows's table of TCP connections.
pub struct Sockets;

impl SocketLookup for Sockets {
    fn holder(client: SocketAddr, server: SocketAddr) -> SocketHolder {
        let (SocketAddr::V4(client), SocketAddr::V4(server)) = (client, server) else {
            return SocketHolder::Stranger;
        };
        match find_process(client, server) {
            Some(pid) if is_of_own_account(pid) => SocketHolder::Process(pid),
            _ => SocketHolder::Stranger,
        }
    }
}

fn find_process(client: SocketAddrV4, server: SocketAddrV4) -> Option<Pid> {
    let table = tcp_table()?;
    let (count, words) = table.split_first()?;
    let (rows, _) = words.as_chunks::<6>();
    for row in rows.iter().take(*count as usize) {
        let [_state, local_ip, local_port, remote_ip, remote_port, pid] = *row;
        if decode(local_ip, local_port) == client && decode(remote_ip, remote_port) == server {
            return Some(pid);
        }
    }
    None
}

/// Both are in network byte order, and the port's upper half is undefined.
fn decode(ip: u32, port: u32) -> SocketAddrV4 {
    SocketAddrV4::new(ip.to_ne_bytes().into(), u16::from_be(port as u16))
}

fn is_of_own_account(pid: Pid) -> bool {
    let Ok(mut system) = System::new() else {
        return false;
    };
    let pids = [pid, std::process::id()].map(sysinfo::Pid::from_u32);
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&pids),
        true,
        ProcessRefreshKind::nothing().with_user(UpdateKind::Always),
    );
    let [theirs, own] = pids.map(|pid| system.process(pid).and_then(sysinfo::Process::user_id));
    own.is_some() && theirs == own
}

/// A `MIB_TCPTABLE_OWNER_PID`: the number of rows, and then six words for each.
#[allow(unsafe_code)]
fn tcp_table() -> Option<Vec<u32>> {
    const IPV4: u32 = 2;
    // A call that finds this too small sets it to what is needed.
    let mut size: u32 = 64 * 1024;
    for _ in 0..READ_ATTEMPTS {
        let mut table = vec![0_u32; (size as usize).div_ceil(4)];
        // SAFETY: `table` is aligned for the rows and holds at least `size` bytes, and the call
        // writes no more than that.
        let status = unsafe {
            GetExtendedTcpTable(
                table.as_mut_ptr().cast(),
                &raw mut size,
                0,
                IPV4,
                TCP_TABLE_OWNER_PID_ALL,
                0,
            )
        };
        if status == 0 {
            return Some(table);
        }
    }
    None
}
