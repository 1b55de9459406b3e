//! chromiumoxide speaks WebSocket, and Chrome's pipe does not. The relay between them listens for one connection, at a
//! path that only this process knows, and then listens no more.

use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Write};
use std::net::Ipv4Addr;
use std::time::Duration;

use async_tungstenite::tokio::accept_hdr_async_with_config;
use async_tungstenite::tungstenite::Message;
use async_tungstenite::tungstenite::handshake::server::{
    Callback, ErrorResponse, Request, Response,
};
use async_tungstenite::tungstenite::protocol::WebSocketConfig;
use futures_util::StreamExt;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use crate::auth::{new_secret, same_secret};

const HANDSHAKE_TIME: Duration = Duration::from_secs(2);

/// Gives the URL to connect to. When that connection ends the pipe closes, and so Chrome does.
pub async fn relay(from_chrome: PipeReader, to_chrome: PipeWriter) -> io::Result<String> {
    let (listener, path) = (
        TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?,
        format!("/{}", new_secret()?),
    );
    let url = format!("ws://{}{path}", listener.local_addr()?);
    tokio::spawn(async move {
        let socket = loop {
            let (stream, _) = listener.accept().await.ok()?;
            stream.set_nodelay(true).ok()?;
            let unlimited = WebSocketConfig::default()
                .max_message_size(None)
                .max_frame_size(None);
            let handshake = accept_hdr_async_with_config(stream, OnlyAt(&path), Some(unlimited));
            if let Ok(Ok(socket)) = tokio::time::timeout(HANDSHAKE_TIME, handshake).await {
                break socket;
            }
        };
        drop(listener);
        let ((mut to_client, mut from_client), mut replies) =
            (socket.split(), read_messages(from_chrome));
        let commands = write_messages(to_chrome);
        let up = async {
            while let Some(Ok(message)) = from_client.next().await {
                commands.send(message).await.ok()?;
            }
            Some(())
        };
        let down = async {
            while let Some(reply) = replies.recv().await {
                to_client.send(Message::text(reply)).await.ok()?;
            }
            Some(())
        };
        tokio::select! { end = up => end, end = down => end }
    });
    Ok(url)
}

struct OnlyAt<'a>(&'a str);

impl Callback for OnlyAt<'_> {
    fn on_request(self, request: &Request, response: Response) -> Result<Response, ErrorResponse> {
        if same_secret(request.uri().path(), self.0) {
            Ok(response)
        } else {
            Err(ErrorResponse::default())
        }
    }
}

// Anonymous pipes cannot be awaited on Windows, so each has a thread. On the pipe, a zero byte ends a message.

fn read_messages(pipe: PipeReader) -> mpsc::Receiver<String> {
    let (sender, receiver) = mpsc::channel(16);
    std::thread::spawn(move || {
        let mut messages = BufReader::with_capacity(1 << 16, pipe)
            .split(0)
            .map_while(Result::ok);
        messages.try_for_each(|message| {
            sender.blocking_send(String::from_utf8_lossy(&message).into_owned())
        })
    });
    receiver
}

fn write_messages(mut pipe: PipeWriter) -> mpsc::Sender<Message> {
    let (sender, mut receiver) = mpsc::channel::<Message>(16);
    std::thread::spawn(move || {
        let mut messages = std::iter::from_fn(|| receiver.blocking_recv()).filter(Message::is_text);
        messages.try_for_each(|message| pipe.write_all(&[&message.into_data()[..], b"\0"].concat()))
    });
    sender
}
