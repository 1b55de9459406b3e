//! The hidden commands by which Longarm runs parts of itself as other processes.

use std::process::ExitCode;
#[cfg(unix)]
use std::{ffi::OsString, path::PathBuf};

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
    PdfText,
    #[command(hide = true)]
    Markdown,
    #[command(hide = true)]
    OpenPage { url: String },
}

impl Internal {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            #[cfg(unix)]
            Self::Keep { scratch, command } => return crate::process::keeper::keep(&scratch, &command),
            #[cfg(target_os = "linux")]
            Self::Confine { walls, command } => match crate::sandbox::landlock::confine(walls.as_deref(), &command)? {},
            Self::PdfText => crate::files::print_pdf_text()?,
            Self::Markdown => crate::web::print_markdown()?,
            Self::OpenPage { url } => open::that_detached(url)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
