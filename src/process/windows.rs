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

use super::system::ProcessControl;

/// Process control on Windows.
pub struct Control;

impl ProcessControl for Control {
    #[allow(unsafe_code)]
    fn prepare_self() {
        let standard_handles = [
            io::stdin().as_raw_handle(),
            io::stdout().as_raw_handle(),
            io::stderr().as_raw_handle(),
        ];
        // SAFETY: these take constants and this process's own handles. Where one fails, things
        // stay as they were.
        unsafe {
            // portable-pty loads conpty.dll by its bare name, and the current folder may be the
            // model's workspace.
            SetDefaultDllDirectories(LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
            // A parent's wish to ignore Ctrl-C would reach every shell.
            SetConsoleCtrlHandler(None, 0);
            // A server that held a client's pipes open would keep it waiting for their end.
            for handle in standard_handles {
                SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0);
            }
        }
    }

    fn told_to_stop() -> io::Result<impl Future<Output = ()>> {
        let mut interrupt = windows::ctrl_c()?;
        let mut close = windows::ctrl_close()?;
        Ok(async move {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = close.recv() => {}
            }
        })
    }

    fn owns_terminal() -> bool {
        io::stdin().is_terminal()
    }

    fn limit_own_memory(_bytes: u64) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Windows has no such limit.
    fn raise_file_limit() -> io::Result<()> {
        Ok(())
    }

    /// No process can take another's place here, so this one waits and passes the outcome on.
    fn become_command(command: &mut Command) -> io::Result<ExitCode> {
        if command.status()?.success() {
            Ok(ExitCode::SUCCESS)
        } else {
            Ok(ExitCode::FAILURE)
        }
    }

    /// The child gets a console with no window, so its own children show none either.
    fn detach(command: &mut Command) {
        command.creation_flags(CREATE_NO_WINDOW);
    }

    /// The child leaves this process's job, which sshd ends at logout. A job may forbid that.
    fn spawn_detached(command: &mut Command) -> io::Result<Child> {
        command.creation_flags(CREATE_NO_WINDOW | CREATE_BREAKAWAY_FROM_JOB);
        if let Ok(child) = command.spawn() {
            return Ok(child);
        }
        Self::detach(command);
        command.spawn()
    }
}

/// Closes the console's window, if this process alone holds it.
#[allow(unsafe_code)]
pub fn leave_console() {
    // SAFETY: takes no arguments.
    unsafe { FreeConsole() };
}
