//! A launchd agent.

use std::path::PathBuf;

use anyhow::Result;
use maud::{PreEscaped, html};

use super::{ARGUMENTS, Manager, ServiceProgram, run};
use crate::config::user_home;

const LABEL: &str = "local.longarm";

pub struct Launchd;

impl Manager for Launchd {
    fn file(&self) -> PathBuf {
        user_home().join(format!("Library/LaunchAgents/{LABEL}.plist"))
    }

    fn definition(&self, ServiceProgram { program, variables }: &ServiceProgram) -> Vec<u8> {
        let (yes, no) = (PreEscaped("<true/>"), PreEscaped("<false/>"));
        let plist = html! {
            (PreEscaped(r#"<?xml version="1.0" encoding="UTF-8"?>"#))
            plist version="1.0" {
                dict {
                    key { "Label" } string { (LABEL) }
                    key { "ProgramArguments" } array { string { (program) } @for word in ARGUMENTS { string { (word) } } }
                    key { "EnvironmentVariables" } dict { @for (name, value) in variables { key { (name) } string { (value) } } }
                    // With nobody at the screen, there is only the background session.
                    key { "LimitLoadToSessionType" } array { string { "Aqua" } string { "Background" } }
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
        let [screen, background] = domains()?;
        let domain = if exists(&screen) { screen } else { background };
        run(
            "launchctl",
            &["bootstrap", &domain, &self.file().to_string_lossy()],
        )
        .map(drop)
    }

    fn start(&self) -> Result<()> {
        match domains()?
            .iter()
            .find(|domain| exists(&format!("{domain}/{LABEL}")))
        {
            Some(domain) => {
                run("launchctl", &["kickstart", &format!("{domain}/{LABEL}")]).map(drop)
            }
            None => self.enable(),
        }
    }

    fn disable(&self) -> Result<()> {
        let [screen, background] =
            domains()?.map(|domain| run("launchctl", &["bootout", &format!("{domain}/{LABEL}")]));
        screen.or(background).map(drop)
    }

    fn unattended(&self) -> &'static str {
        "To have it start at boot, turn on automatic login in System Settings > Users & Groups."
    }
}

/// The first has the screen, and exists only while the owner is signed in there.
fn domains() -> Result<[String; 2]> {
    let account = run("id", &["-u"])?;
    Ok([format!("gui/{account}"), format!("user/{account}")])
}

fn exists(target: &str) -> bool {
    run("launchctl", &["print", target]).is_ok()
}
