//! The ngrok session, and its supervision.
//!
//! ngrok holds a lost session's endpoint for some 18 seconds, and only that session's cookie can claim it sooner. The
//! SDK alone has the cookie, so it resumes the session over each new link that [`NgrokSession::link`] gives it. Its own
//! pauses grow to hours, so after any refusal the session is given up, and [`run`] starts another.

mod link;
mod remedy;

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use futures_util::StreamExt;
use ngrok::EndpointConn;
use ngrok::prelude::{EndpointInfo, TunnelBuilder};
use ngrok::session::{ConnectError, IoStream};
use ngrok::tunnel::{AcceptError, HttpTunnel};
use parking_lot::Mutex;
use rustls::ClientConfig;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::TunnelState;
use super::error::TunnelError;
use crate::config::{NgrokSettings, TrafficPolicy};

const TRAFFIC_POLICY: &str = include_str!("../../../policies/ngrok.yml");
const HEARTBEAT: Duration = Duration::from_secs(3);
/// How long ngrok may go on holding the endpoint of a link that was lost, with some time to spare.
const STALE_HOLD: Duration = Duration::from_secs(25);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

/// Serves `router` through ngrok for as long as this is polled.
pub async fn run(settings: NgrokSettings, router: Router, state: watch::Sender<TunnelState>) {
    let (arrivals, queue) = mpsc::channel(64);
    let supervise = async {
        let mut pause = FIRST_PAUSE;
        let mut lost_at: Option<Instant> = None;
        loop {
            let session = NgrokSession::new(settings.clone(), state.clone(), lost_at);
            let began = Instant::now();
            let Err(setback) = session.serve(&arrivals).await;
            lost_at = session.progress.lock().lost_at;
            session.report(&setback);
            pause = if began.elapsed() > STALE_HOLD {
                FIRST_PAUSE
            } else {
                longer(pause)
            };
            sleep(setback.long_pause.unwrap_or(pause)).await;
        }
    };
    tokio::select! {
        () = supervise => {}
        _ = axum::serve(Arrivals(queue), router).into_future() => {}
    }
}

fn longer(pause: Duration) -> Duration {
    (pause * 2).min(LONGEST_PAUSE)
}

/// One session with ngrok, over as many links as it takes.
struct NgrokSession {
    settings: NgrokSettings,
    state: watch::Sender<TunnelState>,
    progress: Mutex<Progress>,
    /// Ends the link, and the SDK's wait for another.
    over: CancellationToken,
}

#[derive(Default)]
struct Progress {
    /// Known once the endpoint is bound.
    address: Option<String>,
    /// When a link was last lost, in this session or an earlier one.
    lost_at: Option<Instant>,
    /// Why the SDK was given no link.
    setback: Option<TunnelError>,
}

impl NgrokSession {
    fn new(
        settings: NgrokSettings,
        state: watch::Sender<TunnelState>,
        lost_at: Option<Instant>,
    ) -> Arc<Self> {
        let progress = Mutex::new(Progress {
            lost_at,
            ..Progress::default()
        });
        Arc::new(Self {
            settings,
            state,
            progress,
            over: CancellationToken::new(),
        })
    }

    async fn serve(
        self: &Arc<Self>,
        arrivals: &mpsc::Sender<EndpointConn>,
    ) -> Result<Infallible, TunnelError> {
        let _end_on_exit = self.over.clone().drop_guard();
        let (_session, mut tunnel) = self
            .listen()
            .await
            .map_err(|setback| self.cause_or(setback))?;
        self.progress.lock().address = Some(tunnel.url().trim_end_matches('/').to_owned());
        self.report_connected();
        loop {
            match tunnel.next().await {
                Some(Ok(connection)) => {
                    self.report_connected();
                    arrivals
                        .send(connection)
                        .await
                        .map_err(TunnelError::network)?;
                }
                Some(Err(AcceptError::ListenerClosed {
                    message,
                    error_code,
                })) => {
                    return Err(remedy::refused(error_code.as_deref(), &message, false));
                }
                _ => return Err(self.cause_or(remedy::dropped())),
            }
        }
    }

