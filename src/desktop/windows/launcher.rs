//! Starting programs on Windows.

use std::os::windows::io::FromRawHandle;
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use windows_sys::Win32::Foundation::ERROR_SUCCESS;
use windows_sys::Win32::System::Registry::{
    HKEY, HKEY_CURRENT_USER, HKEY_LOCAL_MACHINE, RRF_RT_REG_SZ, RegGetValueW,
};
use windows_sys::Win32::System::Threading::{CREATE_NEW_CONSOLE, CREATE_NO_WINDOW};

use crate::desktop::backend::{Invocation, LaunchBackend};

/// The programs that the Run dialog knows by name. Chrome, Edge and Office are there, not on PATH.
const APP_PATHS: &str = r"SOFTWARE\Microsoft\Windows\CurrentVersion\App Paths";

/// Windows' way of starting programs.
pub struct Launcher;

impl LaunchBackend for Launcher {
    /// Finds a bare name, with or without `.exe`.
    fn find_application(name: &Path, _is_visible: bool) -> Option<Invocation> {
        let name = name.to_str()?.to_ascii_lowercase();
        if name.contains(['\\', '/', '\0']) {
            return None;
        }
        let stem = name.strip_suffix(".exe").unwrap_or(&name);
        let key = format!(r"{APP_PATHS}\{stem}.exe");
        let program = [HKEY_CURRENT_USER, HKEY_LOCAL_MACHINE]
            .into_iter()
            .filter_map(|root| default_value(root, &key))
            .find_map(|path| which::which(path.trim_matches('"')).ok())?;
        Some(Invocation {
            program,
            arguments: Vec::new(),
        })
    }

    fn detach(command: &mut Command, is_visible: bool) {
        if !is_visible {
            command.creation_flags(CREATE_NO_WINDOW);
            return;
        }
        command.creation_flags(CREATE_NEW_CONSOLE);
        // A program uses its new console only if it is handed no streams. Given NUL, cmd would end
        // at once.
        command
            .stdin(no_stream())
            .stdout(no_stream())
            .stderr(no_stream());
    }
}

fn no_stream() -> Stdio {
    // SAFETY: the standard library takes a null handle as no stream, and closing one does nothing.
    unsafe { Stdio::from_raw_handle(std::ptr::null_mut()) }
}

/// A registry key's default value, with any environment variables in it expanded.
fn default_value(root: HKEY, key: &str) -> Option<String> {
    let key: Vec<u16> = key.encode_utf16().chain([0]).collect();
    let mut value = [0_u16; 1024];
    let mut size = size_of_val(&value) as u32;
    // SAFETY: the key ends with a NUL, the buffer is as large as the call is told, and the other
    // pointers may be null.
    let status = unsafe {
        RegGetValueW(
            root,
            key.as_ptr(),
            std::ptr::null(),
            RRF_RT_REG_SZ,
            std::ptr::null_mut(),
            value.as_mut_ptr().cast(),
            &raw mut size,
        )
    };
    let length = value.iter().position(|unit| *unit == 0)?;
    (status == ERROR_SUCCESS).then(|| String::from_utf16_lossy(&value[..length]))
}
