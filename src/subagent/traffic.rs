//! Following one turn in the page's own network traffic, which holds account tokens and so is never logged.

use std::collections::{HashMap, HashSet};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chromiumoxide::cdp::browser_protocol::network::{
    GetRequestPostDataParams, GetResponseBodyParams, StreamResourceContentParams,
};
use serde_json::Value;
use url::Url;

use super::stop::Stop;
use super::stream::Decoder;
use super::{message, site};
use crate::chrome::{CdpSession, Event};

/// Other turns share the socket.
const MAX_TOPICS: usize = 32;

#[derive(Default)]
pub struct Traffic {
    /// Known once the prompt has left.
    pub prompt_id: Option<String>,
    /// The request that carries the answer, and whether its bytes are being passed on as they come.
    request: Option<(String, bool)>,
    direct: Decoder,
    topics: HashMap<String, (Decoder, HashSet<String>)>,
}

impl Traffic {
    pub async fn take(&mut self, session: &CdpSession, event: &Event) -> Result<(), Stop> {
        let id = event.text("/requestId").to_owned();
        let is_streamed = self
            .request
            .as_ref()
            .filter(|(own, _)| *own == id)
            .map(|(_, is_streamed)| *is_streamed);
        match (event.method.as_str(), is_streamed) {
            ("Network.requestWillBeSent", _) if event.text("/request/method") == "POST" => {
                self.notice_request(session, event).await
            }
            ("Network.responseReceived", Some(_)) => {
                let refusal = event.params["response"]["status"]
                    .as_u64()
                    .and_then(Stop::of_status);
                // The page tries a failed resume again by itself.
                if let Some(stop) =
                    refusal.filter(|_| path_of(event.text("/response/url")) == site::SEND_PATH)
                {
                    return Err(stop);
                }
                // Later chunks wait in the event queue meanwhile.
                if let Ok(start) = session
                    .send(StreamResourceContentParams::new(id.clone()))
                    .await
                {
                    self.direct.feed(&from_base64(&start["bufferedData"]));
                    self.request = Some((id, true));
                }
            }
            ("Network.dataReceived", Some(true)) => {
                self.direct.feed(&from_base64(&event.params["data"]))
            }
            ("Network.loadingFinished" | "Network.loadingFailed", Some(is_streamed)) => {
                if !is_streamed {
                    self.direct.feed(&response_body(session, id).await);
                }
                self.request = None;
            }
            ("Network.webSocketFrameReceived", _) => {
                let frame = &event.params["response"];
                let bytes = if frame["opcode"] == 2 {
                    from_base64(&frame["payloadData"])
                } else {
                    event.text("/response/payloadData").into()
                };
                serde_json::from_slice::<Vec<Value>>(&bytes)
                    .iter()
                    .flatten()
                    .for_each(|item| self.take_item(item));
            }
            _ => {}
        }
        self.own()
            .find_map(|decoder| decoder.fault.clone())
            .map_or(Ok(()), |fault| Err(Stop::Fault(fault)))
    }

    pub fn answer(&self) -> Option<String> {
        self.own().find_map(Decoder::answer)
    }

    pub fn conversation(&self) -> Option<String> {
        self.own().find_map(|decoder| decoder.conversation.clone())
    }

    pub fn is_complete(&self) -> bool {
        self.own().any(|decoder| decoder.is_complete)
    }

    /// Whether the answer has stopped coming, with no word of where it goes on.
    pub fn has_broken_off(&self) -> bool {
        self.request.is_none() && self.direct.topic.is_none() && self.own().count() == 1
    }

    pub fn progress(&self) -> u64 {
        self.own().map(|decoder| decoder.progress).sum()
    }

    pub fn activity(&self) -> &'static str {
        self.own()
            .filter_map(Decoder::latest_message)
            .last()
            .map_or("working", message::activity)
    }

    fn own(&self) -> impl Iterator<Item = &Decoder> {
        let is_own = |topic: &String, decoder: &Decoder| {
            Some(topic) == self.direct.topic.as_ref()
                || (self.prompt_id.is_some() && decoder.prompt_id == self.prompt_id)
        };
        let topics = self
            .topics
            .iter()
            .filter_map(move |(topic, (decoder, _))| is_own(topic, decoder).then_some(decoder));
        std::iter::once(&self.direct).chain(topics)
    }

    async fn notice_request(&mut self, session: &CdpSession, event: &Event) {
        let (id, path) = (
            event.text("/requestId").to_owned(),
            path_of(event.text("/request/url")),
        );
        if ![site::SEND_PATH, site::RESUME_PATH].contains(&path.as_str()) {
            return;
        }
        let request = match &event.params["request"] {
            request if request["postData"].is_string() => request.clone(),
            _ => session
                .send(GetRequestPostDataParams::new(id.clone()))
                .await
                .unwrap_or_default(),
        };
        let body: Value = serde_json::from_str(request["postData"].as_str().unwrap_or_default())
            .unwrap_or_default();
        if path == site::SEND_PATH && body["action"] == "next" && self.prompt_id.is_none() {
            let prompt = body["messages"]
                .as_array()
                .into_iter()
                .flatten()
                .rfind(|one| message::is_from(one, "user"));
            self.prompt_id = prompt
                .and_then(|prompt| prompt["id"].as_str())
                .map(str::to_owned);
            self.request = Some((id, false));
        } else if path == site::RESUME_PATH
            && self
                .conversation()
                .is_some_and(|own| body["conversation_id"] == own)
        {
            let conversation = self.conversation();
            self.direct
                .resume(body["offset"].as_u64().unwrap_or_default());
            (self.direct.conversation, self.request) = (conversation, Some((id, false)));
        }
    }

    fn take_item(&mut self, item: &Value) {
        item["reply"]["catchups"]
            .as_array()
            .into_iter()
            .flatten()
            .for_each(|earlier| self.take_item(earlier));
        let Some(topic) = item["topic_id"].as_str() else {
            return;
        };
        let has_room = site::is_turn_topic(topic) && self.topics.len() < MAX_TOPICS;
        if !(has_room
            || self.topics.contains_key(topic)
            || self.direct.topic.as_deref() == Some(topic))
        {
            return;
        }
        let (payload, (decoder, seen)) = (
            &item["payload"]["payload"],
            self.topics.entry(topic.to_owned()).or_default(),
        );
        decoder.is_complete |= payload["type"] == "done";
        if let Some(events) = payload["encoded_item"].as_str()
            && payload["stream_item_id"]
                .as_str()
                .is_none_or(|id| seen.insert(id.to_owned()))
        {
            decoder.feed(events.as_bytes());
            decoder.feed(b"\n\n");
        }
    }
}

/// Empty if Chrome no longer has it.
pub async fn response_body(session: &CdpSession, request: String) -> Vec<u8> {
    let reply = session
        .send(GetResponseBodyParams::new(request))
        .await
        .unwrap_or_default();
    if reply["base64Encoded"] == true {
        from_base64(&reply["body"])
    } else {
        reply["body"].as_str().unwrap_or_default().into()
    }
}

pub fn path_of(address: &str) -> String {
    Url::parse(address)
        .map(|address| address.path().to_owned())
        .unwrap_or_default()
}

fn from_base64(text: &Value) -> Vec<u8> {
    STANDARD
        .decode(text.as_str().unwrap_or_default())
        .unwrap_or_default()
}
