//! What the machine has outside the sandbox. Nothing here connects, signals or writes.

use std::fs;
use std::path::{Path, PathBuf};

const INDEX_LIMIT: u64 = 32 << 20;
const DEVICES_LOOKED_AT: usize = 2000;

/// The existing path that `path` names. Of a pattern: a match of its start, or else its folder.
pub fn existing(path: &Path) -> Option<PathBuf> {
    if path.exists() {
        return Some(path.to_owned());
    }
    let (start, _) = path.to_str()?.split_once(['*', '?', '['])?;
    let (folder, prefix) = start.rsplit_once('/')?;
    if prefix.is_empty() {
        return Path::new(folder).exists().then(|| folder.into());
    }
    let mut entries = fs::read_dir(folder).ok()?.flatten().take(DEVICES_LOOKED_AT);
    let found = entries.find(|entry| entry.file_name().to_string_lossy().starts_with(prefix))?;
    Some(found.path())
}

/// Whether a path is neither a file nor a folder. Outside `/dev`, that is nearly always a socket.
pub fn is_special(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// Whether the owner's account could write `path`, or create it.
pub fn owner_can_write(path: &Path) -> bool {
    let Some(existing) = path.ancestors().find(|ancestor| ancestor.exists()) else {
        return false;
    };
    #[cfg(unix)]
    if rustix::fs::access(existing, rustix::fs::Access::WRITE_OK).is_err() {
        return false;
    }
    // Root passes that test whatever the mode.
    existing
        .metadata()
        .is_ok_and(|metadata| !metadata.permissions().readonly())
}

/// Whether the owner could signal a process of this number.
pub fn has_process(number: u32) -> bool {
    // A sandbox's own numbers start at 1, and so do those of the kernel's threads.
    const FIRST_ORDINARY: u32 = 300;
    #[cfg(unix)]
    let exists = i32::try_from(number)
        .ok()
        .and_then(rustix::process::Pid::from_raw)
        .is_some_and(|pid| rustix::process::test_kill_process(pid).is_ok());
    #[cfg(not(unix))]
    let exists = false;
    number >= FIRST_ORDINARY && exists
}

/// The TCP ports on which something listens. Only Linux tells.
pub fn listening_ports() -> Vec<u32> {
    const LISTENING: &str = "0A";
    let port = |line: &str| {
        let mut fields = line.split_whitespace();
        let (_, port) = fields.nth(1)?.split_once(':')?;
        let port = u32::from_str_radix(port, 16).ok()?;
        (fields.nth(1)? == LISTENING).then_some(port)
    };
    let mut ports = Vec::new();
    for table in ["/proc/net/tcp", "/proc/net/tcp6"] {
        let table = fs::read_to_string(table).unwrap_or_default();
        ports.extend(table.lines().filter_map(port));
    }
    ports
}

/// Whether git's index seems to name `path`. Running git to be sure would cost too much.
pub fn seems_tracked(path: &Path) -> bool {
    let is_named = || {
        let top = path.ancestors().find(|top| top.join(".git").exists())?;
        let index = top.join(".git/index");
        let metadata = index.metadata().ok()?;
        if !metadata.is_file() || metadata.len() > INDEX_LIMIT {
            return None;
        }
        let name = path.strip_prefix(top).ok()?.as_os_str().as_encoded_bytes();
        let index = fs::read(index).ok()?;
        // A name follows its length, so one that follows a slash is the end of another.
        let mut starts = memchr::memmem::find_iter(&index, name);
        Some(starts.any(|start| start > 0 && index[start - 1] != b'/'))
    };
    is_named().unwrap_or(false)
}
