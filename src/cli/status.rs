//! The commands that look at the running server: `status`, `url` and `dashboard`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use serde::Serialize;
use tokio::time::{Instant, sleep};

use super::context::CliContext;
use super::instructions::{HOW_TO_ADD_A_TUNNEL, STARTED_WITHOUT_TUNNEL};
use super::terminal::{print, print_json};
use crate::owner::requests::NewDashboardLink;
use crate::owner::{Instance, ServerStatus};
use crate::process;
use crate::tunnel::TunnelState;

const TUNNEL_TIMEOUT: Duration = Duration::from_secs(12);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// What `status --json` prints.
#[derive(Serialize)]
struct StatusJson {
    #[serde(flatten)]
    status: Option<ServerStatus>,
    running: bool,
}

pub async fn show(context: &CliContext, json: bool) -> Result<ExitCode> {
    let running = Instance::is_held(&context.home.state);
    let status = if running {
        Some(context.server_status().await?)
    } else {
        None
    };
    if json {
        print_json(&StatusJson { status, running })?;
    } else if let Some(status) = status {
        print(&describe(&status))?;
    } else {
        print("No server is running. Start one with `longarm`.")?;
    }
    Ok(if running {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

pub fn describe(status: &ServerStatus) -> String {
    let paused = if status.paused { ", paused" } else { "" };
    let fault = match &status.policy_fault {
        Some(fault) => format!(" (an edit is not in force: {fault})"),
        None => String::new(),
    };
    let activity = format!(
        "chats: {}, running commands: {}, pending approvals: {}",
        status.chats, status.running_commands, status.pending_approvals
    );
    let lines = [
        format!("Longarm {}, process {}{paused}", status.version, status.pid),
        format!("  Workspace  {}", status.workspace),
        format!("  Policy     {}{fault}", status.policy),
        format!("  Sandbox    {}", status.sandbox),
        format!("  Local URL  {}", status.local_url),
        format!("  Tunnel     {}", status.tunnel),
        format!("  Owner      {}", status.owner),
        format!("  Activity   {activity}"),
    ];
    lines.join("\n")
}

/// The remote URL. A tunnel that is still connecting is given some time.
pub async fn wait_for_url(context: &CliContext) -> Result<String> {
    let deadline = Instant::now() + TUNNEL_TIMEOUT;
    let mut status = context.server_status().await?;
    while status.tunnel == TunnelState::Connecting && Instant::now() < deadline {
        sleep(POLL_INTERVAL).await;
        status = context.server_status().await?;
    }
    if let Some(url) = context.remote_url(&status)? {
        return Ok(url);
    }
    match &status.tunnel {
        TunnelState::Off if status.started_by_bridge => {
            bail!("there is no remote URL: {STARTED_WITHOUT_TUNNEL}")
        }
        TunnelState::Off => bail!("there is no remote URL. {HOW_TO_ADD_A_TUNNEL}"),
        TunnelState::Connected { address } => {
            bail!("OpenAI's tunnel has no URL; in ChatGPT, pick {address}")
        }
        tunnel => bail!("the tunnel is {tunnel}"),
    }
}

pub async fn open_dashboard(context: &CliContext) -> Result<()> {
    context.send_and_print(NewDashboardLink {}).await?;
    if process::has_desktop() {
        // The browser gets a link of its own, so that the printed one still works.
        let link = context.client.send(NewDashboardLink {}).await?;
        if open::that_detached(link).is_ok() {
            return Ok(());
        }
    }
    eprintln!(
        "Open this link within five minutes; it works once. From another computer, forward the \
         port with `ssh -L`."
    );
    Ok(())
}
