//! The server's side of a container: starting it, talking to its `init`, and planning its mounts.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::os::unix::process::CommandExt;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::command_line;
use super::init::Report;
use super::mounter::{PIN_FOLDERS, Plan};
use super::mounter_process::Mounter;
use super::mounts::{Content, Mount, StandIns, is_root, mounts_for};
use crate::process::{self, Pid, tree};
use crate::sandbox::container::{Container, SpawnRequest, Spawned};
use crate::sandbox::landlock;
use crate::sandbox::paths::{SandboxPaths, is_in_any};
use crate::sandbox::wrapped::{SandboxMounts, Wrapped};

const TIMEOUT: Duration = Duration::from_secs(15);
/// A guarded file may be replaced again while it is being mounted over.
const MOUNT_ATTEMPTS: usize = 4;

/// A keeper's id in the container, and where its end will be reported.
type Started = Result<(Pid, Receiver<Option<i32>>), String>;

/// Namespaces from bubblewrap, whose mounts can be changed while programs run in them.
pub struct BubblewrapContainer {
    init: Pid,
    scratch: PathBuf,
    /// These two are fixed when it starts.
    has_network: bool,
    is_all_writable: bool,
    /// Dropping it ends `init`.
    link: Mutex<Option<Link>>,
    /// Can be polled, to learn that the mounts have changed.
    mount_table: File,
    applied: Mutex<Applied>,
    /// It loads while the container does.
    first_mounter: Mutex<Option<Mounter>>,
}

struct Link {
    requests: ChildStdin,
    answers: Receiver<Started>,
}

#[derive(Default)]
struct Applied {
    mounts: HashSet<Mount>,
    has_lost_one: bool,
    /// How often the pins were set.
    pin_count: usize,
}

impl BubblewrapContainer {
    /// Also gives where `mounts` appear inside it. Nothing is guarded until paths are applied.
    pub fn start(
        bwrap: &Path,
        paths: &SandboxPaths,
        mounts: &SandboxMounts<'_>,
    ) -> io::Result<(Self, Wrapped)> {
        for name in PIN_FOLDERS {
            fs::create_dir_all(mounts.scratch.join(name))?;
        }
        let mut complaints = tempfile::tempfile_in(mounts.scratch)?;
        let mut command = Command::new(bwrap);
        command
            .args(command_line::for_container(paths, mounts)?)
            .env_clear()
            // Out of the reach of a Ctrl-C in the server's terminal.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(complaints.try_clone()?);
        let child = spawn_without_abstract_sockets(command)?;
        let outer = child.id();
        let link = Link::to(child)?;
        let first_mounter = Mounter::start()?;

        // `init` is the only child of the `bwrap` that stays outside.
        let is_ready = link.answers.recv_timeout(TIMEOUT).is_ok();
        let children = tree::descendants(outer, |_| is_ready);
        let Some(&init) = children.first() else {
            complaints.rewind()?;
            let complaints = io::read_to_string(complaints)?;
            let cause = complaints.trim().lines().last();
            return Err(io::Error::other(cause.unwrap_or("it did not start")));
        };
        let container = Self {
            init,
            scratch: fs::canonicalize(mounts.scratch)?,
            has_network: paths.network,
            is_all_writable: is_all_writable(paths),
            link: Mutex::new(Some(link)),
            mount_table: File::open(format!("/proc/{init}/mountinfo"))?,
            applied: Mutex::default(),
            first_mounter: Mutex::new(Some(first_mounter)),
        };
        Ok((container, command_line::places_inside()))
    }

    /// Drops from `mounts` those that are gone, as one is when its file is replaced from outside.
    fn keep_present(&self, mounts: &mut HashSet<Mount>) -> io::Result<()> {
        let table = fs::read(format!("/proc/{}/mountinfo", self.init))?;
        let lines = table.split(|byte| *byte == b'\n');
        let targets: HashSet<&[u8]> = lines
            .filter_map(|line| line.split(|byte| *byte == b' ').nth(4))
            .collect();
        mounts.retain(|mount| targets.contains(&*as_in_mount_table(mount.target())));
        Ok(())
    }

    fn plan(&self, paths: &SandboxPaths, wanted: &[Mount], applied: &Applied) -> io::Result<Plan> {
        let is_missing = |mount: &&Mount| !applied.mounts.contains(mount);
        let missing: Vec<&Path> = wanted
            .iter()
            .filter(is_missing)
            .map(Mount::target)
            .collect();
        let will_be_covered = |mount: &&Mount| {
            let mut above = missing.iter();
            above.any(|target| mount.target().starts_with(target))
        };
        let targets: HashSet<&Path> = wanted.iter().map(Mount::target).collect();
        let is_unwanted = |mount: &&Mount| match mount.content {
            // A job may be at work in a folder that a larger one has now covered.
            Content::Writable => !is_in_any(mount.target(), &paths.writable),
            _ => !targets.contains(mount.target()) && !will_be_covered(mount),
        };
        let unwanted = applied.mounts.iter().filter(is_unwanted);
        Ok(Plan {
            init: self.init,
            scratch: self.scratch.clone().into(),
            empty_file: StandIns(&self.scratch).with(b"")?.into(),
            remove: unwanted.map(|mount| mount.target().into()).collect(),
            add: wanted.iter().filter(will_be_covered).cloned().collect(),
            pins: pins_by_folder(paths),
            pin_folder: applied.pin_count % PIN_FOLDERS.len(),
        })
    }
}

