//! `longarm sandbox-mount`: changes the mounts of a running container, from outside it.
//!
//! The account that made a user namespace has every right in it. So this joins the container's, and
//! builds the mounts in a private copy of the host's tree. Each is then attached whole, so that no
//! program inside ever sees a folder without its guards.
//!
//! Commands run meanwhile, and could swap a path for a link. So the host's paths are used only
//! through descriptors that were seen to be those very paths.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufReader, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{CWD, Mode, OFlags, StatVfsMountFlags};
use rustix::mount::{self, MountFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use serde::{Deserialize, Serialize};

use super::command_line::SCRATCH;
use super::mounts::{Content, Mount};
use crate::process::{self, Pid};
use crate::sandbox::platform::{owner_of_namespace, unshare_mounts};

/// Folders in the scratch folder. New pins go in one before the old ones leave the other.
pub const PIN_FOLDERS: [&str; 2] = ["pins-0", "pins-1"];
/// The flags that a mount from the host must keep.
const KEPT_FLAGS: [(StatVfsMountFlags, MountFlags); 3] = [
    (StatVfsMountFlags::NOSUID, MountFlags::NOSUID),
    (StatVfsMountFlags::NODEV, MountFlags::NODEV),
    (StatVfsMountFlags::NOEXEC, MountFlags::NOEXEC),
];

/// A change to a container's mounts.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub init: Pid,
    pub scratch: OsString,
    pub empty_file: OsString,
    pub remove: Vec<OsString>,
    /// In order. One that is below an earlier one is attached with it.
    pub add: Vec<Mount>,
    /// Each writable folder, with the paths below it that are to be pinned, the deepest first.
    pub pins: Vec<(OsString, Vec<OsString>)>,
    /// Which of [`PIN_FOLDERS`] is free.
    pub pin_folder: usize,
}

/// Carries out the plan on standard input.
///
/// A mount that fails is only mentioned, since its path may just have gone. The server looks at
/// what came of the whole.
pub fn run() -> Result<()> {
    let plan: Plan = serde_json::from_reader(BufReader::new(io::stdin()))?;
    // Each mount holds a descriptor until it is attached.
    process::raise_file_limit()?;
    let namespaces = Namespaces::join(plan.init).context("cannot join the sandbox")?;
    unshare_mounts().context("cannot copy the host's mounts")?;

    let pins = build_pins(&plan).context("cannot pin the guarded folders")?;
    let trees = build_trees(&plan.add)?;

    namespaces.enter_mounts()?;
    for target in &plan.remove {
        detach(Path::new(target));
    }
    let pin_folder = |index: usize| Path::new(SCRATCH).join(PIN_FOLDERS[index % 2]);
    attach(&pins, &pin_folder(plan.pin_folder)).context("cannot attach the pins")?;
    detach(&pin_folder(plan.pin_folder + 1));
    for (mount, tree) in trees {
        if mount.content == Content::Writable {
            // The sandbox's own /tmp and /run lack the host's folders.
            let _ = fs::create_dir_all(mount.target());
        }
        mention_failure(mount.target(), attach(&tree, mount.target()));
    }
    namespaces.forbid_new_mounts();
    Ok(())
}

/// The namespaces of a container.
struct Namespaces {
    mounts: File,
    /// That of its programs, if it is below the one that owns its mounts.
    inner_user: Option<File>,
    /// The limits of whichever user namespace looks at it.
    limits: File,
}

impl Namespaces {
    /// Moves this process into the user namespace that owns the container's mounts.
    fn join(init: Pid) -> io::Result<Self> {
        let mounts = File::open(format!("/proc/{init}/ns/mnt"))?;
        let user = File::open(format!("/proc/{init}/ns/user"))?;
        let owner = owner_of_namespace(&mounts)?;
        let is_nested = owner.metadata()?.ino() != user.metadata()?.ino();
        let namespaces = Self {
            mounts,
            inner_user: is_nested.then_some(user),
            limits: File::open("/proc/sys")?,
        };
        move_into_link_name_space(owner.as_fd(), Some(LinkNameSpaceType::User))?;
        if !is_nested {
            namespaces.limit_mount_namespaces(i32::MAX);
        }
        Ok(namespaces)
    }

