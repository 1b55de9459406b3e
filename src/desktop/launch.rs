//! Starting programs on the desktop. They are the owner's from then on, and outlive the server.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;
use tokio::time::Instant;
use url::Url;

use super::window::{Window, WindowAction};
use super::{Desktop, GRACE, platform};
use crate::failure::{IoContext, Result, fail, failure};
use crate::gate::Permit;
use crate::process::{self, Pid};
use crate::{chrome, text};

const WINDOW_PATIENCE: Duration = Duration::from_secs(5);
/// For a program that should show nothing, or that has handed its work to another.
const BRIEF_PATIENCE: Duration = Duration::from_secs(1);

pub struct AppCommand {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub folder: PathBuf,
    pub is_visible: bool,
    /// Whether `program` only asks macOS to open an application, and ends before that shows a window.
    is_application: bool,
}

pub struct Started {
    pub pid: Option<Pid>,
    pub has_ended: bool,
    pub window: Option<Window>,
}

impl AppCommand {
    /// `name` is a path, a program on PATH or, on macOS, an application.
    pub fn of_program(
        name: &Path,
        arguments: Vec<String>,
        folder: PathBuf,
        is_visible: bool,
    ) -> Result<Self> {
        let found = which::which_in(name, std::env::var_os("PATH"), &folder).ok();
        let found = found
            .filter(|program| !is_mistaken(name, program))
            .map(|program| (program, Vec::new()));
        let is_application = found.is_none();
        let Some((program, leading)) = found.or_else(|| platform::application(name, is_visible))
        else {
            let name = text::quoted(&name.to_string_lossy(), 200);
            fail!(
                NotFound,
                "there is no program {name}. Give its path, and put its arguments in args."
            );
        };
        Ok(Self {
            program,
            arguments: [leading, arguments].concat(),
            folder,
            is_visible,
            is_application,
        })
    }

    /// Through a helper that exits, since a browser that descends from Longarm could not show the dashboard.
    pub fn of_page(
        url: &Url,
        chrome_and_profile: Option<(&Path, &str)>,
        folder: PathBuf,
    ) -> Result<Self> {
        let mut arguments = vec!["open-page".to_owned(), url.to_string()];
        if let Some((chrome, profile)) = chrome_and_profile {
            let profile = chrome::everyday_profile(chrome, profile)?;
            arguments.extend([
                "--".to_owned(),
                chrome.display().to_string(),
                format!("--profile-directory={profile}"),
            ]);
        }
        let program = process::own_program()
            .context("find", Path::new("longarm"))?
            .to_owned();
        Ok(Self {
            program,
            arguments,
            folder,
            is_visible: true,
            is_application: false,
        })
    }
}

/// A Mac's disk ignores letter case, so a search of PATH for the application Mail finds the command `mail`.
fn is_mistaken(name: &Path, program: &Path) -> bool {
    if !cfg!(target_os = "macos") || name.components().count() > 1 {
        return false;
    }
    let entries = program.parent().and_then(|folder| folder.read_dir().ok());
    entries.is_some_and(|entries| {
        entries
            .flatten()
            .all(|entry| entry.file_name() != name.as_os_str())
    })
}

impl Desktop {
    /// Returns once the program shows a window or fails, or it seems that it will do neither.
    pub async fn launch(
        &self,
        _permit: &Permit,
        launch: &AppCommand,
        environment: BTreeMap<OsString, OsString>,
        deadline: Instant,
    ) -> Result<Started> {
        let look = || {
            self.run("", GRACE, |session| {
                Ok((session.windows()?, session.screen.variables()))
            })
        };
        let (before, display) = look().await.or_else(|lack| {
            if launch.is_visible {
                Err(lack)
            } else {
                Ok(Default::default())
            }
        })?;
        let mut command = Command::new(&launch.program);
        command
            .args(&launch.arguments)
            .current_dir(&launch.folder)
            .env_clear()
            .envs(environment)
            .envs(display);
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        platform::set_apart(command.as_std_mut(), launch.is_visible);
        let mut child = command.spawn().context("start", &launch.program)?;
        let mut started = Started {
            pid: child.id(),
            has_ended: false,
            window: None,
        };
        let mut deadline = deadline.min(
            Instant::now()
                + if launch.is_visible {
                    WINDOW_PATIENCE
                } else {
                    BRIEF_PATIENCE
                },
        );
        while started.window.is_none() && Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(25)).await;
            if let Some(status) = child.try_wait().context("watch", &launch.program)? {
                if !status.success() && launch.is_application {
                    fail!(
                        NotFound,
                        "there is no such program, and macOS opened no application of that name. Give its path, or \
                         its name as in /Applications."
                    );
                }
                if !status.success() {
                    return Err(failure!(
                        Failed,
                        "the program ended at once, with {status}. Run it in a shell to see why."
                    ));
                }
                started.has_ended = true;
                if !launch.is_application {
                    deadline = deadline.min(Instant::now() + BRIEF_PATIENCE);
                }
            }
            let is_new =
                |window: &Window| window.is_shown() && before.iter().all(|old| old.id != window.id);
            let is_its = |window: &Window| launch.is_visible || window.pid == started.pid;
            started.window = look()
                .await
                .unwrap_or_default()
                .0
                .into_iter()
                .filter(is_new)
                .find(is_its);
        }
        if let Some(window) = started.window.clone().filter(|_| !launch.is_visible) {
            let minimized = self
                .run("", GRACE, move |session| {
                    session.order(&window, WindowAction::Minimize)
                })
                .await;
            started.window = minimized.unwrap_or(started.window);
        }
        Ok(started)
    }
}
