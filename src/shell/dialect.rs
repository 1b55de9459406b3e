//! How each shell is started, and the lines that make it run a command.

use std::ffi::OsString;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use etcetera::BaseStrategy;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};

use super::JobId;
use crate::failure::{Result, fail, failure};

#[derive(Clone, Debug)]
pub struct Program {
    pub path: PathBuf,
    dialect: Dialect,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Dialect {
    Bash,
    Zsh,
    PowerShell,
}

impl Program {
    /// The shell that the owner chose. Else PowerShell on Windows; elsewhere their own, if it is bash or zsh; else bash.
    pub fn find(chosen: Option<&Path>) -> Result<Self> {
        let is_usual = |own: &PathBuf| {
            matches!(dialect_of(own), Some(Dialect::Bash | Dialect::Zsh)) && own.is_file()
        };
        let (own, usual, kinds) = match cfg!(windows) {
            true => (which::which("pwsh").ok(), "powershell", "PowerShell"),
            false => (
                std::env::var_os("SHELL")
                    .map(PathBuf::from)
                    .filter(is_usual),
                "bash",
                "bash, zsh or PowerShell",
            ),
        };
        let wanted = chosen
            .map(Path::to_owned)
            .or(own)
            .unwrap_or_else(|| usual.into());
        let remedy = format!("The owner can name {kinds} with --shell.");
        let path = which::which(&wanted).map_err(|_| {
            failure!(
                Unavailable,
                "the shell {} is missing or cannot be run. {remedy}",
                wanted.display()
            )
        })?;
        match dialect_of(&path).filter(|dialect| cfg!(unix) || *dialect == Dialect::PowerShell) {
            Some(dialect) => Ok(Self { path, dialect }),
            None => fail!(Unavailable, "{} is not {kinds}. {remedy}", path.display()),
        }
    }

    /// For its start-up files and all.
    pub fn startup_limit(&self) -> Duration {
        Duration::from_secs(if self.dialect == Dialect::PowerShell {
            20
        } else {
            6
        })
    }

    /// Whether the shell itself asks where the cursor is, even between commands, and waits for the answer.
    pub fn asks_the_terminal(&self) -> bool {
        self.dialect == Dialect::PowerShell
    }

    /// What the shell makes on its first run, and could not make from inside a sandbox.
    pub fn own_folders(&self) -> Vec<PathBuf> {
        let Ok(base) = etcetera::base_strategy::Xdg::new() else {
            return Vec::new();
        };
        let folders = [
            base.cache_dir().join("powershell"),
            base.config_dir().join("powershell"),
            base.data_dir().join("powershell/Modules"),
        ];
        if self.dialect == Dialect::PowerShell {
            folders.into()
        } else {
            Vec::new()
        }
    }

    /// The start-up file's name in the scratch folder, and its text.
    pub fn startup_file(&self) -> (&'static str, &'static str) {
        match self.dialect {
            Dialect::Bash => (
                "bashrc",
                concat!(include_str!("init/common.sh"), include_str!("init/bash.sh")),
            ),
            Dialect::Zsh => (
                ".zshenv",
                concat!(include_str!("init/common.sh"), include_str!("init/zsh.zsh")),
            ),
            Dialect::PowerShell => ("init.ps1", include_str!("init/powershell.ps1")),
        }
    }

    pub fn command_line(&self, scratch: &Path) -> Vec<OsString> {
        let program = self.path.clone().into();
        match self.dialect {
            Dialect::Bash => {
                vec![
                    program,
                    "--noediting".into(),
                    "--rcfile".into(),
                    scratch.join("bashrc").into(),
                    "-i".into(),
                ]
            }
            Dialect::Zsh => vec![program, "-i".into()],
            Dialect::PowerShell => {
                // PowerShell has no job control. Under bash's it leads the terminal, and Ctrl-C spares the sandbox above.
                let leader = [
                    "bash",
                    "--norc",
                    "--noediting",
                    "-ic",
                    "\"$@\"; exit $? 2>/dev/null",
                    "bash",
                ];
                let read = ". ([scriptblock]::Create([IO.File]::ReadAllText($env:LONGARM_SCRATCH + '/init.ps1')))";
                let arguments =
                    ["-NoLogo", "-NoProfile", "-NoExit", "-Command", read].map(OsString::from);
                leader
                    .map(OsString::from)
                    .into_iter()
                    .filter(|_| cfg!(unix))
                    .chain([program])
                    .chain(arguments)
                    .collect()
            }
        }
    }

    /// The variables that lead the shell to its start-up file. `owners` is the owner's `ZDOTDIR`.
    pub fn variables(
        &self,
        scratch: &Path,
        owners: Option<&OsString>,
    ) -> Vec<(&'static str, OsString)> {
        match self.dialect {
            Dialect::Bash => vec![("BASH_SILENCE_DEPRECATION_WARNING", "1".into())],
            Dialect::Zsh => vec![
                ("ZDOTDIR", scratch.into()),
                ("LONGARM_ZDOTDIR", owners.cloned().unwrap_or_default()),
            ],
            Dialect::PowerShell => vec![("POWERSHELL_UPDATECHECK", "Off".into())],
        }
    }

    /// Runs the command file at top level, on the terminal, after moving to `folder`.
    pub fn run_order(&self, job: JobId, folder: Option<&Path>) -> String {
        let folder = folder.map_or(&[][..], |folder| folder.as_os_str().as_encoded_bytes());
        let run = match self.dialect {
            Dialect::Bash => r#"\builtin . "$__longarm_dir/command""#,
            // Sourcing would let a killed job take zsh with it.
            Dialect::Zsh => r#"\builtin eval -- "$__longarm_command""#,
            Dialect::PowerShell => {
                return format!("{job} {}\n", percent_encode(folder, NON_ALPHANUMERIC));
            }
        };
        let (folder, terminal) = (quote(folder), r#"0<>"$__longarm_tty" 1>&0 2>&0"#);
        format!(
            " __longarm_begin {job} {folder} && {run} {terminal}; __longarm_end $? {job}\n{}",
            self.end_order(job)
        )
    }

    /// Reports the end of a job. On a line of its own it survives an interrupt, whatever became of the prompt hooks.
    pub fn end_order(&self, job: JobId) -> String {
        match self.dialect {
            // zsh restores its options when a function returns, so they are reset out here.
            Dialect::Bash | Dialect::Zsh => {
                format!(
                    " __longarm_end $? {job}; \\builtin set +euvx +o pipefail; __longarm_mark idle\n"
                )
            }
            // Its host always comes back for the next command.
            Dialect::PowerShell => String::new(),
        }
    }
}

fn dialect_of(path: &Path) -> Option<Dialect> {
    match path.file_name()?.to_str()?.to_lowercase() {
        name if name.contains("bash") => Some(Dialect::Bash),
        name if name.contains("zsh") => Some(Dialect::Zsh),
        name if name.contains("pwsh") || name.contains("powershell") => Some(Dialect::PowerShell),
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
