//! `longarm doctor --report`: what a bug report needs, round the checks. Every line goes through the redaction.

use anyhow::Result;
use sysinfo::System;

use super::logs::ServerLog;
use super::operate::{Operator, describe};
use crate::config::{self, Home};
use crate::owner::{Order, Status};

const LOG_LINES: usize = 150;

/// What comes before the checks.
pub async fn opening(operator: &Operator) -> String {
    let system = System::long_os_version().unwrap_or_else(|_| std::env::consts::OS.to_owned());
    let kernel = System::kernel_long_version().unwrap_or_default();
    let (version, architecture) = (env!("CARGO_PKG_VERSION"), std::env::consts::ARCH);
    let server = match operator.client.order::<Status>(&Order::Status).await {
        Ok(status) => describe(&status),
        Err(error) => format!("{error:#}"),
    };
    let settings = settings(&operator.home).unwrap_or_else(|error| format!("{error:#}"));
    format!(
        "Longarm's secrets are left out. Paths and recent commands are not, so read this before you post it.\n\n\
         ## Versions\nlongarm {version} on {system} ({kernel}, {architecture})\n\n\
         ## Server\n{server}\n\n\
         ## Settings\n{settings}\n\n\
         ## Checks"
    )
}

/// What comes after them.
pub fn closing(home: &Home) -> String {
    let lines = ServerLog::new(home).last_lines(LOG_LINES);
    format!("\n## The log's last {LOG_LINES} lines (LONGARM_LOG=debug records more)\n{lines}")
}

fn settings(home: &Home) -> Result<String> {
    let folders = format!("config in {}, state in {}", home.config.display(), home.state.display());
    Ok([vec![folders], config::describe_settings(home)?].concat().join("\n"))
}
