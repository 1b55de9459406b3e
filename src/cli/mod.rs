//! The command line.

mod approvals;
mod bridge;
mod credentials;
mod doctor;
mod internal;
mod lifecycle;
mod login;
mod logs;
mod narration;
mod operate;
mod serve;
mod setup;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{CommandFactory, Parser, Subcommand};

use self::internal::Internal;
use self::operate::Operator;
use crate::config::Home;
use crate::gate::Answer;
use crate::owner::Order;

/// Lets your ChatGPT, and local MCP clients, work on this computer. With no command, runs the server.
#[derive(Parser)]
#[command(name = "longarm", version, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    invocation: Option<Invocation>,
    #[command(flatten)]
    serve: serve::Options,
}

#[derive(Subcommand)]
enum Invocation {
    #[command(flatten)]
    Command(Command),
    /// Print the tool reference
    Tools,
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
    #[command(flatten)]
    Internal(Internal),
}

#[derive(Subcommand)]
enum Command {
    /// Choose the workspace, the policy and a tunnel, and connect ChatGPT
    Setup(setup::Options),
    /// Try each capability; exits 1 if one fails
    Doctor,
    /// Run the server in the foreground
    Serve(serve::Options),
    /// Speak MCP on standard input and output, starting a server if none runs
    Stdio {
        /// This client's workspace [default: the current folder]
        #[arg(long, value_name = "DIR")]
        workspace: Option<PathBuf>,
    },
    /// Show the running server; exits 1 if there is none
    Status {
        #[arg(long)]
        json: bool,
    },
    /// Print the remote URL. It is a secret
    Url,
    /// Stop the server and every command that it runs
    Stop {
        #[arg(long, hide = true)]
        yes: bool,
    },
    /// Start the server afresh, or in the background if none runs
    Restart {
        #[arg(long, hide = true)]
        yes: bool,
    },
    /// Print the end of the server's log
    Logs {
        /// Keep printing as it grows
        #[arg(short, long)]
        follow: bool,
    },
    /// Start the server whenever you sign in, and after a crash
    #[command(subcommand)]
    Service(ServiceCommand),
    /// Remove the service, settings, state and credentials; never the workspace
    Uninstall {
        /// Do not ask for confirmation
        #[arg(long)]
        yes: bool,
    },
    /// Show or forget the ChatGPT user who owns this Longarm
    #[command(subcommand)]
    Owner(OwnerCommand),
    /// Print a one-time code for the OAuth consent page
    Pair,
    /// Show where the tunnels' secrets are kept, or change them
    Credentials {
        #[command(subcommand)]
        command: Option<credentials::Command>,
    },
    /// List the calls that wait for approval
    Approvals {
        #[arg(long)]
        json: bool,
        /// Keep showing new requests, and take answers
        #[arg(long)]
        watch: bool,
    },
    /// Let a waiting call go ahead
    Approve(approvals::Approve),
    /// Refuse a waiting call
    Deny { id: u64 },
    /// Add an allowed folder
    Allow { dir: PathBuf },
    /// List standing approvals, added folders and OAuth clients
    Grants,
    /// End a grant
    Revoke { id: u64 },
    /// Refuse all calls until `resume`
    Pause,
    /// Take calls again
    Resume,
    /// Put a message into a chat's next result
    Say {
        text: String,
        /// [default: the chat that was last active]
        #[arg(long, value_name = "ID")]
        chat: Option<String>,
    },
    /// Open the owner's page
    Dashboard,
    /// Print the audit log
    Audit {
        /// One JSON object a line
        #[arg(long)]
        json: bool,
        /// Keep printing calls as they happen
        #[arg(short, long)]
        follow: bool,
    },
    /// Undo a change made by the file tools
    Undo {
        /// [default: the last that is not yet undone]
        change: Option<u64>,
        #[arg(long, hide = true)]
        yes: bool,
    },
    /// Sign in to sites in Longarm's own Chrome
    #[command(subcommand)]
    Browser(BrowserCommand),
}

#[derive(Subcommand)]
enum ServiceCommand {
    /// Install and start it, in place of any server that runs
    Install {
        #[arg(long, hide = true)]
        yes: bool,
    },
    /// Stop and remove it
    Uninstall {
        #[arg(long, hide = true)]
        yes: bool,
    },
}

#[derive(Subcommand)]
enum BrowserCommand {
    /// Open a window to sign in to ChatGPT, for subagents
    Login {
        /// Sign in to this site instead, in the browser that the model drives
        url: Option<String>,
    },
}

#[derive(Subcommand)]
enum OwnerCommand {
    /// Show who is bound as owner
    Show,
    /// Forget the owner, end all OAuth grants and change the URL's key, with immediate effect
    Reset {
        /// Keep the key, so that the next caller who holds the URL becomes the owner
        #[arg(long)]
        keep_url: bool,
        /// Do not ask for confirmation
        #[arg(long)]
        yes: bool,
    },
}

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
        Command::Serve(_) | Command::Doctor | Command::Setup(_) => tokio::runtime::Builder::new_multi_thread(),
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
    let operator = Operator::new(Home::open()?)?;
    match command {
        Command::Serve(options) => return serve::serve(&operator, options).await,
        Command::Status { json } => return operator.status(json).await,
        Command::Doctor => return doctor::doctor(&operator).await,
        Command::Setup(options) => setup::setup(&operator, options).await,
        Command::Restart { .. } => print(operator.restart().await?),
        Command::Logs { follow } => logs::show_log(&operator.home, follow).await,
        Command::Service(ServiceCommand::Install { .. }) => operator.install_service().await,
        Command::Service(ServiceCommand::Uninstall { .. }) => operator.uninstall_service().await,
        Command::Uninstall { yes } => operator.uninstall(yes).await,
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

/// The generator would offer the hidden commands too.
fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    let (all, mut script) = (Cli::command(), Vec::new());
    let mut shown = (clap::Command::new("longarm").version(env!("CARGO_PKG_VERSION")))
        .args(all.get_arguments().filter(|option| !option.is_hide_set()).cloned())
        .subcommands(all.get_subcommands().filter(|command| !command.is_hide_set()).cloned());
    clap_complete::generate(shell, &mut shown, "longarm", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

/// Whatever a model wrote into `text` cannot steer the terminal.
fn print(text: &str) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", crate::text::visible(text))?)
}

fn print_json(value: &impl serde::Serialize) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", crate::text::visible_json(&serde_json::to_string(value)?))?)
}

fn confirm(question: &str, yes: bool) -> Result<()> {
    if yes {
        return Ok(());
    }
    ensure!(io::stdin().is_terminal(), "{question} There is no terminal to ask on; add --yes to go ahead.");
    eprint!("{question} [y/N] ");
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    ensure!(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()), "nothing was changed");
    Ok(())
}
