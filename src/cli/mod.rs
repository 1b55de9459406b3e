//! The command line.

mod approvals;
mod bridge;
mod credentials;
mod diagnostics;
mod doctor;
mod grammar;
mod internal;
mod lifecycle;
mod login;
mod logs;
mod narration;
mod operate;
mod report;
mod serve;
mod setup;
mod terminal;
mod uninstall;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use self::grammar::{BrowserCommand, Cli, Command, Invocation, OwnerCommand, ServiceCommand, print_completions};
use self::operate::Operator;
use self::terminal::{confirm, input_lines, print, print_json};
use crate::config::Home;
use crate::gate::Answer;
use crate::owner::{Instance, Order};

pub fn run() -> Result<ExitCode> {
    let cli = Cli::parse();
    let command = match cli.invocation {
        // These run for every shell or in a sandbox, and need neither threads nor a home.
        Some(Invocation::Internal(internal)) => return internal.run(),
        Some(Invocation::Tools) => return print(crate::tools::reference().trim_end()).map(|()| ExitCode::SUCCESS),
        Some(Invocation::Completions { shell }) => return print_completions(shell).map(|()| ExitCode::SUCCESS),
        Some(Invocation::Command(command)) => command,
        None => Command::Serve(cli.serve),
    };
    // Another provider cannot have been installed: this is the program's first use of TLS.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let mut builder = match command {
        Command::Serve(_) | Command::Doctor { .. } | Command::Setup(_) => tokio::runtime::Builder::new_multi_thread(),
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    let runtime = builder
        .worker_threads(std::thread::available_parallelism().map_or(2, usize::from).clamp(2, 4))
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
    let may_have_moved = matches!(command, Command::Stdio { .. }) && !Instance::is_held(&home.state);
    let operator = Operator::new(Home::moved().filter(|_| may_have_moved).unwrap_or(home))?;
    match command {
        Command::Serve(options) => return serve::serve(&operator, options).await,
        Command::Status { json } => return operator.status(json).await,
        Command::Doctor { report } => return doctor::doctor(&operator, report).await,
        Command::Launch { purpose } => operator.launch(&purpose).await,
        Command::Setup(options) => setup::setup(&operator, options).await,
        Command::Restart { .. } => print(operator.restart().await?),
        Command::Logs { follow } => logs::show_log(&operator.home, follow).await,
        Command::Service(ServiceCommand::Install { .. }) => operator.install_service().await,
        Command::Service(ServiceCommand::Uninstall { .. }) => operator.uninstall_service().await,
        Command::Uninstall { yes } => uninstall::uninstall(&operator, yes).await,
        Command::Stdio { workspace } => bridge::bridge(&operator, workspace.as_deref()).await,
        Command::Url => print(&operator.url().await?),
        Command::Pair => print(&operator.pair()?),
        Command::Credentials { command } => credentials::run(&operator.home, command),
        Command::Stop { .. } => print(operator.stop().await?),
        Command::Owner(OwnerCommand::Show) => print(&format!("Owner: {}", operator.owner().describe()?)),
        Command::Owner(OwnerCommand::Reset { keep_url, yes }) => {
            confirm("Forget the owner? ChatGPT loses access until it is bound again.", yes)?;
            print(if keep_url { operator.forget_owner() } else { operator.reset_owner() }?)
        }
        Command::Approvals { json, watch: false } => approvals::list(&operator, json).await,
        Command::Approvals { json, watch: true } => approvals::watch(&operator, json).await,
        Command::Approve(approve) => operator.tell(approve.order()).await,
        Command::Deny { id } => operator.tell(Order::Answer { id, answer: Answer::Deny }).await,
        Command::Allow { dir } => operator.allow(&dir).await,
        Command::Grants => operator.grants().await,
        Command::Revoke { id } => print(&operator.order_even_offline::<String>(Order::Revoke { id }).await?),
        Command::Pause => operator.tell(Order::Pause { paused: true }).await,
        Command::Resume => operator.tell(Order::Pause { paused: false }).await,
        Command::Say { text, chat } => operator.tell(Order::Say { text, chat }).await,
        Command::Browser(BrowserCommand::Login { url }) => login::login(&operator, url.as_deref()).await,
        Command::Dashboard => operator.dashboard().await,
        Command::Audit { json, follow } => logs::show_audit(&operator.home, json, follow).await,
        Command::Undo { change, .. } => print(&operator.order_even_offline::<String>(Order::Undo { change }).await?),
    }
    .map(|()| ExitCode::SUCCESS)
}
