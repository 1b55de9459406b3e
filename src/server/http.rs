//! Serving HTTP/1 connections, with time limits on the client's part of each request.
//!
//! Only waiting for the client to send is limited. A route may take as long as it likes to answer,
//! and a body may take as long as it likes while it keeps moving.

use std::io;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{ConnectInfo, Request};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use hyper_util::server::graceful::GracefulShutdown;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_util::io::InspectReader;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;
use tower_http::timeout::TimeoutBody;

use super::connection::Connection;

/// For a whole request head, from the connection's start or from the head's first byte.
///
/// hyper's own limit would also close a connection that is idle between a model's turns, and some
/// clients do not recover from that.
const HEAD_TIMEOUT: Duration = Duration::from_secs(20);
/// Between one piece of a request's body and the next.
const BODY_STALL_TIMEOUT: Duration = Duration::from_secs(30);
/// After a failure to accept, which usually means that too many files are open.
const ACCEPT_PAUSE: Duration = Duration::from_secs(1);

/// Serves `router` until `stopping`. Then closes the port, and waits for the requests under way.
pub async fn serve(listener: TcpListener, router: Router, stopping: CancellationToken) {
    let server = HttpServer::new(router);
    stopping
        .run_until_cancelled(accept_forever(listener, &server))
        .await;
    server.shut_down().await;
}

/// Serves one router over any number of connections, wherever they come from.
///
/// Dropping it closes each connection once its current request has been answered.
pub struct HttpServer {
    router: Router,
    connections: GracefulShutdown,
}

impl HttpServer {
    pub fn new(router: Router) -> Self {
        Self {
            // This builds the routes once, which axum would otherwise do for each request.
            router: router.with_state(()),
            connections: GracefulShutdown::new(),
        }
    }

    /// Serves `stream` in a task of its own. A stream from a tunnel has no TCP `connection`.
    pub fn spawn<S>(&self, stream: S, connection: Option<Connection>)
    where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let (phase, watched) = watch::channel(Phase::ReadingHead);
        let on_bytes = phase.clone();
        let stream = InspectReader::new(stream, move |bytes| {
            if !bytes.is_empty() && *on_bytes.borrow() == Phase::Idle {
                on_bytes.send_replace(Phase::ReadingHead);
            }
        });
        let router = self.router.clone();
        let service = service_fn(move |request: Request<Incoming>| {
            phase.send_replace(Phase::Answering);
            let mut request: Request = request.map(with_stall_timeout);
            if let Some(connection) = connection.clone() {
                request.extensions_mut().insert(ConnectInfo(connection));
            }
            let phase = phase.clone();
            let answering = router.clone().oneshot(request);
            async move {
                let response = answering.await;
                phase.send_replace(Phase::Idle);
                response
            }
        });
        let serving = http1::Builder::new().serve_connection(TokioIo::new(stream), service);
        let serving = self.connections.watch(serving);
        tokio::spawn(async move {
            tokio::select! {
                served = serving => {
                    if let Err(error) = served {
                        tracing::debug!("a connection broke: {error}");
                    }
                }
                () = until_head_stalls(watched) => {}
            }
        });
    }

    /// Closes the idle connections, and waits for the others to finish their current request.
    async fn shut_down(self) {
        self.connections.shutdown().await;
    }
}

/// What a connection is doing.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    ReadingHead,
    Answering,
    Idle,
}

async fn until_head_stalls(mut phase: watch::Receiver<Phase>) {
    while phase
        .wait_for(|phase| *phase == Phase::ReadingHead)
        .await
        .is_ok()
    {
        if tokio::time::timeout(HEAD_TIMEOUT, phase.changed())
            .await
            .is_err()
        {
            tracing::debug!("a connection was closed, since its request's head never ended");
            return;
        }
    }
}

fn with_stall_timeout(body: Incoming) -> Body {
    Body::new(TimeoutBody::new(BODY_STALL_TIMEOUT, body))
}

