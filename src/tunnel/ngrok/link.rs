//! One connection to ngrok. The SDK never notices a silent one and ignores proxies, so its bytes pass through here.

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
use tokio_util::io::InspectReader;
use tower::ServiceExt;

/// With the longest pause between tries, this brings the tunnel back within 15 seconds of the network.
pub const SILENCE_LIMIT: Duration = Duration::from_secs(8);

/// Without `tls`, for a stand-in on loopback.
pub async fn dial(
    host: &str,
    port: u16,
    tls: Option<Arc<ClientConfig>>,
) -> io::Result<Box<dyn IoStream>> {
    let connect = async {
        let Some(tls) = tls else {
            return Ok(Box::new(TcpStream::connect((host, port)).await?) as Box<dyn IoStream>);
        };
        let target: Uri = format!("https://{host}:{port}")
            .parse()
            .map_err(io::Error::other)?;
        let proxy = Matcher::from_system()
            .intercept(&target)
            .filter(|proxy| proxy.uri().scheme_str() == Some("http"));
        let stream = match proxy {
            Some(proxy) => through_proxy(&proxy, target).await?,
            None => TcpStream::connect((host, port)).await?,
        };
        let name = host.to_owned().try_into().map_err(io::Error::other)?;
        Ok(Box::new(
            tokio_rustls::TlsConnector::from(tls)
                .connect(name, stream)
                .await?,
        ) as Box<dyn IoStream>)
    };
    timeout(SILENCE_LIMIT, connect)
        .await
        .unwrap_or_else(|_| Err(io::Error::other("it does not answer")))
}

async fn through_proxy(proxy: &Intercept, target: Uri) -> io::Result<TcpStream> {
    let mut tunnel = Tunnel::new(proxy.uri().clone(), HttpConnector::new());
    if let Some(credentials) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(credentials.clone());
    }
    match tunnel.oneshot(target).await {
        Ok(stream) => Ok(stream.into_inner()),
        Err(error) => {
            let proxy = proxy.uri().host().unwrap_or_default();
            Err(io::Error::other(format!(
                "the proxy {proxy} gave a {error}; NO_PROXY can leave it out"
            )))
        }
    }
}

/// Carries bytes until either side closes or ngrok falls silent. `on_bytes` hears of each read from ngrok.
pub async fn relay(link: Box<dyn IoStream>, sdk: DuplexStream, on_bytes: impl Fn()) {
    let (incoming, mut outgoing) = tokio::io::split(link);
    let (mut from_sdk, mut to_sdk) = tokio::io::split(sdk);
    // Any byte shows that the link lives, also while a heartbeat's answer queues behind a large body.
    let heard = Notify::new();
    let mut incoming = InspectReader::new(incoming, |bytes| {
        if !bytes.is_empty() {
            heard.notify_one();
            on_bytes();
        }
    });
    let silence = async { while timeout(SILENCE_LIMIT, heard.notified()).await.is_ok() {} };
    tokio::select! {
        _ = tokio::io::copy(&mut incoming, &mut to_sdk) => {}
        _ = tokio::io::copy(&mut from_sdk, &mut outgoing) => {}
        () = silence => {}
    }
}
