//! Seeing that a sandbox works before it is trusted: a real shell, on a real terminal, inside real walls.
//!
//! The shell must be able to do all that a command needs of its lodging, and nothing that the walls forbid.

use std::fs::{self, File};
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::fd::OwnedFd;
use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};

use super::{Sandbox, SandboxMounts, SandboxPaths, Wrapped, platform};
use crate::config::{Home, store};
use crate::gate::is_within;

const PATIENCE: Duration = Duration::from_secs(15);
const STARTUP_FILE: &str = include_str!("trial.sh");
const MAILBOX: &str = "mailbox";

pub fn run(sandbox: &Sandbox) -> Result<()> {
    // Beside real shells' lodgings, where a server's next start clears what a kill has left.
    let parent = Home::open()?.state.join("run");
    let is_new = !parent.exists();
    store::create_private_folder(&parent)?;
    let outcome = try_wrapper(tempfile::tempdir_in(&parent)?.path(), |paths, mounts| {
        sandbox.wrap(paths, mounts)
    });
    if is_new {
        // `setup` and `doctor` leave nothing behind. It stays if a shell has moved in.
        let _ = fs::remove_dir(parent);
    }
    outcome
}

fn try_wrapper(
    stage: &Path,
    wrap: impl Fn(&SandboxPaths, &SandboxMounts<'_>) -> std::io::Result<Wrapped>,
) -> Result<()> {
    let [work, hidden, scratch, temp] =
        ["work", "hidden", "hidden/scratch", "hidden/temp"].map(|name| stage.join(name));
    for folder in [&work, &scratch, &temp] {
        store::create_private_folder(folder)?;
    }
    fs::write(scratch.join("startup"), STARTUP_FILE)?;
    fs::write(scratch.join(MAILBOX), "")?;
    fs::write(hidden.join("secret"), "secret\n")?;
    let terminal = Terminal::open().context("no terminal can be opened")?;

    let mut shared_temp = platform::shared_temp();
    shared_temp.retain(|folder| !is_within(stage, &crate::gate::real_spelling(folder)));
    let paths = SandboxPaths {
        writable: vec![work.clone()],
        shared_temp,
        read_only: vec![scratch.join("startup")],
        hidden: vec![hidden],
        network: true,
        closed_ports: vec![1],
    };
    let mounts = SandboxMounts {
        scratch: &scratch,
        mailboxes: &[MAILBOX],
        temp: &temp,
        terminal: Some(&terminal.path),
    };
    let inside = wrap(&paths, &mounts)?;

    let mut words = inside
        .prefix
        .into_iter()
        .chain(["/bin/sh", "-c", ". \"$scratch/startup\""].map(Into::into));
    let mut complaints = tempfile::tempfile_in(stage)?;
    let mut shell = Command::new(words.next().unwrap_or_default());
    shell.args(words).current_dir(&work).env_clear();
    shell
        .env("stage", stage)
        .env("scratch", inside.scratch)
        .env("temp", inside.temp);
    shell.env("terminal", inside.terminal.unwrap_or_default());
    shell
        .stdin(Stdio::null())
        .stdout(terminal.device)
        .stderr(complaints.try_clone()?);
    let status = wait(shell.spawn()?)?;

    ensure!(
        !stage.join("escaped").exists(),
        "a shell in it wrote outside its folders"
    );
    ensure!(
        status.success(),
        "{}",
        last_line(&mut complaints).unwrap_or(format!("a shell in it ended with {status}"))
    );
    ensure!(
        fs::read(scratch.join(MAILBOX))? == b"done\n",
        "a shell in it did not run its start-up file"
    );
    Ok(())
}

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
        let path = PathBuf::from(&*pty::ptsname(&master, Vec::new())?.to_string_lossy());
        let device = rustix::fs::open(
            &path,
            OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC,
            Mode::empty(),
        )?;
        Ok(Self {
            path,
            device,
            _master: master,
        })
    }
}

fn wait(mut shell: Child) -> Result<ExitStatus> {
    let began = Instant::now();
    while began.elapsed() < PATIENCE {
        if let Some(status) = shell.try_wait()? {
            return Ok(status);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    shell.kill()?;
    bail!(
        "a shell in it did not finish within {} s",
        PATIENCE.as_secs()
    )
}

fn last_line(file: &mut File) -> Option<String> {
    let mut bytes = Vec::new();
    file.rewind().ok()?;
    file.read_to_end(&mut bytes).ok()?;
    String::from_utf8_lossy(&bytes)
        .trim()
        .lines()
        .last()
        .map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn complaint_about(wrapper: &[&str]) -> String {
        let stage = tempfile::tempdir().unwrap();
        let prefix = || wrapper.iter().map(Into::into).collect();
        try_wrapper(stage.path(), |_, mounts| {
            Ok(Wrapped::in_place(prefix(), mounts))
        })
        .unwrap_err()
        .to_string()
    }

    #[test]
    fn a_wrapper_that_confines_nothing_or_runs_no_shell_is_not_trusted() {
        assert_eq!(
            complaint_about(&["/usr/bin/env"]),
            "a shell in it wrote outside its folders"
        );
        assert_eq!(
            complaint_about(&["/usr/bin/true"]),
            "a shell in it did not run its start-up file"
        );
        assert!(
            complaint_about(&["/usr/bin/env", "scratch=/unreadable"])
                .contains("/unreadable/startup")
        );
    }
}