    fn enter_mounts(&self) -> io::Result<()> {
        move_into_link_name_space(self.mounts.as_fd(), Some(LinkNameSpaceType::Mount))?;
        Ok(())
    }

    /// A mount guards its path only against those in whose namespace it is. In a namespace of its
    /// own, a command could drop the mount and then delete or rename the path.
    fn forbid_new_mounts(&self) {
        let user = Some(LinkNameSpaceType::User);
        let joined = match &self.inner_user {
            Some(inner) => move_into_link_name_space(inner.as_fd(), user),
            None => Ok(()),
        };
        if joined.is_ok() {
            self.limit_mount_namespaces(0);
        }
    }

    /// Does nothing where `/proc/sys` is read-only, as in some containers.
    fn limit_mount_namespaces(&self, limit: i32) {
        let name = "user/max_mnt_namespaces";
        if let Ok(file) = rustix::fs::openat(&self.limits, name, OFlags::WRONLY, Mode::empty()) {
            let _ = File::from(file).write_all(limit.to_string().as_bytes());
        }
    }
}

/// Linux refuses to rename or remove what is a mount point anywhere in the caller's namespace. So
/// the pins are mounts in a second view of the folders, which is then covered. In the folders that
/// commands use they would be boundaries, across which `git mv` and hard links fail.
fn build_pins(plan: &Plan) -> io::Result<OwnedFd> {
    let scratch = Path::new(&plan.scratch);
    let top = scratch.join(PIN_FOLDERS[0]);
    let empty_folder = scratch.join(PIN_FOLDERS[1]);
    let view = top.join("view");
    mount_empty_folder(&top)?;
    fs::create_dir(&view)?;
    for (folder, names) in &plan.pins {
        let Ok(folder) = open_exactly(Path::new(folder)) else {
            continue;
        };
        mount::mount_bind_recursive(path_of(&folder), &view)?;
        for path in names.iter().map(|name| view.join(name)) {
            let Ok(metadata) = path.symlink_metadata() else {
                continue;
            };
            let pin = if metadata.is_dir() {
                &empty_folder
            } else {
                Path::new(&plan.empty_file)
            };
            attach(&clone_tree(&open_exactly(pin)?)?, &path)?;
        }
    }
    mount_empty_folder(&view)?;
    make_read_only(&view)?;
    make_read_only(&top)?;
    let pins = clone_tree(&open_exactly(&top)?)?;
    // The scratch folder may be inside a writable one, whose tree would then hold these too.
    detach(&top);
    Ok(pins)
}

/// Gives each outermost mount, with those below it, as a tree that is attached nowhere.
fn build_trees(mounts: &[Mount]) -> io::Result<Vec<(&Mount, OwnedFd)>> {
    // The stand-ins are in Longarm's state folder, which one of the mounts may hide.
    let mut stand_ins = HashMap::new();
    for mount in mounts {
        open_stand_ins(mount, &mut stand_ins)?;
    }
    let mut failed = Vec::new();
    for mount in mounts {
        let built = build(mount, &stand_ins);
        if built.is_err() && mount.target().symlink_metadata().is_ok() {
            failed.push(mount.target());
        }
        mention_failure(mount.target(), built);
    }
    let mut trees: Vec<(&Mount, OwnedFd)> = Vec::new();
    for mount in mounts {
        let target = mount.target();
        let is_attached = |(outer, _): &(&Mount, _)| target.starts_with(outer.target());
        let lacks_a_guard = failed.iter().any(|guard| guard.starts_with(target));
        if !lacks_a_guard
            && !trees.iter().any(is_attached)
            && let Ok(built) = open_exactly(target)
        {
            trees.push((mount, clone_tree(&built)?));
        }
    }
    Ok(trees)
}

