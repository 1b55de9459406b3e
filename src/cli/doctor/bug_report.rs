//! `longarm doctor --report`: what a bug report needs besides the checks.
//!
//! The caller takes the secrets out of this text before printing it.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use sysinfo::System;

use crate::cli::context::CliContext;
use crate::cli::server_log::ServerLog;
use crate::cli::status;
use crate::config::{self, Home};

const LOG_LINES: usize = 150;

/// What comes before the checks.
pub async fn opening(context: &CliContext) -> String {
    let system = System::long_os_version().unwrap_or_else(|_| std::env::consts::OS.to_owned());
    let kernel = System::kernel_long_version().unwrap_or_default();
    let architecture = std::env::consts::ARCH;
    let version = env!("CARGO_PKG_VERSION");
    let server = match context.server_status().await {
        Ok(server) => status::describe(&server),
        Err(error) => format!("{error:#}"),
    };
    let settings = describe_settings(&context.home).unwrap_or_else(|error| format!("{error:#}"));
    format!(
        "Longarm's secrets and the calls' arguments are left out. Paths are not, so read this \
         before you post it.\n\n\
         ## Versions\nlongarm {version} on {system} ({kernel}, {architecture})\n\n\
         ## Server\n{server}\n\n\
         ## Settings\n{settings}\n\n\
         ## Checks"
    )
}

/// What comes after them.
pub fn closing(home: &Home) -> String {
    let log = ServerLog::new(home).last_lines(LOG_LINES);
    let lines: Vec<String> = log.lines().map(without_arguments).collect();
    format!(
        "\n## The log's last {LOG_LINES} lines\n{}",
        lines.join("\n")
    )
}

/// A call's line keeps its tool and its outcome's first word. Commands, addresses and typed text
/// may hold secrets.
fn without_arguments(line: &str) -> String {
    static CALL: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
        Regex::new(r"^(\S+ \S+  )\d\d:\d\d:\d\d  (\S+ +\S+) .*→ ([A-Z_]+|\w+=\w+|ok)?.*$")
    });
    match CALL.as_ref() {
        Ok(call) => call.replace(line, "$1$2  → $3").into_owned(),
        Err(_) => String::new(),
    }
}

fn describe_settings(home: &Home) -> Result<String> {
    let mut lines = vec![format!(
        "config in {}, state in {}",
        home.config.display(),
        home.state.display()
    )];
    lines.extend(config::describe_settings(home)?);
    Ok(lines.join("\n"))
}
