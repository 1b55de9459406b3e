//! Printing for the owner, and reading what they type.

use std::io::{self, BufRead, IsTerminal, Write};

use anyhow::{Result, ensure};
use tokio::sync::mpsc;

use crate::text;

/// Prints a line. Whatever a model wrote into `text` cannot steer the terminal.
pub fn print(text: &str) -> Result<()> {
    writeln!(io::stdout(), "{}", text::visible(text))?;
    Ok(())
}

/// As [`print()`], for what is not the command's result. It goes to standard error.
pub fn print_aside(text: &str) -> Result<()> {
    writeln!(io::stderr(), "{}", text::visible(text))?;
    Ok(())
}

/// As [`print()`], for one line of JSON.
pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    let json = serde_json::to_string(value)?;
    writeln!(io::stdout(), "{}", text::visible_json(&json))?;
    Ok(())
}

/// Fails unless the owner agrees. `yes` is their `--yes`, which agrees in advance.
pub fn confirm(question: &str, yes: bool) -> Result<()> {
    if yes {
        return Ok(());
    }
    ensure!(
        io::stdin().is_terminal(),
        "{question} There is no terminal to ask on; add --yes to go ahead."
    );
    eprint!("{question} [y/N] ");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    let agrees = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
    ensure!(agrees, "nothing was changed");
    Ok(())
}

/// The lines of standard input that are not blank. A thread reads them, so that waiting for one
/// holds nothing up.
pub fn input_lines() -> mpsc::Receiver<String> {
    let (sender, receiver) = mpsc::channel(16);
    std::thread::spawn(move || {
        for bytes in io::stdin().lock().split(b'\n').map_while(Result::ok) {
            let line = String::from_utf8_lossy(&bytes).into_owned();
            if line.trim().is_empty() {
                continue;
            }
            if sender.blocking_send(line).is_err() {
                return;
            }
        }
    });
    receiver
}
