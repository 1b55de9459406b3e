//! bubblewrap's command line.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::mounts::{Content, Mount, StandIns, is_root, mounts_for};
use crate::process;
use crate::sandbox::paths::SandboxPaths;
use crate::sandbox::wrapped::{SandboxMounts, Wrapped};

const NAMESPACES: [&str; 5] = [
    "--unshare-user",
    "--unshare-pid",
    "--unshare-ipc",
    "--cap-drop",
    "ALL",
];
const FRESH_MOUNTS: [&str; 6] = ["--dev", "/dev", "--proc", "/proc", "--tmpfs", "/run"];
/// Where `bwrap` may be. A folder that the owner can write might be one that a sandboxed command
/// can write.
const SYSTEM_FOLDERS: [&str; 4] = ["/usr", "/bin", "/nix", "/run"];

// Where things appear inside the sandbox.
pub const SCRATCH: &str = "/run/longarm";
pub const PROGRAM: &str = "/run/bin/longarm";
const TEMP: &str = "/tmp";

/// The system's `bwrap`.
pub fn find() -> Option<PathBuf> {
    let mut candidates = which::which_all("bwrap").ok()?;
    candidates.find(|program| SYSTEM_FOLDERS.iter().any(|top| program.starts_with(top)))
}

/// The wrapper for one short program, which has no terminal.
pub fn wrap(bwrap: &Path, paths: &SandboxPaths, mounts: &SandboxMounts<'_>) -> io::Result<Wrapped> {
    let mut line = CommandLine::system(bwrap, paths, mounts)?;
    line.add(&["--die-with-parent"]);
    for mount in mounts_for(paths, &StandIns(mounts.scratch))? {
        line.add_mount(&mount);
    }
    for name in mounts.writable_files {
        let inside = Path::new(SCRATCH).join(name);
        line.bind("--bind", &mounts.scratch.join(name), &inside);
    }
    line.add(&["--"]);
    Ok(Wrapped {
        prefix: line.0,
        ..places_inside()
    })
}

/// The words that start a container's first process, in a system in which nothing is guarded yet.
pub fn for_container(
    bwrap: &Path,
    paths: &SandboxPaths,
    mounts: &SandboxMounts<'_>,
) -> io::Result<Vec<OsString>> {
    let mut line = CommandLine::system(bwrap, paths, mounts)?;
    line.add(&["--as-pid-1", "--chdir", "/", "--", PROGRAM, "sandbox-init"]);
    Ok(line.0)
}

/// Where Longarm's own things appear, with no wrapper.
pub fn places_inside() -> Wrapped {
    Wrapped {
        prefix: Vec::new(),
        scratch: SCRATCH.into(),
        temp: TEMP.into(),
        terminal: None,
        program: PROGRAM.into(),
    }
}

struct CommandLine(Vec<OsString>);

impl CommandLine {
    fn system(bwrap: &Path, paths: &SandboxPaths, mounts: &SandboxMounts<'_>) -> io::Result<Self> {
        let mut line = Self(vec![bwrap.into()]);
        line.add(&NAMESPACES);
        if !paths.network {
            line.add(&["--unshare-net"]);
        }
        let root = Path::new("/");
        if paths.writable.iter().any(|folder| is_root(folder)) {
            line.bind("--bind", root, root);
        } else {
            line.bind("--ro-bind", root, root);
        }
        line.add(&FRESH_MOUNTS);
        line.bind("--bind", mounts.temp, Path::new(TEMP));
        line.bind("--ro-bind", mounts.scratch, Path::new(SCRATCH));
        line.bind("--ro-bind", process::own_program()?, Path::new(PROGRAM));
        // The fresh /run lacks two things that programs need: the resolver's settings, and NixOS.
        if let Ok(resolver) = fs::canonicalize("/etc/resolv.conf")
            && resolver.starts_with("/run")
        {
            line.bind("--ro-bind-try", &resolver, &resolver);
        }
        let nixos = Path::new("/run/current-system");
        line.bind("--ro-bind-try", nixos, nixos);
        Ok(line)
    }

    fn add(&mut self, words: &[&str]) {
        self.0.extend(words.iter().map(OsString::from));
    }

    fn bind(&mut self, flag: &str, source: &Path, target: &Path) {
        self.0.extend([flag.into(), source.into(), target.into()]);
    }

    fn add_mount(&mut self, mount: &Mount) {
        let target = mount.target();
        match &mount.content {
            Content::Writable => self.bind("--bind", target, target),
            Content::ReadOnly(_) => self.bind("--ro-bind-try", target, target),
            Content::StandIn(file) => self.bind("--ro-bind", Path::new(file), target),
            Content::EmptyFolder(files) => {
                self.0.extend(["--tmpfs".into(), target.into()]);
                for file in files {
                    self.add_mount(file);
                }
                self.0.extend(["--remount-ro".into(), target.into()]);
            }
        }
    }
}
