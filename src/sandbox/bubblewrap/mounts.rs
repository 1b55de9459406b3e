//! The mounts that make a read-only system into a sandbox with given paths.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::thread;

use serde::{Deserialize, Serialize};

use crate::gate::is_within;
use crate::sandbox::landlock::drop_capabilities;
use crate::sandbox::paths::{SandboxPaths, is_in_any};
use crate::sandbox::stamp::Stamp;
use crate::sandbox::toolchains;
use crate::sandbox::tracked::TrackedFile;

/// Folders of the host that the sandbox has its own of.
const REPLACED: [&str; 3] = ["/tmp", "/run", "/dev"];

/// What is mounted at one path. Paths are kept as `OsString`, which JSON can hold in any encoding.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Mount {
    target: OsString,
    pub content: Content,
}

/// What a mount shows.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Content {
    /// The host's folder.
    Writable,
    /// The host's file or folder. With a stamp, it is mounted again when that changes.
    ReadOnly(Option<Stamp>),
    /// Another file, which cannot be written.
    StandIn(OsString),
    /// A folder that cannot be written, and holds nothing but these files.
    EmptyFolder(Vec<Mount>),
}

/// The files in the scratch folder that are shown in place of hidden ones.
pub struct StandIns<'a>(pub &'a Path);

impl Mount {
    fn new(target: &Path, content: Content) -> Self {
        Self {
            target: target.into(),
            content,
        }
    }

    pub fn target(&self) -> &Path {
        Path::new(&self.target)
    }
}

/// A later mount covers an earlier one, so the order is the meaning: the writable folders, and then
/// the exceptions inside them.
pub fn mounts_for(paths: &SandboxPaths, stand_ins: &StandIns<'_>) -> io::Result<Vec<Mount>> {
    let mut mounts = Vec::new();
    for folder in paths.writable.iter().filter(|folder| !is_root(folder)) {
        mounts.push(Mount::new(folder, Content::Writable));
    }
    for path in paths.read_only.iter().filter(|it| is_visible(it, paths)) {
        mounts.push(Mount::new(path, Content::ReadOnly(None)));
    }
    for path in paths.hidden.iter().chain(&listening_sockets(paths)) {
        if is_visible(path, paths) {
            mounts.push(hide(path, &paths.tracked, stand_ins)?);
        }
    }
    Ok(mounts)
}

/// As for a shell, except that a hidden file cannot be opened, where it would read as empty.
pub fn hide_from_reader(
    path: &Path,
    tracked: &[TrackedFile],
    stand_ins: &StandIns<'_>,
) -> io::Result<Mount> {
    if path.is_dir() || tracked.iter().any(|file| file.path == path) {
        return hide(path, tracked, stand_ins);
    }
    let stand_in = stand_ins.unreadable()?;
    Ok(Mount::new(path, Content::StandIn(stand_in.into())))
}

fn hide(path: &Path, tracked: &[TrackedFile], stand_ins: &StandIns<'_>) -> io::Result<Mount> {
    let mut files = Vec::new();
    for file in tracked.iter().filter(|file| file.path.starts_with(path)) {
        let content = if file.is_unchanged {
            Content::ReadOnly(file.stamp)
        } else {
            // Git then fails, where it would have committed an empty file.
            Content::StandIn(stand_ins.unreadable()?.into())
        };
        files.push(Mount::new(&file.path, content));
    }
    if path.is_dir() {
        return Ok(Mount::new(path, Content::EmptyFolder(files)));
    }
    if let Some(file) = files.pop() {
        return Ok(file);
    }
    let stand_in = stand_ins.with(&toolchains::stand_in(path).unwrap_or_default())?;
    Ok(Mount::new(path, Content::StandIn(stand_in.into())))
}

impl StandIns<'_> {
    pub fn with(&self, content: &[u8]) -> io::Result<PathBuf> {
        let name = format!("stand-in-{}", &blake3::hash(content).to_hex()[..16]);
        let file = self.0.join(name);
        if !file.exists() {
            fs::write(&file, content)?;
        }
        Ok(file)
    }

    fn unreadable(&self) -> io::Result<PathBuf> {
        let file = self.0.join("unreadable");
        if !file.exists() {
            fs::write(&file, "")?;
            fs::set_permissions(&file, Permissions::from_mode(0o000))?;
        }
        Ok(file)
    }
}

pub fn is_root(folder: &Path) -> bool {
    folder == Path::new("/")
}

/// Whether a path of the host would be seen in the sandbox, unless it were hidden.
fn is_visible(path: &Path, paths: &SandboxPaths) -> bool {
    let is_replaced = REPLACED.iter().any(|folder| path.starts_with(folder));
    let is_mounted_again = |folder: &PathBuf| !is_root(folder) && is_within(path, folder);
    !is_replaced || paths.writable.iter().any(is_mounted_again)
}

/// The host's sockets that are to be hidden. A read-only mount does not stop a connection, and a
/// daemon such as Docker's acts for whoever connects.
fn listening_sockets(paths: &SandboxPaths) -> Vec<PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_else(|error| {
        tracing::debug!("the host's sockets cannot be listed, so none is hidden: {error}");
        Vec::new()
    });
    let mut sockets: Vec<PathBuf> = String::from_utf8_lossy(&table)
        .lines()
        .filter_map(listening_socket)
        .filter(|path| !is_in_any(path, &paths.writable) && !is_in_any(path, &paths.hidden))
        .collect();
    sockets.sort();
    sockets.dedup();
    drop_unreachable(&mut sockets);
    sockets
}

/// Root sees into other accounts' private folders. Its sandbox does not, and cannot mount there.
fn drop_unreachable(sockets: &mut Vec<PathBuf>) {
    let is_denied = |error: io::Error| error.kind() == io::ErrorKind::PermissionDenied;
    // Capabilities belong to a thread, so a new one can look as the sandbox would.
    thread::scope(|scope| {
        scope.spawn(|| {
            if drop_capabilities().is_ok() {
                sockets.retain(|socket| !socket.metadata().is_err_and(is_denied));
            }
        });
    });
}

/// The real path of the socket on a line of `/proc/net/unix`, if it listens and is still there.
fn listening_socket(line: &str) -> Option<PathBuf> {
    const LISTENING: &str = "00010000";
    let flags = line.split(' ').nth(3)?;
    if flags != LISTENING {
        return None;
    }
    let path_start = line.find(" /")? + 1;
    let path = fs::canonicalize(&line[path_start..]).ok()?;
    let is_socket = path.metadata().ok()?.file_type().is_socket();
    is_socket.then_some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_socket_in_a_closed_folder_needs_no_hiding() {
        let open = tempfile::tempdir().unwrap();
        let closed = open.path().join("closed");
        fs::create_dir(&closed).unwrap();
        let mut sockets = vec![open.path().join("socket"), closed.join("socket")];
        for socket in &sockets {
            fs::write(socket, "").unwrap();
        }
        fs::set_permissions(&closed, Permissions::from_mode(0o000)).unwrap();
        drop_unreachable(&mut sockets);
        fs::set_permissions(&closed, Permissions::from_mode(0o700)).unwrap();
        assert_eq!(sockets, [open.path().join("socket")]);
    }
}
