//! A shell's private folder, through which commands, patches and variables pass.
//!
//! A sandboxed shell can write only the mailboxes, and the server reads those through handles opened beforehand.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::Path;

use tempfile::TempDir;

use super::dialect::Program;
use super::pty::make_pipe;
use crate::config::store;
use crate::text::{self, MIB};

pub const MAILBOXES: [&str; 2] = ["exports", "patch"];
const MAILBOX_LIMIT: u64 = 16 * MIB;
/// What fits in any system's pipe, so that an answer is written in one go.
const ANSWER_LIMIT: usize = 8000;

pub struct Scratch {
    orders: File,
    answer: File,
    exports: File,
    patch: File,
    /// Last, since Windows deletes no folder with open files in it.
    folder: TempDir,
}

impl Scratch {
    /// `inherited` is what [`Self::exports`] gave for another shell.
    pub fn create(parent: &Path, program: &Program, inherited: &[u8]) -> io::Result<Self> {
        store::create_private_folder(parent)?;
        let folder = tempfile::tempdir_in(parent)?;
        let path = |name: &str| folder.path().join(name);
        let mailbox = |name: &str| {
            store::private_file()
                .read(true)
                .write(true)
                .create_new(true)
                .open(path(name))
        };
        let (startup_name, startup) = program.startup_file();
        fs::write(path(startup_name), startup)?;
        fs::write(path("git-editor"), include_str!("init/git-editor.sh"))?;
        fs::write(path("inherited"), inherited)?;
        let (orders, answer) = (make_pipe(&path("orders"))?, make_pipe(&path("answer"))?);
        Ok(Self {
            orders,
            answer,
            exports: mailbox(MAILBOXES[0])?,
            patch: mailbox(MAILBOXES[1])?,
            folder,
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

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

    /// Where the shell posts its markers, if the terminal cannot carry them.
    pub fn markers(&self) -> io::Result<File> {
        store::open_lock_file(&self.path().join("markers"))
    }

    pub fn order(&self, lines: &str) -> io::Result<()> {
        (&self.orders).write_all(lines.as_bytes())
    }

    /// The shell's exported variables after its last command, as a script.
    pub fn exports(&self) -> io::Result<Vec<u8>> {
        let mut script = Vec::new();
        (&self.exports).rewind()?;
        BufReader::new((&self.exports).take(MAILBOX_LIMIT)).read_until(0, &mut script)?;
        script.pop();
        Ok(script)
    }

    pub fn take_patch(&self) -> io::Result<String> {
        // An answer that an interrupted call never collected is dropped; the read ends when the pipe is empty.
        let _ = (&self.answer).read_to_end(&mut Vec::new());
        (&self.patch).rewind()?;
        io::read_to_string((&self.patch).take(MAILBOX_LIMIT))
    }

    pub fn answer_patch(&self, status: u8, answer: &str) -> io::Result<()> {
        let answer = text::clip(answer.trim_end(), ANSWER_LIMIT).replace('\0', "");
        (&self.answer).write_all(format!("{status}{answer}\0").as_bytes())
    }
}
