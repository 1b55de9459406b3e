//! bubblewrap's command line.
//!
//! A later mount covers an earlier one, so the order is the meaning: a read-only system, then the
//! writable folders, then the exceptions inside those, and last what Longarm itself provides.

use std::ffi::OsString;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::paths::{SandboxPaths, is_in_any};
use super::wrapped::{Guards, SandboxMounts, Wrapped};
use crate::gate::is_within;

/// There is no `--new-session`: the terminal is Longarm's own, and job control needs it.
const NAMESPACES: [&str; 6] = [
    "--unshare-user",
    "--unshare-pid",
    "--unshare-ipc",
    "--die-with-parent",
    "--cap-drop",
    "ALL",
];
const FRESH_MOUNTS: [&str; 6] = ["--dev", "/dev", "--proc", "/proc", "--tmpfs", "/run"];
/// Folders of the host that the sandbox has its own of.
const REPLACED: [&str; 3] = ["/tmp", "/run", "/dev"];
/// Where `bwrap` may be. A folder that the owner can write might be one that a sandboxed command
/// can write.
const SYSTEM_FOLDERS: [&str; 4] = ["/usr", "/bin", "/nix", "/run"];

// Where things appear inside the sandbox.
const SCRATCH: &str = "/run/longarm";
const TEMP: &str = "/tmp";
const TERMINAL: &str = "/dev/console";

/// The system's `bwrap`.
pub fn find() -> Option<PathBuf> {
    let mut candidates = which::which_all("bwrap").ok()?;
    candidates.find(|program| SYSTEM_FOLDERS.iter().any(|top| program.starts_with(top)))
}

pub fn wrap(
    program: &Path,
    paths: &SandboxPaths,
    mounts: &SandboxMounts<'_>,
) -> io::Result<Wrapped> {
    let empty_file = mounts.scratch.join("empty");
    fs::write(&empty_file, "")?;

    let mut line = CommandLine(vec![program.into()]);
    line.add(&NAMESPACES);
    if !paths.network {
        line.add(&["--unshare-net"]);
    }
    line.mount_system(paths, mounts.temp);
    for folder in paths.writable.iter().filter(|folder| !is_root(folder)) {
        line.mount("--bind", folder, folder);
    }
    line.protect(&paths.read_only);
    let sockets = listening_sockets(paths);
    for path in paths.hidden.iter().chain(&sockets) {
        if is_visible(path, paths) {
            line.hide(path, &empty_file);
        }
    }
    line.mount_scratch(mounts);
    line.add(&["--"]);

    let covered = paths.hidden.iter().filter(|path| is_visible(path, paths));
    Ok(Wrapped {
        prefix: line.0,
        scratch: PathBuf::from(SCRATCH),
        temp: PathBuf::from(TEMP),
        terminal: mounts.terminal.map(|_| PathBuf::from(TERMINAL)),
        guards: Guards::over(paths.read_only.iter().chain(covered)),
    })
}

struct CommandLine(Vec<OsString>);

impl CommandLine {
    fn add(&mut self, words: &[&str]) {
        self.0.extend(words.iter().map(OsString::from));
    }

    fn mount(&mut self, flag: &str, source: &Path, target: &Path) {
        self.0.extend([flag.into(), source.into(), target.into()]);
    }

    fn mount_system(&mut self, paths: &SandboxPaths, temp: &Path) {
        let root = Path::new("/");
        if paths.writable == [root] {
            self.mount("--bind", root, root);
        } else {
            self.mount("--ro-bind", root, root);
        }
        self.add(&FRESH_MOUNTS);
        self.mount("--bind", temp, Path::new(TEMP));
        // The fresh /run lacks two things that programs need: the resolver's settings, and NixOS.
        if let Ok(resolver) = fs::canonicalize("/etc/resolv.conf")
            && resolver.starts_with("/run")
        {
            self.mount("--ro-bind-try", &resolver, &resolver);
        }
        let nixos = Path::new("/run/current-system");
        self.mount("--ro-bind-try", nixos, nixos);
    }

    fn protect(&mut self, read_only: &[PathBuf]) {
        // A mount point cannot be renamed, so `.git` cannot be swapped for a copy with other hooks.
        let mut git_folders: Vec<&Path> = read_only
            .iter()
            .filter_map(|path| path.ancestors().skip(1).find(|up| up.ends_with(".git")))
            .collect();
        git_folders.dedup();
        for folder in git_folders {
            self.mount("--bind-try", folder, folder);
        }
        for path in read_only {
            self.mount("--ro-bind-try", path, path);
        }
    }

    /// Covers `path` with an empty folder or file, which cannot be written.
    fn hide(&mut self, path: &Path, empty_file: &Path) {
        if path.is_dir() {
            self.0.extend(["--tmpfs".into(), path.into()]);
            self.0.extend(["--remount-ro".into(), path.into()]);
        } else {
            self.mount("--ro-bind", empty_file, path);
        }
    }

    fn mount_scratch(&mut self, mounts: &SandboxMounts<'_>) {
        let inside = Path::new(SCRATCH);
        self.mount("--ro-bind", mounts.scratch, inside);
        for name in mounts.writable_files {
            self.mount("--bind", &mounts.scratch.join(name), &inside.join(name));
        }
    }
}

fn is_root(folder: &Path) -> bool {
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
    sockets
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
