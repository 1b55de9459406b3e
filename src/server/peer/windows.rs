//! The TCP table names the process that holds each connection.

use std::net::SocketAddr;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};
use windows_sys::Win32::NetworkManagement::IpHelper::{
    GetExtendedTcpTable, TCP_TABLE_OWNER_PID_ALL,
};

use super::{Peer, classify};

pub fn identify(client: SocketAddr, server: SocketAddr) -> Peer {
    let spell = |address: SocketAddr| match address {
        SocketAddr::V4(address) => [
            u32::from_ne_bytes(address.ip().octets()),
            address.port().to_be().into(),
        ],
        SocketAddr::V6(_) => [0; 2],
    };
    let table = tcp_table();
    let count = table.first().map_or(0, |count| *count as usize);
    // A row is its state, the local address and port, the remote address and port, and the process.
    let mut rows = table
        .get(1..)
        .unwrap_or_default()
        .as_chunks::<6>()
        .0
        .iter()
        .take(count);
    let Some(&[.., pid]) = rows.find(|row| {
        [row[1], row[2] & 0xffff] == spell(client) && [row[3], row[4] & 0xffff] == spell(server)
    }) else {
        return Peer::Stranger;
    };
    let pids = [pid, std::process::id()].map(sysinfo::Pid::from_u32);
    let Ok(mut system) = System::new() else {
        return Peer::Stranger;
    };
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&pids),
        true,
        ProcessRefreshKind::nothing().with_user(UpdateKind::Always),
    );
    match pids.map(|pid| system.process(pid).and_then(sysinfo::Process::user_id)) {
        [Some(theirs), Some(own)] if theirs == own => classify(pid),
        _ => Peer::Stranger,
    }
}

#[allow(unsafe_code)]
fn tcp_table() -> Vec<u32> {
    const IPV4: u32 = 2;
    let mut size: u32 = 64 * 1024;
    for _ in 0..4 {
        let mut table = vec![0_u32; (size as usize).div_ceil(4)];
        // SAFETY: `table` is aligned for the rows and holds at least `size` bytes; the call writes no more than that.
        if unsafe {
            GetExtendedTcpTable(
                table.as_mut_ptr().cast(),
                &raw mut size,
                0,
                IPV4,
                TCP_TABLE_OWNER_PID_ALL,
                0,
            )
        } == 0
        {
            return table;
        }
    }
    Vec::new()
}
