//! The server's side of the `mounter`, which can be started before its plan is known.

use std::io::{self, PipeWriter, Write};
use std::panic::resume_unwind;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tokio::process::Command;

use super::mounter::Plan;
use crate::process::{self, Output, run_helper_blocking};

/// This includes its wait for the plan, while a large workspace is searched.
const TIMEOUT: Duration = Duration::from_secs(60);

/// A mounter that waits for its plan. It ends if this is dropped.
pub struct Mounter {
    input: PipeWriter,
    running: JoinHandle<io::Result<Output>>,
}

impl Mounter {
    pub fn start() -> io::Result<Self> {
        let (reader, input) = io::pipe()?;
        let mut command = Command::new(process::own_program()?);
        command.arg("sandbox-mount").env_clear();
        let run = move || run_helper_blocking(&mut command, reader.into(), TIMEOUT, u64::MAX);
        let running = thread::Builder::new().spawn(run)?;
        Ok(Self { input, running })
    }

    /// Gives what it said about the mounts that it could not make.
    pub fn carry_out(self, plan: &Plan) -> io::Result<String> {
        let Self { mut input, running } = self;
        // If it has ended already, its outcome says why.
        let _ = input.write_all(&serde_json::to_vec(plan)?);
        drop(input);
        let output = running.join().unwrap_or_else(|it| resume_unwind(it))?;
        if !output.success {
            return Err(io::Error::other(output.stderr));
        }
        Ok(output.stderr)
    }
}
