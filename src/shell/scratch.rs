//! A shell's private folder, through which commands, patches and variables pass.
//!
//! A sandboxed shell can write only the mailboxes, and the server reads those through handles
//! opened beforehand. The scripts in `init/` know the files by their names.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::Path;

use tempfile::TempDir;

use super::dialect::Program;
use super::patch::PatchChannel;
use super::pty::{PseudoTerminal, Pty};
use crate::config::store;
use crate::text::MIB;

const EXPORTS_MAILBOX: &str = "exports";
const PATCH_MAILBOX: &str = "patch";
/// The files that the shell writes for the server.
pub const MAILBOXES: [&str; 2] = [EXPORTS_MAILBOX, PATCH_MAILBOX];
const EXPORTS_LIMIT: u64 = 16 * MIB;

/// The folder, with the server's ends of its pipes and mailboxes. It is deleted when dropped.
pub struct Scratch {
    pub patches: PatchChannel,
    /// The pipe from which the shell reads its own input.
    instructions: File,
    exports: File,
    /// Last, since Windows deletes no folder with open files in it.
    folder: TempDir,
}

impl Scratch {
    /// `inherited` is what [`Self::exports`] gave for another shell.
    pub fn create(parent: &Path, program: &Program, inherited: &[u8]) -> io::Result<Self> {
        store::create_private_folder(parent)?;
        let folder = tempfile::tempdir_in(parent)?;
        let path = |name: &str| folder.path().join(name);
        let init_script = program.init_script();
        fs::write(path(init_script.file_name), init_script.text)?;
        fs::write(path("git-editor"), include_str!("init/git-editor.sh"))?;
        fs::write(path("inherited"), inherited)?;
        let instructions = Pty::make_pipe(&path("orders"))?;
        let answers = Pty::make_pipe(&path("answer"))?;
        let exports = create_mailbox(&path(EXPORTS_MAILBOX))?;
        let patch = create_mailbox(&path(PATCH_MAILBOX))?;
        Ok(Self {
            patches: PatchChannel::new(patch, answers),
            instructions,
            exports,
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

    /// The shell's exported variables after its last command, as a script.
    pub fn exports(&self) -> io::Result<Vec<u8>> {
        let mut script = Vec::new();
        (&self.exports).rewind()?;
        // The shell writes over the last script, and ends the new one with a NUL.
        BufReader::new((&self.exports).take(EXPORTS_LIMIT)).read_until(0, &mut script)?;
        script.pop();
        Ok(script)
    }
}

fn create_mailbox(path: &Path) -> io::Result<File> {
    store::private_file()
        .read(true)
        .write(true)
        .create_new(true)
        .open(path)
}
