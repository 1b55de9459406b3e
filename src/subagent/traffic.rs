//! Following one turn in the page's own network traffic, which holds account tokens and so is never
//! logged.
//!
//! The answer is streamed in the response to the prompt's request. The site may break that off and
//! have the page resume it with another request, or hand it off to a topic on a WebSocket.

use std::collections::{HashMap, HashSet};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chromiumoxide::cdp::browser_protocol::network::{
    GetRequestPostDataParams, GetResponseBodyParams, RequestId, StreamResourceContentParams,
};
use serde::Deserialize;
use serde_json::Value;

use super::error::TurnError;
use super::message::Message;
use super::stream::Decoder;
use super::{lenient, site};
use crate::chrome::{CdpSession, NetworkEvent, RequestSent, ResponseReceived, WebSocketFrame};

/// Other turns share the socket.
const MAX_TOPICS: usize = 32;

/// What a tab's traffic has shown of one turn so far.
#[derive(Default)]
pub struct Traffic {
    /// Known once the prompt has left.
    pub prompt_id: Option<String>,
    /// The open request whose response carries the answer.
    request: Option<RequestId>,
    /// Whether Chrome passes on that response's bytes as they come.
    is_streaming: bool,
    /// Decodes that response.
    http: Decoder,
    topics: HashMap<String, Topic>,
}

/// An answer stream on the WebSocket, which may be another turn's.
#[derive(Default)]
struct Topic {
    decoder: Decoder,
    /// An item can arrive twice: once live, and once when the page catches up.
    seen_items: HashSet<String>,
}

impl Traffic {
    /// Fails if the site refuses the prompt, or reports a fault in its stream.
    pub async fn handle(
        &mut self,
        session: &CdpSession,
        event: NetworkEvent,
    ) -> Result<(), TurnError> {
        match event {
            NetworkEvent::RequestSent(sent) if sent.request.method == "POST" => {
                self.on_post(session, sent).await;
            }
            NetworkEvent::ResponseReceived(received) if self.is_ours(&received.request_id) => {
                self.on_response(session, received).await?;
            }
            NetworkEvent::DataReceived(chunk) if self.is_ours(&chunk.request_id) => {
                self.on_chunk(chunk.data.as_deref());
            }
            NetworkEvent::LoadingFinished(finished) if self.is_ours(&finished.request_id) => {
                self.on_response_end(session, finished.request_id).await;
            }
            NetworkEvent::LoadingFailed(failed) if self.is_ours(&failed.request_id) => {
                self.on_response_end(session, failed.request_id).await;
            }
            NetworkEvent::WebSocketFrameReceived(received) => self.on_frame(received.frame),
            _ => {}
        }
        match self.decoders().find_map(|decoder| decoder.fault.clone()) {
            Some(fault) => Err(TurnError::SiteFault(fault)),
            None => Ok(()),
        }
    }

    pub fn answer(&self) -> Option<String> {
        self.decoders().find_map(Decoder::answer)
    }

    pub fn conversation(&self) -> Option<String> {
        self.decoders()
            .find_map(|decoder| decoder.conversation.clone())
    }

    pub fn is_complete(&self) -> bool {
        self.decoders().any(|decoder| decoder.is_complete)
    }

    /// Whether the answer has stopped coming, with no word of where it goes on.
    pub fn has_broken_off(&self) -> bool {
        let has_topic = self.http.topic.is_some() || self.decoders().count() > 1;
        self.request.is_none() && !has_topic
    }

    /// A count that changes when the prompt leaves, and whenever the answer grows.
    pub fn progress(&self) -> u64 {
        let changes: u64 = self.decoders().map(|decoder| decoder.progress).sum();
        changes + u64::from(self.prompt_id.is_some())
    }

