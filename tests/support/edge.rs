//! A loopback stand-in for ngrok's edge, speaking enough of its protocol for the real SDK.
//!
//! Like the real one, it goes on holding the endpoint of a connection that it did not see close.
//! Only the session's own id and cookie can claim it then.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use muxado::{Accept, OpenClose, Session, SessionBuilder, Stream};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, mpsc};

use super::{Value, json};

const AUTH: u32 = 0;
const BIND: u32 = 1;
const PROXY: u32 = 3;
const HEARTBEAT: u32 = u32::MAX;

pub struct Edge {
    /// For `LONGARM_NGROK_SERVER`.
    pub agent_url: String,
    pub shared: Arc<Shared>,
    _runtime: tokio::runtime::Runtime,
}

#[derive(Default)]
pub struct Shared {
    pub auths: Mutex<Vec<Value>>,
    pub binds: Mutex<Vec<Value>>,
    /// The stream type to refuse, and the error to give.
    pub refusal: Mutex<Option<(u32, String)>>,
    /// Closes the agent's connection.
    pub cut: Notify,
    /// Leaves the agent's connection open, and passes nothing more over it.
    pub mute: Notify,
    /// Closes the agent's end alone, as a router that forgets the connection does.
    pub reset: Notify,
    /// The cookie of the session that has the endpoint.
    pub holder: Mutex<Option<String>>,
    /// Whether a session can no longer be resumed, as when the agent reaches another of ngrok's
    /// regions.
    pub forgets_sessions: AtomicBool,
    public_url: String,
    clients: Mutex<Option<mpsc::UnboundedSender<TcpStream>>>,
}

impl Edge {
    pub fn start() -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let [agents, public] =
            [(); 2].map(|()| runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap());
        let [agent_url, public_url] =
            [&agents, &public].map(|listener| format!("http://{}", listener.local_addr().unwrap()));
        let shared = Arc::new(Shared {
            public_url,
            ..Shared::default()
        });
        let edge = shared.clone();
        runtime.spawn(async move {
            loop {
                tokio::select! {
                    Ok((agent, _)) = agents.accept() => {
                        tokio::spawn(serve_agent(edge.clone(), agent));
                    }
                    Ok((client, _)) = public.accept() => {
                        drop(edge.clients.lock().as_ref().unwrap().send(client));
                    }
                }
            }
        });
        Self {
            agent_url,
            shared,
            _runtime: runtime,
        }
    }

    pub fn refuse_token(&self, error: &str) {
        *self.shared.refusal.lock() = Some((AUTH, error.to_owned()));
    }

    pub fn refuse_listener(&self, error: &str) {
        *self.shared.refusal.lock() = Some((BIND, error.to_owned()));
    }
}

async fn serve_agent(edge: Arc<Shared>, mut agent: TcpStream) {
    let (mut wire, inner) = tokio::io::duplex(1 << 16);
    let (mut opener, mut acceptor) = SessionBuilder::new(inner).server().start().split();
    let (clients, mut queue) = mpsc::unbounded_channel();
    *edge.clients.lock() = Some(clients);
    let cookie = Arc::new(Mutex::new(String::new()));
    let session = async {
        loop {
            tokio::select! {
                Some(stream) = acceptor.accept() => {
                    tokio::spawn(answer(edge.clone(), cookie.clone(), stream));
                }
                Some(client) = queue.recv() => {
                    if let Ok(stream) = opener.open().await {
                        tokio::spawn(proxy(stream, client));
                    }
                }
                else => return,
            }
        }
    };
    tokio::select! {
        () = session => {}
        _ = tokio::io::copy_bidirectional(&mut agent, &mut wire) => {}
        () = edge.cut.notified() => {}
        () = edge.mute.notified() => std::future::pending().await,
        () = edge.reset.notified() => return,
    }
    edge.holder
        .lock()
        .take_if(|holder| *holder == *cookie.lock());
}

async fn answer(
    edge: Arc<Shared>,
    cookie: Arc<Mutex<String>>,
    mut stream: Stream,
) -> std::io::Result<()> {
    let kind = stream.read_u32().await?;
    if kind == HEARTBEAT {
        loop {
            let beat = stream.read_u32().await?;
            stream.write_u32(beat).await?;
        }
    }
    // A request is one JSON object, with nothing to mark its end.
    let mut bytes = Vec::new();
    while serde_json::from_slice::<Value>(&bytes).is_err() {
        if stream.read_buf(&mut bytes).await? == 0 {
            break;
        }
    }
    let request: Value = serde_json::from_slice(&bytes)?;
    let reply = match (kind, edge.refusal.lock().clone()) {
        (_, Some((refused, error))) if refused == kind => json!({ "Error": error }),
        (AUTH, _) => {
            let offered = request["Extra"]["Cookie"]
                .as_str()
                .filter(|offered| !offered.is_empty());
            let is_resumed =
                request["ClientId"] == "client" && !edge.forgets_sessions.load(Ordering::SeqCst);
            let given = match offered {
                Some(offered) if is_resumed => offered.to_owned(),
                _ => format!("cookie-{}", fastrand::u64(..)),
            };
            cookie.lock().clone_from(&given);
            json!({ "Version": "3", "ClientId": "client", "Extra": { "Cookie": given } })
        }
        (BIND, _) => {
            let cookie = cookie.lock().clone();
            if *edge.holder.lock().get_or_insert(cookie.clone()) == cookie {
                json!({
                    "Id": "tunnel",
                    "URL": edge.public_url,
                    "Proto": "https",
                    "Opts": request["Opts"],
                    "Extra": { "Token": "" },
                })
            } else {
                json!({ "Error": "The endpoint is already online.\n\nERR_NGROK_334" })
            }
        }
        _ => json!({}),
    };
    stream.write_all(reply.to_string().as_bytes()).await?;
    stream.shutdown().await?;
    match kind {
        AUTH => edge.auths.lock().push(request),
        BIND if reply["Error"].is_null() => edge.binds.lock().push(request),
        _ => {}
    }
    Ok(())
}

async fn proxy(mut stream: Stream, mut client: TcpStream) -> std::io::Result<()> {
    let header = json!({
        "Id": "tunnel",
        "ClientAddr": "192.0.2.1:1",
        "Proto": "https",
        "EdgeType": "3",
        "PassthroughTLS": false,
    });
    let header = header.to_string();
    stream.write_u32(PROXY).await?;
    stream.write_i64_le(header.len() as i64).await?;
    stream.write_all(header.as_bytes()).await?;
    tokio::io::copy_bidirectional(&mut stream, &mut client)
        .await
        .map(drop)
}
