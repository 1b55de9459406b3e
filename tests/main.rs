//! Tests of the real binary, with real shells and a real browser. They share one link step, and
//! talk only to loopback.
//!
//! `TEST_LONGARM` names another binary to try, and `TEST_POWERSHELL` another PowerShell.

#![allow(clippy::unwrap_used, clippy::expect_used)]

#[cfg(target_os = "linux")]
mod altered_system;
mod approvals;
mod architecture;
mod audit;
mod bridge;
mod browser;
mod changes;
mod checkpoints;
mod compatibility;
mod credentials;
mod dashboard;
#[cfg(target_os = "linux")]
mod dead_disk;
#[cfg(target_os = "linux")]
mod desktop;
mod devices;
mod diagnostics;
mod docs;
mod documents;
mod elicitation;
mod hand_over;
#[cfg(unix)]
mod inspect;
#[cfg(unix)]
mod installation;
mod job;
mod limits;
#[cfg(unix)]
mod machines;
#[cfg(unix)]
mod mcp_servers;
mod ngrok;
mod oauth;
mod openai_tunnel;
mod operations;
#[cfg(unix)]
mod planted_programs;
mod policy;
mod powershell;
mod project;
mod protocol;
mod reading;
mod resending;
mod safe_edits;
#[cfg(unix)]
mod sandbox;
#[cfg(unix)]
mod sandbox_git;
#[cfg(unix)]
mod sandbox_guards;
#[cfg(unix)]
mod sandbox_walls;
mod search;
mod settings;
#[cfg(unix)]
mod shell_lifetime;
#[cfg(unix)]
mod shell_output;
#[cfg(unix)]
mod shell_state;
#[cfg(unix)]
mod shell_traps;
mod shells;
#[cfg(unix)]
mod snapshots;
mod spellings;
mod staying_up;
mod subagents;
#[cfg_attr(
    not(target_os = "linux"),
    allow(dead_code, reason = "the tests on Linux use the rest")
)]
mod support;
#[cfg(target_os = "linux")]
mod toolchains;
mod trust;
mod web;
