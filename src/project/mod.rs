//! What a chat needs to know about a project: its instructions, git state, skills and note.
//!
//! Instructions and skills are looked for in the project's folder and those above it (`folders`),
//! and in the `owner`'s own. They are read through `files/`, so the policy judges each one. Git's
//! state comes from running `git`, with every setting turned off by which a repository could run a
//! program.
//!
//! Only the notes are kept between calls, each in a file that is replaced whole. So there are no
//! tasks or locks here.

mod folders;
mod git;
mod git_state;
mod imports;
mod instructions;
mod note;
mod owner;
mod skills;

pub use folders::project_folders;
pub use git::Confined;
pub use git_state::git_state;
pub use instructions::{InstructionFile, InstructionReader};
pub use note::{Note, Notes};
pub use skills::Skills;
