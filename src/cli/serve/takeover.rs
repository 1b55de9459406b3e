//! Becoming the state folder's one server, in place of one that a bridge started if need be.

use anyhow::{Result, bail};

use super::options::Options;
use crate::cli::context::CliContext;
use crate::cli::terminal::{confirm, print};
use crate::cli::{lifecycle, status};
use crate::owner::{Instance, ServerStatus};

const ATTEMPTS: usize = 3;

/// `None` when another server runs that is not to be replaced. The owner has then been told.
pub async fn claim_instance(context: &CliContext, options: &Options) -> Result<Option<Instance>> {
    for _ in 0..ATTEMPTS {
        if let Some(instance) = Instance::claim(&context.home.state)? {
            return Ok(Some(instance));
        }
        // The other may be just stopping.
        let Ok(other) = context.server_status().await else {
            continue;
        };
        if options.for_bridge || !other.started_by_bridge {
            print_already_running(context, &other)?;
            return Ok(None);
        }
        let question = format!(
            "A server that `longarm stdio` started is running {} commands. End them and take its \
             place?",
            other.running_commands
        );
        let is_agreed = options.yes || options.for_service || other.running_commands == 0;
        confirm(&question, is_agreed)?;
        lifecycle::stop(context).await?;
    }
    bail!(
        "another Longarm holds {} and does not answer; end that process",
        context.home.state.display()
    )
}

fn print_already_running(context: &CliContext, other: &ServerStatus) -> Result<()> {
    print(&status::describe(other))?;
    if let Ok(Some(url)) = context.remote_url(other) {
        print(&format!("  Remote URL {url}"))?;
    }
    print(
        "This server is already running. `longarm restart` restarts it; for other flags, run \
         `longarm stop` first.",
    )
}
