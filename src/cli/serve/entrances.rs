//! Opening the ways in to a server: the local port, the proxy's port and a tunnel.

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::diagnostics::restart_on_panic;
use crate::app::App;
use crate::chat::Entrance;
use crate::config::{NgrokSettings, OpenAiSettings, Settings, TunnelSettings};
use crate::owner::{self, Control};
use crate::server::{self, Authority, Mcp, Remote};
use crate::tunnel::{self, TunnelState};

/// The tasks that bring requests in, and what their routers share. Dropping it ends them.
pub struct Entrances {
    app: Arc<App>,
    mcp: Mcp,
    authority: Arc<Authority>,
    takes_url_key: bool,
    /// Each ends by itself once the server is stopping and its answers have left.
    listeners: JoinSet<()>,
    /// ngrok's task never ends by itself, so nothing waits for it.
    ngrok: JoinSet<()>,
}

/// The port for the owner's proxy, which is taken but not yet served.
pub struct ProxyPort {
    listener: TcpListener,
    /// Where the proxy is reached.
    pub address: String,
}

/// The state of the tunnel before it is started.
pub fn first_tunnel_state(settings: &TunnelSettings) -> TunnelState {
    match settings {
        TunnelSettings::Ngrok(_) | TunnelSettings::OpenAi(_) => TunnelState::Connecting,
        TunnelSettings::None(Some(fault)) => TunnelState::Failed {
            cause: format!("{fault}. Start Longarm again once it can be."),
        },
        TunnelSettings::None(None) => TunnelState::Off,
    }
}

impl Entrances {
    pub fn new(app: Arc<App>, settings: &Settings) -> Self {
        Self {
            mcp: Mcp::new(app.clone()),
            authority: Authority::new(app.clone(), settings.takes_client_documents),
            app,
            takes_url_key: settings.takes_url_key,
            listeners: JoinSet::new(),
            ngrok: JoinSet::new(),
        }
    }

    /// Takes a loopback port, and closes it to the tools. `setting` is what chooses the port.
    pub async fn bind(&self, port: u16, setting: &str) -> Result<TcpListener> {
        let bound = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let listener = bound.with_context(|| {
            format!(
                "cannot listen on port {port}; if another program uses it, end that or choose \
                 another with {setting}"
            )
        })?;
        self.app.gate().ports.close(listener.local_addr()?.port());
        Ok(listener)
    }

    /// Serves local clients, and the owner's routes behind `token`.
    pub fn open_local(&mut self, listener: TcpListener, control: Arc<Control>, token: &str) {
        let for_clients = server::local_router(self.app.clone(), self.mcp.clone());
        let for_owner = owner::owner_router(control, self.mcp.clone(), token);
        let router = server::guard_local_port(for_clients.merge(for_owner));
        let stopping = self.app.stopping().clone();
        self.listeners
            .spawn(server::serve(listener, router, stopping));
    }

    /// Takes the proxy's port, if the settings have one.
    pub async fn bind_proxy(&self, settings: &Settings) -> Result<Option<ProxyPort>> {
        let Some(port) = settings.proxy_port else {
            return Ok(None);
        };
        let listener = self
            .bind(port, "--proxy-port or LONGARM_PROXY_PORT")
            .await?;
        let address = match &settings.public_url {
            Some(url) => url.clone(),
            None => format!("http://{}", listener.local_addr()?),
        };
        Ok(Some(ProxyPort { listener, address }))
    }

    pub fn open_proxy(&mut self, port: ProxyPort, control: Arc<Control>) {
        let ProxyPort { listener, address } = port;
        let current_url = move || address.clone();
        let issuer = self.authority.at(current_url.clone());
        let router = self
            .remote(Entrance::Proxy)
            .public_router(issuer, self.takes_url_key)
            .merge(owner::remote_router(control, current_url));
        let stopping = self.app.stopping().clone();
        self.listeners
            .spawn(server::serve(listener, router, stopping));
    }

    /// Starts the tunnel, if there is one, which sends its `state` as that changes.
    pub fn open_tunnel(
        &mut self,
        settings: TunnelSettings,
        state: watch::Sender<TunnelState>,
        control: Arc<Control>,
    ) {
        match settings {
            TunnelSettings::Ngrok(settings) => self.open_ngrok(settings, state, control),
            TunnelSettings::OpenAi(settings) => self.open_openai(settings, state),
            TunnelSettings::None(_) => {}
        }
    }

    /// Returns when a listener ends. Unless the server is stopping, it has died.
    pub async fn one_ended(&mut self) {
        self.listeners.join_next().await;
    }

    pub async fn all_ended(&mut self) {
        while self.listeners.join_next().await.is_some() {}
    }

    fn open_ngrok(
        &mut self,
        settings: NgrokSettings,
        sender: watch::Sender<TunnelState>,
        control: Arc<Control>,
    ) {
        let state = sender.subscribe();
        let current_url = move || state.borrow().url().unwrap_or_default().to_owned();
        let issuer = self.authority.at(current_url.clone());
        let router = self
            .remote(Entrance::Ngrok)
            .public_router(issuer, self.takes_url_key)
            .merge(owner::remote_router(control, current_url));
        let run = move || tunnel::ngrok::run(settings.clone(), router.clone(), sender.clone());
        self.ngrok.spawn(restart_on_panic("the tunnel", run));
    }

    fn open_openai(&mut self, settings: OpenAiSettings, sender: watch::Sender<TunnelState>) {
        let router = self.remote(Entrance::OpenAi).tunnel_router();
        let stopping = self.app.stopping().clone();
        let run = move || {
            tunnel::openai::run(
                settings.clone(),
                router.clone(),
                sender.clone(),
                stopping.clone(),
            )
        };
        self.listeners.spawn(restart_on_panic("the tunnel", run));
    }

    fn remote(&self, entrance: Entrance) -> Arc<Remote> {
        Remote::new(self.app.clone(), self.mcp.clone(), entrance)
    }
}
