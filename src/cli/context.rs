//! The commands that look at a server, or give it one order.

use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{print, print_json};
use crate::app::{App, OpenedApp};
use crate::auth::{OAuth, Owner, Signer};
use crate::config::{self, Flags, Home, Settings, Vault};
use crate::owner::{Control, ControlClient, ControlRequest, Instance, ServerStatus};
use crate::tunnel::TunnelState;

pub const STARTED_WITHOUT_TUNNEL: &str = "a local client started this server, with no tunnel. If you have set one up, `longarm restart` brings it up.";
pub const HOW_TO_ADD_A_TUNNEL: &str = "For ChatGPT, run `longarm setup`, or set NGROK_AUTHTOKEN.";
const PATIENCE: Duration = Duration::from_secs(12);
const PAUSE: Duration = Duration::from_millis(20);

#[derive(Clone)]
pub struct CliContext {
    pub home: Home,
    pub client: ControlClient,
}

impl CliContext {
    pub fn new(home: Home) -> Result<Self> {
        Ok(Self {
            client: ControlClient::new(&home.state)?,
            home,
        })
    }

    pub fn owner(&self) -> Owner {
        Owner::new(&self.home.state)
    }

    pub async fn tell(&self, order: ControlRequest) -> Result<()> {
        print(&self.client.order::<String>(&order).await?)
    }

    /// With no server running, this process takes its place for the one order.
    pub async fn order_even_offline<T: DeserializeOwned>(
        &self,
        order: ControlRequest,
    ) -> Result<T> {
        let claimed = if self.client.has_server() {
            None
        } else {
            Instance::claim(&self.home.state)?
        };
        let Some(_instance) = claimed else {
            return self.client.order(&order).await;
        };
        let flags = Flags::for_one_command(&self.home);
        let OpenedApp { app, news } = App::open(
            &self.home,
            &flags,
            &Settings::load(&self.home, &flags)?,
            crate::tools::names(),
        )?;
        news.iter().try_for_each(|line| print(line))?;
        Ok(serde_json::from_value(
            Control::new(app)
                .handle(order)
                .await
                .map_err(|failure| anyhow!(failure.message))?,
        )?)
    }

    pub async fn status(&self, json: bool) -> Result<ExitCode> {
        if !Instance::is_held(&self.home.state) {
            if json {
                print_json(&json!({ "running": false }))
            } else {
                print("No server is running. Start one with `longarm`.")
            }?;
            return Ok(ExitCode::FAILURE);
        }
        let status: ServerStatus = self.client.order(&ControlRequest::Status).await?;
        if json {
            let mut fields = json!(status);
            fields["running"] = true.into();
            print_json(&fields)?;
        } else {
            print(&describe(&status))?;
        }
        Ok(ExitCode::SUCCESS)
    }

