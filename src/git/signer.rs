//! What git runs in place of `gpg` or `ssh-keygen`, inside the sandbox.
//!
//! The server makes a signature with the owner's key. Checking one, and signing with any other key,
//! are left to the real program here.

use std::fs;
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail};

use super::arguments::{Arguments, is_listed};
use super::repository::{Git, Repository};
use super::request::{Request, SignRequest};
use super::{channel, settings};
use crate::failure::Code;
use crate::process::become_command;

pub fn run(scratch: &Path, git: &Git, words: &[String]) -> Result<ExitCode> {
    let repository = Repository::find(git).context("git's signer found no repository")?;
    let has = |wanted: &str| words.iter().any(|word| word == wanted);
    let after = |option: &str| words.iter().skip_while(|word| *word != option).nth(1);
    let format = match repository.setting("gpg.format") {
        _ if has("-Y") => "ssh",
        Some("x509") => "x509",
        _ => "openpgp",
    };
    let mut real = Command::new(settings::signing_program(&repository.settings, format));
    real.args(words);

    // ssh-keygen is given a file, and writes the signature beside it.
    let signed_file = words
        .last()
        .filter(|_| after("-Y").is_some_and(|verb| verb == "sign"));
    let mut payload = Vec::new();
    let key = if let (Some(file), Some(key_file)) = (signed_file, after("-f")) {
        payload = fs::read(file)?;
        // Git makes a file of a key that the config spells out.
        if key_file.contains(".git_signing_key_tmp") {
            fs::read_to_string(key_file)?
        } else {
            key_file.clone()
        }
    } else if let Some(key) = after("-bsau") {
        io::stdin().read_to_end(&mut payload)?;
        key.clone()
    } else {
        return Ok(become_command(&mut real)?);
    };

    let request = request(&repository, format, Some(key), payload.clone());
    let output = match channel::send(scratch, &request) {
        Ok(output) => output,
        Err(cause) if is_another_key(&cause) => return sign_here(real, &payload, &cause),
        Err(cause) => bail!("nothing was signed. {cause}"),
    };
    // Git looks here for gpg's status lines.
    eprintln!("\n{}", output.stderr);
    if output.has_failed {
        return Ok(ExitCode::FAILURE);
    }
    match signed_file {
        Some(file) => fs::write(format!("{file}.sig"), output.stdout)?,
        None => print!("{}", output.stdout),
    }
    Ok(ExitCode::SUCCESS)
}

/// Asks before a series of commits starts, which would otherwise stop at its first signature.
pub fn ask_ahead(scratch: &Path, repository: &Repository, arguments: &Arguments) -> Result<()> {
    let subcommand = &arguments.subcommand;
    let signs = is_listed(subcommand, "rebase cherry-pick revert am merge")
        && (repository.is_on("commit.gpgsign") || arguments.has("-S --gpg-sign"))
        && !arguments.has("--no-gpg-sign --abort --quit --no-commit --ff-only --squash");
    if !signs {
        return Ok(());
    }
    let is_fast_forward = || {
        let ancestry = ["merge-base", "--is-ancestor", "HEAD", arguments.verb()];
        !arguments.has("--no-ff") && repository.git.read(&ancestry).is_some()
    };
    if subcommand == "merge" && is_fast_forward() {
        return Ok(());
    }
    let format = repository.setting("gpg.format").unwrap_or("openpgp");
    let key = repository.setting("user.signingkey").map(str::to_owned);
    match channel::send(scratch, &request(repository, format, key, Vec::new())) {
        Err(cause) if !is_another_key(&cause) => {
            bail!("git {subcommand} did not start, since it would sign commits. {cause}")
        }
        _ => Ok(()),
    }
}

fn request(
    repository: &Repository,
    format: &str,
    key: Option<String>,
    payload: Vec<u8>,
) -> Request {
    Request::Sign(SignRequest {
        folder: repository.folder.clone(),
        common_folder: repository.common_folder.clone(),
        format: format.to_owned(),
        program: settings::signing_program(&repository.settings, format).to_owned(),
        key,
        payload,
    })
}

fn is_another_key(cause: &str) -> bool {
    cause.starts_with(Code::NotFound.name())
}

/// A project's tests may sign with a key of their own, which the sandbox can read.
fn sign_here(mut real: Command, payload: &[u8], refusal: &str) -> Result<ExitCode> {
    let mut input = tempfile::tempfile()?;
    input.write_all(payload)?;
    input.rewind()?;
    if !real
        .stdin(input)
        .status()
        .is_ok_and(|status| status.success())
    {
        bail!("signing failed inside the sandbox. {refusal}");
    }
    Ok(ExitCode::SUCCESS)
}
