//! The server's side of a request: its programs, and git as a reader of config files.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tempfile::{NamedTempFile, TempDir};
use tokio::process::Command;

use super::settings::{self, Setting};
use crate::config::store;
use crate::failure::{IoContext, Result, fail, failure};
use crate::gate::{Scope, real_spelling};
use crate::process::{run_helper, trusted_path, trusted_program};
use crate::sandbox;
use crate::text::MIB;

const CONFIG_TIME: Duration = Duration::from_secs(10);
pub const CONFIG_LIMIT: u64 = 4 * MIB;

/// What the server needs to carry out one request.
pub struct Host {
    pub(super) scope: Scope,
    /// The chat's temporary folder.
    pub(super) temp: PathBuf,
    /// A folder that no command can write.
    private: TempDir,
}

impl Host {
    pub fn new(scope: Scope, scratch_parent: &Path, temp: PathBuf) -> Result<Self> {
        let private = store::create_private_folder(&temp)
            .and_then(|()| tempfile::tempdir_in(scratch_parent))
            .context("create a folder in", scratch_parent)?;
        Ok(Self {
            scope,
            temp,
            private,
        })
    }

    pub(super) fn private_folder(&self) -> &Path {
        self.private.path()
    }

    pub(super) fn private_file(&self, content: &[u8]) -> Result<NamedTempFile> {
        let folder = self.private_folder();
        let file = NamedTempFile::new_in(folder).context("create a file in", folder)?;
        fs::write(file.path(), content).context("write", file.path())?;
        Ok(file)
    }

    /// The real path of a git folder that commands can write.
    pub(super) fn git_folder(&self, named: &Path) -> Result<PathBuf> {
        let folder = real_spelling(named);
        self.scope.refuse_denied(&folder)?;
        let is_open = folder.is_absolute()
            && folder.join("HEAD").is_file()
            && (sandbox::is_writable(&self.scope, &folder.join("index.lock"))
                || sandbox::is_in_outside_git_folder(&self.scope, &folder));
        if !is_open {
            fail!(
                PermissionDenied,
                "{} is not the git folder of an allowed folder. project_open asks the owner for \
                 another folder.",
                folder.display()
            );
        }
        Ok(folder)
    }

    /// Runs `git config` in `folder`. That starts no other program, whatever the config says.
    pub(super) async fn git_config(&self, folder: &Path, arguments: &[&str]) -> Result<String> {
        let mut command = Command::new(owners_program("git")?);
        command.arg("config").args(arguments).current_dir(folder);
        command
            .env_clear()
            .envs(self.scope.policy.child_environment())
            .env("PATH", trusted_path());
        let output = run_helper(&mut command, Stdio::null(), CONFIG_TIME, CONFIG_LIMIT)
            .await
            .map_err(|error| failure!(Failed, "cannot run git config: {error}."))?;
        if !output.success || output.stdout.len() as u64 == CONFIG_LIMIT {
            fail!(Failed, "git config failed: {}", output.stderr);
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// The settings in the text of a config, without those of the files that it includes.
    pub(super) async fn parse_config(&self, text: &[u8]) -> Result<Vec<Setting>> {
        let file = self.private_file(text)?;
        let path = file.path().to_string_lossy();
        let arguments = ["--file", &*path, "--list", "-z"];
        let listing = self.git_config(self.private_folder(), &arguments).await?;
        Ok(settings::parse(&listing))
    }
}

/// The owner's program of this name, which no command can have replaced.
pub(super) fn owners_program(name: &str) -> Result<PathBuf> {
    trusted_program(name).map_err(|_| {
        failure!(
            Unavailable,
            "the server has no {name} outside the folders that commands can write. {}",
            super::WAY_THROUGH
        )
    })
}
