//! The end of setup: starting the server, and leading the owner to ChatGPT's first call.

use std::time::Duration;

use anyhow::{Result, bail};
use jiff::Timestamp;
use tokio::time::sleep;

use super::options::Options;
use super::questions;
use crate::chat::Entrance;
use crate::cli::context::CliContext;
use crate::cli::instructions::how_to_connect;
use crate::cli::lifecycle;
use crate::cli::terminal::print;
use crate::config::{Flags, Home, TunnelSettings};
use crate::gate::audit::{Audit, AuditEntry};
use crate::owner::ServerStatus;
use crate::tunnel::TunnelState;

const POLL_INTERVAL: Duration = Duration::from_millis(300);
const REMOTE_ENTRANCES: [Entrance; 3] = [Entrance::Ngrok, Entrance::OpenAi, Entrance::Proxy];

/// With a tunnel, starts the server and says what to do in ChatGPT.
pub async fn connect(context: &CliContext, options: &Options) -> Result<()> {
    let settings = context.usable_settings(&Flags::default())?;
    let has_tunnel = !matches!(settings.tunnel, TunnelSettings::None(None));
    let began = Timestamp::now();
    if options.service {
        lifecycle::install_service(context).await?;
    } else if has_tunnel {
        // One that runs may have flags that beat the new settings.
        lifecycle::stop(context).await?;
        print(lifecycle::restart(context).await?)?;
    } else if context.client.has_server() {
        print("`longarm restart` applies the settings to the running server.")?;
    }
    if !has_tunnel {
        return print(
            "Give a local MCP client the command `longarm stdio`. `longarm doctor` checks \
             everything.",
        );
    }

    let status = wait_for_tunnel(context).await?;
    print(&how_to_connect(context, &status))?;
    if options.is_interactive() {
        questions::offer_device(context, &status).await?;
    } else if status.remote_address.is_some() {
        print("To answer requests from your phone, run `longarm device add`.")?;
    }
    if !options.wait && !options.is_interactive() {
        return Ok(());
    }
    print(
        "Ask that chat to open your project. Waiting for that first call; Ctrl-C leaves the \
         server running.",
    )?;
    let call = wait_for_remote_call(&context.home, began).await?;
    print(&format!(
        "ChatGPT has called:\n{}",
        call.readable("%H:%M:%S")
    ))
}

/// Gives the server's status once its tunnel is connected.
async fn wait_for_tunnel(context: &CliContext) -> Result<ServerStatus> {
    loop {
        let status = context.server_status().await?;
        match &status.tunnel {
            TunnelState::Connecting => sleep(POLL_INTERVAL).await,
            TunnelState::Connected { .. } => return Ok(status),
            tunnel => bail!("the settings are saved, but the tunnel is {tunnel}"),
        }
    }
}

/// The first remote call that began after `since` and has ended.
async fn wait_for_remote_call(home: &Home, since: Timestamp) -> Result<AuditEntry> {
    let audit = Audit::new(&home.state, Vec::new());
    loop {
        for call in audit.history()? {
            let is_remote = REMOTE_ENTRANCES
                .iter()
                .any(|entrance| call.entrance == entrance.name());
            if is_remote && call.time > since && call.outcome.is_some() {
                return Ok(call);
            }
        }
        sleep(POLL_INTERVAL).await;
    }
}
