//! bubblewrap's command line: a read-only system, with writable folders and then exceptions mounted over it.

use std::ffi::OsString;
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use super::{Guards, SandboxMounts, SandboxPaths, Wrapped};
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
const SCRATCH: &str = "/run/longarm";

pub fn find() -> Option<PathBuf> {
    // A folder that the owner can write might be one that a sandboxed command can write.
    let from_system = |program: &PathBuf| {
        ["/usr", "/bin", "/nix", "/run"]
            .iter()
            .any(|top| program.starts_with(top))
    };
    which::which_all("bwrap").ok()?.find(from_system)
}

pub fn wrap(
    program: &Path,
    paths: &SandboxPaths,
    mounts: &SandboxMounts<'_>,
) -> io::Result<Wrapped> {
    let root = Path::new("/");
    let mut line = Line(vec![program.into()]);
    line.words(&NAMESPACES);
    if !paths.network {
        line.words(&["--unshare-net"]);
    }
    line.mount(
        if paths.writable == [root] {
            "--bind"
        } else {
            "--ro-bind"
        },
        root,
        root,
    );
    line.words(&FRESH_MOUNTS);
    line.mount("--bind", mounts.temp, Path::new("/tmp"));
    let resolver = std::fs::canonicalize("/etc/resolv.conf")
        .ok()
        .filter(|real| real.starts_with("/run"));
    for needed in resolver.into_iter().chain(["/run/current-system".into()]) {
        line.mount("--ro-bind-try", &needed, &needed);
    }
    for folder in paths.writable.iter().filter(|folder| *folder != root) {
        line.mount("--bind", folder, folder);
    }
    // A mount point cannot be renamed, so `.git` cannot be swapped for a copy with other hooks.
    let mut repositories: Vec<&Path> = paths
        .read_only
        .iter()
        .filter_map(|path| path.ancestors().skip(1).find(|up| up.ends_with(".git")))
        .collect();
    repositories.dedup();
    for repository in repositories {
        line.mount("--bind-try", repository, repository);
    }
    for path in &paths.read_only {
        line.mount("--ro-bind-try", path, path);
    }
    let empty = mounts.scratch.join("empty");
    std::fs::write(&empty, "")?;
    let in_view = |path: &&PathBuf| {
        paths
            .writable
            .iter()
            .any(|folder| folder != root && is_within(path, folder))
            || !["/tmp", "/run", "/dev"]
                .iter()
                .any(|replaced| path.starts_with(replaced))
    };
    for path in paths
        .hidden
        .iter()
        .chain(&listening_sockets(paths))
        .filter(in_view)
    {
        if path.is_dir() {
            line.0.extend([
                "--tmpfs".into(),
                path.into(),
                "--remount-ro".into(),
                path.into(),
            ]);
        } else {
            line.mount("--ro-bind", &empty, path);
        }
    }
    line.mount("--ro-bind", mounts.scratch, Path::new(SCRATCH));
    for mailbox in mounts.mailboxes {
        line.mount(
            "--bind",
            &mounts.scratch.join(mailbox),
            &Path::new(SCRATCH).join(mailbox),
        );
    }
    line.words(&["--"]);
    let guards = Guards::over(
        paths
            .read_only
            .iter()
            .chain(paths.hidden.iter().filter(in_view)),
    );
    let terminal = mounts.terminal.map(|_| "/dev/console".into());
    Ok(Wrapped {
        prefix: line.0,
        scratch: SCRATCH.into(),
        temp: "/tmp".into(),
        terminal,
        guards,
    })
}

/// A read-only mount does not stop a connection, and a daemon such as Docker's acts for whoever connects.
fn listening_sockets(paths: &SandboxPaths) -> Vec<PathBuf> {
    let table = std::fs::read("/proc/net/unix").unwrap_or_default();
    let mut sockets: Vec<PathBuf> = (String::from_utf8_lossy(&table).lines())
        .filter(|line| line.split(' ').nth(3) == Some("00010000"))
        .filter_map(|line| std::fs::canonicalize(&line[line.find(" /")? + 1..]).ok())
        .filter(|path| {
            path.metadata()
                .is_ok_and(|metadata| metadata.file_type().is_socket())
        })
        .filter(|path| {
            !paths
                .writable
                .iter()
                .chain(&paths.hidden)
                .any(|folder| is_within(path, folder))
        })
        .collect();
    sockets.sort();
    sockets.dedup();
    sockets
}

struct Line(Vec<OsString>);

impl Line {
    fn words(&mut self, words: &[&str]) {
        self.0.extend(words.iter().map(OsString::from));
    }

    fn mount(&mut self, how: &str, source: &Path, target: &Path) {
        self.0.extend([how.into(), source.into(), target.into()]);
    }
}
