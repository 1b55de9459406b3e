//! Running a short helper program with a limit on its time and its output.

use std::process::Stdio;
use std::time::Duration;
use std::{io, thread};

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, Command};
use tokio::runtime::Builder;

const STDERR_LIMIT: u64 = 64 * 1024;

/// What a helper printed, and how it ended.
pub struct Output {
    /// Also true for a helper that was ended because its output reached the limit.
    pub success: bool,
    /// Cut at the limit.
    pub stdout: Vec<u8>,
    pub stderr: String,
}

/// Runs `command` to its end. It is killed at the limit of its time or of its standard output,
/// or when this future is dropped.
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

/// As [`run_helper`], for code that blocks. It works inside the runtime and outside it.
pub fn run_helper_blocking(
    command: &mut Command,
    stdin: Stdio,
    time_limit: Duration,
    output_limit: u64,
) -> io::Result<Output> {
    let run = || {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(run_helper(command, stdin, time_limit, output_limit))
    };
    let joined = thread::scope(|scope| scope.spawn(run).join());
    joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

async fn collect_output(mut child: Child, output_limit: u64) -> io::Result<Output> {
    let reading_stdout = read_up_to(child.stdout.take(), output_limit);
    let reading_stderr = read_start_of(child.stderr.take(), STDERR_LIMIT);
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

/// Also reads the rest. A closed pipe would end a helper that only has many warnings.
async fn read_start_of(pipe: Option<impl AsyncRead + Unpin>, limit: u64) -> io::Result<Vec<u8>> {
    let Some(mut pipe) = pipe else {
        return Ok(Vec::new());
    };
    let start = read_up_to(Some(&mut pipe), limit).await?;
    tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await?;
    Ok(start)
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn many_warnings_do_not_end_a_helper() {
        let mut command = Command::new("sh");
        command.args(["-c", "head -c 1000000 /dev/zero >&2 && echo done"]);
        let running = run_helper(&mut command, Stdio::null(), Duration::from_secs(60), 100);
        let output = running.await.unwrap();
        assert_eq!(output.stdout, b"done\n");
        assert_eq!(output.stderr.len() as u64, STDERR_LIMIT);
    }
}