fn open_stand_ins<'a>(
    mount: &'a Mount,
    opened: &mut HashMap<&'a OsString, OwnedFd>,
) -> io::Result<()> {
    match &mount.content {
        Content::StandIn(file) => {
            opened.insert(file, open_exactly(Path::new(file))?);
        }
        Content::EmptyFolder(files) => {
            for file in files {
                open_stand_ins(file, opened)?;
            }
        }
        Content::Writable | Content::ReadOnly(_) => {}
    }
    Ok(())
}

fn build(mount: &Mount, stand_ins: &HashMap<&OsString, OwnedFd>) -> io::Result<()> {
    let target = mount.target();
    let existing = open_exactly(target)?;
    match &mount.content {
        Content::Writable => return Ok(()),
        Content::ReadOnly(_) | Content::StandIn(_) => {
            attach(&source_of(mount, stand_ins)?, &path_of(&existing))?;
        }
        Content::EmptyFolder(files) => {
            let sources = files.iter().map(|file| source_of(file, stand_ins));
            let sources: Vec<OwnedFd> = sources.collect::<io::Result<_>>()?;
            mount_empty_folder(&path_of(&existing))?;
            let folder = open_exactly(target)?;
            for (file, source) in files.iter().zip(sources) {
                let name = file
                    .target()
                    .strip_prefix(target)
                    .map_err(io::Error::other)?;
                let path = path_of(&folder).join(name);
                fs::create_dir_all(path.parent().unwrap_or(&path))?;
                File::create_new(&path)?;
                attach(&source, &path)?;
                make_read_only(&path)?;
            }
        }
    }
    make_read_only(&path_of(&open_exactly(target)?))
}

fn source_of(mount: &Mount, stand_ins: &HashMap<&OsString, OwnedFd>) -> io::Result<OwnedFd> {
    match &mount.content {
        Content::StandIn(file) => clone_tree(stand_ins.get(file).ok_or(io::ErrorKind::NotFound)?),
        _ => clone_tree(&open_exactly(mount.target())?),
    }
}

/// Fails if a link is on the way.
fn open_exactly(path: &Path) -> io::Result<OwnedFd> {
    let opened = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    if fs::read_link(path_of(&opened))? != path {
        return Err(io::Error::other("a link has taken its place"));
    }
    Ok(opened)
}

fn path_of(opened: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", opened.as_raw_fd()).into()
}

fn clone_tree(source: &OwnedFd) -> io::Result<OwnedFd> {
    let flags =
        OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::AT_RECURSIVE | OpenTreeFlags::AT_EMPTY_PATH;
    Ok(mount::open_tree(source, "", flags)?)
}

/// A link at `target` is itself mounted over, unless it is one that [`path_of`] gave.
fn attach(tree: &OwnedFd, target: &Path) -> io::Result<()> {
    let mut flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH;
    if target.parent() == Some(Path::new("/proc/self/fd")) {
        flags |= MoveMountFlags::MOVE_MOUNT_T_SYMLINKS;
    }
    Ok(mount::move_mount(tree, "", CWD, target, flags)?)
}

/// Takes off every mount of ours at `target`.
fn detach(target: &Path) {
    while mount::unmount(target, UnmountFlags::DETACH | UnmountFlags::NOFOLLOW).is_ok() {}
}

fn mount_empty_folder(target: &Path) -> io::Result<()> {
    let flags = MountFlags::NOSUID | MountFlags::NODEV;
    Ok(mount::mount("tmpfs", target, "tmpfs", flags, c"mode=755")?)
}

fn make_read_only(target: &Path) -> io::Result<()> {
    let present = rustix::fs::statvfs(target)?.f_flag;
    let mut flags = MountFlags::BIND | MountFlags::RDONLY;
    for (reported, flag) in KEPT_FLAGS {
        flags.set(flag, present.contains(reported));
    }
    Ok(mount::mount_remount(target, flags, "")?)
}

fn mention_failure(target: &Path, result: io::Result<()>) {
    if let Err(error) = result {
        eprintln!("{}: {error}", target.display());
    }
}
