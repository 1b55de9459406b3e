//! The bridge's connections to the server, which are kept from one call to the next.
//!
//! A connection ends with its server. So the server is looked up only when one is opened, and its
//! token never goes to a later holder of its port.

use std::net::Ipv4Addr;

use axum::body::Body;
use bytes::Bytes;
use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{AUTHORIZATION, HOST, HeaderValue};
use hyper::{HeaderMap, Method, Request, Response, Uri};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::TcpStream;

use crate::owner::ControlClient;

const ROUTE: &str = "/control/mcp";
const MAX_IDLE: usize = 4;

/// The connections that no call is using.
pub struct Pool {
    client: ControlClient,
    idle: Mutex<Vec<Connection>>,
}

/// Carries one request at a time. Dropping it before the response has come hangs up.
pub struct Connection {
    sender: SendRequest<Body>,
    host: HeaderValue,
    authorization: HeaderValue,
}

/// Why a request got no response.
pub enum SendError {
    NoServer,
    /// The server cannot have acted on it.
    NotSent,
    Lost(hyper::Error),
}

impl Pool {
    pub fn new(client: ControlClient) -> Self {
        Self {
            client,
            idle: Mutex::default(),
        }
    }

    /// Gives the response with its connection, which is for [`Self::keep`] once the body is read.
    pub async fn send(
        &self,
        method: Method,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> Result<(Response<Incoming>, Connection), SendError> {
        let mut connection = match self.take_idle() {
            Some(connection) => connection,
            None => {
                let server = self.client.server().ok_or(SendError::NoServer)?;
                let opened = Connection::open(server.port, &server.token).await;
                opened.map_err(|_| SendError::NotSent)?
            }
        };
        headers.insert(HOST, connection.host.clone());
        headers.insert(AUTHORIZATION, connection.authorization.clone());
        let mut request = Request::new(Body::from(body));
        *request.method_mut() = method;
        *request.uri_mut() = Uri::from_static(ROUTE);
        *request.headers_mut() = headers;
        let outcome = connection.sender.try_send_request(request).await;
        match outcome {
            Ok(response) => Ok((response, connection)),
            Err(error) if error.message().is_some() => Err(SendError::NotSent),
            Err(error) => Err(SendError::Lost(error.into_error())),
        }
    }

    pub fn keep(&self, connection: Connection) {
        let mut idle = self.idle.lock();
        if idle.len() < MAX_IDLE {
            idle.push(connection);
        }
    }

    fn take_idle(&self) -> Option<Connection> {
        let mut idle = self.idle.lock();
        idle.retain(|connection| !connection.sender.is_closed());
        let is_ready = |connection: &Connection| connection.sender.is_ready();
        let index = idle.iter().position(is_ready)?;
        Some(idle.swap_remove(index))
    }
}

impl Connection {
    async fn open(port: u16, token: &str) -> anyhow::Result<Self> {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
        stream.set_nodelay(true)?;
        let (mut sender, driver) = http1::handshake::<_, Body>(TokioIo::new(stream)).await?;
        // Its errors also reach the request that they concern.
        tokio::spawn(driver);
        sender.ready().await?;
        Ok(Self {
            sender,
            host: format!("127.0.0.1:{port}").parse()?,
            authorization: format!("Bearer {token}").parse()?,
        })
    }
}
