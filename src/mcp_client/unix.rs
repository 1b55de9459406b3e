//! Holding a server's whole tree of processes on Unix, by a keeper that leads its session.

use std::io;
use std::path::Path;
use std::process::Command;

use tokio::process::Child;

use crate::process::own_program;
use crate::process::tree::{self, Signal};

/// A server's processes, which end with Longarm however it ends.
pub struct ProcessTree;

impl ProcessTree {
    /// The command that runs `program`. Its arguments are still to be added.
    pub fn command(program: &Path) -> io::Result<Command> {
        let mut command = Command::new(own_program()?);
        command.args(["keep-server", "--"]).arg(program);
        Ok(command)
    }

    pub fn hold(_child: &Child) -> io::Result<Self> {
        Ok(Self)
    }

    pub fn end(self, child: &Child) {
        if let Some(keeper) = child.id() {
            tree::signal(keeper, Signal::TERM);
        }
    }
}
