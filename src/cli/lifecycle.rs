//! Starting a server away from this terminal, stopping and restarting it, and making it a service.

use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio::time::{Instant, sleep};

use super::context::CliContext;
use super::server_log::ServerLog;
use super::terminal::print;
use crate::config::{self, Flags, Home};
use crate::owner::Instance;
use crate::owner::requests::{Restart, Stop};
use crate::service::Service;
use crate::{desktop, process};

const START_TIMEOUT: Duration = Duration::from_secs(25);
/// How long another server that took the lock first is given to come up.
const OTHER_START_TIMEOUT: Duration = Duration::from_secs(5);
const STOP_TIMEOUT: Duration = Duration::from_secs(12);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Who wants a server in the background.
#[derive(Clone, Copy)]
pub enum StartedBy {
    /// `longarm stdio`. Its server has no tunnel, and gives way to one that the owner starts.
    Bridge,
    Owner,
}

/// The server is no descendant of this process, since some clients end every process below their
/// bridge.
pub async fn start_in_background(context: &CliContext, started_by: StartedBy) -> Result<()> {
    let subcommand: &[&str] = if cfg!(unix) {
        &["serve"]
    } else {
        &["launch", "--"]
    };
    let mut command = background_command(subcommand).await?;
    command.envs(context.home.variables());
    match started_by {
        // A bridge's workspace is for its own chat, and must not become the server's.
        StartedBy::Bridge => command
            .args(["--tunnel", "none", "--for-bridge"])
            .current_dir(config::user_home())
            .env_remove("LONGARM_WORKSPACE"),
        StartedBy::Owner => command.arg("--for-service"),
    };
    #[cfg(unix)]
    let is_up = {
        let exited = process::spawn_orphan(command).context("cannot start a server")?;
        comes_up(context, exited).await
    };
    #[cfg(windows)]
    let is_up = {
        let status = tokio::process::Command::from(command).status().await;
        status.context("cannot start a server")?.success()
    };
    ensure_started(&context.home, is_up)
}

/// Starts a server, and stays until it is up or has failed. Windows cannot fork, so this process is
/// the parent that soon exits. Bridges of the first release run it on every system.
pub async fn launch(context: &CliContext, serve_arguments: &[String]) -> Result<()> {
    let mut command = background_command(&["serve"]).await?;
    let mut server = process::spawn_detached(command.args(serve_arguments))?;
    let exited = tokio::task::spawn_blocking(move || server.wait());
    ensure_started(&context.home, comes_up(context, exited).await)
}

async fn background_command(arguments: &[&str]) -> Result<Command> {
    let mut command = Command::new(process::own_program()?);
    command
        .args(arguments)
        .envs(desktop::session_variables().await)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    Ok(command)
}

/// Waits for a server that was just started. `exited` resolves if its process ends.
async fn comes_up(context: &CliContext, exited: impl Future) -> bool {
    let client = &context.client;
    tokio::select! {
        is_up = client.await_server(START_TIMEOUT) => is_up,
        // Another server may have won the race for the lock.
        _ = exited => {
            Instance::is_held(&context.home.state) && client.await_server(OTHER_START_TIMEOUT).await
        }
    }
}

/// Returns once the server has let go of its state folder, and says what was done.
pub async fn stop(context: &CliContext) -> Result<&'static str> {
    let state = &context.home.state;
    if !Instance::is_held(state) {
        return Ok("No server is running.");
    }
    context.client.send(Stop {}).await?;
    let deadline = Instant::now() + STOP_TIMEOUT;
    while Instance::is_held(state) {
        ensure!(
            Instant::now() < deadline,
            "a server is still running; `longarm status` shows its process id"
        );
        sleep(POLL_INTERVAL).await;
    }
    Ok("Stopped.")
}

/// A running server starts afresh where it is, with its own flags, whether or not it is a service.
/// Says what was done.
pub async fn restart(context: &CliContext) -> Result<&'static str> {
    let service = Service::new(&context.home);
    let old_run = context.client.run_id();
    let is_replaced = should_replace_server(context, &service).await;
    if old_run.is_some() && !is_replaced {
        context.client.send(Restart {}).await?;
        await_start(context, old_run.as_deref()).await?;
        return Ok("Restarted.");
    }
    if service.is_installed() {
        service.start()?;
        await_start(context, old_run.as_deref()).await?;
        return Ok("Started the service.");
    }
    stop(context).await?;
    start_in_background(context, StartedBy::Owner).await?;
    Ok(
        "Started a server in the background. `longarm logs` shows what it says, and \
         `longarm stop` ends it.",
    )
}

pub async fn install_service(context: &CliContext) -> Result<()> {
    let home = &context.home;
    let settings = context.usable_settings(&Flags::default())?;
    // A service starts in no folder in particular.
    if !config::saved_settings(home)?.contains_key("LONGARM_WORKSPACE") {
        let workspace = settings.workspace.display().to_string();
        config::save_settings(home, &[("LONGARM_WORKSPACE", workspace.clone())])?;
        print(&format!(
            "The workspace is {workspace}. `longarm setup` changes it."
        ))?;
    }
    let unsaved = config::variables_in_use();
    if !unsaved.is_empty() {
        print(&format!(
            "The service will not see these variables, unless they are saved too: {}.",
            unsaved.join(", ")
        ))?;
    }
    stop(context).await?;
    let report = Service::new(home).install()?;
    await_start(context, None).await?;
    print(&report)
}

pub async fn uninstall_service(context: &CliContext) -> Result<()> {
    let service = Service::new(&context.home);
    if service.is_installed() {
        stop(context).await?;
    }
    print(service.uninstall()?)
}

/// A server that a bridge started has no tunnel. It gives way to the service, or to a server with
/// the owner's tunnel.
async fn should_replace_server(context: &CliContext, service: &Service) -> bool {
    let status = context.server_status().await;
    if !status.is_ok_and(|status| status.started_by_bridge) {
        return false;
    }
    if service.is_installed() {
        return true;
    }
    let settings = context.usable_settings(&Flags::default());
    settings.is_ok_and(|settings| settings.is_remote())
}

/// Waits for a server other than `old_run` to come up.
async fn await_start(context: &CliContext, old_run: Option<&str>) -> Result<()> {
    let is_up = context.client.await_other_run(old_run, START_TIMEOUT).await;
    ensure_started(&context.home, is_up)
}

fn ensure_started(home: &Home, is_up: bool) -> Result<()> {
    if is_up {
        return Ok(());
    }
    if Instance::is_held(&home.state) {
        bail!(
            "a server runs that this version of Longarm cannot reach; end it with the \
             `longarm stop` of its own version"
        );
    }
    bail!(
        "the server did not start. Its log ends:\n{}",
        ServerLog::new(home).last_words()
    )
}
