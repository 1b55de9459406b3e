//! Chrome on Windows.

use std::io::{self, PipeReader, PipeWriter};
use std::os::windows::io::AsRawHandle;
use std::path::PathBuf;
use std::process::Command;

use tokio::process::Child;
use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};

use super::system::System;

/// Chrome run as administrator, and Edge run in a compatibility mode, would start again without the
/// pipes.
const NO_RELAUNCH: [&str; 2] = ["--do-not-de-elevate", "--edge-skip-compat-layer-relaunch"];

/// The system that this build is for.
pub struct Native;

impl System for Native {
    fn usual_programs() -> Vec<PathBuf> {
        let folders: Vec<PathBuf> = ["ProgramFiles", "ProgramFiles(x86)", "LOCALAPPDATA"]
            .into_iter()
            .filter_map(std::env::var_os)
            .map(PathBuf::from)
            .collect();
        let mut programs = Vec::new();
        for program in [
            r"Google\Chrome\Application\chrome.exe",
            r"Chromium\Application\chrome.exe",
            r"Microsoft\Edge\Application\msedge.exe",
        ] {
            programs.extend(folders.iter().map(|folder| folder.join(program)));
        }
        programs
    }

    fn user_data_folder(program: &str) -> PathBuf {
        let product = if program.contains("chromium") {
            "Chromium"
        } else if program.contains("msedge") {
            r"Microsoft\Edge"
        } else {
            r"Google\Chrome"
        };
        let local_data = PathBuf::from(std::env::var_os("LOCALAPPDATA").unwrap_or_default());
        local_data.join(product).join("User Data")
    }

    fn needs_no_sandbox() -> bool {
        false
    }

    /// The heap of Windows does it by itself.
    fn release_memory() {}

    fn keep_no_big_blocks() {}

    /// Chrome inherits the two handles, and is told their numbers.
    fn spawn_with_pipes(
        mut command: Command,
        input: PipeReader,
        output: PipeWriter,
    ) -> io::Result<Child> {
        make_inheritable(&input)?;
        make_inheritable(&output)?;
        command.arg(format!(
            "--remote-debugging-io-pipes={},{}",
            input.as_raw_handle().addr(),
            output.as_raw_handle().addr()
        ));
        command.args(NO_RELAUNCH);
        tokio::process::Command::from(command).spawn()
    }
}

#[allow(unsafe_code)]
fn make_inheritable(pipe: &impl AsRawHandle) -> io::Result<()> {
    let handle = pipe.as_raw_handle();
    // SAFETY: the handle is open for as long as `pipe` lives.
    if unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT) } == 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}
