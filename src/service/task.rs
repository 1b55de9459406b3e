//! A Windows logon task. The scheduler does not restart a program that crashes, so it runs a supervisor.

use std::path::PathBuf;

use anyhow::Result;
use maud::{PreEscaped, html};

use super::{Manager, ServiceProgram, run};

pub struct Task {
    pub state: PathBuf,
}

impl Manager for Task {
    fn file(&self) -> PathBuf {
        self.state.join("service.xml")
    }

    /// A task gets the account's own variables.
    fn definition(&self, ServiceProgram { program, variables }: &ServiceProgram) -> Vec<u8> {
        let account = account();
        let home = variables
            .iter()
            .find(|(name, _)| *name == "LONGARM_HOME")
            .map(|(_, home)| format!(" \"{home}\""));
        let task = html! {
            (PreEscaped("\u{feff}<?xml version=\"1.0\" encoding=\"UTF-16\"?>"))
            Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task" {
                Triggers { LogonTrigger { UserId { (account) } } }
                Principals { Principal id="Owner" { UserId { (account) } LogonType { "InteractiveToken" } } }
                Settings {
                    MultipleInstancesPolicy { "IgnoreNew" }
                    DisallowStartIfOnBatteries { "false" }
                    StopIfGoingOnBatteries { "false" }
                    // The defaults end it after three days, and run it below normal priority.
                    ExecutionTimeLimit { "PT0S" }
                    Priority { "5" }
                }
                Actions Context="Owner" {
                    Exec { Command { "\"" (program) "\"" } Arguments { "supervise" (home.unwrap_or_default()) } }
                }
            }
        };
        task.into_string()
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect()
    }

    fn enable(&self) -> Result<()> {
        run(
            "schtasks",
            &[
                "/Create",
                "/F",
                "/TN",
                &name(),
                "/XML",
                &self.file().to_string_lossy(),
            ],
        )?;
        self.start()
    }

    fn start(&self) -> Result<()> {
        self.end_supervisor();
        run("schtasks", &["/Run", "/TN", &name()]).map(drop)
    }

    fn disable(&self) -> Result<()> {
        self.end_supervisor();
        run("schtasks", &["/Delete", "/F", "/TN", &name()]).map(drop)
    }

    fn unattended(&self) -> &'static str {
        "To have it start at boot, have Windows sign in by itself, as Sysinternals Autologon does."
    }
}

impl Task {
    /// It fails if none runs.
    fn end_supervisor(&self) {
        drop(run("schtasks", &["/End", "/TN", &name()]));
    }
}

/// Its security identifier. Over ssh `USERDOMAIN` can be WORKGROUP, which the scheduler refuses.
fn account() -> String {
    #[cfg(windows)]
    if let Ok(identifier) = crate::config::own_account() {
        return identifier;
    }
    variable("USERNAME")
}

/// All accounts' tasks share one list.
fn name() -> String {
    format!("Longarm for {}", variable("USERNAME"))
}

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_default()
}
