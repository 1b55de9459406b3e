//! Longarm lets its owner's ChatGPT, and local MCP clients, work on the owner's own computer.
//!
//! `wiki/architecture.md` is the map of this source.
//!
//! This library exists for Longarm's own program, tests and fuzzers. It promises nothing, and may
//! change in any release.

mod app;
mod auth;
mod blocking;
mod browser;
mod chat;
mod chrome;
mod cli;
mod clock;
mod config;
mod console;
mod desktop;
mod failure;
mod files;
mod gate;
#[cfg_attr(windows, allow(dead_code, reason = "Windows has no sandbox"))]
mod git;
mod id;
mod machines;
mod mcp_client;
mod owner;
mod power;
mod process;
mod project;
mod redact;
mod reply;
#[cfg_attr(windows, allow(dead_code, reason = "Windows has no sandbox"))]
mod sandbox;
mod server;
mod service;
mod shell;
mod subagent;
mod text;
mod tools;
mod tunnel;
mod web;

use std::process::ExitCode;

/// Each function checks one parser's properties on any input, and panics if one fails.
#[cfg(feature = "fuzzing")]
pub mod fuzzing {
    pub use crate::files::fuzz_patch as patch;
    pub use crate::gate::fuzz_commands as commands;
    pub use crate::shell::fuzz_markers as markers;
    pub use crate::subagent::fuzz_stream as stream;
}

/// Runs the command line.
pub fn run() -> ExitCode {
    process::prepare_self();
    cli::run().unwrap_or_else(|error| {
        // A reader such as `head` has all that it wants.
        if error
            .downcast_ref::<std::io::Error>()
            .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
        {
            return ExitCode::SUCCESS;
        }
        eprintln!("longarm: {}", text::visible(&format!("{error:#}")));
        ExitCode::FAILURE
    })
}

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
