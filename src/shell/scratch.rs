//! A shell's private folder, through which commands, patches and variables pass.
//!
//! The shell writes only to the mailboxes, which are pipes, and variables pass only through pipes.
//! The scripts in `init/` know the files by their names.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;

use super::dialect::Program;
use super::mailbox::Mailbox;
use super::patch::PatchChannel;
use super::pty::{PseudoTerminal, Pty};
use super::state::{Occasion, StateTracker};
use crate::config::store;
use crate::text::MIB;

const STATE_MAILBOX: &str = "state";
const PATCH_MAILBOX: &str = "patch";
/// The pipes that a sandbox must let the shell open for writing.
pub const MAILBOXES: [&str; 2] = [STATE_MAILBOX, PATCH_MAILBOX];
const STATE_LIMIT: u64 = 64 * MIB;
const LAST_REPORT_TIME: Duration = Duration::from_millis(500);
/// A pipe on Windows takes a write whole or not at all.
const CHUNK_SIZE: usize = 16 * 1024;

/// The folder, with the server's ends of its pipes. It is deleted when dropped.
pub struct Scratch {
    pub patches: PatchChannel,
    pub state: Arc<StateTracker>,
    reports: Mailbox,
    /// The pipe from which the shell reads its own input.
    instructions: File,
    /// The pipe from which it reads the state that it is given.
    inherited: File,
    /// Last, since Windows deletes no folder with open files in it.
    folder: TempDir,
}

impl Scratch {
    pub fn create(parent: &Path, program: &Program) -> io::Result<Self> {
        store::create_private_folder(parent)?;
        let folder = tempfile::tempdir_in(parent)?;
        let path = |name: &str| folder.path().join(name);
        let init_script = program.init_script();
        fs::write(path(init_script.file_name), init_script.text)?;
        fs::write(path("git-editor"), include_str!("init/git-editor.sh"))?;
        let instructions = Pty::make_pipe(&path("orders"))?;
        let inherited = Pty::make_pipe(&path("inherited"))?;
        let answers = Pty::make_pipe(&path("answer"))?;
        let patches = PatchChannel::open(&path(PATCH_MAILBOX), answers)?;

        let state = Arc::new(StateTracker::new(program.dialect));
        state.await_next(Occasion::Ready);
        let tracker = state.clone();
        let reports = Mailbox::open(&path(STATE_MAILBOX), STATE_LIMIT, move |message| {
            tracker.on_report(message);
        })?;
        Ok(Self {
            patches,
            state,
            reports,
            instructions,
            inherited,
            folder,
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Writes the file that the next instruction has the shell run.
    pub fn write_command(&self, command: &str) -> io::Result<()> {
        // Emptying the file first would make ext4 write it out.
        let mut file = store::private_file()
            .write(true)
            .create(true)
            .truncate(false)
            .open(self.path().join("command"))?;
        file.write_all(command.as_bytes())?;
        file.set_len(command.len() as u64)
    }

    /// Sends `lines` to the shell as its own input.
    pub fn instruct(&self, lines: &str) -> io::Result<()> {
        (&self.instructions).write_all(lines.as_bytes())
    }

    /// The file to which the shell writes its markers, if the terminal cannot carry them.
    pub fn open_markers(&self) -> io::Result<File> {
        store::open_lock_file(&self.path().join("markers"))
    }

    /// Sends state to the shell. Never blocks: gives how much of `bytes` the pipe took.
    pub fn offer(&self, bytes: &[u8]) -> io::Result<usize> {
        match (&self.inherited).write(&bytes[..bytes.len().min(CHUNK_SIZE)]) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(0),
            outcome => outcome,
        }
    }

    /// Blocks until the report that `state` awaits has come, and gives whether it has.
    pub fn wait_for_report(&self, limit: Duration) -> bool {
        self.reports.hurry();
        self.state.wait(limit)
    }

    /// Blocks until `state` has all that a shell which has ended reported.
    pub fn finish_reports(&self) {
        self.reports.finish(LAST_REPORT_TIME);
        self.state.on_exit();
    }
}
