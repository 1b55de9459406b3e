//! The service as a systemd user unit, on Linux.

use std::path::PathBuf;

use anyhow::Result;

use super::manager::{Manager, SERVE_ARGUMENTS, ServiceProgram, run};
use crate::config::user_home;

const UNIT: &str = "longarm.service";

/// The owner's own instance of systemd.
pub struct Systemd;

impl Manager for Systemd {
    fn file(&self) -> PathBuf {
        let config = std::env::var_os("XDG_CONFIG_HOME")
            .map(PathBuf::from)
            .filter(|folder| folder.is_absolute())
            .unwrap_or_else(|| user_home().join(".config"));
        config.join("systemd/user").join(UNIT)
    }

    /// With `KillMode=process` only the server is signalled, so programs launched for the owner
    /// stay. Each shell's keeper ends its own processes.
    fn definition(&self, program: &ServiceProgram) -> Vec<u8> {
        let path = quote(&program.path);
        let arguments = SERVE_ARGUMENTS.join(" ");
        let mut environment = String::new();
        for (name, value) in &program.variables {
            let assignment = quote(&format!("{name}={value}"));
            environment += &format!("Environment={assignment}\n");
        }
        let unit = format!(
            "[Unit]\n\
             Description=Longarm\n\
             StartLimitIntervalSec=0\n\
             \n\
             [Service]\n\
             ExecStart={path} {arguments}\n\
             {environment}\
             Restart=on-failure\n\
             RestartSec=3\n\
             KillMode=process\n\
             TimeoutStopSec=15\n\
             \n\
             [Install]\n\
             WantedBy=default.target\n"
        );
        unit.into_bytes()
    }

    /// The last assignment counts.
    fn variable(&self, definition: &str, name: &str) -> Option<String> {
        let mut value = None;
        for line in definition
            .replace("\r\n", "\n")
            .replace("\\\n", " ")
            .lines()
        {
            let setting = line.split_once('=');
            let Some((_, assignments)) = setting.filter(|(key, _)| key.trim() == "Environment")
            else {
                continue;
            };
            for assignment in words(assignments) {
                if let Some(given) = assignment.strip_prefix(&format!("{name}=")) {
                    value = Some(given.to_owned());
                }
            }
        }
        value
    }

    fn enable(&self) -> Result<()> {
        systemctl(&["--user", "daemon-reload"])?;
        systemctl(&["--user", "enable", UNIT])?;
        self.start()
    }

    fn start(&self) -> Result<()> {
        systemctl(&["--user", "restart", UNIT])
    }

    fn disable(&self) -> Result<()> {
        systemctl(&["--user", "disable", "--now", UNIT])
    }

    fn how_to_start_at_boot(&self) -> &'static str {
        "To have it start at boot and stay after you sign out, run `loginctl enable-linger`."
    }
}

fn systemctl(arguments: &[&str]) -> Result<()> {
    run("systemctl", arguments)?;
    Ok(())
}

/// `$` needs no escape: systemd expands it in neither a program's path nor an Environment line.
fn quote(text: &str) -> String {
    let escaped = text
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('\n', "\\n")
        .replace('%', "%%");
    format!("\"{escaped}\"")
}

/// The words of a setting, without their quotes. `%h` stands for the owner's home folder.
fn words(setting: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word = String::new();
    let mut open_quote = None;
    let mut characters = setting.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' | '%' => match (character, characters.next()) {
                ('\\', Some('n')) => word.push('\n'),
                ('%', Some('h')) => word.push_str(&user_home().to_string_lossy()),
                (_, escaped) => word.extend(escaped),
            },
            '"' | '\'' if open_quote.is_none() => open_quote = Some(character),
            _ if open_quote == Some(character) => open_quote = None,
            ' ' | '\t' if open_quote.is_none() => words.push(std::mem::take(&mut word)),
            _ => word.push(character),
        }
    }
    words.push(word);
    words
}
