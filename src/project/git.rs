//! A repository's state, read without running anything that the repository configures.

use std::ffi::OsString;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;

use crate::gate::{Effect, Permit, Scope};
use crate::process::run_helper;
use crate::text;

const TIME_LIMIT: Duration = Duration::from_secs(5);
const SHOWN_CHANGES: usize = 25;
/// Settings by which a repository can name a program for `status` or `log` to run.
const DISARMED: [(&str, &str); 6] = [
    ("core.fsmonitor", "false"),
    ("core.hooksPath", "/dev/null"),
    ("core.quotePath", "false"),
    ("log.showSignature", "false"),
    ("status.submoduleSummary", "false"),
    ("color.ui", "false"),
];

/// Where git runs: under the sandbox too where there is one, in case its settings change between two runs.
pub struct Confined<'a> {
    pub scope: &'a Scope,
    pub folder: &'a Path,
    pub wrapper: Vec<OsString>,
}

pub async fn git_state(place: &Confined<'_>, permit: &Permit) -> String {
    if let Err(failure) = permit.require(&Effect::Enter(place.folder.to_owned())) {
        return format!("unknown ({})", failure.message);
    }
    if !place
        .folder
        .ancestors()
        .any(|folder| folder.join(".git").exists())
    {
        return "not a repository".to_owned();
    }
    describe(place)
        .await
        .unwrap_or_else(|cause| format!("unknown ({})", text::clip(&text::one_line(&cause), 300)))
}

async fn describe(place: &Confined<'_>) -> Result<String, String> {
    let mut settings: Vec<(String, &str)> =
        DISARMED.map(|(key, value)| (key.to_owned(), value)).into();
    // Filters have names of the repository's choosing, so they are looked up and emptied one by one.
    let keys = git(place, &settings, &["config", "--list", "--name-only", "-z"]).await?;
    if keys.len() as u64 >= text::MIB || keys.contains(char::REPLACEMENT_CHARACTER) {
        return Err(
            "its settings are too long or not UTF-8, so they cannot be made safe".to_owned(),
        );
    }
    settings.extend(
        keys.split('\0')
            .filter(|key| key.starts_with("filter."))
            .map(|key| (key.to_owned(), "")),
    );
    let (status, log) = tokio::join!(
        git(
            place,
            &settings,
            &[
                "status",
                "--short",
                "--branch",
                "--no-renames",
                "--ignore-submodules=all"
            ]
        ),
        git(place, &settings, &["log", "-5", "--format=%h %s"]),
    );
    let status = status?;
    let mut lines = status.lines();
    let branch = lines.next().unwrap_or_default().trim_start_matches("## ");
    let changed = lines.clone().count();
    let mut state = format!(
        "{branch}; {}",
        if changed == 0 {
            "clean".to_owned()
        } else {
            format!("{changed} changed")
        }
    );
    state.extend(
        lines
            .take(SHOWN_CHANGES)
            .map(|line| format!("\n{}", text::clip(line, 200))),
    );
    if changed > SHOWN_CHANGES {
        state += "\n[… git status shows the rest …]";
    }
    // A repository with no commit has no log.
    if let Ok(log) = log {
        state += "\nlatest commits:";
        state.extend(
            log.lines()
                .map(|line| format!("\n{}", text::clip(line, 100))),
        );
    }
    Ok(state)
}

async fn git(
    place: &Confined<'_>,
    settings: &[(String, &str)],
    arguments: &[&str],
) -> Result<String, String> {
    // A git in the project, which a relative PATH entry or an activated environment could offer, is not trusted.
    let is_outside = |program: &std::path::PathBuf| {
        !place
            .scope
            .folders
            .iter()
            .any(|folder| program.starts_with(folder))
    };
    let mut programs = which::which_all_global("git")
        .into_iter()
        .flatten()
        .filter(|program| program.is_absolute());
    let program = programs.find(is_outside).ok_or("git is not installed")?;
    let line: Vec<OsString> = place
        .wrapper
        .iter()
        .cloned()
        .chain([program.into()])
        .collect();
    let mut command = Command::new(&line[0]);
    command
        .args(&line[1..])
        .args(arguments)
        .current_dir(place.folder)
        .env_clear();
    command.envs(
        place
            .scope
            .policy
            .child_environment()
            .into_iter()
            .filter(|(name, _)| !name.to_string_lossy().starts_with("GIT_")),
    );
    // A partial clone would fetch what it lacks, through a transport that its settings name.
    command.envs([
        ("GIT_OPTIONAL_LOCKS", "0"),
        ("GIT_NO_LAZY_FETCH", "1"),
        ("GIT_ALLOW_PROTOCOL", "none"),
        ("LC_ALL", "C"),
    ]);
    // This is where git itself puts `-c`, which cannot spell a key that holds `=`.
    let quoted = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
    let parameter = |(key, value): &(String, &str)| {
        if key.contains('=') {
            format!("{}={}", quoted(key), quoted(value))
        } else {
            quoted(&format!("{key}={value}"))
        }
    };
    command.env(
        "GIT_CONFIG_PARAMETERS",
        settings.iter().map(parameter).collect::<Vec<_>>().join(" "),
    );
    let output = run_helper(&mut command, Stdio::null(), TIME_LIMIT, text::MIB)
        .await
        .map_err(|error| error.to_string())?;
    if output.success {
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    } else {
        Err(output.stderr)
    }
}
