//! Running an inhibitor: a program that holds sleep off for as long as its own command runs.

use std::io;
use std::process::{Output, Stdio};

use tokio::process::Command;

use crate::{config, process};

/// Returns only when the program has failed, and says why.
pub async fn hold_with(program: &str, arguments: &[&str]) -> String {
    match run(program, arguments).await {
        Ok(output) => {
            let complaint = String::from_utf8_lossy(&output.stderr);
            format!("{program} ended ({})", complaint.trim())
        }
        Err(error) => format!("cannot run {program} ({error})"),
    }
}

/// The inhibitor's command is `cat`, which ends when its input closes: when this future is
/// dropped, or Longarm ends in any way.
async fn run(program: &str, arguments: &[&str]) -> io::Result<Output> {
    let mut child = Command::new(process::trusted_program(program)?)
        .args(arguments)
        .arg("cat")
        .env_clear()
        .envs(config::owner_environment())
        .env("PATH", process::trusted_path())
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()?;
    // Waiting would close an input that the child still held.
    let _input = child.stdin.take();
    child.wait_with_output().await
}
