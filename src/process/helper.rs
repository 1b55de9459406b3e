//! Running a short helper program with a limit on its time and its output.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, Command};

const STDERR_LIMIT: u64 = 64 * 1024;

/// What a helper printed, and how it ended.
pub struct Output {
    /// Also true for a helper that was ended because its output reached the limit.
    pub success: bool,
    /// Cut at the limit.
    pub stdout: Vec<u8>,
    pub stderr: String,
}

/// Runs `command` to its end. It is killed at either limit, or when this future is dropped.
pub async fn run_helper(
    command: &mut Command,
    stdin: Stdio,
    time_limit: Duration,
    output_limit: u64,
) -> io::Result<Output> {
    let child = command
        .stdin(stdin)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    tokio::time::timeout(time_limit, collect_output(child, output_limit)).await?
}

async fn collect_output(mut child: Child, output_limit: u64) -> io::Result<Output> {
    let reading_stdout = read_up_to(child.stdout.take(), output_limit);
    let reading_stderr = read_up_to(child.stderr.take(), STDERR_LIMIT);
    let (stdout, stderr) = tokio::try_join!(reading_stdout, reading_stderr)?;
    let is_cut = stdout.len() as u64 == output_limit;
    let success = is_cut || child.wait().await?.success();
    Ok(Output {
        success,
        stdout,
        stderr: String::from_utf8_lossy(&stderr).trim().to_owned(),
    })
}

async fn read_up_to(pipe: Option<impl AsyncRead + Unpin>, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(limit).read_to_end(&mut bytes).await?;
    }
    Ok(bytes)
}