    pub async fn url(&self) -> Result<String> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let status: ServerStatus = self.client.order(&ControlRequest::Status).await?;
            match (&status.tunnel, self.remote_url(&status)) {
                (TunnelState::Connecting, _) if Instant::now() < deadline => sleep(PAUSE).await,
                (_, Some(url)) => return url,
                (TunnelState::Off, None) if status.started_by_bridge => {
                    bail!("there is no remote URL: {STARTED_WITHOUT_TUNNEL}")
                }
                (TunnelState::Off, None) => bail!("there is no remote URL. {HOW_TO_ADD_A_TUNNEL}"),
                (TunnelState::Connected { address }, None) => {
                    bail!("OpenAI's tunnel has no URL; in ChatGPT, pick {address}")
                }
                (tunnel, None) => bail!("the tunnel is {tunnel}"),
            }
        }
    }

    pub fn remote_url(&self, status: &ServerStatus) -> Option<Result<String>> {
        let endpoint = format!("{}/mcp", status.remote_address.as_ref()?);
        Some(match status.is_oauth_only {
            true => Ok(endpoint),
            false => self
                .owner()
                .key()
                .map(|key| format!("{endpoint}/{key}"))
                .map_err(Into::into),
        })
    }

    /// The signing key is made now, while the owner is there to unlock a keychain.
    pub fn pair(&self) -> Result<String> {
        Signer::load(&Vault::new(&self.home.state))?;
        Ok(OAuth::new(&self.home.state).pair()?)
    }

    pub async fn stop(&self) -> Result<&'static str> {
        if !Instance::is_held(&self.home.state) {
            return Ok("No server is running.");
        }
        self.client.order::<Value>(&ControlRequest::Stop).await?;
        let deadline = Instant::now() + PATIENCE;
        while Instance::is_held(&self.home.state) {
            ensure!(
                Instant::now() < deadline,
                "a server is still running; `longarm status` shows its process id"
            );
            sleep(PAUSE).await;
        }
        Ok("Stopped.")
    }

    pub fn reset_owner(&self) -> Result<&'static str> {
        OAuth::new(&self.home.state).revoke_all()?;
        self.owner().reset()?;
        Ok(
            "The owner and all OAuth grants are forgotten, and the old URL is dead. Add the one from `longarm url` to ChatGPT as a new app.",
        )
    }

    pub fn forget_owner(&self) -> Result<&'static str> {
        OAuth::new(&self.home.state).revoke_all()?;
        self.owner().unbind().context("the URL cannot be kept")?;
        Ok(
            "The owner and all OAuth grants are forgotten. The next ChatGPT user to call a tool through the same URL becomes the owner.",
        )
    }

    pub async fn allow(&self, folder: &Path) -> Result<()> {
        let real = dunce::canonicalize(config::expand_tilde(folder))
            .ok()
            .filter(|real| real.is_dir());
        let folder = real.with_context(|| {
            format!(
                "{} is not a folder that exists; check the path",
                folder.display()
            )
        })?;
        print(
            &self
                .order_even_offline::<String>(ControlRequest::Allow { folder })
                .await?,
        )
    }

    pub async fn grants(&self) -> Result<()> {
        let grants: Vec<Value> = self.order_even_offline(ControlRequest::Grants).await?;
        if grants.is_empty() {
            return print("There are no grants.");
        }
        grants.iter().try_for_each(|grant| {
            print(&format!(
                "{}  {}",
                grant["id"],
                grant["allows"].as_str().unwrap_or_default()
            ))
        })
    }

    pub async fn dashboard(&self) -> Result<()> {
        print(
            &self
                .client
                .order::<String>(&ControlRequest::DashboardLink)
                .await?,
        )?;
        // The browser gets a link of its own, so that the printed one still works.
        if !crate::process::has_desktop()
            || open::that_detached(
                self.client
                    .order::<String>(&ControlRequest::DashboardLink)
                    .await?,
            )
            .is_err()
        {
            eprintln!(
                "Open this link within five minutes; it works once. From another computer, forward the port with `ssh -L`."
            );
        }
        Ok(())
    }
}

pub fn describe(status: &ServerStatus) -> String {
    let ServerStatus {
        version,
        pid,
        local_url,
        tunnel,
        owner,
        workspace,
        policy,
        sandbox,
        ..
    } = status;
    let ServerStatus {
        chats,
        running_commands,
        pending_approvals,
        ..
    } = status;
    let paused = if status.paused { ", paused" } else { "" };
    let fault = status
        .policy_fault
        .as_ref()
        .map(|fault| format!(" (an edit is not in force: {fault})"))
        .unwrap_or_default();
    format!(
        "Longarm {version}, process {pid}{paused}\n  Workspace  {workspace}\n  Policy     {policy}{fault}\n  Sandbox    {sandbox}\n  \
         Local URL  {local_url}\n  Tunnel     {tunnel}\n  Owner      {owner}\n  \
         Activity   chats: {chats}, running commands: {running_commands}, pending approvals: {pending_approvals}"
    )
}
