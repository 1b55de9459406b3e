//! What each operating system must provide for Chrome.

use std::io::{self, PipeReader, PipeWriter};
use std::path::PathBuf;
use std::process::Command;

use tokio::process::Child;

/// The parts of finding and starting Chrome that differ by system. `platform::Native` has them.
pub trait System {
    /// Where installers put Chrome and its relatives, the preferred one first.
    fn usual_programs() -> Vec<PathBuf>;

    /// Where the browser keeps the owner's own profiles. `program` is its path in lower case.
    fn user_data_folder(program: &str) -> PathBuf;

    /// Whether Chrome would refuse to start with its own sandbox on.
    fn needs_no_sandbox() -> bool;

    /// Stops the allocator from keeping big blocks for later, from now on.
    fn keep_no_big_blocks();

    /// Makes the allocator give freed memory back to the system.
    fn release_memory();

    /// Starts a Chrome that reads commands from `input`, and writes replies and events to `output`.
    fn spawn_with_pipes(
        command: Command,
        input: PipeReader,
        output: PipeWriter,
    ) -> io::Result<Child>;
}
