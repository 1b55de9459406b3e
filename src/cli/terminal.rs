//! Printing for the owner, and reading what they type.

use std::io::{self, BufRead, IsTerminal, Write};

use anyhow::{Result, ensure};
use tokio::sync::mpsc;

use crate::text;

/// Whatever a model wrote into `text` cannot steer the terminal.
pub fn print(text: &str) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", text::visible(text))?)
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    Ok(writeln!(
        io::stdout(),
        "{}",
        text::visible_json(&serde_json::to_string(value)?)
    )?)
}

pub fn confirm(question: &str, yes: bool) -> Result<()> {
    if yes {
        return Ok(());
    }
    ensure!(
        io::stdin().is_terminal(),
        "{question} There is no terminal to ask on; add --yes to go ahead."
    );
    eprint!("{question} [y/N] ");
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    ensure!(
        ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()),
        "nothing was changed"
    );
    Ok(())
}

/// The lines of standard input, read by a thread so that waiting for one holds nothing up.
pub fn input_lines() -> mpsc::Receiver<String> {
    let (lines, queue) = mpsc::channel(16);
    std::thread::spawn(move || {
        let all = io::stdin().lock().split(b'\n').map_while(Result::ok);
        let text = all.map(|line| String::from_utf8_lossy(&line).into_owned());
        text.filter(|line| !line.trim().is_empty())
            .try_for_each(|line| lines.blocking_send(line))
    });
    queue
}
