//! Answering a request with an event stream, if the client must be asked something first.

use std::convert::Infallible;

use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde_json::Value;
use tokio::sync::mpsc::UnboundedReceiver;

/// Gives the response of `answering` as it is, unless one of `messages` comes before it. Then those
/// are events, and the response's body is the last.
pub async fn respond(
    answering: impl Future<Output = Response> + Send + 'static,
    mut messages: UnboundedReceiver<Value>,
) -> Response {
    let mut answering = Box::pin(answering);
    let first = tokio::select! {
        biased;
        Some(message) = messages.recv() => message.to_string(),
        response = &mut answering => return response,
    };
    let rest = stream::unfold(Some((answering, messages)), |state| async move {
        let (mut answering, mut messages) = state?;
        let message = tokio::select! {
            biased;
            Some(message) = messages.recv() => message,
            response = &mut answering => return Some((body_of(response).await?, None)),
        };
        Some((message.to_string(), Some((answering, messages))))
    });
    let texts = stream::iter([first]).chain(rest);
    let events = texts.map(|text| Ok::<_, Infallible>(Event::default().data(text)));
    Sse::new(events).into_response()
}

async fn body_of(response: Response) -> Option<String> {
    let bytes = axum::body::to_bytes(response.into_body(), usize::MAX).await;
    String::from_utf8(bytes.ok()?.into()).ok()
}
