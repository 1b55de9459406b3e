//! Starting a server away from this terminal, restarting it, and making it a service.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::context::CliContext;
use super::logs::ServerLog;
use super::print;
use crate::config::{self, Flags, Settings};
use crate::gate::Policy;
use crate::owner::{ControlRequest, Instance, ServerStatus};
use crate::service::Service;
use crate::{desktop, process};

const START_PATIENCE: Duration = Duration::from_secs(25);

impl CliContext {
    /// `purpose` is the hidden option of `serve` that says who wants it.
    ///
    /// The server's parent is a launcher that soon exits, since some clients end all that is below their bridge.
    pub async fn start_in_background(&self, purpose: &[&str], folder: &Path) -> Result<()> {
        let mut launcher = tokio::process::Command::new(process::own_program()?);
        launcher
            .args(["launch", "--"])
            .args(purpose)
            .current_dir(folder);
        launcher.envs(self.home.variables());
        if purpose.contains(&"--for-bridge") {
            launcher.env_remove("LONGARM_WORKSPACE");
        }
        launcher
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let status = launcher.status().await.context("cannot start a server")?;
        self.report_start(status.success())
    }

    /// The launcher's work: starts a server, and stays until it is up or has failed.
    pub async fn launch(&self, purpose: &[String]) -> Result<()> {
        let mut command = Command::new(process::own_program()?);
        command
            .arg("serve")
            .args(purpose)
            .envs(desktop::session_variables().await);
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let mut server = process::spawn_detached(&mut command)?;
        let ended = tokio::task::spawn_blocking(move || server.wait());
        let is_up = tokio::select! {
            is_up = self.client.await_server(START_PATIENCE) => is_up,
            // Another may have won the race.
            _ = ended => Instance::is_held(&self.home.state) && self.client.await_server(Duration::from_secs(5)).await,
        };
        self.report_start(is_up)
    }

    /// A running server starts afresh where it is, with its own flags, whether or not it is a service.
    pub async fn restart(&self) -> Result<&'static str> {
        let service = Service::new(&self.home);
        let run = self.client.run_id();
        // A bridge starts a server with no tunnel. The service, or a server with the owner's tunnel, takes its place.
        let status = self
            .client
            .order::<ServerStatus>(&ControlRequest::Status)
            .await;
        let wants_remote_callers = || {
            self.usable_settings(&Flags::default())
                .is_ok_and(|settings| settings.is_remote())
        };
        let is_stand_in = status.is_ok_and(|status| status.started_by_bridge)
            && (service.is_installed() || wants_remote_callers());
        if run.is_some() && !is_stand_in {
            self.client
                .order::<String>(&ControlRequest::Restart)
                .await?;
            self.report_start(
                self.client
                    .await_other_run(run.as_deref(), START_PATIENCE)
                    .await,
            )?;
            Ok("Restarted.")
        } else if service.is_installed() {
            service.start()?;
            self.report_start(
                self.client
                    .await_other_run(run.as_deref(), START_PATIENCE)
                    .await,
            )?;
            Ok("Started the service.")
        } else {
            self.stop().await?;
            self.start_in_background(&["--for-service"], Path::new("."))
                .await?;
            Ok(
                "Started a server in the background. `longarm logs` shows what it says, and `longarm stop` ends it.",
            )
        }
    }

    pub async fn install_service(&self) -> Result<()> {
        let settings = self.usable_settings(&Flags::default())?;
        // A service starts in no folder in particular.
        if !config::saved_settings(&self.home)?.contains_key("LONGARM_WORKSPACE") {
            config::save_settings(
                &self.home,
                &[(
                    "LONGARM_WORKSPACE",
                    settings.workspace.display().to_string(),
                )],
            )?;
            print(&format!(
                "The workspace is {}. `longarm setup` changes it.",
                settings.workspace.display()
            ))?;
        }
        let unsaved = config::variables_in_use();
        if !unsaved.is_empty() {
            print(&format!(
                "The service will not see these variables, unless they are saved too: {}.",
                unsaved.join(", ")
            ))?;
        }
        self.stop().await?;
        let done = Service::new(&self.home).install()?;
        self.report_start(self.client.await_server(START_PATIENCE).await)?;
        print(&done)
    }

    pub async fn uninstall_service(&self) -> Result<()> {
        let service = Service::new(&self.home);
        if service.is_installed() {
            self.stop().await?;
        }
        print(service.uninstall()?)
    }

    /// Settings that a server could start with.
    pub fn usable_settings(&self, flags: &Flags) -> Result<Settings> {
        let settings = Settings::load(&self.home, flags)?;
        Policy::load(&settings.policy, &crate::tools::names())?;
        Ok(settings)
    }

    fn report_start(&self, is_up: bool) -> Result<()> {
        if !is_up && Instance::is_held(&self.home.state) {
            bail!(
                "a server runs that this version of Longarm cannot reach; end it with the `longarm stop` of its own version"
            );
        }
        ensure!(
            is_up,
            "the server did not start. Its log ends:\n{}",
            ServerLog::new(&self.home).last_lines(3)
        );
        Ok(())
    }
}
