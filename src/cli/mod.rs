//! The command line.
//!
//! `args.rs` declares the commands, and [`run`] hands each to the file that does its work. Most
//! send one control request to the running server through a [`CliContext`], and print the response.
//! `serve/` is the server itself, `bridge/` carries a local client's messages to it, and
//! `internal.rs` has the helpers that Longarm runs as processes of their own.
//!
//! This module owns the process's async runtime. `serve`, `doctor` and `setup` get worker threads;
//! the other commands run on one thread. What the owner types is read by a thread of its own.

mod access;
mod approvals;
mod args;
mod bridge;
mod changes;
mod context;
mod credentials;
mod device;
mod doctor;
mod endpoints;
mod instructions;
mod internal;
mod jobs;
mod lifecycle;
mod login;
mod logs;
mod serve;
mod server_log;
mod setup;
mod status;
mod terminal;
mod uninstall;

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use tokio::runtime::{Builder, Runtime};

use self::args::{
    BrowserCommand, Cli, Command, DeviceCommand, Invocation, OwnerCommand, ServiceCommand,
};
use self::context::CliContext;
use self::internal::Internal;
use self::terminal::print;
use crate::config::Home;
use crate::owner::Instance;
use crate::owner::requests::{Kill, Say, SetPaused};

/// Runs the command that this process was started with.
pub fn run() -> Result<ExitCode> {
    if let Some(internal) = Internal::from_arguments() {
        return internal.run();
    }
    let cli = Cli::parse();
    match cli.invocation {
        None => return run_in_runtime(Command::Serve(cli.serve)),
        Some(Invocation::Command(command)) => return run_in_runtime(command),
        Some(Invocation::Tools) => print(crate::tools::reference().trim_end())?,
        Some(Invocation::Completions { shell }) => args::print_completions(shell)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn run_in_runtime(command: Command) -> Result<ExitCode> {
    // Another provider cannot have been installed: this is the program's first use of TLS.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let runtime = runtime_for(&command)?;
    let outcome = runtime.block_on(dispatch(command));
    // A thread that waits on a dead network mount must not keep the process alive.
    runtime.shutdown_background();
    outcome
}

fn runtime_for(command: &Command) -> io::Result<Runtime> {
    let mut builder = match command {
        Command::Serve(_) | Command::Doctor { .. } | Command::Setup(_) => {
            Builder::new_multi_thread()
        }
        _ => Builder::new_current_thread(),
    };
    let cores = std::thread::available_parallelism().map_or(2, usize::from);
    builder
        .worker_threads(cores.clamp(2, 4))
        .enable_all()
        .build()
}

/// A bridge's client may have stripped the variables that lead to Longarm's folders. So a bridge
/// goes where the owner last worked, unless a server runs in the usual place.
fn home_for(command: &Command) -> Result<Home> {
    let home = Home::open()?;
    if matches!(command, Command::Stdio { .. }) && !Instance::is_held(&home.state) {
        return Ok(Home::moved().unwrap_or(home));
    }
    Ok(home)
}

async fn dispatch(command: Command) -> Result<ExitCode> {
    let context = &CliContext::new(home_for(&command)?)?;
    match command {
        // These choose their own exit code.
        Command::Serve(options) => return serve::serve(context, &options).await,
        Command::Status { json } => return status::show(context, json).await,
        Command::Doctor { report } => return doctor::doctor(context, report).await,

        Command::Setup(options) => setup::setup(context, options).await?,
        Command::Credentials { command } => credentials::run(&context.home, command)?,
        Command::Browser(BrowserCommand::Login { url }) => {
            login::login(context, url.as_deref()).await?;
        }
        Command::Mcp(command) => endpoints::run_mcp(context, command).await?,
        Command::Machine(command) => endpoints::run_machine(&context.home, command)?,
        Command::Uninstall { yes } => uninstall::uninstall(context, yes).await?,

        Command::Stdio { workspace } => bridge::bridge(context, workspace.as_deref()).await?,
        Command::Launch { serve_arguments } => lifecycle::launch(context, &serve_arguments).await?,
        Command::Stop { .. } => print(lifecycle::stop(context).await?)?,
        Command::Restart { .. } => print(lifecycle::restart(context).await?)?,
        Command::Service(ServiceCommand::Install { .. }) => {
            lifecycle::install_service(context).await?;
        }
        Command::Service(ServiceCommand::Uninstall { .. }) => {
            lifecycle::uninstall_service(context).await?;
        }

        Command::Url => print(&status::wait_for_url(context).await?)?,
        Command::Dashboard => status::open_dashboard(context).await?,
        Command::Logs { follow } => logs::show_log(&context.home, follow).await?,
        Command::Audit { json, follow, chat } => {
            logs::show_audit(&context.home, json, follow, chat.as_deref()).await?;
        }

        Command::Owner(OwnerCommand::Show) => access::show_owner(context)?,
        Command::Owner(OwnerCommand::Reset { keep_url, yes }) => {
            access::reset_owner(context, keep_url, yes)?;
        }
        Command::Pair => access::pair(context)?,
        Command::Device(DeviceCommand::Add) => device::add(context).await?,
        Command::Allow { dir } => access::allow(context, &dir).await?,
        Command::Grants => access::list_grants(context).await?,
        Command::Revoke { id } => access::revoke(context, id).await?,

        Command::Approvals { json, watch: false } => approvals::list(context, json).await?,
        Command::Approvals { json, watch: true } => approvals::watch(context, json).await?,
        Command::Approve(approve) => context.send_and_print(approve.request()).await?,
        Command::Deny { id } => context.send_and_print(approvals::denial(id)).await?,
        Command::Pause => context.send_and_print(SetPaused { paused: true }).await?,
        Command::Resume => context.send_and_print(SetPaused { paused: false }).await?,
        Command::Say { text, chat } => context.send_and_print(Say { text, chat }).await?,

        Command::Jobs { chat, all, json } => jobs::list(context, chat, all, json).await?,
        Command::Kill { id } => context.send_and_print(Kill { id }).await?,
        Command::Diff { change, chat } => changes::show_diff(context, change, chat).await?,
        Command::Undo { change, chat, .. } => changes::undo(context, change, chat).await?,
    }
    Ok(ExitCode::SUCCESS)
}
