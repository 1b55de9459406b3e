//! Starting programs on the desktop. They are the owner's from then on, and outlive the server.

use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::process::{Child, Command};
use tokio::time::Instant;
use url::Url;

use super::arrange::arrange;
use super::backend::{ConnectorBackend, Environment, LaunchBackend, ScreenBackend, Variables};
use super::platform::Launcher;
use super::window::{Window, WindowAction};
use super::worker::{LONG_TIMEOUT, SHORT_TIMEOUT, Worker};
use crate::failure::{Failure, IoContext, Result, fail, failure};
use crate::gate::{Effect, Permit, Site};
use crate::process::{self, Pid};
use crate::{chrome, text};

const WINDOW_TIMEOUT: Duration = Duration::from_secs(5);
/// For a program that should show nothing, or that has handed its work to another.
const BRIEF_TIMEOUT: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(25);

/// A program to start on the desktop, with its arguments and its working folder.
pub struct AppCommand {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub folder: PathBuf,
    pub is_visible: bool,
    kind: LaunchKind,
}

#[derive(PartialEq)]
enum LaunchKind {
    /// Found by its path, or on PATH.
    Program,
    /// Found by the system. The process that is started may end long before a window appears.
    Application,
    /// The helper that opens this page in a browser.
    Page(Url),
}

/// What came of a launch.
pub struct Started {
    pub pid: Option<Pid>,
    /// Whether the process has already ended, with success.
    pub has_ended: bool,
    /// The window that appeared, if one did.
    pub window: Option<Window>,
    /// Whether a private display was started for it.
    pub has_new_display: bool,
}

impl AppCommand {
    /// `name` is a path, a program on PATH, or an application that the system knows by name.
    pub fn of_program(
        name: &Path,
        arguments: Vec<String>,
        folder: PathBuf,
        is_visible: bool,
    ) -> Result<Self> {
        let on_path = which::which_in(name, std::env::var_os("PATH"), &folder).ok();
        if let Some(program) = on_path
            && Launcher::is_meant(name, &program)
        {
            return Ok(Self {
                program,
                arguments,
                folder,
                is_visible,
                kind: LaunchKind::Program,
            });
        }
        let Some(application) = Launcher::find_application(name, is_visible) else {
            let name = text::quoted(&name.to_string_lossy(), 200);
            fail!(
                NotFound,
                "there is no program {name}. Give its path, and put its arguments in args."
            );
        };
        Ok(Self {
            program: application.program,
            arguments: [application.arguments, arguments].concat(),
            folder,
            is_visible,
            kind: LaunchKind::Application,
        })
    }

    /// Opens a page through a helper that exits, since a browser that descends from Longarm could
    /// not show the dashboard.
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
        let program = process::own_program().context("find", Path::new("longarm"))?;
        Ok(Self {
            program: program.to_owned(),
            arguments,
            folder,
            is_visible: true,
            kind: LaunchKind::Page(url.clone()),
        })
    }

    /// The text of this command's `Effect::Launch`. It is quoted as a shell would take it, so that
    /// the policy's command lists and the owner read the same words.
    pub fn command_line(&self) -> String {
        let mut words = vec![quote(&self.program.to_string_lossy())];
        words.extend(self.arguments.iter().map(|argument| quote(argument)));
        words.join(" ")
    }

    fn check_permit(&self, permit: &Permit) -> Result<()> {
        match &self.kind {
            LaunchKind::Page(url) => permit.require_any(
                "opening a page",
                |effect| matches!(effect, Effect::Show(site) if is_at_site(url, site)),
            ),
            LaunchKind::Program | LaunchKind::Application => {
                permit.require(&Effect::Launch(self.command_line()))
            }
        }
    }

    fn spawn(&self, environment: Environment, desktop_variables: Variables) -> Result<Child> {
        let mut command = Command::new(&self.program);
        command
            .args(&self.arguments)
            .current_dir(&self.folder)
            .env_clear()
            .envs(environment)
            .envs(desktop_variables)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        Launcher::detach(command.as_std_mut(), self.is_visible);
        command.spawn().context("start", &self.program)
    }

    fn explain_failure(&self, status: ExitStatus) -> Failure {
        if self.kind == LaunchKind::Application
            && let Some(failure) = Launcher::application_failure()
        {
            return failure;
        }
        failure!(
            Failed,
            "the program ended at once, with {status}. Run it in a shell to see why."
        )
    }
}

/// What a server that starts outside the desktop's session needs in its environment to join it.
pub async fn session_variables() -> Variables {
    Launcher::session_variables().await
}

/// The desktop just before a launch.
#[derive(Default)]
struct DesktopSnapshot {
    windows: Vec<Window>,
    variables: Variables,
}

