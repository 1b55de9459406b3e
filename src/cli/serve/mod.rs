//! `longarm serve`: the server's process, from its start to its exit.
//!
//! `takeover.rs` gets the state folder's lock, and `diagnostics.rs` starts the log. Then the app is
//! opened, `entrances.rs` opens the ports and the tunnel, and `background.rs` starts the tasks that
//! run beside the calls. `running.rs` takes these steps in turn, and undoes them at the end.
//!
//! The main task owns all the others. Once they are started it only waits for a reason to stop,
//! and takes no lock, so that `longarm stop` works whatever else hangs.

mod background;
mod banner;
mod diagnostics;
mod entrances;
mod options;
mod running;
mod takeover;

use std::process::{Command, ExitCode};

use anyhow::Result;

pub use self::options::Options;
use self::running::{Ending, RunningServer};
use crate::cli::context::CliContext;
use crate::cli::server_log::ServerLog;
use crate::process;

pub async fn serve(context: &CliContext, options: &Options) -> Result<ExitCode> {
    let server = match RunningServer::start(context, options).await {
        Ok(Some(server)) => server,
        // Another server runs. After a failure, a service's manager would try again and again.
        Ok(None) if options.for_service => return Ok(ExitCode::SUCCESS),
        Ok(None) => return Ok(ExitCode::FAILURE),
        Err(error) => {
            if options.for_bridge || options.for_service {
                // Nobody sees this process's terminal, so there is nowhere else to say it.
                let _ = ServerLog::new(&context.home).append_start_failure(&error);
            }
            return Err(error);
        }
    };
    match server.run().await? {
        Ending::Stop => Ok(ExitCode::SUCCESS),
        Ending::Restart => {
            let mut same_command = Command::new(process::lasting_program()?);
            same_command.args(std::env::args_os().skip(1));
            Ok(process::become_command(&mut same_command)?)
        }
    }
}
