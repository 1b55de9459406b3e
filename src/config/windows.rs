//! Private files and system folders on Windows, where a file inherits its folder's access list.

use std::fs::{DirBuilder, OpenOptions};
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf, Prefix};
use std::time::Duration;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};
use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{
    ConvertStringSecurityDescriptorToSecurityDescriptorW, SDDL_REVISION_1,
};
use windows_sys::Win32::Security::{
    DACL_SECURITY_INFORMATION, PROTECTED_DACL_SECURITY_INFORMATION, SetFileSecurityW,
};

use super::file_system::FileSystem;

/// `ERROR_ACCESS_DENIED`, `ERROR_SHARING_VIOLATION` and `ERROR_LOCK_VIOLATION`.
const LOCK_ERRORS: [i32; 3] = [5, 32, 33];
const RETRY_PAUSES_MS: [u64; 7] = [10, 20, 50, 100, 200, 400, 800];

/// This system's files.
pub struct Native;

impl FileSystem for Native {
    fn private_folder() -> DirBuilder {
        DirBuilder::new()
    }

    /// Only this account and the system keep their access.
    fn close_to_others(folder: &Path) -> io::Result<()> {
        let rules = format!("D:P(A;OICI;FA;;;{})(A;OICI;FA;;;SY)", own_account()?);
        set_access_list(folder, &rules)
    }

    fn private_file() -> OpenOptions {
        OpenOptions::new()
    }

    /// NTFS journals its own folder entries, and has no call to flush them.
    fn sync_folder(_folder: &Path) -> io::Result<()> {
        Ok(())
    }

    /// Without `\\?\`, however long it is. The standard library puts that back.
    fn plain_spelling(path: PathBuf) -> PathBuf {
        let is_verbatim = matches!(
            path.components().next(),
            Some(Component::Prefix(prefix)) if matches!(prefix.kind(), Prefix::VerbatimDisk(_))
        );
        match path.to_str() {
            Some(text) if is_verbatim => PathBuf::from(&text[4..]),
            _ => path,
        }
    }

    fn is_system_folder(folder: &Path) -> bool {
        [
            "SystemRoot",
            "ProgramFiles",
            "ProgramFiles(x86)",
            "ProgramData",
        ]
        .iter()
        .filter_map(std::env::var_os)
        .filter_map(|system| dunce::canonicalize(system).ok())
        .any(|system| folder.starts_with(system))
    }

    /// Virus scanners and indexers hold a file for a moment after it changes.
    fn retry_while_locked<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        for pause in RETRY_PAUSES_MS {
            match attempt() {
                Err(error) if is_locked(&error) => std::thread::sleep(Duration::from_millis(pause)),
                other => return other,
            }
        }
        attempt()
    }
}

fn is_locked(error: &io::Error) -> bool {
    error
        .raw_os_error()
        .is_some_and(|code| LOCK_ERRORS.contains(&code))
}

/// `rules` are in the security descriptor definition language.
#[allow(unsafe_code)]
fn set_access_list(folder: &Path, rules: &str) -> io::Result<()> {
    let rules: Vec<u16> = rules.encode_utf16().chain([0]).collect();
    let path: Vec<u16> = folder.as_os_str().encode_wide().chain([0]).collect();
    let mut descriptor = std::ptr::null_mut();
    // SAFETY: both texts end with a NUL. The descriptor is used only if it was made, and freeing
    // null does nothing.
    unsafe {
        let no_size = std::ptr::null_mut();
        let is_set = ConvertStringSecurityDescriptorToSecurityDescriptorW(
            rules.as_ptr(),
            SDDL_REVISION_1,
            &raw mut descriptor,
            no_size,
        ) != 0
            && SetFileSecurityW(
                path.as_ptr(),
                DACL_SECURITY_INFORMATION | PROTECTED_DACL_SECURITY_INFORMATION,
                descriptor,
            ) != 0;
        let result = if is_set {
            Ok(())
        } else {
            Err(io::Error::last_os_error())
        };
        LocalFree(descriptor);
        result
    }
}

/// The security identifier of the account that Longarm runs as.
pub fn own_account() -> io::Result<String> {
    let own = sysinfo::Pid::from_u32(std::process::id());
    let mut system = System::new().map_err(io::Error::other)?;
    let wanted = ProcessRefreshKind::nothing().with_user(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), true, wanted);
    let account = system
        .process(own)
        .and_then(|process| Some(process.user_id()?.to_string()));
    account.ok_or_else(|| io::Error::other("Longarm cannot tell which account it runs as"))
}
