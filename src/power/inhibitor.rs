//! A program that holds sleep off for as long as its own command runs.

use std::process::Stdio;

use tokio::process::Command;

/// Returns only when the program has failed, and says why.
///
/// Its command is `cat`, which ends with its input: when this future is dropped, or Longarm ends in any way.
pub async fn hold_with(program: &str, arguments: &[&str]) -> String {
    let mut command = Command::new(program);
    command.args(arguments).arg("cat");
    command.env_clear().envs(crate::config::owner_environment());
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    let run = async {
        let mut child = command.spawn()?;
        let _input = child.stdin.take();
        child.wait_with_output().await
    };
    match run.await {
        Ok(output) => format!(
            "{program} ended ({})",
            String::from_utf8_lossy(&output.stderr).trim()
        ),
        Err(error) => format!("cannot run {program} ({error})"),
    }
}
