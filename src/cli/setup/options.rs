//! The options of `longarm setup`. The fields' doc comments are the help text.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Options {
    /// The folder to work in [default: the saved one, or the current one]
    #[arg(long, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
    /// read-only, balanced, full, or a policy file
    #[arg(long)]
    pub policy: Option<String>,
    /// How ChatGPT reaches this computer
    #[arg(long, value_parser = ["auto", "ngrok", "openai", "none"])]
    pub tunnel: Option<String>,
    /// Read the tunnel's token or key from standard input. Its variable works too
    #[arg(long)]
    pub secret_stdin: bool,
    /// Your ngrok account's fixed domain
    #[arg(long, value_name = "URL")]
    pub ngrok_url: Option<String>,
    /// The id of OpenAI's tunnel
    #[arg(long, value_name = "ID")]
    pub tunnel_id: Option<String>,
    /// Also install the service
    #[arg(long)]
    pub service: bool,
    /// Wait for ChatGPT's first call, as a run with questions does
    #[arg(long)]
    pub wait: bool,
    /// Consent, and ask nothing
    #[arg(long)]
    pub yes: bool,
}

impl Options {
    /// Whether the owner is there to be asked, and wants to be.
    pub fn is_interactive(&self) -> bool {
        !self.yes && io::stdin().is_terminal()
    }
}
