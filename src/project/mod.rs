//! What a chat needs to know about a project: its instructions, its git state and its skills.
//!
//! Instructions and skills are looked for in the project's folder and those above it (`folders`),
//! and are read through `files/`, so the policy judges each one. Git's state comes from running
//! git, with every setting turned off by which a repository could run a program.
//!
//! Nothing is kept between calls, so there are no tasks or locks here.

mod folders;
mod git;
mod instructions;
mod skills;

pub use git::{Confined, git_state};
pub use instructions::instructions;
pub use skills::Skills;
