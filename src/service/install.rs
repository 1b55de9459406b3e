//! Installing and removing the service, with whichever manager this system has.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};

use super::launchd::Launchd;
use super::manager::{Manager, ServiceProgram};
use super::systemd::Systemd;
use super::task_scheduler::TaskScheduler;
use crate::config::{Home, decode_text, expand_tilde, store, user_home};
use crate::process;

/// These say where programs and Longarm's folders are, and a service would not inherit them.
const PASSED_VARIABLES: [&str; 6] = [
    "PATH",
    "SHELL",
    "LANG",
    "LONGARM_HOME",
    "XDG_CONFIG_HOME",
    "XDG_STATE_HOME",
];
const SERVES_ANOTHER_HOME: &str = "The service stays, since it serves another LONGARM_HOME. To \
    remove it, run `longarm service uninstall` with that one.";

/// The service for one state folder, whether or not it is installed.
pub struct Service {
    manager: Box<dyn Manager>,
    state: PathBuf,
}

impl Service {
    pub fn new(home: &Home) -> Self {
        let manager: Box<dyn Manager> = match std::env::consts::OS {
            "macos" => Box::new(Launchd),
            "windows" => Box::new(TaskScheduler::new(&home.state)),
            _ => Box::new(Systemd),
        };
        Self {
            manager,
            state: home.state.clone(),
        }
    }

    /// The account has one service, which may serve another state folder. It serves this one if its
    /// definition matches the copy that is kept here.
    pub fn is_installed(&self) -> bool {
        match (fs::read(self.copy_file()), fs::read(self.manager.file())) {
            (Ok(copy), Ok(definition)) => copy == definition,
            _ => false,
        }
    }

    /// Says what was done. If the manager refuses, things stay as they were.
    pub fn install(&self) -> Result<String> {
        let file = self.manager.file();
        let definition = self.manager.definition(&self.program()?);
        let previous = store::unless_missing(fs::read(&file))?;
        write_with_folder(&file, &definition)
            .with_context(|| format!("cannot write {}", file.display()))?;
        if let Err(refusal) = self.manager.enable() {
            match previous {
                Some(previous) => store::replace(&file, &previous)?,
                None => fs::remove_file(&file)?,
            }
            return Err(refusal.context(
                "the service was not installed; `longarm restart` runs a server in the background",
            ));
        }
        store::replace(&self.copy_file(), &definition)?;
        Ok(format!(
            "Longarm now starts when you sign in, and after a crash ({}).\n{}",
            file.display(),
            self.manager.how_to_start_at_boot()
        ))
    }

    pub fn start(&self) -> Result<()> {
        self.manager.start()
    }

    /// Says what was done.
    pub fn uninstall(&self) -> Result<&'static str> {
        let installed = self.manager.installed();
        match installed.context("cannot read the service's definition")? {
            Some(definition) if !self.is_served_by(&definition) => {
                return Ok(SERVES_ANOTHER_HOME);
            }
            None if !self.copy_file().exists() => return Ok("No service is installed."),
            _ => {}
        }
        // A manager that has forgotten it, or cannot be reached, finds no file at the next sign-in.
        let _ = self.manager.disable();
        for file in [self.manager.file(), self.copy_file()] {
            store::unless_missing(fs::remove_file(&file))
                .with_context(|| format!("cannot delete {}", file.display()))?;
        }
        Ok("The service is removed.")
    }

    /// Whether `definition` leads its server to this state folder.
    fn is_served_by(&self, definition: &[u8]) -> bool {
        let named = self.named_state(definition);
        let usual = user_home().join(".local/state/longarm");
        let state = named.as_ref().unwrap_or(&usual);
        let real = dunce::canonicalize(state).unwrap_or_else(|_| state.clone());
        // With no variable, the system's own place or a note may have led here at the installation.
        let was_unnamed = |copy: Vec<u8>| self.named_state(&copy).is_none();
        real == self.state || (named.is_none() && fs::read(self.copy_file()).is_ok_and(was_unnamed))
    }

    /// The state folder that the variables of `definition` name, if they name one.
    fn named_state(&self, definition: &[u8]) -> Option<PathBuf> {
        let text = decode_text(definition);
        let folder = |name: &str| {
            let value = self.manager.variable(&text, name)?;
            (!value.is_empty()).then(|| expand_tilde(Path::new(&value)))
        };
        let state_home = || folder("XDG_STATE_HOME").filter(|base| base.is_absolute());
        folder("LONGARM_HOME").or_else(|| Some(state_home()?.join("longarm")))
    }

    fn copy_file(&self) -> PathBuf {
        self.state.join("service.copy")
    }

    fn program(&self) -> Result<ServiceProgram> {
        let program = process::lasting_program()?;
        let path = program
            .to_str()
            .context("Longarm's own path is not valid Unicode; move it")?;
        let variables = PASSED_VARIABLES
            .into_iter()
            .filter_map(|name| Some((name, self.value_to_pass(name)?)))
            .collect();
        Ok(ServiceProgram {
            path: path.to_owned(),
            variables,
        })
    }

    fn value_to_pass(&self, variable: &str) -> Option<String> {
        let value = std::env::var(variable).ok()?;
        if value.is_empty() {
            return None;
        }
        // It may be relative, and a service starts in another folder.
        if variable == "LONGARM_HOME" {
            return Some(self.state.display().to_string());
        }
        Some(value)
    }
}

