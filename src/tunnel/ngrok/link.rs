//! One TCP connection to ngrok.
//!
//! The SDK ignores proxies and never notices a silent connection, so Longarm dials for it and
//! relays its bytes.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::http::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use ngrok::session::IoStream;
use rustls::ClientConfig;
use tokio::io::DuplexStream;
use tokio::net::TcpStream;
use tokio::sync::Notify;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_util::io::InspectReader;
use tower::ServiceExt;

/// With the longest pause between tries, this brings the tunnel back within 15 seconds of the
/// network's return.
const SILENCE_LIMIT: Duration = Duration::from_secs(8);

/// The ngrok server to connect to.
pub struct Destination {
    pub host: String,
    pub port: u16,
    /// Missing for a stand-in on loopback.
    pub tls: Option<Arc<ClientConfig>>,
}

impl Destination {
    pub async fn dial(&self) -> io::Result<Box<dyn IoStream>> {
        match timeout(SILENCE_LIMIT, self.connect()).await {
            Ok(connected) => connected,
            Err(_) => Err(io::Error::other("it does not answer")),
        }
    }

    async fn connect(&self) -> io::Result<Box<dyn IoStream>> {
        let Some(tls) = self.tls.clone() else {
            let stream = self.connect_directly().await?;
            return Ok(Box::new(stream));
        };
        let target = format!("https://{}:{}", self.host, self.port);
        let target: Uri = target.parse().map_err(io::Error::other)?;
        let stream = match http_proxy_for(&target) {
            Some(proxy) => connect_through(&proxy, target).await?,
            None => self.connect_directly().await?,
        };
        let name = self.host.clone().try_into().map_err(io::Error::other)?;
        let stream = TlsConnector::from(tls).connect(name, stream).await?;
        Ok(Box::new(stream))
    }

    async fn connect_directly(&self) -> io::Result<TcpStream> {
        TcpStream::connect((self.host.as_str(), self.port)).await
    }
}

fn http_proxy_for(target: &Uri) -> Option<Intercept> {
    Matcher::from_system()
        .intercept(target)
        .filter(|proxy| proxy.uri().scheme_str() == Some("http"))
}

async fn connect_through(proxy: &Intercept, target: Uri) -> io::Result<TcpStream> {
    let mut tunnel = Tunnel::new(proxy.uri().clone(), HttpConnector::new());
    if let Some(credentials) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(credentials.clone());
    }
    match tunnel.oneshot(target).await {
        Ok(stream) => Ok(stream.into_inner()),
        Err(error) => {
            let proxy = proxy.uri().host().unwrap_or_default();
            let message = format!("the proxy {proxy} gave a {error}; NO_PROXY can leave it out");
            Err(io::Error::other(message))
        }
    }
}

/// Carries bytes both ways, until either side closes or ngrok falls silent. `on_bytes` is called
/// for each read from ngrok.
pub async fn relay(link: Box<dyn IoStream>, sdk: DuplexStream, on_bytes: impl Fn()) {
    let (from_ngrok, mut to_ngrok) = tokio::io::split(link);
    let (mut from_sdk, mut to_sdk) = tokio::io::split(sdk);
    // Any byte shows that the link lives, also while a heartbeat queues behind a large body.
    let heard = Notify::new();
    let mut from_ngrok = InspectReader::new(from_ngrok, |bytes| {
        if !bytes.is_empty() {
            heard.notify_one();
            on_bytes();
        }
    });
    let silence = async { while timeout(SILENCE_LIMIT, heard.notified()).await.is_ok() {} };
    let outcome = tokio::select! {
        copied = tokio::io::copy(&mut from_ngrok, &mut to_sdk) => copied,
        copied = tokio::io::copy(&mut from_sdk, &mut to_ngrok) => copied,
        () = silence => Err(io::Error::from(io::ErrorKind::TimedOut)),
    };
    if let Err(error) = outcome {
        tracing::debug!("the link to ngrok was lost: {error}");
    }
}
