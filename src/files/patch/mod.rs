//! The `apply_patch` format of OpenAI's Codex.
//!
//! `parse` reads a patch into one section for each file. For a section that updates a file,
//! `locate` finds each chunk's lines, and `update` turns the chunks into edits. None of this does
//! I/O or holds state: `plan/apply_patch.rs` supplies the files.
//!
//! The first line of a failure goes in the audit log, which holds no file content. So a message
//! quotes a patch or a file only on its later lines.

#[cfg(feature = "fuzzing")]
pub mod fuzz;
mod locate;
mod parse;
#[cfg(test)]
mod tests;
mod update;

pub use parse::{Chunk, Operation, Patch};
pub use update::apply_chunks;
