//! Reading the system's settings through its own programs.

use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;

use crate::process::{run_helper, trusted_program};

const TIMEOUT: Duration = Duration::from_secs(5);
const OUTPUT_LIMIT: u64 = 64 * 1024;

/// What `program` prints, if it is installed and succeeds.
pub async fn query(program: &str, arguments: &[&str]) -> Option<String> {
    let mut command = Command::new(trusted_program(program).ok()?);
    command.args(arguments);
    match run_helper(&mut command, Stdio::null(), TIMEOUT, OUTPUT_LIMIT).await {
        Ok(output) if output.success => {
            return Some(String::from_utf8_lossy(&output.stdout).trim().to_owned());
        }
        Ok(output) => tracing::debug!("{program} failed: {}", output.stderr),
        Err(error) => tracing::debug!("{program} cannot run: {error}"),
    }
    None
}
