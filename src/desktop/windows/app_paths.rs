//! The programs that the Run dialog knows by name. Chrome, Edge and Office are registered there, and are not on PATH.

use std::path::{Path, PathBuf};

use windows_sys::Win32::Foundation::ERROR_SUCCESS;
use windows_sys::Win32::System::Registry::{
    HKEY, HKEY_CURRENT_USER, HKEY_LOCAL_MACHINE, RRF_RT_REG_SZ, RegGetValueW,
};

const APP_PATHS: &str = r"SOFTWARE\Microsoft\Windows\CurrentVersion\App Paths";

/// `name` is a bare name, with or without `.exe`.
pub fn find(name: &Path) -> Option<PathBuf> {
    let name = name
        .to_str()
        .filter(|name| !name.contains(['\\', '/', '\0']))?
        .to_ascii_lowercase();
    let stem = name.strip_suffix(".exe").unwrap_or(&name);
    let key = format!(r"{APP_PATHS}\{stem}.exe");
    let mut paths = [HKEY_CURRENT_USER, HKEY_LOCAL_MACHINE]
        .into_iter()
        .filter_map(|root| default_value(root, &key));
    paths.find_map(|path| which::which(path.trim_matches('"')).ok())
}

/// With any environment variables in it expanded.
fn default_value(root: HKEY, key: &str) -> Option<String> {
    let key: Vec<u16> = key.encode_utf16().chain([0]).collect();
    let mut value = [0_u16; 1024];
    let mut size = size_of_val(&value) as u32;
    // SAFETY: the key ends with a NUL, the buffer is as large as the call is told, and the other pointers may be null.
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
