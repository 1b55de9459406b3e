//! `longarm doctor --report`: what a bug report needs, round the checks. Every line goes through the redaction.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use sysinfo::System;

use super::context::{CliContext, describe};
use super::logs::ServerLog;
use crate::config::{self, Home};
use crate::owner::{ControlRequest, ServerStatus};

const LOG_LINES: usize = 150;

/// What comes before the checks.
pub async fn opening(context: &CliContext) -> String {
    let system = System::long_os_version().unwrap_or_else(|_| std::env::consts::OS.to_owned());
    let kernel = System::kernel_long_version().unwrap_or_default();
    let (version, architecture) = (env!("CARGO_PKG_VERSION"), std::env::consts::ARCH);
    let server = match context
        .client
        .order::<ServerStatus>(&ControlRequest::Status)
        .await
    {
        Ok(status) => describe(&status),
        Err(error) => format!("{error:#}"),
    };
    let settings = settings(&context.home).unwrap_or_else(|error| format!("{error:#}"));
    format!(
        "Longarm's secrets and the calls' arguments are left out. Paths are not, so read this before you post it.\n\n\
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

/// A call's line keeps its tool and its outcome's first word. Commands, addresses and typed text may hold secrets.
fn without_arguments(line: &str) -> String {
    static CALL: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
        Regex::new(r"^(\S+ \S+  )\d\d:\d\d:\d\d  (\S+ +\S+) .*→ ([A-Z_]+|\w+=\w+|ok)?.*$")
    });
    CALL.as_ref().map_or(String::new(), |call| {
        call.replace(line, "$1$2  → $3").into_owned()
    })
}

fn settings(home: &Home) -> Result<String> {
    let folders = format!(
        "config in {}, state in {}",
        home.config.display(),
        home.state.display()
    );
    Ok([vec![folders], config::describe_settings(home)?]
        .concat()
        .join("\n"))
}