    pub fn activity(&self) -> &'static str {
        let latest = self.decoders().filter_map(Decoder::latest_message).last();
        latest.map_or("working", Message::activity)
    }

    /// Those of this turn: the response's, and those of the topics that carry its answer.
    fn decoders(&self) -> impl Iterator<Item = &Decoder> {
        let mut decoders = vec![&self.http];
        for (name, topic) in &self.topics {
            let is_handoff = self.http.topic.as_ref() == Some(name);
            let has_prompt = self.prompt_id.is_some() && topic.decoder.prompt_id == self.prompt_id;
            if is_handoff || has_prompt {
                decoders.push(&topic.decoder);
            }
        }
        decoders.into_iter()
    }

    fn is_ours(&self, request: &RequestId) -> bool {
        self.request.as_ref() == Some(request)
    }

    async fn on_post(&mut self, session: &CdpSession, sent: RequestSent) {
        if site::has_path(&sent.request.url, site::SEND_PATH) {
            let body: SendBody = lenient::object(&request_body(session, &sent).await);
            if body.action.as_deref() == Some("next") && self.prompt_id.is_none() {
                self.prompt_id = body.prompt_id();
                self.follow(sent.request_id);
            }
        } else if site::has_path(&sent.request.url, site::RESUME_PATH) {
            let body: ResumeBody = lenient::object(&request_body(session, &sent).await);
            let conversation = self.conversation();
            if conversation.is_some() && body.conversation_id == conversation {
                self.http.resume(body.offset);
                self.http.conversation = conversation;
                self.follow(sent.request_id);
            }
        }
    }

    fn follow(&mut self, request: RequestId) {
        self.request = Some(request);
        self.is_streaming = false;
    }

    async fn on_response(
        &mut self,
        session: &CdpSession,
        received: ResponseReceived,
    ) -> Result<(), TurnError> {
        // The page tries a failed resume again by itself.
        if site::has_path(&received.response.url, site::SEND_PATH) {
            TurnError::check_status(received.response.status())?;
        }
        // Later chunks wait in the event queue meanwhile. If the response has ended already, this
        // fails, and the body is read whole.
        let stream = StreamResourceContentParams::new(received.request_id);
        if let Ok(started) = session.send(stream).await {
            let buffered = String::from(started.buffered_data);
            self.http.feed(&from_base64(&buffered));
            self.is_streaming = true;
        }
        Ok(())
    }

    fn on_chunk(&mut self, base64: Option<&str>) {
        if self.is_streaming
            && let Some(data) = base64
        {
            self.http.feed(&from_base64(data));
        }
    }

    async fn on_response_end(&mut self, session: &CdpSession, request: RequestId) {
        if !self.is_streaming
            && let Some(body) = response_body(session, request).await
        {
            self.http.feed(&body);
        }
        self.request = None;
    }

    fn on_frame(&mut self, frame: WebSocketFrame) {
        let bytes = if frame.is_binary() {
            from_base64(&frame.payload_data)
        } else {
            frame.payload_data.into_bytes()
        };
        // Frames of any other form are about something else.
        let items: Vec<Value> = serde_json::from_slice(&bytes).unwrap_or_default();
        for item in &items {
            self.on_socket_item(lenient::object(item));
        }
    }

    fn on_socket_item(&mut self, item: SocketItem) {
        for earlier in &item.reply.catchups {
            self.on_socket_item(lenient::object(earlier));
        }
        let Some(name) = item.topic_id else {
            return;
        };
        let is_known = self.topics.contains_key(&name) || self.http.topic.as_ref() == Some(&name);
        let may_be_ours = site::is_turn_topic(&name) && self.topics.len() < MAX_TOPICS;
        if is_known || may_be_ours {
            let topic = self.topics.entry(name).or_default();
            topic.add(item.payload.payload);
        }
    }
}

