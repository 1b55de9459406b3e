//! Private files and system folders on Windows, where files inherit the profile's access list.

use std::fs::{DirBuilder, OpenOptions};
use std::path::Path;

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
    ["SystemRoot", "ProgramFiles", "ProgramFiles(x86)", "ProgramData"]
        .iter()
        .filter_map(std::env::var_os)
        .filter_map(|system| dunce::canonicalize(system).ok())
        .any(|system| folder.starts_with(system))
}
