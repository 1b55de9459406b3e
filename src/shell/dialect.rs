//! How each shell is started, and the lines that make it run a command.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use etcetera::BaseStrategy;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use regex::Regex;

use super::record::JobId;
use crate::failure::{Result, fail};
use crate::process::trusted_program;

/// The shells that can be used on this system, in words.
const SUPPORTED: &str = if cfg!(windows) {
    "PowerShell"
} else {
    "bash, zsh or PowerShell"
};
/// PowerShell has no job control. Under bash's it leads the terminal, and Ctrl-C spares the sandbox
/// above it.
const JOB_CONTROL_WRAPPER: [&str; 6] = [
    "bash",
    "--norc",
    "--noediting",
    "-ic",
    "\"$@\"; exit $? 2>/dev/null",
    "bash",
];
const POWERSHELL_ARGUMENTS: [&str; 5] = [
    "-NoLogo",
    "-NoProfile",
    "-NoExit",
    "-Command",
    ". ([scriptblock]::Create([IO.File]::ReadAllText($env:LONGARM_SCRATCH + '/init.ps1')))",
];

/// `set -u` in its spellings, and expansions such as `${name:?}`.
static REFUSES_UNSET: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\bset\s[-+\w \t]*(-[a-zA-Z]*u|nounset)|\$\{\w+:?\?").ok());

/// A shell program that is installed, and that Longarm knows how to drive.
#[derive(Clone, Debug)]
pub struct Program {
    pub path: PathBuf,
    pub(super) dialect: Dialect,
}

/// Longarm's own start-up script for a shell, which in turn reads the owner's start-up files.
pub struct InitScript {
    /// Its name in the scratch folder.
    pub file_name: &'static str,
    pub text: &'static str,
}

/// The language of a shell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    Bash,
    Zsh,
    PowerShell,
}

impl Program {
    /// The shell that the owner chose, or else the default one.
    pub fn find(chosen: Option<&Path>) -> Result<Self> {
        let wanted = chosen.map_or_else(default_shell, Path::to_owned);
        let remedy = format!("The owner can name {SUPPORTED} with --shell.");
        // One that commands could replace is taken only if there is no other, as when it is named.
        let Ok(path) = trusted_program(&wanted).or_else(|_| which::which(&wanted)) else {
            fail!(
                Unavailable,
                "the shell {} is missing or cannot be run. {remedy}",
                wanted.display()
            );
        };
        match dialect_of(&path) {
            Some(dialect) if cfg!(unix) || dialect == Dialect::PowerShell => {
                Ok(Self { path, dialect })
            }
            _ => fail!(
                Unavailable,
                "{} is not {SUPPORTED}. {remedy}",
                path.display()
            ),
        }
    }

    /// How long the shell may take to start, with its start-up files.
    pub fn startup_limit(&self) -> Duration {
        match self.dialect {
            Dialect::Bash | Dialect::Zsh => Duration::from_secs(6),
            Dialect::PowerShell => Duration::from_secs(20),
        }
    }

    /// Whether the shell itself asks where the cursor is, even between commands, and waits for the
    /// answer.
    pub fn queries_terminal(&self) -> bool {
        self.dialect == Dialect::PowerShell
    }

    /// Whether the shell prints messages of its own between commands.
    pub fn prints_between_commands(&self) -> bool {
        self.dialect == Dialect::PowerShell
    }

    /// What the shell makes on its first run, and could not make from inside a sandbox.
    pub fn own_folders(&self) -> Vec<PathBuf> {
        if self.dialect != Dialect::PowerShell {
            return Vec::new();
        }
        let Ok(base) = etcetera::base_strategy::Xdg::new() else {
            return Vec::new();
        };
        vec![
            base.cache_dir().join("powershell"),
            base.config_dir().join("powershell"),
            base.data_dir().join("powershell/Modules"),
        ]
    }

    pub fn init_script(&self) -> InitScript {
        match self.dialect {
            Dialect::Bash => InitScript {
                file_name: "bashrc",
                text: concat!(
                    include_str!("init/common.sh"),
                    include_str!("init/owner.sh"),
                    include_str!("init/traps.sh"),
                    include_str!("init/bash.sh")
                ),
            },
            Dialect::Zsh => InitScript {
                file_name: ".zshenv",
                text: concat!(
                    include_str!("init/common.sh"),
                    include_str!("init/owner.sh"),
                    include_str!("init/traps.sh"),
                    include_str!("init/zsh.zsh")
                ),
            },
            Dialect::PowerShell => InitScript {
                file_name: "init.ps1",
                text: include_str!("init/powershell.ps1"),
            },
        }
    }

    /// `scratch` is the scratch folder as the shell sees it.
    pub fn command_line(&self, scratch: &Path) -> Vec<OsString> {
        let program = OsString::from(&self.path);
        match self.dialect {
            Dialect::Bash => vec![
                program,
                "--noediting".into(),
                "--rcfile".into(),
                scratch.join(self.init_script().file_name).into(),
                "-i".into(),
            ],
            Dialect::Zsh => vec![program, "-i".into()],
            Dialect::PowerShell => {
                let mut command_line = Vec::new();
                if cfg!(unix) {
                    command_line.extend(JOB_CONTROL_WRAPPER.map(OsString::from));
                }
                command_line.push(program);
                command_line.extend(POWERSHELL_ARGUMENTS.map(OsString::from));
                command_line
            }
        }
    }

