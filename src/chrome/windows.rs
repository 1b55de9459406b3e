//! Chrome on Windows.

use std::io::{self, PipeReader, PipeWriter};
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};
use std::process::Command;

use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};

pub fn usual_places() -> Vec<PathBuf> {
    let folders = || {
        ["ProgramFiles", "ProgramFiles(x86)", "LOCALAPPDATA"]
            .into_iter()
            .filter_map(std::env::var_os)
    };
    [
        r"Google\Chrome\Application\chrome.exe",
        r"Chromium\Application\chrome.exe",
        r"Microsoft\Edge\Application\msedge.exe",
    ]
    .into_iter()
    .flat_map(|program| folders().map(move |folder| Path::new(&folder).join(program)))
    .collect()
}

/// Where the browser keeps the owner's own profiles. `program` is its path in lower case.
pub fn everyday_folder(program: &str) -> PathBuf {
    let maker = match program {
        _ if program.contains("chromium") => "Chromium",
        _ if program.contains("msedge") => r"Microsoft\Edge",
        _ => r"Google\Chrome",
    };
    PathBuf::from(std::env::var_os("LOCALAPPDATA").unwrap_or_default())
        .join(maker)
        .join("User Data")
}

pub fn needs_no_sandbox() -> bool {
    false
}

/// Chrome run as administrator, and Edge run in a compatibility mode, would start again without the pipes.
const NO_RELAUNCH: [&str; 2] = ["--do-not-de-elevate", "--edge-skip-compat-layer-relaunch"];

/// Chrome inherits the two handles, and is told their numbers.
#[allow(unsafe_code)]
pub fn spawn_with_pipes(
    mut command: Command,
    input: PipeReader,
    output: PipeWriter,
) -> io::Result<tokio::process::Child> {
    let handles = [input.as_raw_handle(), output.as_raw_handle()];
    for handle in handles {
        // SAFETY: the handle is open for as long as `input` and `output` live.
        if unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT) } == 0 {
            return Err(io::Error::last_os_error());
        }
    }
    command.arg(format!(
        "--remote-debugging-io-pipes={},{}",
        handles[0].addr(),
        handles[1].addr()
    ));
    command.args(NO_RELAUNCH);
    tokio::process::Command::from(command).spawn()
}