impl Topic {
    fn add(&mut self, item: StreamItem) {
        if item.kind.as_deref() == Some("done") {
            self.decoder.is_complete = true;
        }
        let Some(events) = item.encoded_item else {
            return;
        };
        let is_new = match item.stream_item_id {
            Some(id) => self.seen_items.insert(id),
            None => true,
        };
        if is_new {
            self.decoder.feed(events.as_bytes());
            self.decoder.feed(b"\n\n");
        }
    }
}

/// The body of the request that sends a prompt.
#[derive(Default, Deserialize)]
#[serde(default)]
struct SendBody {
    /// `next` for a new prompt.
    #[serde(deserialize_with = "lenient::field")]
    action: Option<String>,
    #[serde(deserialize_with = "lenient::field")]
    messages: Vec<Value>,
}

impl SendBody {
    fn prompt_id(&self) -> Option<String> {
        let mut messages = self.messages.iter().map(Message);
        let prompt = messages.rfind(|message| message.is_from_user())?;
        prompt.id().map(str::to_owned)
    }
}

/// The body of the request that resumes a stream.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ResumeBody {
    #[serde(deserialize_with = "lenient::field")]
    conversation_id: Option<String>,
    /// How many events the page has had.
    #[serde(deserialize_with = "lenient::field")]
    offset: u64,
}

/// One element of the array that a WebSocket frame holds.
#[derive(Default, Deserialize)]
#[serde(default)]
struct SocketItem {
    #[serde(deserialize_with = "lenient::field")]
    topic_id: Option<String>,
    #[serde(deserialize_with = "lenient::field")]
    payload: Envelope,
    #[serde(deserialize_with = "lenient::field")]
    reply: Subscribed,
}

/// The site's answer when the page subscribes to a topic.
#[derive(Default, Deserialize)]
struct Subscribed {
    /// The topic's earlier items.
    catchups: Vec<Value>,
}

#[derive(Default, Deserialize)]
struct Envelope {
    payload: StreamItem,
}

/// A piece of a topic's stream.
#[derive(Default, Deserialize)]
#[serde(default)]
struct StreamItem {
    #[serde(rename = "type", deserialize_with = "lenient::field")]
    kind: Option<String>,
    #[serde(deserialize_with = "lenient::field")]
    stream_item_id: Option<String>,
    /// Events, as they would be in a response.
    #[serde(deserialize_with = "lenient::field")]
    encoded_item: Option<String>,
}

/// `None` if Chrome no longer has it.
pub async fn response_body(session: &CdpSession, request: RequestId) -> Option<Vec<u8>> {
    let command = GetResponseBodyParams::new(request);
    let reply = session.send(command).await.ok()?;
    if reply.base64_encoded {
        Some(from_base64(&reply.body))
    } else {
        Some(reply.body.into_bytes())
    }
}

/// `null` if Chrome no longer has it, or if it is not JSON.
async fn request_body(session: &CdpSession, sent: &RequestSent) -> Value {
    if let Some(body) = &sent.request.post_data {
        return serde_json::from_str(body).unwrap_or_default();
    }
    let command = GetRequestPostDataParams::new(sent.request_id.clone());
    match session.send(command).await {
        Ok(reply) => serde_json::from_str(&reply.post_data).unwrap_or_default(),
        Err(_) => Value::Null,
    }
}

fn from_base64(text: &str) -> Vec<u8> {
    STANDARD.decode(text).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_item_that_is_repeated_in_a_catchup_is_decoded_once() {
        let delta = json!({"p": "/message/content/parts/0", "o": "append", "v": "x"});
        let events = format!("event: delta\ndata: {delta}");
        let item = json!({
            "topic_id": "topic",
            "reply": null,
            "payload": {"payload": {"stream_item_id": "1", "encoded_item": events}},
        });
        let mut traffic = Traffic::default();
        traffic.http.topic = Some("topic".to_owned());
        traffic.on_socket_item(lenient::object(&item));
        traffic.on_socket_item(lenient::object(&json!({"reply": {"catchups": [item]}})));
        assert_eq!(traffic.progress(), 1);
    }
}