    /// Adds the variables that lead the shell to its init script, or keep it quiet.
    pub fn add_variables(&self, environment: &mut BTreeMap<OsString, OsString>, scratch: &Path) {
        match self.dialect {
            Dialect::Bash => {
                environment.insert("BASH_SILENCE_DEPRECATION_WARNING".into(), "1".into());
            }
            Dialect::Zsh => {
                // The init script puts the owner's value back.
                let owners = environment.insert("ZDOTDIR".into(), scratch.into());
                environment.insert("LONGARM_ZDOTDIR".into(), owners.unwrap_or_default());
            }
            Dialect::PowerShell => {
                environment.insert("POWERSHELL_UPDATECHECK".into(), "Off".into());
            }
        }
    }

    /// What the command file holds for the command `text`.
    pub fn script<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let refuses_unset = || REFUSES_UNSET.as_ref().is_some_and(|it| it.is_match(text));
        if self.dialect != Dialect::Bash || !text.contains('\n') || !refuses_unset() {
            return Cow::Borrowed(text);
        }
        // At an unset variable, an interactive bash drops only the line. It drops a group whole,
        // but also parses it whole, so an option that changes the syntax has to come before it.
        let options = if text.contains("-s extglob") {
            "\\builtin shopt -s extglob\n"
        } else {
            ""
        };
        Cow::Owned(format!("{options}{{ :; {text}\n\n}}"))
    }

    /// The input that moves to `folder` and runs the command file at top level, on the terminal.
    pub fn run_instruction(&self, job: JobId, folder: Option<&Path>) -> String {
        // To the shell, an empty folder means to stay where it is.
        let folder = folder
            .map_or(OsStr::new(""), Path::as_os_str)
            .as_encoded_bytes();
        let run = match self.dialect {
            Dialect::Bash => r#"\builtin . "$__longarm_dir/command""#,
            // Sourcing would let a killed job take zsh with it.
            Dialect::Zsh => r#"\builtin eval -- "$__longarm_command""#,
            Dialect::PowerShell => {
                return format!("{job} {}\n", percent_encode(folder, NON_ALPHANUMERIC));
            }
        };
        let folder = quote(folder);
        let on_terminal = r#"0<>"$__longarm_tty" 1>&0 2>&0"#;
        format!(
            " __longarm_begin {job} {folder} && {run} {on_terminal}; \
             __longarm_end $? {job} first\n{}",
            self.end_instruction(job)
        )
    }

    /// The input that reports the end of `job`. On a line of its own it survives an interrupt,
    /// whatever became of the prompt hooks. The first line may end in the command's trap for EXIT.
    pub fn end_instruction(&self, job: JobId) -> String {
        match self.dialect {
            // zsh restores its options when a function returns, so they are reset out here.
            Dialect::Bash | Dialect::Zsh => format!(
                " __longarm_end $? {job}\n __longarm_end $? {job}; \
                 \\builtin set +euvx +o pipefail\n"
            ),
            // Its host always comes back for the next command.
            Dialect::PowerShell => String::new(),
        }
    }

    /// The input that has the shell read pieces of state from its pipe, up to an empty one.
    pub fn receive_instruction(&self) -> &'static str {
        match self.dialect {
            // In a function, a declaration would make a local variable.
            Dialect::Bash | Dialect::Zsh => {
                " while __longarm_receive; do \\builtin eval -- \"$__longarm_text\"; done\n"
            }
            Dialect::PowerShell => "receive\n",
        }
    }

    /// The byte after each of those pieces.
    pub fn piece_terminator(&self) -> u8 {
        match self.dialect {
            Dialect::Bash | Dialect::Zsh => 0,
            Dialect::PowerShell => b'\n',
        }
    }

    /// The input that has the shell report its state as it would at its exit.
    pub fn hand_over_instruction(&self) -> &'static str {
        match self.dialect {
            Dialect::Bash | Dialect::Zsh => " __longarm_report last\n",
            Dialect::PowerShell => "hand-over\n",
        }
    }
}

/// PowerShell on Windows. Elsewhere the owner's own shell if it is bash or zsh, and otherwise bash.
fn default_shell() -> PathBuf {
    if cfg!(windows) {
        return which::which("pwsh").unwrap_or_else(|_| "powershell".into());
    }
    if let Some(own) = std::env::var_os("SHELL").map(PathBuf::from)
        && matches!(dialect_of(&own), Some(Dialect::Bash | Dialect::Zsh))
        && own.is_file()
    {
        return own;
    }
    "bash".into()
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
pub fn quote(bytes: &[u8]) -> String {
    let mut escaped = String::new();
    for byte in bytes {
        // Writing to a string cannot fail.
        let _ = write!(escaped, "\\x{byte:02x}");
    }
    format!("$'{escaped}'")
}
