//! The hidden commands by which Longarm runs parts of itself as other processes.

#[cfg(unix)]
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Internal {
    #[cfg(unix)]
    #[command(hide = true)]
    Keep {
        scratch: PathBuf,
        #[arg(last = true)]
        command: Vec<OsString>,
    },
    #[cfg(target_os = "linux")]
    #[command(hide = true)]
    Confine {
        #[arg(long)]
        walls: Option<PathBuf>,
        #[arg(last = true)]
        command: Vec<OsString>,
    },
    #[command(hide = true)]
    Supervise { home: Option<PathBuf> },
    #[command(hide = true)]
    PdfText,
    #[command(hide = true)]
    Markdown,
    #[command(hide = true)]
    OpenPage {
        url: String,
        /// A browser and its arguments, in place of the usual one.
        #[arg(last = true)]
        browser: Vec<String>,
    },
    #[command(hide = true)]
    PrintClipboard,
    #[command(hide = true)]
    HoldClipboard,
    #[cfg(target_os = "macos")]
    #[command(hide = true)]
    PrintLayout,
}

impl Internal {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            #[cfg(unix)]
            Self::Keep { scratch, command } => {
                return crate::process::keeper::keep(&scratch, &command);
            }
            #[cfg(target_os = "linux")]
            Self::Confine { walls, command } => {
                match crate::sandbox::landlock::confine(walls.as_deref(), &command)? {}
            }
            Self::Supervise { home } => crate::service::supervise(home.as_deref())?,
            Self::PdfText => crate::files::print_pdf_text()?,
            Self::Markdown => crate::web::print_markdown()?,
            Self::OpenPage { url, browser } => match browser.split_first() {
                Some((program, arguments)) => {
                    drop(Command::new(program).args(arguments).arg(url).spawn()?)
                }
                None => open::that_detached(url)?,
            },
            Self::PrintClipboard => crate::desktop::print_clipboard()?,
            Self::HoldClipboard => crate::desktop::hold_clipboard()?,
            #[cfg(target_os = "macos")]
            Self::PrintLayout => crate::desktop::print_layout()?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
