//! The `apply_patch` format of OpenAI's Codex, and unified diffs.
//!
//! `parse` reads a patch into one section for each file, with `markers` and `unified` for the lines
//! that are not content. For a section that updates a file, `chunk_search` finds each chunk with
//! the indexes of `locate`, `indent` fits its new lines to the file, and `update` turns the chunks
//! into edits. None of this does I/O or holds state: `plan/apply_patch.rs` supplies the files.
//!
//! The first line of a failure goes in the audit log, which holds no file content. So a message
//! quotes a patch or a file only on its later lines.

mod chunk_search;
#[cfg(feature = "fuzzing")]
pub mod fuzz;
mod indent;
mod locate;
mod markers;
mod parse;
#[cfg(test)]
mod tests;
mod unified;
mod update;

pub use parse::{Chunk, Operation, Patch, Section};
pub use update::apply_chunks;
