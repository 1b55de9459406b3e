//! Console events and detached children on Windows.

use std::io::{self, IsTerminal};
use std::os::windows::process::CommandExt;
use std::process::Command;

use tokio::signal::windows;

pub fn told_to_stop() -> io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut close) = (windows::ctrl_c()?, windows::ctrl_close()?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = close.recv() => {}
        }
    })
}

/// Lets a child outlive this process and its console.
pub fn detach(command: &mut Command) {
    const DETACHED_PROCESS: u32 = 0x8;
    const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
    command.creation_flags(DETACHED_PROCESS | CREATE_NEW_PROCESS_GROUP);
}

pub fn owns_terminal() -> bool {
    io::stdin().is_terminal()
}

pub fn limit_own_memory(_bytes: u64) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Windows has no such limit.
pub fn raise_file_limit() -> io::Result<()> {
    Ok(())
}
