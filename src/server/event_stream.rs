//! Answering a request with an event stream, if the client must be asked something first.

use std::convert::Infallible;
use std::pin::Pin;

use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::future::{BoxFuture, MaybeDone, maybe_done};
use futures_util::{FutureExt, StreamExt, stream};
use serde_json::Value;
use tokio::sync::mpsc::UnboundedReceiver;

type Answering = MaybeDone<BoxFuture<'static, Response>>;

/// Gives the response of `answering` as it is, unless one of `messages` comes before it. Then those
/// are events, and the response's body is the last.
pub async fn respond(
    answering: impl Future<Output = Response> + Send + 'static,
    mut messages: UnboundedReceiver<Value>,
) -> Response {
    let mut answering = maybe_done(answering.boxed());
    let Some(first) = next_message(&mut answering, &mut messages).await else {
        return response_of(answering);
    };
    let rest = stream::unfold(Some((answering, messages)), |state| async move {
        let (mut answering, mut messages) = state?;
        let message = next_message(&mut answering, &mut messages).await;
        match message {
            Some(message) => Some((message, Some((answering, messages)))),
            None => Some((body_of(response_of(answering)).await?, None)),
        }
    });
    let texts = stream::iter([first]).chain(rest);
    let events = texts.map(|text| Ok::<_, Infallible>(Event::default().data(text)));
    Sse::new(events).into_response()
}

/// `None` once `answering` is done and all of its messages have been taken.
async fn next_message(
    answering: &mut Answering,
    messages: &mut UnboundedReceiver<Value>,
) -> Option<String> {
    let message = tokio::select! {
        biased;
        Some(message) = messages.recv() => message,
        // It may have sent some in the very poll that ended it.
        () = answering => messages.try_recv().ok()?,
    };
    Some(message.to_string())
}

fn response_of(mut answering: Answering) -> Response {
    Pin::new(&mut answering).take_output().unwrap_or_default()
}

async fn body_of(response: Response) -> Option<String> {
    let bytes = axum::body::to_bytes(response.into_body(), usize::MAX).await;
    String::from_utf8(bytes.ok()?.into()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn messages_that_are_sent_as_the_call_ends_come_before_its_response() {
        let (to_client, messages) = tokio::sync::mpsc::unbounded_channel();
        let answering = async move {
            to_client.send(Value::from(1)).unwrap();
            to_client.send(Value::from(2)).unwrap();
            "3".into_response()
        };
        let body = body_of(respond(answering, messages).await).await;
        assert_eq!(body.unwrap(), "data: 1\n\ndata: 2\n\ndata: 3\n\n");
    }
}
