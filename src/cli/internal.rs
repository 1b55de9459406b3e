//! The hidden commands by which Longarm runs parts of itself as other processes.

#[cfg(unix)]
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::Result;
use clap::{Parser, Subcommand};

// Doc comments here would be help text.
#[derive(Subcommand)]
pub enum Internal {
    // Leads a shell's terminal session, and ends all that is below it when the terminal closes.
    #[cfg(unix)]
    Keep {
        scratch: Option<PathBuf>,
        #[arg(last = true)]
        command: Vec<OsString>,
    },
    // Leads another MCP server's session, and ends all that is below it when Longarm ends.
    #[cfg(unix)]
    KeepServer {
        #[arg(last = true)]
        command: Vec<OsString>,
    },
    // Restricts itself with Landlock, and becomes the command.
    #[cfg(target_os = "linux")]
    Confine {
        #[arg(long)]
        paths: Option<PathBuf>,
        #[arg(long)]
        read_only: Option<PathBuf>,
        #[arg(last = true)]
        command: Vec<OsString>,
    },
    // The first process in a chat's sandbox, which starts its shells.
    #[cfg(target_os = "linux")]
    SandboxInit,
    // Changes the mounts of a running sandbox.
    #[cfg(target_os = "linux")]
    SandboxMount,
    // Runs a sandboxed shell's git, and hands the server what the sandbox would stop.
    Git(crate::git::Shim),
    // Starts the server again after a crash, for a service manager that does not.
    Supervise {
        home: Option<PathBuf>,
    },
    // Turns a PDF, an Office file or a notebook into text or a picture.
    ConvertDocument {
        request: String,
    },
    // Turns a web page into Markdown.
    Markdown,
    // Starts a browser and exits, so that the browser is no descendant of the server.
    OpenPage {
        url: String,
        /// A browser and its arguments, in place of the usual one.
        #[arg(last = true)]
        browser: Vec<String>,
    },
    PrintClipboard,
    HoldClipboard,
    // Reads one frame of a display that a Wayland desktop shares.
    #[cfg(target_os = "linux")]
    PrintFrame {
        node: u32,
    },
    #[cfg(target_os = "macos")]
    PrintLayout,
}

/// These commands alone.
#[derive(Parser)]
struct InternalCli {
    #[command(subcommand)]
    command: Internal,
}

impl Internal {
    /// The command that this process was started with, if it is one of these. Several run for each
    /// new shell, so they do not wait for the parser of all the others to be built.
    pub fn from_arguments() -> Option<Self> {
        let name = std::env::args_os().nth(1)?;
        Self::has_subcommand(name.to_str()?).then(|| InternalCli::parse().command)
    }

    pub fn run(self) -> Result<ExitCode> {
        match self {
            #[cfg(unix)]
            Self::Keep { scratch, command } => {
                return crate::process::keeper::keep(scratch.as_deref(), &command);
            }
            #[cfg(unix)]
            Self::KeepServer { command } => {
                return crate::process::keeper::keep_for_parent(&command);
            }
            #[cfg(target_os = "linux")]
            Self::Confine {
                read_only: Some(rules),
                command,
                ..
            } => match crate::sandbox::landlock::confine_read_only(&rules, &command)? {},
            #[cfg(target_os = "linux")]
            Self::Confine { paths, command, .. } => {
                match crate::sandbox::landlock::confine(paths.as_deref(), &command)? {}
            }
            #[cfg(target_os = "linux")]
            Self::SandboxInit => crate::sandbox::bubblewrap::init::run()?,
            #[cfg(target_os = "linux")]
            Self::SandboxMount => crate::sandbox::bubblewrap::mounter::run()?,
            Self::Git(shim) => return shim.run(),
            Self::Supervise { home } => crate::service::supervise(home.as_deref())?,
            Self::ConvertDocument { request } => crate::files::print_converted(&request)?,
            Self::Markdown => crate::web::print_markdown()?,
            Self::OpenPage { url, browser } => open_page(&url, &browser)?,
            Self::PrintClipboard => crate::desktop::print_clipboard()?,
            Self::HoldClipboard => crate::desktop::hold_clipboard()?,
            #[cfg(target_os = "linux")]
            Self::PrintFrame { node } => crate::desktop::print_frame(node)?,
            #[cfg(target_os = "macos")]
            Self::PrintLayout => crate::desktop::print_layout()?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn open_page(url: &str, browser: &[String]) -> Result<()> {
    let Some((program, arguments)) = browser.split_first() else {
        return Ok(open::that_detached(url)?);
    };
    Command::new(program).args(arguments).arg(url).spawn()?;
    Ok(())
}
