//! bubblewrap's command line.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::mounts::{Content, Mount, StandIns, hide_from_reader, is_root, mounts_for};
use crate::process;
use crate::sandbox::paths::{SandboxPaths, is_in_any};
use crate::sandbox::read_only::ReadOnlyView;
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
const NIXOS: &str = "/run/current-system";

// Where things appear inside the sandbox.
pub const SCRATCH: &str = "/run/longarm";
pub const PROGRAM: &str = "/run/bin/longarm";
const TEMP: &str = "/tmp";
/// For a read-only program, whose `/tmp` is what the chat's shells see there.
const OWN_TEMP: &str = "/run/tmp";

/// The system's `bwrap`.
pub fn find() -> Option<PathBuf> {
    let mut candidates = which::which_all("bwrap").ok()?;
    candidates.find(|program| SYSTEM_FOLDERS.iter().any(|top| program.starts_with(top)))
}

/// The wrapper for one short program, which has no terminal.
pub fn wrap(bwrap: &Path, paths: &SandboxPaths, mounts: &SandboxMounts<'_>) -> io::Result<Wrapped> {
    let mut line = CommandLine::system(paths, mounts)?;
    line.0.insert(0, bwrap.into());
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

/// The wrapper for one program that sees everything read-only, so protected paths need no mounts.
pub fn wrap_read_only(
    bwrap: &Path,
    view: &ReadOnlyView,
    mounts: &SandboxMounts<'_>,
) -> io::Result<Wrapped> {
    let mut line = CommandLine(vec![bwrap.into()]);
    line.add(&NAMESPACES);
    line.add(&["--unshare-net", "--die-with-parent", "--new-session"]);
    line.add(&["--ro-bind", "/", "/"]);
    line.add(&FRESH_MOUNTS);
    line.add(&["--ro-bind-try", NIXOS, NIXOS]);
    if let Some((shell_temp, true)) = &view.shell_temp {
        // Writable until the folders below it have their mount points.
        line.bind("--bind", shell_temp, Path::new(TEMP));
    }
    let replaced = replaced_folders(view);
    let is_replaced = |path: &Path| is_in_any(path, &replaced) || path.starts_with("/dev");
    // A work tree comes whole, or git would take the rest of it for deleted.
    let wanted = view.listable.iter().chain(&view.readable);
    for path in wanted.filter(|path| is_replaced(path)) {
        line.bind("--ro-bind-try", path, path);
    }
    if let Some((_, true)) = &view.shell_temp {
        line.add(&["--remount-ro", TEMP]);
    }

    for path in &view.guards.hidden {
        // Landlock closes the home folder, but for what is readable or listable.
        let is_in_home = view.closed_home.iter().any(|home| path.starts_with(home));
        let is_wanted = is_in_any(path, &view.readable) || is_in_any(path, &view.listable);
        if is_wanted || !(is_in_home || is_replaced(path)) {
            let stand_ins = StandIns(mounts.scratch);
            line.add_mount(&hide_from_reader(path, &view.guards.tracked, &stand_ins)?);
        }
    }
    line.bind("--bind", mounts.temp, Path::new(OWN_TEMP));
    line.bind("--ro-bind", mounts.scratch, Path::new(SCRATCH));
    line.bind("--ro-bind", process::own_program()?, Path::new(PROGRAM));
    line.0
        .extend(["--chdir".into(), view.folder.clone().into(), "--".into()]);
    Ok(Wrapped {
        prefix: line.0,
        temp: OWN_TEMP.into(),
        ..places_inside()
    })
}

/// The folders in which a read-only program sees only what is mounted for it.
pub fn replaced_folders(view: &ReadOnlyView) -> Vec<PathBuf> {
    match view.shell_temp {
        Some((_, true)) => vec!["/run".into(), TEMP.into()],
        _ => vec!["/run".into()],
    }
}

/// The arguments that start a container's first process, where nothing is guarded yet.
pub fn for_container(
    paths: &SandboxPaths,
    mounts: &SandboxMounts<'_>,
) -> io::Result<Vec<OsString>> {
    let mut line = CommandLine::system(paths, mounts)?;
    line.add(&["--new-session", "--as-pid-1"]);
    line.add(&["--chdir", "/", "--", PROGRAM, "sandbox-init"]);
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
    fn system(paths: &SandboxPaths, mounts: &SandboxMounts<'_>) -> io::Result<Self> {
        let mut line = Self(Vec::new());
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
        let nixos = Path::new(NIXOS);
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
