//! The clipboard's text.
//!
//! A child process handles it, so that a huge copy, or a program that never hands its copy over,
//! cannot harm the server.

use std::fmt;
use std::io::{self, BufRead, Write};
use std::process::Stdio;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

use super::backend::{LaunchBackend, ScreenBackend};
use super::platform::Launcher;
use super::worker::{LONG_TIMEOUT, Worker};
use crate::config::owner_environment;
use crate::failure::{Failure, Result, fail, failure};
use crate::process;
use crate::text::{self, MIB};

/// The most bytes that are read from the clipboard, or written to it.
pub const CLIPBOARD_LIMIT: u64 = MIB;
const TIMEOUT: Duration = Duration::from_secs(6);

/// The server's side of the clipboard's helper processes.
#[derive(Default)]
pub struct Clipboard {
    /// On Linux, copied text lives in the process that offers it, so the last writer stays.
    holder: Mutex<Option<Child>>,
}

impl Clipboard {
    pub async fn read(&self, worker: &Worker) -> Result<String> {
        let mut command = helper_command(worker, "print-clipboard").await?;
        let output = process::run_helper(&mut command, Stdio::null(), TIMEOUT, CLIPBOARD_LIMIT)
            .await
            .map_err(unavailable)?;
        if !output.success {
            return Err(unavailable(output.stderr));
        }
        if output.stdout.is_empty() {
            fail!(
                NotFound,
                "the clipboard holds no text. It is empty, or holds an image or files."
            );
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    pub async fn write(&self, worker: &Worker, text: &str) -> Result<()> {
        let mut command = helper_command(worker, "hold-clipboard").await?;
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut holder = command.spawn().map_err(unavailable)?;
        let answer = tokio::time::timeout(TIMEOUT, send_text(&mut holder, text))
            .await
            .map_err(unavailable)?
            .map_err(unavailable)?;
        if answer != "\n" {
            return Err(unavailable(answer.trim()));
        }
        // A holder that is dropped, such as the one before this, ends as its input closes.
        if cfg!(target_os = "linux") {
            *self.holder.lock() = Some(holder);
        }
        Ok(())
    }
}

/// `longarm print-clipboard`: prints the clipboard's text, if it holds any.
pub fn print_clipboard() -> anyhow::Result<()> {
    match arboard::Clipboard::new()?.get_text() {
        Ok(text) => Ok(io::stdout().write_all(text.as_bytes())?),
        Err(arboard::Error::ContentNotAvailable) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// `longarm hold-clipboard`: copies the JSON string on the first line of its input, answers with an
/// empty line or an error, and stays until its input closes.
pub fn hold_clipboard() -> anyhow::Result<()> {
    let mut stdin = io::stdin().lock();
    let mut line = String::new();
    stdin.read_line(&mut line)?;
    // The clipboard offers the text for as long as this lives.
    let held = copy(serde_json::from_str(&line)?);
    match &held {
        Ok(_) => writeln!(io::stdout())?,
        Err(error) => writeln!(io::stdout(), "{error}")?,
    }
    io::copy(&mut stdin, &mut io::sink())?;
    Ok(())
}

fn copy(text: String) -> Result<arboard::Clipboard, arboard::Error> {
    let mut clipboard = arboard::Clipboard::new()?;
    clipboard.set_text(text)?;
    Ok(clipboard)
}

async fn helper_command(worker: &Worker, subcommand: &str) -> Result<Command> {
    let desktop_variables = worker
        .query(LONG_TIMEOUT, |screen| {
            screen.check_clipboard()?;
            Ok(screen.child_variables())
        })
        .await?;
    let mut command = Command::new(process::own_program().map_err(unavailable)?);
    command
        .arg(subcommand)
        .env_clear()
        .envs(owner_environment())
        // The helper prefers Wayland, which is right only if the desktop in use names it.
        .env_remove("WAYLAND_DISPLAY")
        .envs(desktop_variables);
    let is_visible = false;
    Launcher::detach(command.as_std_mut(), is_visible);
    Ok(command)
}

/// Gives the holder's answer, and leaves its input open.
async fn send_text(holder: &mut Child, text: &str) -> io::Result<String> {
    let stdout = holder.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let stdin = holder.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
    let line = format!("{}\n", serde_json::json!(text));
    stdin.write_all(line.as_bytes()).await?;
    let mut answer = String::new();
    BufReader::new(stdout).read_line(&mut answer).await?;
    Ok(answer)
}

fn unavailable(cause: impl fmt::Display) -> Failure {
    let cause = cause.to_string();
    failure!(
        Unavailable,
        "cannot reach the clipboard ({}). Try again.",
        text::one_line(&cause)
    )
}