async fn accept_forever(listener: TcpListener, server: &HttpServer) {
    loop {
        match accept(&listener).await {
            Ok((stream, connection)) => server.spawn(stream, Some(connection)),
            Err(error) if has_client_left(&error) => {}
            Err(error) => {
                tracing::warn!("a connection cannot be accepted: {error}");
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

async fn accept(listener: &TcpListener) -> io::Result<(TcpStream, Connection)> {
    let (stream, client) = listener.accept().await?;
    if let Err(error) = stream.set_nodelay(true) {
        tracing::debug!("a connection stays slow, since TCP_NODELAY failed: {error}");
    }
    // Longarm listens on one address, so that is also this end of the connection.
    let connection = Connection::new(client, listener.local_addr()?);
    Ok((stream, connection))
}

/// Such an error concerns one connection, so the next can be accepted at once.
fn has_client_left(error: &io::Error) -> bool {
    use io::ErrorKind::{ConnectionAborted, ConnectionRefused, ConnectionReset};
    matches!(
        error.kind(),
        ConnectionAborted | ConnectionRefused | ConnectionReset
    )
}

#[cfg(test)]
mod tests {
    use axum::body::Bytes;
    use axum::extract::DefaultBodyLimit;
    use axum::routing::{get, post};
    use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
    use tokio::time::{Instant, sleep, timeout};

    use super::*;

    const MIB: usize = 1024 * 1024;
    const HOUR: Duration = Duration::from_secs(60 * 60);

    /// The client's end of a connection in memory. The clock is paused, so waits take no time.
    struct Client {
        stream: DuplexStream,
        _server: HttpServer,
    }

    impl Client {
        fn connect() -> Self {
            let router = Router::new()
                .route("/quick", get("quick"))
                .route("/slow", post(answer_slowly))
                .route("/large", get(async || "x".repeat(MIB)))
                .route("/length", post(async |body: Bytes| body.len().to_string()))
                .layer(DefaultBodyLimit::disable());
            let server = HttpServer::new(router);
            let (stream, server_end) = tokio::io::duplex(64 * 1024);
            server.spawn(server_end, None);
            Self {
                stream,
                _server: server,
            }
        }

        async fn send(&mut self, text: &str) {
            self.stream.write_all(text.as_bytes()).await.unwrap();
        }

        async fn read_until_closed(&mut self) -> String {
            let mut received = String::new();
            let reading = self.stream.read_to_string(&mut received);
            let read = timeout(2 * HOUR, reading).await;
            read.expect("the connection stayed open").unwrap();
            received
        }

        /// Gives what arrived before the close.
        async fn assert_closed_after(&mut self, limit: Duration) -> String {
            let began = Instant::now();
            let received = self.read_until_closed().await;
            let waited = began.elapsed();
            assert!(waited.abs_diff(limit).as_millis() < 100, "{waited:?}");
            received
        }
    }

    async fn answer_slowly(_body: Bytes) -> &'static str {
        sleep(HOUR).await;
        "at last"
    }

    fn post_head(path: &str, length: usize) -> String {
        format!("POST {path} HTTP/1.1\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n")
    }

    #[tokio::test(start_paused = true)]
    async fn a_silent_connection_is_closed() {
        Client::connect().assert_closed_after(HEAD_TIMEOUT).await;
    }

    #[tokio::test(start_paused = true)]
    async fn a_head_that_trickles_in_gains_no_time() {
        let mut client = Client::connect();
        client.send("GET /quick HTTP/1.1\r\n").await;
        sleep(HEAD_TIMEOUT / 2).await;
        client.send("Host: local").await;
        client.assert_closed_after(HEAD_TIMEOUT / 2).await;
    }

    #[tokio::test(start_paused = true)]
    async fn an_idle_connection_stays_open_until_its_next_head_stalls() {
        let mut client = Client::connect();
        client.send("GET /quick HTTP/1.1\r\n\r\n").await;
        sleep(HOUR).await;
        client.send("GET /quick HTTP/1.1\r\n").await;
        let answer = client.assert_closed_after(HEAD_TIMEOUT).await;
        assert!(answer.ends_with("quick"), "{answer}");
    }

    #[tokio::test(start_paused = true)]
    async fn a_stalled_body_ends_its_connection() {
        let mut client = Client::connect();
        client.send(&post_head("/length", 10)).await;
        client.send("half").await;
        let answer = client.assert_closed_after(BODY_STALL_TIMEOUT).await;
        assert!(answer.starts_with("HTTP/1.1 400"), "{answer}");
    }

    #[tokio::test(start_paused = true)]
    async fn a_slow_upload_that_keeps_moving_arrives_whole() {
        let mut client = Client::connect();
        client.send(&post_head("/length", 16 * MIB)).await;
        for _ in 0..16 {
            sleep(BODY_STALL_TIMEOUT - Duration::from_secs(1)).await;
            client.send(&"x".repeat(MIB)).await;
        }
        let answer = client.read_until_closed().await;
        assert!(answer.ends_with(&(16 * MIB).to_string()), "{answer}");
    }

    #[tokio::test(start_paused = true)]
    async fn a_route_may_take_long_to_answer() {
        let mut client = Client::connect();
        client.send(&post_head("/slow", 2)).await;
        client.send("{}").await;
        let answer = client.read_until_closed().await;
        assert!(answer.ends_with("at last"), "{answer}");
    }

    #[tokio::test(start_paused = true)]
    async fn a_large_answer_waits_for_a_slow_reader() {
        let mut client = Client::connect();
        client
            .send("GET /large HTTP/1.1\r\nConnection: close\r\n\r\n")
            .await;
        sleep(2 * HEAD_TIMEOUT).await;
        let answer = client.read_until_closed().await;
        assert!(answer.ends_with(&"x".repeat(MIB)));
    }

    /// The route also needs its `Connection`, without which axum would answer 500.
    #[tokio::test]
    async fn a_request_under_way_is_answered_during_a_stop() {
        let stopping = CancellationToken::new();
        let stop = stopping.clone();
        let stop_then_answer = async move |_: ConnectInfo<Connection>| {
            stop.cancel();
            tokio::task::yield_now().await;
            "answered"
        };
        let router = Router::new().route("/", get(stop_then_answer));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let server = tokio::spawn(serve(listener, router, stopping));

        let mut stream = TcpStream::connect(address).await.unwrap();
        stream.write_all(b"GET / HTTP/1.1\r\n\r\n").await.unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).await.unwrap();
        assert!(answer.ends_with("answered"), "{answer}");
        server.await.unwrap();
    }
}
