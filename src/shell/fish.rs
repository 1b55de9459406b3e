//! The PATH of an owner whose login shell is fish, whose start-up files no other shell can read.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::sync::OnceCell;
use tokio::time::timeout;

use crate::config::owner_environment;
use crate::process;
use crate::text::MIB;

const ANSWER_TIME: Duration = Duration::from_secs(3);
/// Tells the answer from what the start-up files print.
const LABEL: &str = "longarm-path=";

/// `None` for any other login shell, or if fish does not tell. It is asked only once.
pub async fn login_path() -> Option<OsString> {
    static PATH: OnceCell<Option<OsString>> = OnceCell::const_new();
    PATH.get_or_init(find_login_path).await.clone()
}

async fn find_login_path() -> Option<OsString> {
    let shell = std::env::var_os("SHELL")?;
    if cfg!(windows) || Path::new(&shell).file_name()? != "fish" {
        return None;
    }
    match timeout(ANSWER_TIME, ask(&shell)).await {
        Ok(Ok(path)) => Some(path),
        failed => {
            tracing::warn!("fish did not tell its PATH, so shells get the server's: {failed:?}");
            None
        }
    }
}

async fn ask(fish: &OsStr) -> io::Result<OsString> {
    let mut command = Command::new(fish);
    command
        .args(["--login", "--interactive", "--command"])
        .arg(format!("printf '\\n{LABEL}%s\\n' \"$PATH\""))
        .env_clear()
        .envs(owner_environment())
        // fish runs outside the sandbox, so no project's files may have a say.
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    // An interactive shell would take over the server's terminal.
    process::detach(&mut command);
    let mut child = tokio::process::Command::from(command)
        .kill_on_drop(true)
        .spawn()?;
    let output = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;

    // An agent that the start-up files leave running may hold the output open.
    let mut lines = BufReader::new(output.take(MIB)).split(b'\n');
    while let Some(line) = lines.next_segment().await? {
        let line = String::from_utf8_lossy(&line);
        if let Some(path) = line.strip_prefix(LABEL).filter(|path| !path.is_empty()) {
            return Ok(path.into());
        }
    }
    Err(io::ErrorKind::UnexpectedEof.into())
}
