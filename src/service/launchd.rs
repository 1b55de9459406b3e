//! The service as a launchd agent, on macOS.

use std::path::PathBuf;

use anyhow::Result;
use maud::{PreEscaped, html};

use super::manager::{Manager, SERVE_ARGUMENTS, ServiceProgram, run, xml_text};
use crate::config::user_home;

const LABEL: &str = "local.longarm";

/// macOS's service manager.
pub struct Launchd;

/// The two launchd domains that the owner's agent can be loaded into.
struct Domains {
    /// Has the screen, and exists only while the owner is signed in there.
    gui: String,
    background: String,
}

impl Manager for Launchd {
    fn file(&self) -> PathBuf {
        user_home().join(format!("Library/LaunchAgents/{LABEL}.plist"))
    }

    fn definition(&self, program: &ServiceProgram) -> Vec<u8> {
        let plist = html! {
            (PreEscaped(r#"<?xml version="1.0" encoding="UTF-8"?>"#))
            plist version="1.0" {
                dict {
                    key { "Label" }
                    string { (LABEL) }

                    key { "ProgramArguments" }
                    array {
                        string { (program.path) }
                        @for argument in SERVE_ARGUMENTS { string { (argument) } }
                    }

                    key { "EnvironmentVariables" }
                    dict {
                        @for (name, value) in &program.variables {
                            key { (name) }
                            string { (value) }
                        }
                    }

                    // With nobody at the screen, there is only the background session.
                    key { "LimitLoadToSessionType" }
                    array { string { "Aqua" } string { "Background" } }

                    key { "RunAtLoad" }
                    (PreEscaped("<true/>"))

                    key { "KeepAlive" }
                    dict { key { "SuccessfulExit" } (PreEscaped("<false/>")) }

                    // Otherwise macOS throttles the builds that it runs.
                    key { "ProcessType" }
                    string { "Interactive" }
                }
            }
        };
        plist.into_string().into_bytes()
    }

    fn variable(&self, definition: &str, name: &str) -> Option<String> {
        let (_, rest) = definition.split_once(&format!("<key>{name}</key>"))?;
        xml_text(rest, "string")
    }

    fn enable(&self) -> Result<()> {
        // It fails if no agent was loaded.
        let _ = self.disable();
        let Domains { gui, background } = Domains::of_owner()?;
        let domain = if exists(&gui) { gui } else { background };
        launchctl(&["bootstrap", &domain, &self.file().to_string_lossy()])
    }

    fn start(&self) -> Result<()> {
        let Domains { gui, background } = Domains::of_owner()?;
        for agent in [agent_in(&gui), agent_in(&background)] {
            if exists(&agent) {
                return launchctl(&["kickstart", &agent]);
            }
        }
        self.enable()
    }

    fn disable(&self) -> Result<()> {
        let Domains { gui, background } = Domains::of_owner()?;
        let from_gui = launchctl(&["bootout", &agent_in(&gui)]);
        let from_background = launchctl(&["bootout", &agent_in(&background)]);
        from_gui.or(from_background)
    }

    fn how_to_start_at_boot(&self) -> &'static str {
        "To have it start at boot, turn on automatic login in System Settings > Users & Groups."
    }
}

impl Domains {
    fn of_owner() -> Result<Self> {
        let user_id = run("id", &["-u"])?;
        Ok(Self {
            gui: format!("gui/{user_id}"),
            background: format!("user/{user_id}"),
        })
    }
}

fn agent_in(domain: &str) -> String {
    format!("{domain}/{LABEL}")
}

/// `target` is a domain, or an agent in one.
fn exists(target: &str) -> bool {
    launchctl(&["print", target]).is_ok()
}

fn launchctl(arguments: &[&str]) -> Result<()> {
    run("launchctl", arguments)?;
    Ok(())
}