/// Starts a command, and waits for its window. One that should not be visible is minimized.
pub async fn launch(
    worker: &Worker,
    permit: &Permit,
    command: &AppCommand,
    environment: Environment,
    deadline: Instant,
) -> Result<Started> {
    command.check_permit(permit)?;
    let has_new_display = command.is_visible && provide_display(worker, &environment).await?;
    let snapshot = worker.query(SHORT_TIMEOUT, |screen| {
        Ok(DesktopSnapshot {
            windows: screen.windows()?,
            variables: screen.child_variables(),
        })
    });
    let before = match snapshot.await {
        Ok(before) => before,
        Err(failure) if command.is_visible => return Err(failure),
        // A program that shows nothing needs no desktop.
        Err(_) => DesktopSnapshot::default(),
    };
    let child = command.spawn(environment, before.variables)?;
    let mut started = wait_for_window(worker, command, child, &before.windows, deadline).await?;
    started.has_new_display = has_new_display;
    if !command.is_visible
        && let Some(window) = started.window.clone()
    {
        let minimized = worker.query(SHORT_TIMEOUT, move |screen| {
            arrange(screen, &window, WindowAction::Minimize)
        });
        match minimized.await {
            Ok(window) => started.window = window,
            Err(failure) => tracing::debug!("cannot minimize a launched program: {failure}"),
        }
    }
    Ok(started)
}

/// Starts a private display if there is no other, and says whether it did.
async fn provide_display(worker: &Worker, environment: &Environment) -> Result<bool> {
    let environment = environment.clone();
    let providing = worker.with_connector(LONG_TIMEOUT, move |connector| {
        let is_needed = connector.lacks_display();
        if is_needed {
            connector.start_display(&environment)?;
        }
        Ok(is_needed)
    });
    providing.await
}

async fn wait_for_window(
    worker: &Worker,
    command: &AppCommand,
    mut child: Child,
    old_windows: &[Window],
    deadline: Instant,
) -> Result<Started> {
    let timeout = if command.is_visible {
        WINDOW_TIMEOUT
    } else {
        BRIEF_TIMEOUT
    };
    let mut deadline = deadline.min(Instant::now() + timeout);
    let pid = child.id();
    let mut has_ended = false;
    let mut window = None;
    while window.is_none() && Instant::now() < deadline {
        tokio::time::sleep(POLL_INTERVAL).await;
        if let Some(status) = child.try_wait().context("watch", &command.program)? {
            if !status.success() {
                return Err(command.explain_failure(status));
            }
            has_ended = true;
            if command.kind != LaunchKind::Application {
                deadline = deadline.min(Instant::now() + BRIEF_TIMEOUT);
            }
        }
        // A desktop that is busy or absent only means that no window is seen.
        let windows = worker.query(SHORT_TIMEOUT, |screen| screen.windows()).await;
        window = windows.unwrap_or_default().into_iter().find(|window| {
            let is_new = window.is_shown() && old_windows.iter().all(|old| old.id != window.id);
            // A visible program may hand over to another process. The window of one that is not
            // visible will be minimized, so it must surely be its own.
            is_new && (command.is_visible || window.pid == pid)
        });
    }
    Ok(Started {
        pid,
        has_ended,
        window,
        has_new_display: false,
    })
}

fn is_at_site(url: &Url, site: &Site) -> bool {
    // A site's IPv6 address has no brackets.
    let host = url.host_str().map(|host| host.trim_matches(['[', ']']));
    host == Some(site.host.as_str()) && url.port_or_known_default() == Some(site.port)
}

fn quote(word: &str) -> String {
    let is_plain = |character: char| character.is_alphanumeric() || "-_./=:,+@".contains(character);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::Zone;

    #[test]
    fn a_permit_to_launch_one_command_starts_no_other() {
        let editing = |file: &str| AppCommand {
            program: "editor".into(),
            arguments: vec![file.to_owned()],
            folder: PathBuf::new(),
            is_visible: true,
            kind: LaunchKind::Program,
        };
        let permit = Permit::for_tests(&[Effect::Launch("editor 'my notes'".to_owned())]);
        assert!(editing("my notes").check_permit(&permit).is_ok());
        assert!(editing("other").check_permit(&permit).is_err());
    }

    #[test]
    fn a_permit_to_show_one_site_opens_no_other() {
        let page = |url: &str| AppCommand::of_page(&Url::parse(url).unwrap(), None, PathBuf::new());
        let permit = Permit::for_tests(&[Effect::Show(Site {
            host: "::1".to_owned(),
            port: 80,
            zone: Zone::Local,
        })]);
        assert!(
            page("http://[::1]/a")
                .unwrap()
                .check_permit(&permit)
                .is_ok()
        );
        assert!(
            page("http://[::1]:81/a")
                .unwrap()
                .check_permit(&permit)
                .is_err()
        );
    }
}
