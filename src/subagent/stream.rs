//! Decoding one answer stream from its bytes. Pure.

use std::collections::HashMap;

use serde_json::Value;

use super::{delta, message};

const BYTE_LIMIT: usize = 64 << 20;

#[derive(Default)]
pub struct Decoder {
    pub conversation: Option<String>,
    /// Where the answer goes on, after a handoff.
    pub topic: Option<String>,
    /// The id of the user's latest message.
    pub prompt_id: Option<String>,
    pub is_complete: bool,
    /// What the site reported, or why the stream cannot be read.
    pub fault: Option<String>,
    /// How many changes the messages have had. Keep-alives and metadata are none.
    pub progress: u64,
    line: Vec<u8>,
    event: String,
    data: Vec<u8>,
    /// As the page counts them when it resumes.
    events_seen: u64,
    events_to_skip: u64,
    bytes_seen: usize,
    documents: HashMap<i64, Value>,
    /// Of the assistant's latest message since the prompt.
    latest: Option<i64>,
    /// What a delta repeats when it leaves them out.
    last: (i64, String, String),
}

impl Decoder {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.bytes_seen += bytes.len();
        if self.bytes_seen > BYTE_LIMIT {
            self.fault = Some("its answer stream is over 64 MiB".to_owned());
            return;
        }
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                let line = std::mem::take(&mut self.line);
                self.take_line(line.trim_ascii());
            }
        }
    }

    /// Prepares for the same stream again, from after its first `offset` events.
    pub fn resume(&mut self, offset: u64) {
        if offset == 0 || offset > self.events_seen {
            // With events missing, what follows would give a wrong answer; the saved conversation will have it.
            let events_to_skip = if offset == 0 { 0 } else { u64::MAX };
            *self = Self {
                topic: self.topic.take(),
                progress: self.progress,
                events_to_skip,
                ..Self::default()
            };
        } else {
            (self.line, self.event, self.data) = Default::default();
            self.events_to_skip = self.events_seen - offset;
        }
    }

    pub fn latest_message(&self) -> Option<&Value> {
        Some(&self.documents.get(&self.latest?)?["message"])
    }

    pub fn answer(&self) -> Option<String> {
        self.latest_message()
            .filter(|_| self.is_complete)
            .and_then(message::answer_in)
    }

    fn take_line(&mut self, line: &[u8]) {
        if let Some(name) = line.strip_prefix(b"event:") {
            self.event = String::from_utf8_lossy(name.trim_ascii()).into_owned();
        } else if let Some(data) = line.strip_prefix(b"data:") {
            self.data.extend_from_slice(data.trim_ascii());
        } else if line.is_empty() {
            let (event, data) = (
                std::mem::take(&mut self.event),
                std::mem::take(&mut self.data),
            );
            match &data[..] {
                b"" | b"[DONE]" => {}
                _ if self.events_to_skip > 0 => self.events_to_skip -= 1,
                data => self.take_event(&event, data),
            }
        }
    }

    fn take_event(&mut self, name: &str, data: &[u8]) {
        self.events_seen += 1;
        if name == "delta_encoding" && ![&b"v1"[..], b"\"v1\""].contains(&data) {
            self.fault = Some(
                "its answer stream has an encoding other than v1, so the site has changed"
                    .to_owned(),
            );
        }
        let Ok(mut event @ Value::Object(_)) = serde_json::from_slice(data) else {
            return;
        };
        self.note_facts(&event);
        match event["type"].as_str() {
            None if name == "delta" => {
                let value = event["v"].take();
                self.take_delta(&event, value);
            }
            Some("input_message") => self.note_message(&event["input_message"], None),
            Some("message_stream_complete") => self.is_complete = true,
            Some("stream_handoff") => {
                let mut options = event["options"].as_array().into_iter().flatten();
                self.topic = options
                    .find_map(|option| option["topic_id"].as_str())
                    .map(str::to_owned);
            }
            _ => {}
        }
    }

    fn take_delta(&mut self, delta: &Value, value: Value) {
        let (channel, pointer, operation) = &mut self.last;
        *channel = delta["c"].as_i64().unwrap_or(*channel);
        if let Some(given) = delta["o"].as_str() {
            given.clone_into(operation);
        }
        match delta["p"].as_str() {
            Some(given) => given.clone_into(pointer),
            None if operation == "patch" => pointer.clear(),
            None => {}
        }
        let is_new = pointer.is_empty() && operation != "patch";
        let is_metadata = |pointer: &str| pointer.starts_with("/message/metadata");
        let mut inner = value
            .as_array()
            .into_iter()
            .flatten()
            .map(|inner| inner["p"].as_str().unwrap_or_default());
        self.progress +=
            u64::from(!(is_metadata(pointer) || (operation == "patch" && inner.all(is_metadata))));
        let (channel, mut document) =
            (*channel, self.documents.remove(channel).unwrap_or_default());
        delta::apply(&mut document, pointer, operation, value);
        self.note_facts(&document);
        if is_new {
            self.note_message(&document["message"], Some(channel));
        }
        self.documents.insert(channel, document);
    }

    fn note_message(&mut self, message: &Value, channel: Option<i64>) {
        let id = message["id"].as_str();
        if message::is_from(message, "assistant") {
            self.latest = channel;
        } else if message::is_from(message, "user") && id != self.prompt_id.as_deref() {
            (self.prompt_id, self.latest) = (id.map(str::to_owned), None);
        }
    }

    fn note_facts(&mut self, object: &Value) {
        let text = |key: &str| {
            object[key]
                .as_str()
                .filter(|text| !text.is_empty())
                .map(str::to_owned)
        };
        self.conversation = self.conversation.take().or_else(|| text("conversation_id"));
        self.fault = self.fault.take().or_else(|| text("error"));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const STREAM: &str = r#"event: delta_encoding
data: v1

event: delta
data: {"p":"","o":"add","c":0,"v":{"message":{"author":{"role":"assistant"},"content":{"parts":["Old"]},"status":"finished_successfully","end_turn":true}}}

data: {"type":"input_message","input_message":{"id":"u","author":{"role":"user"}},"conversation_id":"c"}

event: delta
data: {"c":1,"v":{"message":{"author":{"role":"assistant"},"content":{"parts":[""]},"recipient":"web.run"}}}

event: delta
data: {"c":2,"v":{"message":{"author":{"role":"assistant"},"content":{"parts":[""]},"status":"in_progress"}}}

event: delta
data: {"p":"/message/content/parts/0","o":"append","v":"**Grü"}

data: {"type":"never_seen_before","v":"x"}

: ping

event: delta
data: {"v":"ße**"}  

event: delta
data: {"o":"patch","v":[{"p":"/message/content/parts/0","o":"append","v":" 界"}]}

event: delta
data: {"v":[{"p":"/message/status","o":"replace","v":"finished_successfully"},{"p":"/message/end_turn","o":"replace","v":true}]}

data: {"type":"message_stream_complete"}

data: [DONE]

"#;
    const ANSWER: &str = "**Grüße** 界";

    fn decoded(stream: &str) -> Decoder {
        let mut decoder = Decoder::default();
        decoder.feed(stream.as_bytes());
        decoder
    }

    #[test]
    fn only_a_complete_stream_with_a_final_message_has_an_answer() {
        assert_eq!(
            decoded(&STREAM.replace("message_stream_complete", "other")).answer(),
            None
        );
        assert_eq!(
            decoded(&STREAM.replace(r#""v":true"#, r#""v":false"#)).answer(),
            None
        );
        let (old_history, _) = STREAM.split_once("event: delta\ndata: {\"c\":1").unwrap();
        assert_eq!(
            decoded(&format!(
                "{old_history}data: {{\"type\":\"message_stream_complete\"}}\n\n"
            ))
            .answer(),
            None
        );
        assert!(
            decoded(&STREAM.replace("data: v1", "data: v2"))
                .fault
                .unwrap()
                .contains("changed")
        );
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn chunks_may_end_anywhere(size in 1..200usize, crlf: bool) {
            let mut decoder = Decoder::default();
            STREAM.replace('\n', if crlf { "\r\n" } else { "\n" }).as_bytes().chunks(size).for_each(|chunk| decoder.feed(chunk));
            prop_assert_eq!(decoder.answer(), Some(ANSWER.to_owned()));
            prop_assert_eq!((decoder.conversation.unwrap(), decoder.prompt_id.unwrap()), ("c".to_owned(), "u".to_owned()));
        }

        #[test]
        fn a_resumed_stream_gives_the_whole_answer_or_none(cut in 0..STREAM.len(), offset in 0..11usize) {
            let mut decoder = Decoder::default();
            decoder.feed(&STREAM.as_bytes()[..cut]);
            let is_gapless = offset as u64 <= decoder.events_seen;
            decoder.resume(offset as u64);
            let events = STREAM.split_inclusive("\n\n").filter(|event| !event.starts_with(':'));
            events.skip(offset).for_each(|event| decoder.feed(event.as_bytes()));
            prop_assert_eq!(decoder.answer(), is_gapless.then(|| ANSWER.to_owned()));
        }
    }
}
