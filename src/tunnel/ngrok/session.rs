//! One session with ngrok, over as many links as it takes.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use ngrok::prelude::{EndpointInfo, TunnelBuilder};
use ngrok::session::{ConnectError, IoStream};
use ngrok::tunnel::{AcceptError, HttpTunnel};
use parking_lot::Mutex;
use rustls::ClientConfig;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::link::{self, Destination};
use super::remedy;
use crate::config::{NgrokSettings, TrafficPolicy};
use crate::server::HttpServer;
use crate::tunnel::error::TunnelError;
use crate::tunnel::state::TunnelState;

/// How long ngrok may go on holding the endpoint of a lost link, with some time to spare.
pub const ENDPOINT_HOLD: Duration = Duration::from_secs(25);
pub const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
const HEARTBEAT: Duration = Duration::from_secs(3);
const RELAY_BUFFER: usize = 256 * 1024;
const TRAFFIC_POLICY: &str = include_str!("../../../policies/ngrok.yml");

/// The pause between tries that follows `pause`.
pub fn next_pause(pause: Duration) -> Duration {
    (pause * 2).min(LONGEST_PAUSE)
}

/// A session's state, shared with the callback by which the SDK asks for links.
pub struct NgrokSession {
    settings: NgrokSettings,
    state: watch::Sender<TunnelState>,
    progress: Mutex<Progress>,
    /// Ends the link, and the SDK's wait for another.
    ended: CancellationToken,
}

struct Progress {
    /// The public URL, once the endpoint is bound.
    address: Option<String>,
    /// When a link was last lost, in this session or an earlier one.
    link_lost_at: Option<Instant>,
    /// Why the SDK was given no link. The SDK itself only says that it was cancelled.
    link_error: Option<TunnelError>,
}

impl NgrokSession {
    pub fn new(
        settings: NgrokSettings,
        state: watch::Sender<TunnelState>,
        link_lost_at: Option<Instant>,
    ) -> Arc<Self> {
        let progress = Progress {
            address: None,
            link_lost_at,
            link_error: None,
        };
        Arc::new(Self {
            settings,
            state,
            progress: Mutex::new(progress),
            ended: CancellationToken::new(),
        })
    }

    /// Logs in, and hands each client's connection to `server` until the session fails.
    pub async fn serve(self: &Arc<Self>, server: &HttpServer) -> Result<Infallible, TunnelError> {
        let _end_on_exit = self.ended.clone().drop_guard();
        let explain = |error: TunnelError| self.link_error_or(error);
        let sdk_session = self.log_in().await.map_err(explain)?;
        let mut endpoint = self.bind_endpoint(&sdk_session).await.map_err(explain)?;
        let address = endpoint.url().trim_end_matches('/').to_owned();
        self.progress.lock().address = Some(address);
        self.report_connected();
        loop {
            match endpoint.next().await {
                Some(Ok(stream)) => {
                    self.report_connected();
                    server.spawn(stream, None);
                }
                Some(Err(AcceptError::ListenerClosed {
                    message,
                    error_code,
                })) => return Err(remedy::refused(error_code.as_deref(), &message)),
                _ => return Err(explain(remedy::dropped())),
            }
        }
    }

    pub fn link_lost_at(&self) -> Option<Instant> {
        self.progress.lock().link_lost_at
    }

    pub fn report_error(&self, error: &TunnelError) {
        let cause = error.cause.replace(&self.settings.token, "[secret]");
        self.state.send_replace(TunnelState::Reconnecting { cause });
    }

    fn report_connected(&self) {
        if matches!(*self.state.borrow(), TunnelState::Connected { .. }) {
            return;
        }
        if let Some(address) = self.progress.lock().address.clone() {
            self.state.send_replace(TunnelState::Connected { address });
        }
    }

    async fn log_in(self: &Arc<Self>) -> Result<ngrok::Session, TunnelError> {
        let mut builder = ngrok::Session::builder();
        builder.authtoken(&self.settings.token);
        // `client_info` would replace the SDK's name and version, which ngrok checks.
        builder.metadata(concat!("longarm ", env!("CARGO_PKG_VERSION")));
        let session = self.clone();
        builder.connector(move |host, port, tls, ended_by| {
            session.clone().open_link(host, port, tls, ended_by)
        });
        builder
            .heartbeat_interval(HEARTBEAT)
            .map_err(TunnelError::network)?;
        if let Some(server) = &self.settings.server {
            let host = server.host_str().unwrap_or_default();
            let port = server.port_or_known_default().unwrap_or(443);
            builder
                .server_addr(format!("{host}:{port}"))
                .map_err(TunnelError::network)?;
        }
        let connected = builder.connect().await;
        connected.map_err(|error| self.explain_refusal(&error))
    }

