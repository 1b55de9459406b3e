//! The ngrok connection, and its supervision.
//!
//! The SDK's own reconnection backs off to hours and never notices a silent link, so each session gets one
//! connection, which runs through this module and is cut here.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use futures_util::StreamExt;
use ngrok::prelude::{EndpointInfo, TunnelBuilder};
use ngrok::session::{ConnectError, IoStream, default_connect};
use ngrok::tunnel::{AcceptError, HttpTunnel};
use ngrok::{EndpointConn, Session};
use tokio::io::DuplexStream;
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::{sleep, timeout};
use tokio_util::io::InspectReader;
use tokio_util::sync::CancellationToken;

use super::TunnelState;
use super::remedy::{Setback, from_error};
use crate::config::{NgrokSettings, TrafficPolicy};

const TRAFFIC_POLICY: &str = include_str!("../../policies/ngrok.yml");
const HEARTBEAT: Duration = Duration::from_secs(3);
/// With the longest pause, this brings the tunnel back within 15 seconds of the network.
const SILENCE_LIMIT: Duration = Duration::from_secs(8);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

/// Serves `router` through ngrok for as long as this is polled.
pub async fn run(settings: NgrokSettings, router: Router, state: watch::Sender<TunnelState>) {
    let (arrivals, queue) = mpsc::channel(64);
    let supervise = async {
        let mut pause = FIRST_PAUSE;
        loop {
            let began = tokio::time::Instant::now();
            let Err(setback) = connection(&settings, &arrivals, &state).await;
            let cause = setback.cause.replace(&settings.token, "[secret]");
            let was_up =
                matches!(state.send_replace(TunnelState::Reconnecting { cause }), TunnelState::Connected { .. });
            pause =
                if was_up && began.elapsed() > SILENCE_LIMIT { FIRST_PAUSE } else { (pause * 2).min(LONGEST_PAUSE) };
            sleep(setback.long_pause.unwrap_or(pause)).await;
        }
    };
    tokio::select! {
        () = supervise => {}
        _ = axum::serve(Arrivals(queue), router).into_future() => {}
    }
}

/// One session, from connecting until it is lost.
async fn connection(
    settings: &NgrokSettings,
    arrivals: &mpsc::Sender<EndpointConn>,
    state: &watch::Sender<TunnelState>,
) -> Result<Infallible, Setback> {
    let (cut, heard) = (CancellationToken::new(), Arc::new(Notify::new()));
    let _cut_on_exit = cut.clone().drop_guard();
    let serve = async {
        let (_session, mut tunnel) = listen(settings, cut.clone(), heard.clone()).await?;
        state.send_replace(TunnelState::Connected { address: tunnel.url().trim_end_matches('/').to_owned() });
        loop {
            match tunnel.next().await {
                Some(Ok(connection)) => arrivals.send(connection).await.map_err(Setback::network)?,
                Some(Err(AcceptError::ListenerClosed { message, error_code })) => {
                    return Err(Setback::reported(error_code.as_deref().filter(|code| !code.is_empty()), &message));
                }
                _ => return Err(Setback::network("the connection to ngrok dropped")),
            }
        }
    };
    let silence = async { while timeout(SILENCE_LIMIT, heard.notified()).await.is_ok() {} };
    tokio::select! {
        lost = serve => lost,
        () = silence => Err(Setback::network("ngrok does not answer")),
    }
}

async fn listen(
    settings: &NgrokSettings,
    cut: CancellationToken,
    heard: Arc<Notify>,
) -> Result<(Session, HttpTunnel), Setback> {
    let is_plain = settings.server.as_ref().is_some_and(|server| server.scheme() == "http");
    let connector = move |host: String, port: u16, tls, reconnecting: Option<AcceptError>| {
        let (cut, heard) = (cut.clone(), heard.clone());
        async move {
            let link: Box<dyn IoStream> = match reconnecting {
                Some(_) => return Err(ConnectError::Canceled),
                None if is_plain => {
                    Box::new(tokio::net::TcpStream::connect((host, port)).await.map_err(ConnectError::Tcp)?)
                }
                None => default_connect(host, port, tls, None).await?,
            };
            let (near, far) = tokio::io::duplex(256 * 1024);
            tokio::spawn(cut.run_until_cancelled_owned(relay(link, far, heard)));
            Ok(Box::new(near) as Box<dyn IoStream>)
        }
    };
    let mut builder = Session::builder();
    builder
        .authtoken(&settings.token)
        .client_info("longarm", env!("CARGO_PKG_VERSION"), None::<String>)
        .connector(connector);
    builder.heartbeat_interval(HEARTBEAT).map_err(Setback::network)?;
    if let Some(server) = &settings.server {
        let address =
            format!("{}:{}", server.host_str().unwrap_or_default(), server.port_or_known_default().unwrap_or(443));
        builder.server_addr(address).map_err(Setback::network)?;
    }
    let session = builder.connect().await.map_err(|error| from_error(&error))?;
    let mut endpoint = session.http_endpoint();
    // Left unset, this would tell ngrok the host's name and the program's path.
    endpoint.forwards_to("longarm");
    if let Some(domain) = &settings.domain {
        endpoint.domain(domain);
    }
    match &settings.traffic_policy {
        TrafficPolicy::BuiltIn => drop(endpoint.traffic_policy(TRAFFIC_POLICY)),
        TrafficPolicy::Custom(policy) => drop(endpoint.traffic_policy(policy)),
        TrafficPolicy::Off => {}
    }
    let tunnel = endpoint.listen().await.map_err(|error| from_error(&error))?;
    Ok((session, tunnel))
}

/// Any byte from ngrok shows that the link lives, also while a heartbeat's answer queues behind a large body.
async fn relay(link: Box<dyn IoStream>, sdk: DuplexStream, heard: Arc<Notify>) {
    let ((incoming, mut outgoing), (mut from_sdk, mut to_sdk)) = (tokio::io::split(link), tokio::io::split(sdk));
    let mut incoming = InspectReader::new(incoming, |_| heard.notify_one());
    tokio::select! {
        _ = tokio::io::copy(&mut incoming, &mut to_sdk) => {}
        _ = tokio::io::copy(&mut from_sdk, &mut outgoing) => {}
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
