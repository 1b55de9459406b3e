//! The clipboard's text. A child process handles it, so a stalled owner or a huge copy cannot harm the server.

use std::io::{self, BufRead, Write};
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

use super::{Desktop, TURN_PATIENCE};
use crate::config::owner_environment;
use crate::failure::{Failure, Result, fail, failure};
use crate::gate::Permit;
use crate::process;
use crate::text::{self, MIB};

pub const CLIPBOARD_LIMIT: u64 = MIB;
const PATIENCE: Duration = Duration::from_secs(6);

impl Desktop {
    /// Cut at [`CLIPBOARD_LIMIT`].
    pub async fn read_clipboard(&self, _permit: &Permit) -> Result<String> {
        let mut command = self.helper("print-clipboard").await?;
        let output =
            process::run_helper(&mut command, Stdio::null(), PATIENCE, CLIPBOARD_LIMIT).await;
        match output.map_err(unreachable)? {
            output if !output.success => Err(unreachable(output.stderr)),
            output if output.stdout.is_empty() => {
                fail!(
                    NotFound,
                    "the clipboard holds no text. It is empty, or holds an image or files."
                )
            }
            output => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        }
    }

    pub async fn write_clipboard(&self, _permit: &Permit, text: &str) -> Result<()> {
        let mut command = self.helper("hold-clipboard").await?;
        let spawned = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn();
        let (mut holder, mut verdict) = (spawned.map_err(unreachable)?, String::new());
        let exchange = async {
            let (stdin, stdout) = holder
                .stdin
                .as_mut()
                .zip(holder.stdout.take())
                .ok_or(io::ErrorKind::BrokenPipe)?;
            stdin
                .write_all(format!("{}\n", serde_json::json!(text)).as_bytes())
                .await?;
            BufReader::new(stdout).read_line(&mut verdict).await
        };
        tokio::time::timeout(PATIENCE, exchange)
            .await
            .map_err(unreachable)?
            .map_err(unreachable)?;
        if verdict != "\n" {
            return Err(unreachable(verdict.trim()));
        }
        // The one before it ends as its input closes.
        *self.clipboard_holder.lock() = cfg!(target_os = "linux").then_some(holder);
        Ok(())
    }

    async fn helper(&self, job: &str) -> Result<Command> {
        let display = self
            .run("", TURN_PATIENCE, |session| Ok(session.screen.variables()))
            .await?;
        let mut command = Command::new(process::own_program().map_err(unreachable)?);
        command
            .arg(job)
            .env_clear()
            .envs(owner_environment())
            .envs(display);
        super::platform::set_apart(command.as_std_mut(), false);
        Ok(command)
    }
}

fn unreachable(cause: impl std::fmt::Display) -> Failure {
    failure!(
        Unavailable,
        "cannot reach the clipboard ({}). Try again.",
        text::one_line(&cause.to_string())
    )
}

/// `longarm print-clipboard`.
pub fn print_clipboard() -> anyhow::Result<()> {
    match arboard::Clipboard::new()?.get_text() {
        Err(arboard::Error::ContentNotAvailable) => Ok(()),
        text => Ok(io::stdout().write_all(text?.as_bytes())?),
    }
}

/// `longarm hold-clipboard`: takes a line of JSON, answers with an empty line or a fault, and stays until its input closes.
pub fn hold_clipboard() -> anyhow::Result<()> {
    let mut lines = io::stdin().lock().lines();
    let text: String = serde_json::from_str(&lines.next().transpose()?.unwrap_or_default())?;
    let held = arboard::Clipboard::new()
        .and_then(|mut clipboard| clipboard.set_text(text).map(|()| clipboard));
    writeln!(
        io::stdout(),
        "{}",
        held.as_ref()
            .err()
            .map(arboard::Error::to_string)
            .unwrap_or_default()
    )?;
    lines.for_each(drop);
    Ok(())
}
