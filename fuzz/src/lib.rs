//! Longarm's parsers, compiled apart from the rest so that the fuzzer builds quickly. They do no I/O.

#![allow(dead_code, clippy::new_without_default, reason = "these files are written for the binary")]

#[path = "../../src/failure.rs"]
mod failure;
#[path = "../../src/text.rs"]
mod text;

#[path = "../../src/files"]
pub mod files {
    pub mod document;
    mod nearest;
    pub mod patch {
        mod locate;
        pub mod parse;
        pub mod update;
    }
}

#[path = "../../src/gate"]
pub mod gate {
    pub mod commands;
}

#[path = "../../src/shell"]
pub mod shell {
    type JobId = u64;
    pub mod markers;
    pub mod terminal;
}

#[path = "../../src/subagent"]
pub mod subagent {
    mod delta;
    mod message;
    pub mod stream;
}