    async fn bind_endpoint(&self, session: &ngrok::Session) -> Result<HttpTunnel, TunnelError> {
        let mut endpoint = session.http_endpoint();
        // Left unset, this would tell ngrok the host's name and the program's path.
        endpoint.forwards_to("longarm");
        if let Some(domain) = &self.settings.domain {
            endpoint.domain(domain);
        }
        if let Some(policy) = self.traffic_policy() {
            endpoint.traffic_policy(policy);
        }
        let bound = endpoint.listen().await;
        bound.map_err(|error| self.explain_refusal(&error))
    }

    fn traffic_policy(&self) -> Option<&str> {
        match &self.settings.traffic_policy {
            TrafficPolicy::BuiltIn => Some(TRAFFIC_POLICY),
            TrafficPolicy::Custom(policy) => Some(policy.as_str()),
            TrafficPolicy::Off => None,
        }
    }

    /// The SDK asks for a link at first, and again whenever one was `ended_by` an error.
    async fn open_link(
        self: Arc<Self>,
        host: String,
        port: u16,
        tls: Arc<ClientConfig>,
        ended_by: Option<AcceptError>,
    ) -> Result<Box<dyn IoStream>, ConnectError> {
        let tls = match &self.settings.server {
            Some(server) if server.scheme() == "http" => None,
            _ => Some(tls),
        };
        let destination = Destination { host, port, tls };
        let has_endpoint = self.progress.lock().address.is_some();
        let dialled = match ended_by {
            None => destination.dial().await.map_err(remedy::unreachable),
            Some(AcceptError::Reconnect(refusal)) => Err(self.explain_refusal(&*refusal)),
            Some(_) if has_endpoint => {
                let redialling = self.redial(&destination);
                let link = self.ended.run_until_cancelled(redialling).await;
                Ok(link.ok_or(ConnectError::Canceled)?)
            }
            Some(_) => Err(remedy::dropped()),
        };
        match dialled {
            Ok(link) => Ok(self.spawn_relay(link)),
            Err(error) => {
                self.progress.lock().link_error = Some(error);
                Err(ConnectError::Canceled)
            }
        }
    }

    /// Tries for a new link until there is one.
    async fn redial(&self, destination: &Destination) -> Box<dyn IoStream> {
        self.progress.lock().link_lost_at = Some(Instant::now());
        self.report_error(&remedy::dropped());
        let mut pause = FIRST_PAUSE;
        loop {
            sleep(pause).await;
            match destination.dial().await {
                Ok(link) => return link,
                Err(error) => self.report_error(&remedy::unreachable(error)),
            }
            pause = next_pause(pause);
        }
    }

    /// Starts the task that relays `link`, and gives the end that is for the SDK.
    fn spawn_relay(self: Arc<Self>, link: Box<dyn IoStream>) -> Box<dyn IoStream> {
        let (sdk_end, relay_end) = tokio::io::duplex(RELAY_BUFFER);
        let ended = self.ended.clone();
        let opened = Instant::now();
        // The SDK does not say that it has resumed. It drops a link on which it was refused, so a
        // link that lives to carry a heartbeat was accepted.
        let on_bytes = move || {
            if opened.elapsed() > HEARTBEAT / 2 {
                self.report_connected();
            }
        };
        tokio::spawn(ended.run_until_cancelled_owned(link::relay(link, relay_end, on_bytes)));
        Box::new(sdk_end)
    }

    fn explain_refusal(&self, error: &impl ngrok::Error) -> TunnelError {
        let lost_at = self.link_lost_at();
        if lost_at.is_some_and(|lost_at| lost_at.elapsed() < ENDPOINT_HOLD) {
            remedy::refused_after_lost_link(error.error_code(), &error.msg())
        } else {
            remedy::refused(error.error_code(), &error.msg())
        }
    }

    fn link_error_or(&self, otherwise: TunnelError) -> TunnelError {
        self.progress.lock().link_error.take().unwrap_or(otherwise)
    }
}