fn write_with_folder(file: &Path, content: &[u8]) -> io::Result<()> {
    if let Some(folder) = file.parent() {
        fs::create_dir_all(folder)?;
    }
    store::replace(file, content)
}

#[cfg(test)]
mod tests {
    use super::*;

    const AWKWARD_FOLDER: &str = "/Zoë 李 & <Co> 100% $x";
    const AWKWARD_FOLDER_IN_XML: &str = "/Zoë 李 &amp; &lt;Co&gt; 100% $x";

    fn awkward_definition(manager: &dyn Manager) -> String {
        let program = ServiceProgram {
            path: format!("{AWKWARD_FOLDER}/longarm"),
            variables: vec![("LONGARM_HOME", AWKWARD_FOLDER.to_owned())],
        };
        let bytes = manager.definition(&program);
        // This follows the byte order mark of a task's UTF-16.
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        text.into_owned()
    }

    #[test]
    fn a_unit_carries_an_awkward_path_whole() {
        let unit = awkward_definition(&Systemd);
        let command = "ExecStart=\"/Zoë 李 & <Co> 100%% $x/longarm\" serve";
        assert!(unit.contains(command), "{unit}");
    }

    #[test]
    fn an_agent_carries_an_awkward_path_whole() {
        let plist = awkward_definition(&Launchd);
        assert_eq!(plist.matches(AWKWARD_FOLDER_IN_XML).count(), 2, "{plist}");
    }

    #[test]
    fn a_task_carries_an_awkward_path_whole() {
        let task = awkward_definition(&TaskScheduler::new(Path::new(AWKWARD_FOLDER)));
        assert_eq!(task.matches(AWKWARD_FOLDER_IN_XML).count(), 2, "{task}");
    }

    #[test]
    fn each_definition_gives_its_home_back() {
        let task = TaskScheduler::new(Path::new("state"));
        let managers: [&dyn Manager; 3] = [&Systemd, &Launchd, &task];
        for manager in managers {
            let home = manager.variable(&awkward_definition(manager), "LONGARM_HOME");
            assert_eq!(home.as_deref(), Some(AWKWARD_FOLDER));
        }
    }

    #[test]
    fn a_unit_serves_the_home_that_it_names_however_it_was_edited() {
        let service = Service {
            manager: Box::new(Systemd),
            state: PathBuf::from("/no/such home"),
        };
        for (unit, is_served) in [
            (
                "Nice=5\r\nEnvironment = A=1 'LONGARM_HOME=/no/such home/'\r\n",
                true,
            ),
            ("Environment=A=1 \\\n  LONGARM_HOME=\"/no/such home\"", true),
            ("Environment=\"LONGARM_HOME=/no/such home2\"", false),
            ("#Environment=\"LONGARM_HOME=/no/such home\"", false),
        ] {
            assert_eq!(service.is_served_by(unit.as_bytes()), is_served, "{unit}");
        }
    }

    #[cfg(windows)]
    #[test]
    fn a_task_names_its_account_by_identifier() {
        let task = awkward_definition(&TaskScheduler::new(Path::new("state")));
        assert_eq!(task.matches("<UserId>S-1-5-").count(), 2, "{task}");
    }
}
