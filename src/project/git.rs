//! Running git without running anything that the repository configures.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;

use crate::gate::Scope;
use crate::process::{run_helper, trusted_program};
use crate::sandbox::safe_git;
use crate::text::MIB;

const TIMEOUT: Duration = Duration::from_secs(5);
/// Enough for the index of a repository with some 150,000 files.
const OUTPUT_LIMIT: u64 = 16 * MIB;

/// These keep the output plain. Checking a signature would also run a program.
const PLAIN_OUTPUT: [&str; 4] = [
    "core.quotePath=false",
    "log.showSignature=false",
    "status.submoduleSummary=false",
    "color.ui=false",
];

const LIST_SETTINGS: &[&str] = &["config", "--list", "--name-only", "-z"];

/// The folder in which git runs, and what confines it there.
pub struct Confined<'a> {
    pub scope: &'a Scope,
    pub folder: &'a Path,
    /// The sandbox's command line, or empty where there is none. It guards against settings that
    /// change between two runs of git.
    pub wrapper: Vec<OsString>,
}

/// What git printed when it succeeded.
pub struct Printed {
    pub text: String,
    pub warnings: String,
    pub is_cut: bool,
}

/// The git program, and how it is to be run. Its errors are causes to show the model.
pub struct Git<'a> {
    confined: &'a Confined<'a>,
    /// Where it runs, from the confined folder.
    below: &'a Path,
    program: PathBuf,
    /// Settings that override the repository's, as [`config_parameter`] spells them.
    overrides: Vec<String>,
}

impl<'a> Git<'a> {
    /// For the repository that holds `below`, which is a path from the confined folder.
    pub async fn open(confined: &'a Confined<'a>, below: &'a Path) -> Result<Self, String> {
        let program = trusted_program("git").map_err(|_| "git is not installed")?;
        let settings = safe_git::NO_PROGRAMS.into_iter().chain(PLAIN_OUTPUT);
        let mut git = Self {
            confined,
            below,
            program,
            overrides: settings.map(quoted).collect(),
        };
        git.disable_filters().await?;
        Ok(git)
    }

    pub async fn run(&self, arguments: &[&str]) -> Result<Printed, String> {
        let mut command = self.command();
        command.arg("-C").arg(self.below).args(arguments);
        let output = run_helper(&mut command, Stdio::null(), TIMEOUT, OUTPUT_LIMIT)
            .await
            .map_err(|error| error.to_string())?;
        if !output.success {
            return Err(output.stderr);
        }
        Ok(Printed {
            text: String::from_utf8_lossy(&output.stdout).into_owned(),
            warnings: output.stderr,
            is_cut: output.stdout.len() as u64 >= OUTPUT_LIMIT,
        })
    }

    /// Filters have names of the repository's choosing, so each is looked up and emptied.
    async fn disable_filters(&mut self) -> Result<(), String> {
        let keys = self.run(LIST_SETTINGS).await?;
        if keys.is_cut || keys.text.contains(char::REPLACEMENT_CHARACTER) {
            let cause = "its settings are too long or not UTF-8, so they cannot be made safe";
            return Err(cause.to_owned());
        }
        for key in keys
            .text
            .split('\0')
            .filter(|key| key.starts_with("filter."))
        {
            self.overrides.push(config_parameter(key, ""));
        }
        Ok(())
    }

    fn command(&self) -> Command {
        let mut line = self.confined.wrapper.clone();
        line.push(self.program.clone().into());
        let inherited = self.confined.scope.policy.child_environment();
        let inherited = inherited
            .into_iter()
            .filter(|(name, _)| !name.to_string_lossy().starts_with("GIT_"));

        let mut command = Command::new(&line[0]);
        command
            .args(&line[1..])
            .current_dir(self.confined.folder)
            .env_clear()
            .envs(inherited)
            .envs(safe_git::READING)
            .envs(safe_git::OFFLINE)
            .env("LC_ALL", "C")
            .env("GIT_CONFIG_PARAMETERS", self.overrides.join(" "));
        command
    }
}

/// A setting as `GIT_CONFIG_PARAMETERS` spells it. That is where git itself puts `-c`, which is not
/// used here since it cannot spell a key that holds `=`.
fn config_parameter(key: &str, value: &str) -> String {
    if key.contains('=') {
        format!("{}={}", quoted(key), quoted(value))
    } else {
        quoted(&format!("{key}={value}"))
    }
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_name_cannot_escape_its_setting() {
        assert_eq!(
            config_parameter("filter.a'b.clean", ""),
            r"'filter.a'\''b.clean='"
        );
        assert_eq!(
            config_parameter("filter.a=b.clean", ""),
            "'filter.a=b.clean'=''"
        );
    }
}
