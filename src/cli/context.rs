//! What every command works with: Longarm's folders, and a way to reach their server.

use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;

use super::terminal::{print, print_aside};
use crate::app::{App, OpenedApp};
use crate::auth::Owner;
use crate::config::{Flags, Home, Settings};
use crate::gate::Policy;
use crate::owner::requests::{GetStatus, Request};
use crate::owner::{Control, ControlClient, Handler, Instance, ServerInfo, ServerStatus};
use crate::{console, tools};

/// Longarm's folders, and a client of the server that runs in them.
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

    pub async fn server_status(&self) -> Result<ServerStatus> {
        self.client.send(GetStatus {}).await
    }

    pub async fn send_and_print<R: Request<Response = String>>(&self, request: R) -> Result<()> {
        let report: String = self.client.send(request).await?;
        print(&report)
    }

    /// With no server running, this process handles the request itself.
    pub async fn send_even_offline<R>(&self, request: R) -> Result<R::Response>
    where
        R: Handler,
        R::Response: DeserializeOwned,
    {
        if !self.client.has_server()
            && let Some(_instance) = Instance::claim(&self.home.state)?
        {
            let control = self.open_offline()?;
            let outcome = control.handle(request).await;
            return outcome.map_err(|failure| anyhow!(failure.message));
        }
        self.client.send(request).await
    }

    /// The URL that remote clients use, if the server has a public address.
    pub fn remote_url(&self, status: &ServerStatus) -> Result<Option<String>> {
        let Some(address) = &status.remote_address else {
            return Ok(None);
        };
        if status.is_oauth_only {
            return Ok(Some(format!("{address}/mcp")));
        }
        let key = self.owner().key()?;
        Ok(Some(format!("{address}/mcp/{key}")))
    }

    /// The settings, if a server could start with them.
    pub fn usable_settings(&self, flags: &Flags) -> Result<Settings> {
        let settings = Settings::load(&self.home, flags)?;
        Policy::load(&settings.policy, &tools::names())?;
        Ok(settings)
    }

    /// The caller holds the [`Instance`].
    fn open_offline(&self) -> Result<Control> {
        console::use_standard_error();
        let flags = Flags::for_one_command(&self.home);
        let settings = Settings::load(&self.home, &flags)?;
        let OpenedApp { app, news } = App::open(&self.home, &flags, &settings, tools::names())?;
        for line in &news {
            print_aside(line)?;
        }
        Ok(Control::new(app, ServerInfo::offline()))
    }
}
