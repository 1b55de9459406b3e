//! Running a short helper program with a limit on its time and its output.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

pub struct Output {
    pub success: bool,
    /// Cut at the limit, in which case the helper was ended.
    pub stdout: Vec<u8>,
    pub stderr: String,
}

pub async fn run_helper(
    command: &mut Command,
    stdin: Stdio,
    time: Duration,
    output_limit: u64,
) -> io::Result<Output> {
    let mut child = command
        .stdin(stdin)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    let finish = async {
        let (stdout, stderr) = tokio::try_join!(
            read_up_to(stdout, output_limit),
            read_up_to(stderr, 64 * 1024)
        )?;
        let success = stdout.len() as u64 == output_limit || child.wait().await?.success();
        Ok(Output {
            success,
            stdout,
            stderr: String::from_utf8_lossy(&stderr).trim().to_owned(),
        })
    };
    tokio::time::timeout(time, finish).await?
}

async fn read_up_to(pipe: Option<impl AsyncRead + Unpin>, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(limit).read_to_end(&mut bytes).await?;
    }
    Ok(bytes)
}
