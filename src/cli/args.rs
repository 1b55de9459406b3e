//! The commands and their options. The doc comments are the help text.
//!
//! Some commands that ask no question take a hidden `--yes`, so that a script may pass it anyway.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use super::{approvals, credentials, serve, setup};
use crate::files::ChangeId;
use crate::gate::RequestId;
use crate::shell::JobId;

/// Lets your ChatGPT, and local MCP clients, work on this computer. With no command, runs the
/// server.
#[derive(Parser)]
#[command(name = "longarm", version, args_conflicts_with_subcommands = true)]
pub struct Cli {
    #[command(subcommand)]
    pub invocation: Option<Invocation>,
    #[command(flatten)]
    pub serve: serve::Options,
}

// Every command. Only those of `Command` need Longarm's folders and an async runtime.
#[derive(Subcommand)]
pub enum Invocation {
    #[command(flatten)]
    Command(Command),
    /// Print the tool reference
    Tools,
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Subcommand)]
pub enum Command {
    /// Choose the workspace, the policy and a tunnel, and connect ChatGPT
    Setup(setup::Options),
    /// Try each capability; exits 1 if one fails
    Doctor {
        /// Also print the versions, the settings and the log's end, with no secret, for a bug
        /// report
        #[arg(long)]
        report: bool,
    },
    // Starts `serve` in the background, and exits once it is up.
    #[command(hide = true)]
    Launch {
        #[arg(last = true)]
        serve_arguments: Vec<String>,
    },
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
    /// Answer requests from a phone
    #[command(subcommand)]
    Device(DeviceCommand),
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
    Deny { id: RequestId },
    /// Add an allowed folder
    Allow { dir: PathBuf },
    /// List standing approvals, added folders, OAuth clients and devices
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
        /// Only this chat's calls, and what you did to it
        #[arg(long, value_name = "ID")]
        chat: Option<String>,
    },
    /// List the commands that run, and the latest that have ended
    Jobs {
        /// Only this chat's
        #[arg(long, value_name = "ID")]
        chat: Option<String>,
        /// Every one that is kept
        #[arg(long)]
        all: bool,
        /// Every one that is kept, as JSON
        #[arg(long)]
        json: bool,
    },
    /// End one command, and all that it started
    Kill { id: JobId },
    /// Print the whole diff of a change, or of all that a chat has changed
    Diff {
        change: Option<ChangeId>,
        /// [default: the chat that last changed something]
        #[arg(long, value_name = "ID")]
        chat: Option<String>,
    },
    /// Undo a change made by a file tool or a command
    Undo {
        /// [default: the last that is not yet undone]
        change: Option<ChangeId>,
        /// Undo all that this chat has changed
        #[arg(long, value_name = "ID", conflicts_with = "change")]
        chat: Option<String>,
        #[arg(long, hide = true)]
        yes: bool,
    },
    /// Sign in to sites in Longarm's own Chrome
    #[command(subcommand)]
    Browser(BrowserCommand),
    /// Add, list or remove the other MCP servers that chats can call
    #[command(subcommand)]
    Mcp(super::endpoints::McpCommand),
    /// Add, list or remove the other machines that chats can move to
    #[command(subcommand)]
    Machine(super::endpoints::MachineCommand),
}

#[derive(Subcommand)]
pub enum ServiceCommand {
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
pub enum BrowserCommand {
    /// Open a window to sign in to ChatGPT, for subagents
    Login {
        /// Sign in to this site instead, in the browser that the model drives
        url: Option<String>,
    },
}

#[derive(Subcommand)]
pub enum DeviceCommand {
    /// Print a QR code and a one-time link that enrol a passkey; `revoke` ends it
    Add,
}

#[derive(Subcommand)]
pub enum OwnerCommand {
    /// Show who is bound as owner
    Show,
    /// Forget the owner, end all devices and OAuth grants and change the URL's key, at once
    Reset {
        /// Keep the key, so that the next caller who holds the URL becomes the owner
        #[arg(long)]
        keep_url: bool,
        /// Do not ask for confirmation
        #[arg(long)]
        yes: bool,
    },
}

/// Works from a copy of the commands without the hidden ones, which the generator would offer too.
pub fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    let all = Cli::command();
    let options = all.get_arguments().filter(|option| !option.is_hide_set());
    let commands = all
        .get_subcommands()
        .filter(|command| !command.is_hide_set());
    let mut visible = clap::Command::new("longarm")
        .version(env!("CARGO_PKG_VERSION"))
        .args(options.cloned())
        .subcommands(commands.cloned());
    // The generator panics if it cannot write, as to a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut visible, "longarm", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
