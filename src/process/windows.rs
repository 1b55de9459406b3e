//! Console events and detached children on Windows.

use std::io::{self, IsTerminal};
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;
use std::process::{Child, Command, ExitCode};

use tokio::signal::windows;
use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::System::Console::{FreeConsole, SetConsoleCtrlHandler};
use windows_sys::Win32::System::LibraryLoader::{
    LOAD_LIBRARY_SEARCH_DEFAULT_DIRS, SetDefaultDllDirectories,
};
use windows_sys::Win32::System::Threading::{CREATE_BREAKAWAY_FROM_JOB, CREATE_NO_WINDOW};

pub fn told_to_stop() -> io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut close) = (windows::ctrl_c()?, windows::ctrl_close()?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = close.recv() => {}
        }
    })
}

/// Undoes what Windows would otherwise hand on to children, or load from the current folder.
#[allow(unsafe_code)]
pub fn prepare_self() {
    // SAFETY: these take constants and this process's own handles. Where one fails, things stay as they were.
    unsafe {
        // portable-pty loads conpty.dll by its bare name, and the current folder may be the model's workspace.
        SetDefaultDllDirectories(LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
        // A parent's wish to ignore Ctrl-C would reach every shell.
        SetConsoleCtrlHandler(None, 0);
        // A server that held a client's pipes open would keep it waiting for their end.
        for handle in [
            io::stdin().as_raw_handle(),
            io::stdout().as_raw_handle(),
            io::stderr().as_raw_handle(),
        ] {
            SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0);
        }
    }
}

/// Lets a child outlive this process and its console. Its own has no window, so its children show none either.
pub fn detach(command: &mut Command) {
    command.creation_flags(CREATE_NO_WINDOW);
}

/// Starts a child that also leaves this process's job, which sshd ends at logout. A job may forbid that.
pub fn spawn_detached(command: &mut Command) -> io::Result<Child> {
    command
        .creation_flags(CREATE_NO_WINDOW | CREATE_BREAKAWAY_FROM_JOB)
        .spawn()
        .or_else(|_| {
            detach(command);
            command.spawn()
        })
}

/// Closes the console's window, if this process alone holds it.
#[allow(unsafe_code)]
pub fn leave_console() {
    // SAFETY: takes no arguments.
    unsafe { FreeConsole() };
}

/// No process can take another's place here, so this one waits and passes the status on.
pub fn become_command(command: &mut Command) -> io::Result<ExitCode> {
    Ok(if command.status()?.success() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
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
