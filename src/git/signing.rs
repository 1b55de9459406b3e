//! Making a commit's or a tag's signature outside the sandbox, with the owner's program and key.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use tokio::process::Command;

use super::WAY_THROUGH;
use super::config_file::ConfigFile;
use super::host::{Host, owners_program};
use super::request::{Output, SignRequest};
use super::settings::{self, Setting, last_value};
use crate::config::{expand_tilde, owner_environment};
use crate::failure::{IoContext, Result, fail, failure};
use crate::gate::{Effect, GitEffect, Permit, real_spelling};
use crate::process::{run_helper, trusted_path};
use crate::text::MIB;

/// The owner may have to type a passphrase, or touch a key.
const SIGNING_TIME: Duration = Duration::from_secs(120);

/// A repository that is older than this was not made by a command of this server's.
static FIRST_SHELL: LazyLock<SystemTime> = LazyLock::new(SystemTime::now);

/// A signature that is ready for the gate.
pub struct Signing {
    host: Host,
    program: PathBuf,
    is_ssh: bool,
    payload: Vec<u8>,
    pub key: String,
    pub summary: String,
    /// Has none of the payload's times, so that the same command is the same request.
    pub detail: String,
}

pub fn note_first_shell() {
    LazyLock::force(&FIRST_SHELL);
}

impl Signing {
    /// Fails with `NotFound` if git would not have used the owner's program and key.
    pub async fn plan(host: Host, request: SignRequest) -> Result<Self> {
        let payload = String::from_utf8_lossy(&request.payload).into_owned();
        let (header, message) = payload.split_once("\n\n").unwrap_or((&payload, ""));
        if !payload.is_empty() && !is_commit_or_tag(header) {
            fail!(
                InvalidArgument,
                "only a commit or a tag is signed. {WAY_THROUGH}"
            );
        }
        let owners = owners_settings(&host, &request).await?;
        let format = last_value(&owners, "gpg.format").unwrap_or("openpgp");
        let program = settings::signing_program(&owners, format);
        let is_ssh = format == "ssh";
        let is_wanted = |key: &String| {
            let wanted = request.key.as_deref().unwrap_or(key);
            request.format == format && request.program == program && plain_key(wanted) == *key
        };
        let Some(key) = owners_key(&owners, is_ssh).filter(is_wanted) else {
            fail!(
                NotFound,
                "Longarm signs only with the program and key that the owner's own git config \
                 names. {WAY_THROUGH}"
            );
        };
        Ok(Self {
            program: owners_program(program)?,
            summary: format!("sign in {}", request.folder.display()),
            detail: message.to_owned(),
            host,
            is_ssh,
            payload: request.payload,
            key,
        })
    }

    pub async fn run(self, permit: &Permit) -> Result<Output> {
        permit.require_any("a signature", |effect| match effect {
            Effect::Git(GitEffect::Sign(key) | GitEffect::SignAgain(key)) => *key == self.key,
            _ => false,
        })?;
        if self.payload.is_empty() {
            return Ok(Output::default());
        }
        let mut command = Command::new(&self.program);
        command.current_dir(self.host.private_folder());
        command.env_clear().envs(owner_environment());
        command.env("PATH", trusted_path());
        let payload = self.host.private_file(&self.payload)?;
        let public_key = self.host.private_file(self.key.as_bytes())?;
        if self.is_ssh {
            command.args(["-Y", "sign", "-n", "git", "-f"]);
            if Path::new(&self.key).is_absolute() {
                command.arg(&self.key);
            } else {
                command.arg(public_key.path());
            }
            command.arg(payload.path());
        } else {
            command.args(["--status-fd=2", "-bsau", self.key.as_str()]);
        }
        let input = payload.reopen().context("read", payload.path())?;
        let output = run_helper(&mut command, Stdio::from(input), SIGNING_TIME, MIB)
            .await
            .map_err(|error| {
                failure!(Failed, "{} did not sign: {error}.", self.program.display())
            })?;
        let mut signature = output.stdout;
        if self.is_ssh && output.success {
            let file = payload.path().with_added_extension("sig");
            signature = std::fs::read(&file).context("read", &file)?;
        }
        Ok(Output {
            has_failed: !output.success,
            stdout: String::from_utf8_lossy(&signature).into_owned(),
            stderr: output.stderr,
        })
    }
}

/// The system's and the owner's settings. A repository adds only its key, and only if it is older
/// than the commands.
async fn owners_settings(host: &Host, request: &SignRequest) -> Result<Vec<Setting>> {
    // The owner's config may have parts that apply only in some folders.
    let folder = real_spelling(&request.folder);
    let is_usable = folder.is_dir() && host.scope.admit(&folder).is_ok();
    let folder = if is_usable {
        folder.as_path()
    } else {
        host.private_folder()
    };
    let listing = host
        .git_config(folder, &["--list", "--show-scope", "-z"])
        .await?;
    let mut owners =
        settings::parse_scoped(&listing, |scope| scope == "system" || scope == "global");

    if let Ok(common_folder) = host.git_folder(&request.common_folder)
        && let Ok(created) = common_folder
            .metadata()
            .and_then(|metadata| metadata.created())
        && created < *FIRST_SHELL
    {
        let text = ConfigFile::new(&common_folder, "config")?.read()?;
        let mut local = host.parse_config(&text).await?;
        local.retain(|setting| settings::is_among(&setting.key, "user.signingkey gpg.format"));
        owners.extend(local);
    }
    Ok(owners)
}

fn owners_key(owners: &[Setting], is_ssh: bool) -> Option<String> {
    match last_value(owners, "user.signingkey") {
        Some(key) => Some(plain_key(key)),
        None if is_ssh => None,
        None => {
            let name = last_value(owners, "user.name")?;
            Some(format!("{name} <{}>", last_value(owners, "user.email")?))
        }
    }
}

/// A key as git hands it to the signing program.
fn plain_key(written: &str) -> String {
    let key = written.trim();
    if key.starts_with('~') {
        return expand_tilde(Path::new(key)).display().to_string();
    }
    key.strip_prefix("key::").unwrap_or(key).to_owned()
}

fn is_commit_or_tag(header: &str) -> bool {
    let Some((kind, id)) = header.lines().next().and_then(|line| line.split_once(' ')) else {
        return false;
    };
    let signer = match kind {
        "tree" => "\ncommitter ",
        "object" => "\ntagger ",
        _ => return false,
    };
    let is_id = [40, 64].contains(&id.len()) && id.chars().all(|digit| digit.is_ascii_hexdigit());
    is_id && header.contains(signer)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_but_a_commit_or_a_tag_is_signed() {
        let id = "a".repeat(40);
        assert!(is_commit_or_tag(&format!(
            "tree {id}\nauthor a\ncommitter a"
        )));
        assert!(is_commit_or_tag(&format!(
            "object {id}\ntype commit\ntag v\ntagger a"
        )));
        assert!(!is_commit_or_tag("tree house\ncommitter a"));
        assert!(!is_commit_or_tag("certificate version 0.1\npusher a"));
    }
}