impl Container for BubblewrapContainer {
    fn is_intact(&self) -> bool {
        let mut applied = self.applied.lock();
        let mut watched = [PollFd::new(&self.mount_table, PollFlags::PRI)];
        if poll(&mut watched, Some(&Timespec::default())) != Ok(0) {
            let count = applied.mounts.len();
            let is_known = self.keep_present(&mut applied.mounts).is_ok();
            applied.has_lost_one |= !is_known || applied.mounts.len() < count;
        }
        !applied.has_lost_one && self.link.lock().is_some()
    }

    fn apply(&self, paths: &SandboxPaths) -> io::Result<()> {
        if paths.network != self.has_network || is_all_writable(paths) != self.is_all_writable {
            return Err(io::ErrorKind::Unsupported.into());
        }
        if self.link.lock().is_none() {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        let mut applied = self.applied.lock();
        applied.has_lost_one = true;
        self.keep_present(&mut applied.mounts)?;
        let mut complaints = String::new();
        for _ in 0..MOUNT_ATTEMPTS {
            let wanted = mounts_for(paths, &StandIns(&self.scratch))?;
            let plan = self.plan(paths, &wanted, &applied)?;
            let waiting = self.first_mounter.lock().take();
            complaints = waiting.map_or_else(Mounter::start, Ok)?.carry_out(&plan)?;
            applied.pin_count += 1;
            applied.mounts = wanted.iter().cloned().collect();
            self.keep_present(&mut applied.mounts)?;
            let is_done =
                |mount: &Mount| applied.mounts.contains(mount) || !mount.target().exists();
            if wanted.iter().all(is_done) {
                applied.has_lost_one = false;
                return Ok(());
            }
        }
        Err(io::Error::other(format!("cannot mount {complaints}")))
    }

    fn path_from_outside(&self, inside: &Path) -> PathBuf {
        let mut path = OsString::from(format!("/proc/{}/root", self.init));
        path.push(inside);
        path.into()
    }

    fn spawn(&self, request: SpawnRequest) -> io::Result<Spawned> {
        let mut line = serde_json::to_vec(&request)?;
        line.push(b'\n');
        let mut link = self.link.lock();
        let link = link.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        link.requests.write_all(&line)?;
        let answer = link.answers.recv().map_err(io::Error::other)?;
        let (inner_id, ended) = answer.map_err(io::Error::other)?;
        let is_keeper = |pid| process::innermost_id(pid) == Some(inner_id);
        Ok(Spawned {
            keeper: tree::descendants(self.init, is_keeper).first().copied(),
            wait: Box::new(move || ended.recv().ok().flatten()),
        })
    }

    fn end(&self) {
        self.link.lock().take();
    }
}

impl Link {
    /// The first answer says only that `init` is ready.
    fn to(mut child: Child) -> io::Result<Self> {
        let requests = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let reports = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let (sender, answers) = mpsc::channel();
        let thread = thread::Builder::new().name("sandbox".to_owned());
        thread.spawn(move || {
            pass_on_reports(reports, sender);
            let _ = child.wait();
        })?;
        Ok(Self { requests, answers })
    }
}

/// Landlock binds the thread that asks for it, and that thread's children. A thread of its own is
/// quicker than `longarm confine`, which would be one more program to load.
fn spawn_without_abstract_sockets(mut command: Command) -> io::Result<Child> {
    let spawning = thread::Builder::new().spawn(move || {
        landlock::restrict_abstract_sockets().map_err(io::Error::other)?;
        command.spawn()
    })?;
    spawning.join().unwrap_or_else(|it| resume_unwind(it))
}

/// A send fails only when nobody waits for it any longer.
fn pass_on_reports(reports: ChildStdout, answers: Sender<Started>) {
    let mut waiting = HashMap::new();
    for line in BufReader::new(reports).lines().map_while(Result::ok) {
        match serde_json::from_str(&line) {
            Ok(Report::Ready) => drop(answers.send(Err(String::new()))),
            Ok(Report::Started(started)) => drop(answers.send(started.map(|keeper| {
                let (sender, ended) = mpsc::channel();
                waiting.insert(keeper, sender);
                (keeper, ended)
            }))),
            Ok(Report::Ended(keeper, status)) => {
                if let Some(sender) = waiting.remove(&keeper) {
                    let _ = sender.send(status);
                }
            }
            Err(_) => return,
        }
    }
}

fn is_all_writable(paths: &SandboxPaths) -> bool {
    paths.writable.iter().any(|folder| is_root(folder))
}

fn pins_by_folder(paths: &SandboxPaths) -> Vec<(OsString, Vec<OsString>)> {
    let mut by_folder = Vec::new();
    for folder in &paths.writable {
        // The folder itself is a mount point already.
        let below = paths.pinned.iter().rev().filter(|path| *path != folder);
        let names = below.filter_map(|path| path.strip_prefix(folder).ok());
        let names: Vec<OsString> = names.map(OsString::from).collect();
        if !names.is_empty() {
            by_folder.push((folder.into(), names));
        }
    }
    by_folder
}

fn as_in_mount_table(path: &Path) -> Vec<u8> {
    let mut escaped = Vec::new();
    for byte in path.as_os_str().as_encoded_bytes() {
        if b" \t\n\\".contains(byte) {
            escaped.extend(format!("\\{byte:03o}").bytes());
        } else {
            escaped.push(*byte);
        }
    }
    escaped
}
