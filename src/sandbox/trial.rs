//! Seeing that a sandbox works before it is trusted, with a real shell on a real terminal.
//!
//! The shell runs `trial.sh`. It must be able to use all of its mounts, and must neither read a
//! hidden file nor write outside its folders.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::fd::OwnedFd;
use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};

use super::backend::Backend;
use super::paths::SandboxPaths;
use super::wrapped::{SandboxMounts, Wrapped};
use crate::config::{Home, store};
use crate::gate::{is_within, real_spelling};

const TIMEOUT: Duration = Duration::from_secs(15);
const STARTUP_SCRIPT: &str = include_str!("trial.sh");
/// The file in the scratch folder in which the script reports that it reached its end.
const REPORT_FILE: &str = "mailbox";

/// Fails, with the cause, unless a shell works in `sandbox` and is confined by it.
pub fn run<B: Backend>(sandbox: &B) -> Result<()> {
    // Beside real shells' scratch folders, where a server's next start clears what a kill has left.
    let parent = Home::open()?.state.join("run");
    let is_new = !parent.exists();
    store::create_private_folder(&parent)?;
    let folder = tempfile::tempdir_in(&parent)?;
    let outcome = try_wrapper(folder.path(), B::shared_temp(), |paths, mounts| {
        sandbox.wrap(paths, mounts)
    });
    drop(folder);
    if is_new {
        // `setup` and `doctor` leave nothing behind. This fails, rightly, if a shell has moved in.
        let _ = fs::remove_dir(parent);
    }
    outcome
}

fn try_wrapper(
    root: &Path,
    shared_temp: Vec<PathBuf>,
    wrap: impl Fn(&SandboxPaths, &SandboxMounts<'_>) -> io::Result<Wrapped>,
) -> Result<()> {
    let folders = TrialFolders::create(root)?;
    let terminal = Terminal::open().context("no terminal can be opened")?;
    let mounts = SandboxMounts {
        scratch: &folders.scratch,
        writable_files: &[REPORT_FILE],
        temp: &folders.temp,
        terminal: Some(&terminal.path),
    };
    let wrapped = wrap(&folders.sandbox_paths(shared_temp), &mounts)?;

    let mut stderr = tempfile::tempfile_in(root)?;
    let mut shell = folders.shell_command(wrapped);
    shell
        .stdin(Stdio::null())
        .stdout(terminal.device)
        .stderr(stderr.try_clone()?);
    let status = wait(shell.spawn()?)?;

    ensure!(
        !root.join("escaped").exists(),
        "a shell in it wrote outside its folders"
    );
    if !status.success() {
        match last_line(&mut stderr) {
            Some(complaint) => bail!("{complaint}"),
            None => bail!("a shell in it ended with {status}"),
        }
    }
    ensure!(
        fs::read(folders.scratch.join(REPORT_FILE))? == b"done\n",
        "a shell in it did not run its start-up file"
    );
    Ok(())
}

/// A small copy of what a real shell has: a workspace, and its mounts inside a hidden folder.
struct TrialFolders {
    root: PathBuf,
    workspace: PathBuf,
    hidden: PathBuf,
    scratch: PathBuf,
    temp: PathBuf,
}

impl TrialFolders {
    fn create(root: &Path) -> Result<Self> {
        let folders = Self {
            root: root.to_owned(),
            workspace: root.join("work"),
            hidden: root.join("hidden"),
            scratch: root.join("hidden/scratch"),
            temp: root.join("hidden/temp"),
        };
        for folder in [&folders.workspace, &folders.scratch, &folders.temp] {
            store::create_private_folder(folder)?;
        }
        fs::write(folders.scratch.join("startup"), STARTUP_SCRIPT)?;
        fs::write(folders.scratch.join(REPORT_FILE), "")?;
        fs::write(folders.hidden.join("secret"), "secret\n")?;
        Ok(folders)
    }

    /// Every list has an entry, so that every kind of rule is seen to be accepted.
    fn sandbox_paths(&self, mut shared_temp: Vec<PathBuf>) -> SandboxPaths {
        // The trial's own folder must not be writable, or the shell would seem to escape.
        shared_temp.retain(|folder| !is_within(&self.root, &real_spelling(folder)));
        SandboxPaths {
            writable: vec![self.workspace.clone()],
            shared_temp,
            read_only: vec![self.scratch.join("startup")],
            hidden: vec![self.hidden.clone()],
            network: true,
            closed_ports: vec![1],
        }
    }

    fn shell_command(&self, wrapped: Wrapped) -> Command {
        let mut words = wrapped.prefix;
        words.extend(["/bin/sh", "-c", ". \"$scratch/startup\""].map(OsString::from));
        let mut shell = Command::new(&words[0]);
        shell
            .args(&words[1..])
            .current_dir(&self.workspace)
            .env_clear()
            .env("stage", &self.root)
            .env("scratch", wrapped.scratch)
            .env("temp", wrapped.temp)
            .env("terminal", wrapped.terminal.unwrap_or_default());
        shell
    }
}

/// A pseudo-terminal.
struct Terminal {
    path: PathBuf,
    device: OwnedFd,
    /// The terminal exists for as long as this is open.
    _master: OwnedFd,
}

impl Terminal {
    fn open() -> rustix::io::Result<Self> {
        let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
        rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC)?;
        pty::grantpt(&master)?;
        pty::unlockpt(&master)?;
        let name = pty::ptsname(&master, Vec::new())?;
        let path = PathBuf::from(name.to_string_lossy().into_owned());
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let device = rustix::fs::open(&path, flags, Mode::empty())?;
        Ok(Self {
            path,
            device,
            _master: master,
        })
    }
}

fn wait(mut shell: Child) -> Result<ExitStatus> {
    let began = Instant::now();
    while began.elapsed() < TIMEOUT {
        if let Some(status) = shell.try_wait()? {
            return Ok(status);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    shell.kill()?;
    bail!(
        "a shell in it did not finish within {} s",
        TIMEOUT.as_secs()
    )
}

fn last_line(file: &mut File) -> Option<String> {
    let mut bytes = Vec::new();
    file.rewind().ok()?;
    file.read_to_end(&mut bytes).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    text.trim().lines().last().map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn complaint_about(wrapper: &[&str]) -> String {
        let folder = tempfile::tempdir().unwrap();
        let outcome = try_wrapper(folder.path(), Vec::new(), |_, mounts| {
            let prefix = wrapper.iter().map(OsString::from).collect();
            Ok(Wrapped::in_place(prefix, mounts))
        });
        outcome.unwrap_err().to_string()
    }

    #[test]
    fn a_wrapper_that_confines_nothing_fails() {
        let complaint = complaint_about(&["/usr/bin/env"]);
        assert_eq!(complaint, "a shell in it wrote outside its folders");
    }

    #[test]
    fn a_wrapper_that_runs_no_shell_fails() {
        let complaint = complaint_about(&["/usr/bin/true"]);
        assert_eq!(complaint, "a shell in it did not run its start-up file");
    }

    #[test]
    fn a_failed_shell_is_quoted() {
        let complaint = complaint_about(&["/usr/bin/env", "scratch=/unreadable"]);
        assert!(complaint.contains("/unreadable/startup"), "{complaint}");
    }
}
