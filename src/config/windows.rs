//! Private files and system folders on Windows, where a file inherits its folder's access list.

use std::fs::{DirBuilder, OpenOptions};
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf, Prefix};

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};
use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{
    ConvertStringSecurityDescriptorToSecurityDescriptorW, SDDL_REVISION_1,
};
use windows_sys::Win32::Security::{
    DACL_SECURITY_INFORMATION, PROTECTED_DACL_SECURITY_INFORMATION, SetFileSecurityW,
};

/// Gives a new folder, and all that will be made in it, to this account and the system alone.
#[allow(unsafe_code)]
pub fn close_to_others(folder: &Path) -> io::Result<()> {
    let rules: Vec<u16> = format!("D:P(A;OICI;FA;;;{})(A;OICI;FA;;;SY)\0", own_account()?)
        .encode_utf16()
        .collect();
    let (path, mut descriptor) = (
        Vec::from_iter(folder.as_os_str().encode_wide().chain([0])),
        std::ptr::null_mut(),
    );
    // SAFETY: both texts end with a NUL. The descriptor is used only if it was made, and freeing null does nothing.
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

/// Its security identifier.
pub fn own_account() -> io::Result<String> {
    let (own, mut system) = (
        sysinfo::Pid::from_u32(std::process::id()),
        System::new().map_err(io::Error::other)?,
    );
    let wanted = ProcessRefreshKind::nothing().with_user(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), true, wanted);
    let account = system
        .process(own)
        .and_then(|process| Some(process.user_id()?.to_string()));
    account.ok_or_else(|| io::Error::other("Longarm cannot tell which account it runs as"))
}

/// Without `\\?\`, however long it is, so that it compares with other paths. The standard library puts that back.
pub fn plain_spelling(path: PathBuf) -> PathBuf {
    match path.components().next() {
        Some(Component::Prefix(prefix)) if matches!(prefix.kind(), Prefix::VerbatimDisk(_)) => {
            path.to_str().map_or(path.clone(), |text| text[4..].into())
        }
        _ => path,
    }
}

pub fn private_folder() -> DirBuilder {
    DirBuilder::new()
}

pub fn private_file() -> OpenOptions {
    OpenOptions::new()
}

/// NTFS journals its own folder entries, and has no call to flush them.
pub fn sync_folder(_folder: &Path) -> std::io::Result<()> {
    Ok(())
}

pub fn is_system_folder(folder: &Path) -> bool {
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
