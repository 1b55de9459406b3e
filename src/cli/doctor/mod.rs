//! `longarm doctor`: tries each capability, and prints a line for each.
//!
//! `installation.rs` looks at the owner's own state, server and tunnel. `trial.rs` calls the real
//! tools in an app of its own, in scratch folders, so it can run beside a server and changes
//! nothing of the owner's. `bug_report.rs` adds what `--report` prints around the checks.

mod bug_report;
mod endpoints;
mod finding;
mod installation;
mod trial;

use std::process::ExitCode;

use anyhow::Result;
use tempfile::TempDir;

use self::finding::{Finding, Findings};
use self::trial::Trial;
use crate::cli::context::CliContext;
use crate::config::EndpointKind;

pub async fn doctor(context: &CliContext, is_for_bug_report: bool) -> Result<ExitCode> {
    let home = &context.home;
    let mut findings = Findings::new(home);
    if is_for_bug_report {
        findings.print(&bug_report::opening(context).await)?;
    }
    let state = TempDir::with_prefix_in("doctor-", &home.state)?;
    let workspace = TempDir::new()?;
    match Trial::open(home, state.path(), workspace.path()) {
        Ok(trial) => {
            run_checks(context, &trial, &mut findings).await?;
            trial.close().await;
        }
        Err(error) => findings.add("settings", Err(error))?,
    }
    findings.print_summary()?;
    if is_for_bug_report {
        findings.print(&bug_report::closing(home))?;
    }
    Ok(findings.exit_code())
}

async fn run_checks(context: &CliContext, trial: &Trial, findings: &mut Findings) -> Result<()> {
    let settings = &trial.settings;
    let policy = format!("policy {}", trial.owner_policy.name);
    findings.add("settings", Ok(Finding::Works(policy)))?;
    findings.add("state", installation::state(&context.home))?;
    findings.add("server", installation::server(context, settings).await)?;
    findings.add("tunnel", installation::tunnel(context, settings).await)?;
    findings.add("sleep", Ok(installation::sleep(settings).await))?;
    findings.add("files", trial.files().await)?;
    findings.add("shell", trial.shell().await)?;
    findings.add("sandbox", trial.sandbox().await)?;
    let page = trial::serve_page().await?;
    findings.add("web", trial.web(&page).await)?;
    findings.add("browser", trial.browser(&page).await)?;
    findings.add("subagents", trial.subagents(&context.home))?;
    findings.add("desktop", trial.desktop().await)?;
    endpoints::check(&context.home, EndpointKind::Server, findings).await?;
    endpoints::check(&context.home, EndpointKind::Machine, findings).await
}
