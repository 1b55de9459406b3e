//! Running the server as the owner's own service, which starts at sign-in and again after a crash.
//!
//! Each manager is a file and some commands, so all three are compiled, and their files tested, everywhere.

mod launchd;
mod supervisor;
mod systemd;
mod task;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

pub use self::supervisor::supervise;
use crate::config::{Home, owner_environment, store};
use crate::process;

/// These say where programs and Longarm's folders are, and a service would not inherit them.
const CARRIED: [&str; 6] = [
    "PATH",
    "SHELL",
    "LANG",
    "LONGARM_HOME",
    "XDG_CONFIG_HOME",
    "XDG_STATE_HOME",
];
const ARGUMENTS: [&str; 2] = ["serve", "--for-service"];

pub trait Manager {
    fn file(&self) -> PathBuf;
    fn definition(&self, launch: &ServiceProgram) -> Vec<u8>;
    /// Takes up the file, and starts the service.
    fn enable(&self) -> Result<()>;
    fn start(&self) -> Result<()>;
    fn disable(&self) -> Result<()>;
    /// How to have it run with nobody signed in.
    fn unattended(&self) -> &'static str;
}

pub struct ServiceProgram {
    program: String,
    variables: Vec<(&'static str, String)>,
}

pub struct Service {
    manager: Box<dyn Manager>,
    state: PathBuf,
}

impl Service {
    pub fn new(home: &Home) -> Self {
        let manager: Box<dyn Manager> = match std::env::consts::OS {
            "macos" => Box::new(launchd::Launchd),
            "windows" => Box::new(task::Task {
                state: home.state.clone(),
            }),
            _ => Box::new(systemd::Systemd),
        };
        Self {
            manager,
            state: home.state.clone(),
        }
    }

    /// For this state folder. The account has one service, which may serve another.
    pub fn is_installed(&self) -> bool {
        let on_disk = |file: &Path| std::fs::read(file).ok();
        on_disk(&self.copy()).is_some_and(|own| Some(own) == on_disk(&self.manager.file()))
    }

    /// Says what was done. If the manager refuses, things stay as they were.
    pub fn install(&self) -> Result<String> {
        let carried = |name: &'static str| match (
            name,
            std::env::var(name).ok().filter(|value| !value.is_empty())?,
        ) {
            ("LONGARM_HOME", _) => Some((name, self.state.display().to_string())),
            pair => Some(pair),
        };
        let program = process::own_program()?
            .to_str()
            .context("Longarm's own path is not valid Unicode; move it")?;
        let launch = ServiceProgram {
            program: program.to_owned(),
            variables: CARRIED.into_iter().filter_map(carried).collect(),
        };
        let (file, definition) = (self.manager.file(), self.manager.definition(&launch));
        let before = store::unless_missing(std::fs::read(&file))?;
        std::fs::create_dir_all(file.parent().unwrap_or(&file))
            .and_then(|()| store::replace(&file, &definition))
            .with_context(|| format!("cannot write {}", file.display()))?;
        if let Err(refusal) = self.manager.enable() {
            before.map_or_else(
                || std::fs::remove_file(&file),
                |before| store::replace(&file, &before),
            )?;
            return Err(refusal.context(
                "the service was not installed; `longarm restart` runs a server in the background",
            ));
        }
        store::replace(&self.copy(), &definition)?;
        Ok(format!(
            "Longarm now starts when you sign in, and after a crash ({}).\n{}",
            file.display(),
            self.manager.unattended()
        ))
    }

    pub fn start(&self) -> Result<()> {
        self.manager.start()
    }

    pub fn uninstall(&self) -> Result<&'static str> {
        if !self.copy().exists() {
            return Ok("No service is installed.");
        }
        // A manager that has already forgotten it, or is out of reach, finds no file at the next sign-in.
        drop(self.manager.disable());
        for file in [self.manager.file(), self.copy()] {
            store::unless_missing(std::fs::remove_file(&file))
                .with_context(|| format!("cannot delete {}", file.display()))?;
        }
        Ok("The service is removed.")
    }

    fn copy(&self) -> PathBuf {
        self.state.join("service.copy")
    }
}

fn run(program: &str, arguments: &[&str]) -> Result<String> {
    let output = Command::new(program)
        .args(arguments)
        .env_clear()
        .envs(owner_environment())
        .stdin(Stdio::null())
        .output();
    let output = output.with_context(|| format!("cannot run {program}"))?;
    ensure!(
        output.status.success(),
        "{program} said: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[cfg(windows)]
    #[test]
    fn the_task_names_its_account_by_identifier() {
        let launch = ServiceProgram {
            program: "longarm".to_owned(),
            variables: Vec::new(),
        };
        let task = task::Task {
            state: "state".into(),
        }
        .definition(&launch);
        assert_eq!(
            encoding_rs::UTF_8
                .decode(&task)
                .0
                .matches("<UserId>S-1-5-")
                .count(),
            2
        );
    }

    #[test]
    fn every_definition_carries_an_awkward_path_whole() {
        let folder = "/Zoë 李 & <Co> 100% $x";
        let launch = ServiceProgram {
            program: format!("{folder}/longarm"),
            variables: vec![("LONGARM_HOME", folder.to_owned())],
        };
        let unit = String::from_utf8(systemd::Systemd.definition(&launch)).unwrap();
        assert!(
            unit.contains("ExecStart=\"/Zoë 李 & <Co> 100%% $x/longarm\" serve"),
            "{unit}"
        );
        let (agent, task) = (
            launchd::Launchd.definition(&launch),
            task::Task {
                state: folder.into(),
            }
            .definition(&launch),
        );
        for xml in [agent, task] {
            let xml = encoding_rs::UTF_8.decode(&xml).0;
            assert_eq!(
                xml.matches("/Zoë 李 &amp; &lt;Co&gt; 100% $x").count(),
                2,
                "{xml}"
            );
        }
    }
}
