//! A launchd agent.

use std::path::PathBuf;

use anyhow::Result;
use maud::{PreEscaped, html};

use super::{ARGUMENTS, Launch, Manager, run};
use crate::config::user_home;

const LABEL: &str = "local.longarm";

pub struct Launchd;

impl Manager for Launchd {
    fn file(&self) -> PathBuf {
        user_home().join(format!("Library/LaunchAgents/{LABEL}.plist"))
    }

    fn definition(&self, Launch { program, variables }: &Launch) -> Vec<u8> {
        let (yes, no) = (PreEscaped("<true/>"), PreEscaped("<false/>"));
        let plist = html! {
            (PreEscaped(r#"<?xml version="1.0" encoding="UTF-8"?>"#))
            plist version="1.0" {
                dict {
                    key { "Label" } string { (LABEL) }
                    key { "ProgramArguments" } array { string { (program) } @for word in ARGUMENTS { string { (word) } } }
                    key { "EnvironmentVariables" } dict { @for (name, value) in variables { key { (name) } string { (value) } } }
                    key { "RunAtLoad" } (yes)
                    key { "KeepAlive" } dict { key { "SuccessfulExit" } (no) }
                    // Otherwise macOS throttles the builds that it runs.
                    key { "ProcessType" } string { "Interactive" }
                }
            }
        };
        plist.into_string().into_bytes()
    }

    fn enable(&self) -> Result<()> {
        // It fails if none was loaded.
        drop(self.disable());
        run("launchctl", &["bootstrap", &domain()?, &self.file().to_string_lossy()]).map(drop)
    }

    fn start(&self) -> Result<()> {
        run("launchctl", &["kickstart", &format!("{}/{LABEL}", domain()?)]).map(drop)
    }

    fn disable(&self) -> Result<()> {
        run("launchctl", &["bootout", &format!("{}/{LABEL}", domain()?)]).map(drop)
    }

    fn unattended(&self) -> &'static str {
        "To have it start at boot, turn on automatic login in System Settings > Users & Groups."
    }
}

fn domain() -> Result<String> {
    Ok(format!("gui/{}", run("id", &["-u"])?))
}
