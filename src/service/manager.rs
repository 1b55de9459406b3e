//! What each system's service manager provides, and what they share.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{fs, io};

use anyhow::{Context, Result, ensure};

use crate::config::{owner_environment, store};

/// What a service passes to Longarm's program.
pub const SERVE_ARGUMENTS: [&str; 2] = ["serve", "--for-service"];

/// A system's way of keeping a program of the owner's running.
pub trait Manager {
    /// Where the service's definition is kept.
    fn file(&self) -> PathBuf;

    /// The content of that file.
    fn definition(&self, program: &ServiceProgram) -> Vec<u8>;

    /// The definition that the account's service has now, whoever wrote it.
    fn installed(&self) -> io::Result<Option<Vec<u8>>> {
        store::unless_missing(fs::read(self.file()))
    }

    /// The value that a definition, which may have been edited by hand, gives to a variable.
    fn variable(&self, definition: &str, name: &str) -> Option<String>;

    /// Takes up the file, and starts the service.
    fn enable(&self) -> Result<()>;

    /// Starts a service that is installed.
    fn start(&self) -> Result<()>;

    /// Stops the service, and keeps it from starting at sign-in.
    fn disable(&self) -> Result<()>;

    /// Tells the owner how to have it run with nobody signed in.
    fn how_to_start_at_boot(&self) -> &'static str;
}

/// The program that a service runs.
pub struct ServiceProgram {
    pub path: String,
    /// The name and value of each environment variable that it gets.
    pub variables: Vec<(&'static str, String)>,
}

/// Runs one of the system's programs to its end, and gives what it printed.
pub fn run(program: &str, arguments: &[&str]) -> Result<String> {
    let output = Command::new(program)
        .args(arguments)
        .env_clear()
        .envs(owner_environment())
        .stdin(Stdio::null())
        .output()
        .with_context(|| format!("cannot run {program}"))?;
    ensure!(
        output.status.success(),
        "{program} said: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// The text of the first element with this tag, which has no attributes.
pub fn xml_text(xml: &str, tag: &str) -> Option<String> {
    let (_, rest) = xml.split_once(&format!("<{tag}>"))?;
    let (escaped, _) = rest.split_once('<')?;
    let text = escaped
        .replace("&lt;", "<")
        .replace("&gt;", ">")
        .replace("&quot;", "\"")
        .replace("&apos;", "'")
        .replace("&amp;", "&");
    Some(text)
}
