//! The options of `longarm serve`. The doc comments are the help text.

use crate::config::Flags;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    pub flags: Flags,
    /// Take the place of a server that `longarm stdio` started, even if commands are running
    #[arg(long)]
    pub yes: bool,
    // Started by `longarm stdio`, for local clients only.
    #[arg(long, hide = true)]
    pub for_bridge: bool,
    // Started by a service's manager or by `longarm restart`, with nobody to ask.
    #[arg(long, hide = true)]
    pub for_service: bool,
}
