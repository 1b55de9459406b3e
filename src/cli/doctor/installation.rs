//! The checks of the owner's own installation: its state, its server, its tunnel and idle sleep.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use axum::Router;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::finding::Finding;
use crate::auth::{OAuth, Owner};
use crate::cli::context::CliContext;
use crate::cli::instructions::{HOW_TO_ADD_A_TUNNEL, STARTED_WITHOUT_TUNNEL};
use crate::config::{Home, Settings, TunnelSettings, Vault};
use crate::gate::Grants;
use crate::power::{self, IdleSleep};
use crate::service::Service;
use crate::tunnel::{TunnelState, ngrok, openai};

const TUNNEL_TIMEOUT: Duration = Duration::from_secs(20);

/// Reads every stored file and secret that a server needs.
pub fn state(home: &Home) -> Result<Finding> {
    let owner = Owner::new(&home.state).describe()?;
    OAuth::new(&home.state).list()?;
    Grants::load(&home.state)?;
    let vault = Vault::new(&home.state);
    for (name, _) in vault.list()? {
        vault
            .get(&name)
            .with_context(|| format!("{name} cannot be read"))?;
    }
    let folder = home.state.display();
    Ok(Finding::Works(format!("{folder}; owner: {owner}")))
}

pub async fn server(context: &CliContext, settings: &Settings) -> Result<Finding> {
    let has_service = Service::new(&context.home).is_installed();
    if !context.client.has_server() {
        let port = settings.port;
        TcpListener::bind(("127.0.0.1", port))
            .await
            .with_context(|| format!("port {port} is taken; set LONGARM_PORT to another"))?;
        ensure!(
            !has_service,
            "the service is installed, but not running. See `longarm logs`; `longarm restart` \
             starts it."
        );
        return Ok(Finding::off("not running; `longarm` starts it"));
    }
    let status = context.server_status().await?;
    ensure!(
        status.version == env!("CARGO_PKG_VERSION"),
        "it is still version {}; run `longarm restart`",
        status.version
    );
    let mut detail = status.local_url;
    if has_service {
        detail += ", with a service installed";
    }
    Ok(Finding::Works(detail))
}

/// A running server holds the tunnel, so its state is asked for. Otherwise this tries to connect.
pub async fn tunnel(context: &CliContext, settings: &Settings) -> Result<Finding> {
    let state = match context.server_status().await {
        Ok(status) if status.started_by_bridge && settings.is_remote() => {
            return Ok(Finding::Note(STARTED_WITHOUT_TUNNEL.to_owned()));
        }
        Ok(status) if !matches!(status.tunnel, TunnelState::Off | TunnelState::Connecting) => {
            status.tunnel
        }
        _ => try_tunnel(settings.tunnel.clone()).await,
    };
    match &state {
        TunnelState::Off => Ok(Finding::Off(format!(
            "local clients only. {HOW_TO_ADD_A_TUNNEL}"
        ))),
        TunnelState::Connected { .. } => Ok(Finding::Works(state.to_string())),
        TunnelState::Connecting => bail!("it did not connect. Check the network."),
        TunnelState::Reconnecting { cause } | TunnelState::Failed { cause } => bail!("{cause}"),
    }
}

/// A sleeping computer answers no remote call, and no call can wake it.
pub async fn sleep(settings: &Settings) -> Finding {
    let Some(IdleSleep { after, remedy }) = power::idle_sleep().await else {
        return Finding::works("found no setting that puts this computer to sleep");
    };
    if settings.keeps_awake
        && let Err(cause) = power::try_hold().await
    {
        return Finding::Note(format!(
            "this computer may sleep in mid-command: {cause}. {remedy}."
        ));
    }
    let when = if settings.keeps_awake {
        "unless a command runs or a chat was lately active"
    } else {
        "even while a command runs, since LONGARM_KEEP_AWAKE is off"
    };
    let minutes = after.as_secs().div_ceil(60);
    let sleeps = format!("this computer sleeps after {minutes} idle minutes, {when}");
    if settings.is_remote() {
        Finding::Note(format!("{sleeps}. ChatGPT then cannot reach it. {remedy}."))
    } else {
        Finding::Works(sleeps)
    }
}

/// Connects, serving nothing, and gives the state that the first attempt ends in.
async fn try_tunnel(settings: TunnelSettings) -> TunnelState {
    let (sender, mut state) = watch::channel(TunnelState::Connecting);
    let run_tunnel = async move {
        match settings {
            TunnelSettings::Ngrok(settings) => ngrok::run(settings, Router::new(), sender).await,
            TunnelSettings::OpenAi(settings) => {
                openai::run(settings, Router::new(), sender, CancellationToken::new()).await;
            }
            TunnelSettings::None(Some(cause)) => {
                sender.send_replace(TunnelState::Failed { cause });
            }
            TunnelSettings::None(None) => {
                sender.send_replace(TunnelState::Off);
            }
        }
    };
    let settled = state.wait_for(|state| *state != TunnelState::Connecting);
    tokio::select! {
        biased;
        _ = tokio::time::timeout(TUNNEL_TIMEOUT, settled) => {}
        () = run_tunnel => {}
    }
    state.borrow().clone()
}
