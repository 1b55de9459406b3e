//! How bash and zsh are started, and the lines that make them run a command.

use std::ffi::OsString;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use super::JobId;
use crate::failure::{Result, fail, failure};

#[derive(Clone, Debug)]
pub struct Program {
    pub path: PathBuf,
    dialect: Dialect,
}

#[derive(Clone, Copy, Debug)]
enum Dialect {
    Bash,
    Zsh,
}

impl Program {
    /// The shell that the owner chose; else their own, if it is bash or zsh; else bash.
    pub fn find(chosen: Option<&Path>) -> Result<Self> {
        let own =
            || std::env::var_os("SHELL").map(PathBuf::from).filter(|own| dialect_of(own).is_some() && own.is_file());
        let wanted = chosen.map(Path::to_owned).or_else(own).unwrap_or_else(|| "bash".into());
        let remedy = "The owner can name bash or zsh with --shell.";
        let path = which::which(&wanted).map_err(|_| {
            failure!(Unavailable, "the shell {} is missing or cannot be run. {remedy}", wanted.display())
        })?;
        match dialect_of(&path) {
            Some(dialect) => Ok(Self { path, dialect }),
            None => fail!(Unavailable, "{} is neither bash nor zsh. {remedy}", path.display()),
        }
    }

    /// The start-up file's name in the scratch folder, and its text.
    pub fn startup_file(&self) -> (&'static str, &'static str) {
        match self.dialect {
            Dialect::Bash => ("bashrc", concat!(include_str!("init/common.sh"), include_str!("init/bash.sh"))),
            Dialect::Zsh => (".zshenv", concat!(include_str!("init/common.sh"), include_str!("init/zsh.zsh"))),
        }
    }

    pub fn command_line(&self, scratch: &Path) -> Vec<OsString> {
        let program = self.path.clone().into();
        match self.dialect {
            Dialect::Bash => {
                vec![program, "--noediting".into(), "--rcfile".into(), scratch.join("bashrc").into(), "-i".into()]
            }
            Dialect::Zsh => vec![program, "-i".into()],
        }
    }

    /// The variables that lead the shell to its start-up file. `owners` is the owner's `ZDOTDIR`.
    pub fn variables(&self, scratch: &Path, owners: Option<&OsString>) -> Vec<(&'static str, OsString)> {
        match self.dialect {
            Dialect::Bash => vec![("BASH_SILENCE_DEPRECATION_WARNING", "1".into())],
            Dialect::Zsh => vec![("ZDOTDIR", scratch.into()), ("LONGARM_ZDOTDIR", owners.cloned().unwrap_or_default())],
        }
    }

    /// Runs the command file at top level, on the terminal, after moving to `folder`.
    pub fn run_order(&self, job: JobId, folder: Option<&Path>) -> String {
        let run = match self.dialect {
            Dialect::Bash => r#"\builtin . "$__longarm_dir/command""#,
            // Sourcing would let a killed job take zsh with it.
            Dialect::Zsh => r#"\builtin eval -- "$__longarm_command""#,
        };
        let folder = quote(folder.map_or(&[], |folder| folder.as_os_str().as_encoded_bytes()));
        let terminal = r#"0<>"$__longarm_tty" 1>&0 2>&0"#;
        format!(" __longarm_begin {job} {folder} && {run} {terminal}; __longarm_end $? {job}\n{}", Self::end_order(job))
    }

    /// Reports the end of a job. On a line of its own it survives an interrupt, whatever became of the prompt hooks.
    pub fn end_order(job: JobId) -> String {
        // zsh restores its options when a function returns, so they are reset out here.
        format!(" __longarm_end $? {job}; \\builtin set +euvx +o pipefail; __longarm_mark idle\n")
    }
}

fn dialect_of(path: &Path) -> Option<Dialect> {
    match path.file_name()?.to_str()? {
        name if name.contains("bash") => Some(Dialect::Bash),
        name if name.contains("zsh") => Some(Dialect::Zsh),
        _ => None,
    }
}

/// Any bytes as one word, in a form that no locale or option reads differently.
fn quote(bytes: &[u8]) -> String {
    let escaped = bytes.iter().fold(String::new(), |mut word, byte| {
        // Writing to a string cannot fail.
        let _ = write!(word, "\\x{byte:02x}");
        word
    });
    format!("$'{escaped}'")
}