    async fn listen(self: &Arc<Self>) -> Result<(ngrok::Session, HttpTunnel), TunnelError> {
        let session = self.clone();
        let mut builder = ngrok::Session::builder();
        builder.authtoken(&self.settings.token);
        // `client_info` would replace the SDK's name and version, which ngrok checks.
        builder.metadata(concat!("longarm ", env!("CARGO_PKG_VERSION")));
        builder.connector(move |host, port, tls, ended_by| {
            session.clone().link(host, port, tls, ended_by)
        });
        builder
            .heartbeat_interval(HEARTBEAT)
            .map_err(TunnelError::network)?;
        if let Some(server) = &self.settings.server {
            let (host, port) = (
                server.host_str().unwrap_or_default(),
                server.port_or_known_default().unwrap_or(443),
            );
            builder
                .server_addr(format!("{host}:{port}"))
                .map_err(TunnelError::network)?;
        }
        let session = builder
            .connect()
            .await
            .map_err(|error| self.refused(&error))?;
        let mut endpoint = session.http_endpoint();
        // Left unset, this would tell ngrok the host's name and the program's path.
        endpoint.forwards_to("longarm");
        if let Some(domain) = &self.settings.domain {
            endpoint.domain(domain);
        }
        match &self.settings.traffic_policy {
            TrafficPolicy::BuiltIn => drop(endpoint.traffic_policy(TRAFFIC_POLICY)),
            TrafficPolicy::Custom(policy) => drop(endpoint.traffic_policy(policy)),
            TrafficPolicy::Off => {}
        }
        let tunnel = endpoint
            .listen()
            .await
            .map_err(|error| self.refused(&error))?;
        Ok((session, tunnel))
    }

    /// The SDK asks for a link at first, and again whenever one was `ended_by` an error.
    async fn link(
        self: Arc<Self>,
        host: String,
        port: u16,
        tls: Arc<ClientConfig>,
        ended_by: Option<AcceptError>,
    ) -> Result<Box<dyn IoStream>, ConnectError> {
        let is_plain = self
            .settings
            .server
            .as_ref()
            .is_some_and(|server| server.scheme() == "http");
        let dial = || async {
            link::dial(&host, port, (!is_plain).then(|| tls.clone()))
                .await
                .map_err(remedy::unreachable)
        };
        let is_bound = self.progress.lock().address.is_some();
        let dialled = match ended_by {
            None => dial().await,
            Some(AcceptError::Reconnect(refusal)) => Err(self.refused(&*refusal)),
            Some(_) if is_bound => Ok(self
                .over
                .run_until_cancelled(self.redial(dial))
                .await
                .ok_or(ConnectError::Canceled)?),
            Some(_) => Err(remedy::dropped()),
        };
        let link = dialled.map_err(|setback| {
            self.progress.lock().setback = Some(setback);
            ConnectError::Canceled
        })?;
        let (near, far) = tokio::io::duplex(256 * 1024);
        let (over, opened) = (self.over.clone(), Instant::now());
        // The SDK does not say that it has resumed. It drops a link on which it was refused, so a heartbeat shows it.
        let on_bytes = move || {
            if opened.elapsed() > HEARTBEAT / 2 {
                self.report_connected();
            }
        };
        tokio::spawn(over.run_until_cancelled_owned(link::relay(link, far, on_bytes)));
        Ok(Box::new(near))
    }

    async fn redial<F: Future<Output = Result<Box<dyn IoStream>, TunnelError>>>(
        &self,
        dial: impl Fn() -> F,
    ) -> Box<dyn IoStream> {
        self.progress.lock().lost_at = Some(Instant::now());
        self.report(&remedy::dropped());
        let mut pause = FIRST_PAUSE;
        loop {
            sleep(pause).await;
            match dial().await {
                Ok(link) => return link,
                Err(setback) => self.report(&setback),
            }
            pause = longer(pause);
        }
    }

    fn refused(&self, error: &impl ngrok::Error) -> TunnelError {
        let follows_own_loss = self
            .progress
            .lock()
            .lost_at
            .is_some_and(|lost| lost.elapsed() < STALE_HOLD);
        remedy::refused(error.error_code(), &error.msg(), follows_own_loss)
    }

    fn cause_or(&self, otherwise: TunnelError) -> TunnelError {
        self.progress.lock().setback.take().unwrap_or(otherwise)
    }

    fn report(&self, setback: &TunnelError) {
        let cause = setback.cause.replace(&self.settings.token, "[secret]");
        self.state.send_replace(TunnelState::Reconnecting { cause });
    }

    fn report_connected(&self) {
        let is_news = !matches!(*self.state.borrow(), TunnelState::Connected { .. });
        if is_news && let Some(address) = self.progress.lock().address.clone() {
            self.state.send_replace(TunnelState::Connected { address });
        }
    }
}

/// The connections of one session after another, as a single listener.
struct Arrivals(mpsc::Receiver<EndpointConn>);

impl axum::serve::Listener for Arrivals {
    type Io = EndpointConn;
    type Addr = ();

    async fn accept(&mut self) -> (EndpointConn, ()) {
        match self.0.recv().await {
            Some(connection) => (connection, ()),
            None => std::future::pending().await,
        }
    }

    fn local_addr(&self) -> io::Result<()> {
        Ok(())
    }
}
