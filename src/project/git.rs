//! A repository's state, read without running anything that the repository configures.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;

use super::folders::repository_depth;
use crate::gate::{Effect, Permit, Scope};
use crate::process::run_helper;
use crate::text::{self, MIB};

const TIMEOUT: Duration = Duration::from_secs(5);
const OUTPUT_LIMIT: u64 = MIB;
const SHOWN_CHANGES: usize = 25;

/// These keep a repository from naming a program for git to run, and keep the output plain.
const SAFE_SETTINGS: [(&str, &str); 6] = [
    ("core.fsmonitor", "false"),
    ("core.hooksPath", "/dev/null"),
    ("core.quotePath", "false"),
    ("log.showSignature", "false"),
    ("status.submoduleSummary", "false"),
    ("color.ui", "false"),
];
const SAFE_ENVIRONMENT: [(&str, &str); 4] = [
    ("GIT_OPTIONAL_LOCKS", "0"),
    // A partial clone would fetch what it lacks, through a transport that its settings name.
    ("GIT_NO_LAZY_FETCH", "1"),
    ("GIT_ALLOW_PROTOCOL", "none"),
    ("LC_ALL", "C"),
];

const LIST_SETTINGS: &[&str] = &["config", "--list", "--name-only", "-z"];
const STATUS: &[&str] = &[
    "status",
    "--short",
    "--branch",
    "--no-renames",
    "--ignore-submodules=all",
];
const LOG: &[&str] = &["log", "-5", "--format=%h %s"];

/// The folder in which git runs, and what confines it there.
pub struct Confined<'a> {
    pub scope: &'a Scope,
    pub folder: &'a Path,
    /// The sandbox's command line, or empty where there is none. It guards against settings that
    /// change between two runs of git.
    pub wrapper: Vec<OsString>,
}

/// The branch, the changed files and the latest commits; or why they are not known.
pub async fn git_state(confined: &Confined<'_>, permit: &Permit) -> String {
    if let Err(failure) = permit.require(&Effect::Enter(confined.folder.to_owned())) {
        return format!("unknown ({})", failure.message);
    }
    if repository_depth(confined.folder).is_none() {
        return "not a repository".to_owned();
    }
    match read_state(confined).await {
        Ok(state) => state,
        Err(cause) => format!("unknown ({})", text::clip(&text::one_line(&cause), 300)),
    }
}

async fn read_state(confined: &Confined<'_>) -> Result<String, String> {
    let mut git = Git::find(confined)?;
    git.disable_filters().await?;
    let (status, log) = tokio::join!(git.run(STATUS), git.run(LOG));
    let mut state = describe_status(&status?);
    // A repository with no commit has no log.
    if let Ok(log) = log {
        state += "\nlatest commits:";
        for line in log.lines() {
            state += &format!("\n{}", text::clip(line, 100));
        }
    }
    Ok(state)
}

fn describe_status(status: &str) -> String {
    let mut lines = status.lines();
    let branch = lines.next().unwrap_or_default().trim_start_matches("## ");
    let changes: Vec<&str> = lines.collect();
    let mut state = match changes.len() {
        0 => format!("{branch}; clean"),
        count => format!("{branch}; {count} changed"),
    };
    for change in changes.iter().take(SHOWN_CHANGES) {
        state += &format!("\n{}", text::clip(change, 200));
    }
    if changes.len() > SHOWN_CHANGES {
        state += "\n[… git status shows the rest …]";
    }
    state
}

/// The git program, and how it is to be run. Its errors are causes to show the model.
struct Git<'a> {
    confined: &'a Confined<'a>,
    program: PathBuf,
    /// Settings that override the repository's, each from [`config_parameter`].
    overrides: Vec<String>,
}

impl<'a> Git<'a> {
    fn find(confined: &'a Confined<'a>) -> Result<Self, String> {
        let program = confined
            .scope
            .trusted_program("git")
            .ok_or("git is not installed")?;
        let overrides = SAFE_SETTINGS.map(|(key, value)| config_parameter(key, value));
        Ok(Self {
            confined,
            program,
            overrides: overrides.into(),
        })
    }

    /// Filters have names of the repository's choosing, so each is looked up and emptied.
    async fn disable_filters(&mut self) -> Result<(), String> {
        let keys = self.run(LIST_SETTINGS).await?;
        if keys.len() as u64 >= OUTPUT_LIMIT || keys.contains(char::REPLACEMENT_CHARACTER) {
            let cause = "its settings are too long or not UTF-8, so they cannot be made safe";
            return Err(cause.to_owned());
        }
        for key in keys.split('\0').filter(|key| key.starts_with("filter.")) {
            self.overrides.push(config_parameter(key, ""));
        }
        Ok(())
    }

    async fn run(&self, arguments: &[&str]) -> Result<String, String> {
        let mut command = self.command();
        command.args(arguments);
        let output = run_helper(&mut command, Stdio::null(), TIMEOUT, OUTPUT_LIMIT)
            .await
            .map_err(|error| error.to_string())?;
        if !output.success {
            return Err(output.stderr);
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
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
            .envs(SAFE_ENVIRONMENT)
            .env("GIT_CONFIG_PARAMETERS", self.overrides.join(" "));
        command
    }
}

/// A setting as `GIT_CONFIG_PARAMETERS` spells it. That is where git itself puts `-c`, which is not
/// used here since it cannot spell a key that holds `=`.
fn config_parameter(key: &str, value: &str) -> String {
    let quoted = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
    if key.contains('=') {
        format!("{}={}", quoted(key), quoted(value))
    } else {
        quoted(&format!("{key}={value}"))
    }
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
