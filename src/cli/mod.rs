//! The command line.

mod approvals;
mod args;
mod banner;
mod bridge;
mod context;
mod credentials;
mod diagnostics;
mod doctor;
mod internal;
mod lifecycle;
mod login;
mod logs;
mod report;
mod serve;
mod setup;
mod terminal;
mod uninstall;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use self::args::{
    BrowserCommand, Cli, Command, Invocation, OwnerCommand, ServiceCommand, print_completions,
};
use self::context::CliContext;
use self::terminal::{confirm, input_lines, print, print_json};
use crate::config::Home;
use crate::gate::Answer;
use crate::owner::{ControlRequest, Instance};

pub fn run() -> Result<ExitCode> {
    let cli = Cli::parse();
    let command = match cli.invocation {
        // These run for every shell or in a sandbox, and need neither threads nor a home.
        Some(Invocation::Internal(internal)) => return internal.run(),
        Some(Invocation::Tools) => {
            return print(crate::tools::reference().trim_end()).map(|()| ExitCode::SUCCESS);
        }
        Some(Invocation::Completions { shell }) => {
            return print_completions(shell).map(|()| ExitCode::SUCCESS);
        }
        Some(Invocation::Command(command)) => command,
        None => Command::Serve(cli.serve),
    };
    // Another provider cannot have been installed: this is the program's first use of TLS.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let mut builder = match command {
        Command::Serve(_) | Command::Doctor { .. } | Command::Setup(_) => {
            tokio::runtime::Builder::new_multi_thread()
        }
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    let runtime = builder
        .worker_threads(
            std::thread::available_parallelism()
                .map_or(2, usize::from)
                .clamp(2, 4),
        )
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(dispatch(command));
    // A thread that waits on a dead network mount must not keep the process alive.
    runtime.shutdown_background();
    outcome
}

async fn dispatch(command: Command) -> Result<ExitCode> {
    let home = Home::open()?;
    // A bridge's client may have stripped the variables, so it goes where the owner last worked unless a server is here.
    let may_have_moved =
        matches!(command, Command::Stdio { .. }) && !Instance::is_held(&home.state);
    let context = CliContext::new(Home::moved().filter(|_| may_have_moved).unwrap_or(home))?;
    match command {
        Command::Serve(options) => return serve::serve(&context, options).await,
        Command::Status { json } => return context.status(json).await,
        Command::Doctor { report } => return doctor::doctor(&context, report).await,
        Command::Launch { purpose } => context.launch(&purpose).await,
        Command::Setup(options) => setup::setup(&context, options).await,
        Command::Restart { .. } => print(context.restart().await?),
        Command::Logs { follow } => logs::show_log(&context.home, follow).await,
        Command::Service(ServiceCommand::Install { .. }) => context.install_service().await,
        Command::Service(ServiceCommand::Uninstall { .. }) => context.uninstall_service().await,
        Command::Uninstall { yes } => uninstall::uninstall(&context, yes).await,
        Command::Stdio { workspace } => bridge::bridge(&context, workspace.as_deref()).await,
        Command::Url => print(&context.url().await?),
        Command::Pair => print(&context.pair()?),
        Command::Credentials { command } => credentials::run(&context.home, command),
        Command::Stop { .. } => print(context.stop().await?),
        Command::Owner(OwnerCommand::Show) => {
            print(&format!("Owner: {}", context.owner().describe()?))
        }
        Command::Owner(OwnerCommand::Reset { keep_url, yes }) => {
            confirm(
                "Forget the owner? ChatGPT loses access until it is bound again.",
                yes,
            )?;
            print(if keep_url {
                context.forget_owner()
            } else {
                context.reset_owner()
            }?)
        }
        Command::Approvals { json, watch: false } => approvals::list(&context, json).await,
        Command::Approvals { json, watch: true } => approvals::watch(&context, json).await,
        Command::Approve(approve) => context.tell(approve.order()).await,
        Command::Deny { id } => {
            context
                .tell(ControlRequest::Answer {
                    id,
                    answer: Answer::Deny,
                })
                .await
        }
        Command::Allow { dir } => context.allow(&dir).await,
        Command::Grants => context.grants().await,
        Command::Revoke { id } => print(
            &context
                .order_even_offline::<String>(ControlRequest::Revoke { id })
                .await?,
        ),
        Command::Pause => context.tell(ControlRequest::Pause { paused: true }).await,
        Command::Resume => context.tell(ControlRequest::Pause { paused: false }).await,
        Command::Say { text, chat } => context.tell(ControlRequest::Say { text, chat }).await,
        Command::Browser(BrowserCommand::Login { url }) => {
            login::login(&context, url.as_deref()).await
        }
        Command::Dashboard => context.dashboard().await,
        Command::Audit { json, follow } => logs::show_audit(&context.home, json, follow).await,
        Command::Undo { change, .. } => print(
            &context
                .order_even_offline::<String>(ControlRequest::Undo { change })
                .await?,
        ),
    }
    .map(|()| ExitCode::SUCCESS)
}
