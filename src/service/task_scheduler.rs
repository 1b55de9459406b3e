//! The service as a logon task, on Windows.
//!
//! The Task Scheduler does not restart a program that crashes, so the task runs a supervisor.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Result;
use maud::{PreEscaped, html};

use super::manager::{Manager, ServiceProgram, run, xml_text};

/// Windows's Task Scheduler.
pub struct TaskScheduler {
    /// The scheduler takes a task's definition from any file, so it is kept in the state folder.
    file: PathBuf,
}

impl TaskScheduler {
    pub fn new(state: &Path) -> Self {
        Self {
            file: state.join("service.xml"),
        }
    }
}

impl Manager for TaskScheduler {
    fn file(&self) -> PathBuf {
        self.file.clone()
    }

    /// A task gets the account's variables and can set none, so `LONGARM_HOME` is an argument.
    fn definition(&self, program: &ServiceProgram) -> Vec<u8> {
        let account = account_id();
        let home = program
            .variables
            .iter()
            .find(|(name, _)| *name == "LONGARM_HOME");
        let arguments = match home {
            Some((_, home)) => format!("supervise \"{home}\""),
            None => "supervise".to_owned(),
        };
        let task = html! {
            (PreEscaped("\u{feff}<?xml version=\"1.0\" encoding=\"UTF-16\"?>"))
            Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task" {
                Triggers { LogonTrigger { UserId { (account) } } }
                Principals {
                    Principal id="Owner" {
                        UserId { (account) }
                        LogonType { "InteractiveToken" }
                    }
                }
                Settings {
                    MultipleInstancesPolicy { "IgnoreNew" }
                    DisallowStartIfOnBatteries { "false" }
                    StopIfGoingOnBatteries { "false" }
                    // The defaults end it after three days, and run it below normal priority.
                    ExecutionTimeLimit { "PT0S" }
                    Priority { "5" }
                }
                Actions Context="Owner" {
                    Exec {
                        Command { "\"" (program.path) "\"" }
                        Arguments { (arguments) }
                    }
                }
            }
        };
        let xml = task.into_string();
        xml.encode_utf16().flat_map(u16::to_le_bytes).collect()
    }

    /// The scheduler's own copy, since `schtasks` prints only what its code page can hold.
    fn installed(&self) -> io::Result<Option<Vec<u8>>> {
        let windows = PathBuf::from(std::env::var_os("SystemRoot").unwrap_or_default());
        let file = windows.join("System32").join("Tasks").join(task_name());
        Ok(fs::read(file).ok())
    }

    fn variable(&self, definition: &str, name: &str) -> Option<String> {
        let arguments = xml_text(definition, "Arguments")?;
        let home = arguments.trim().strip_prefix("supervise ")?;
        (name == "LONGARM_HOME").then(|| home.trim().trim_matches('"').to_owned())
    }

    fn enable(&self) -> Result<()> {
        let file = self.file.to_string_lossy();
        schtasks(&["/Create", "/F", "/TN", &task_name(), "/XML", &file])?;
        self.start()
    }

    fn start(&self) -> Result<()> {
        end_supervisor();
        schtasks(&["/Run", "/TN", &task_name()])
    }

    fn disable(&self) -> Result<()> {
        end_supervisor();
        schtasks(&["/Delete", "/F", "/TN", &task_name()])
    }

    fn how_to_start_at_boot(&self) -> &'static str {
        "To have it start at boot, have Windows sign in by itself, as Sysinternals Autologon does."
    }
}

fn end_supervisor() {
    // It fails if none runs.
    let _ = schtasks(&["/End", "/TN", &task_name()]);
}

fn schtasks(arguments: &[&str]) -> Result<()> {
    run("schtasks", arguments)?;
    Ok(())
}

/// The security identifier. Over ssh `USERDOMAIN` can be WORKGROUP, which the scheduler refuses.
fn account_id() -> String {
    #[cfg(windows)]
    if let Ok(identifier) = crate::config::own_account() {
        return identifier;
    }
    user_name()
}

/// All accounts' tasks share one list.
fn task_name() -> String {
    format!("Longarm for {}", user_name())
}

fn user_name() -> String {
    std::env::var("USERNAME").unwrap_or_default()
}
