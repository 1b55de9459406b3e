//! Decoding one answer stream from its bytes. Pure.
//!
//! The bytes are server-sent events. Most events are deltas (`delta.rs`), which build up a JSON
//! document for each message. The answer is the assistant's last message, once the stream ends.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;

use super::delta::{self, Delta, Operation};
use super::lenient;
use super::message::Message;

const BYTE_LIMIT: usize = 64 << 20;

/// The state of one answer stream. It can be fed bytes that are split anywhere.
#[derive(Default)]
pub struct Decoder {
    pub conversation: Option<String>,
    /// The WebSocket topic where the answer goes on, after a handoff.
    pub topic: Option<String>,
    /// The id of the user's latest message.
    pub prompt_id: Option<String>,
    pub is_complete: bool,
    /// What the site reported, or why the stream cannot be read.
    pub fault: Option<String>,
    /// How many changes the messages have had. Keep-alives and metadata do not count.
    pub progress: u64,
    partial_line: Vec<u8>,
    partial_event: RawEvent,
    /// As the page counts them when it resumes.
    events_seen: u64,
    events_to_skip: u64,
    bytes_seen: usize,
    /// By channel.
    documents: HashMap<i64, Value>,
    /// The channel of the assistant's latest message since the prompt.
    latest_channel: Option<i64>,
    last_delta: DeltaTarget,
}

/// A server-sent event.
#[derive(Default)]
struct RawEvent {
    name: String,
    data: Vec<u8>,
}

/// The parts of a delta that the next one may leave out, if it repeats them.
#[derive(Default)]
struct DeltaTarget {
    channel: i64,
    pointer: String,
    operation: Operation,
}

/// The data of an event that is not a delta.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ControlEvent {
    #[serde(rename = "type", deserialize_with = "lenient::field")]
    kind: Option<String>,
    input_message: Value,
    /// For a handoff: the ways in which the page can get the rest.
    #[serde(deserialize_with = "lenient::field")]
    options: Vec<Value>,
}

#[derive(Default, Deserialize)]
struct HandoffOption {
    topic_id: Option<String>,
}

/// What any event or document may say besides its content.
#[derive(Default, Deserialize)]
#[serde(default)]
struct CommonFields {
    #[serde(deserialize_with = "lenient::field")]
    conversation_id: Option<String>,
    #[serde(deserialize_with = "lenient::field")]
    error: Option<String>,
}

impl Decoder {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.bytes_seen += bytes.len();
        if self.bytes_seen > BYTE_LIMIT {
            self.fault = Some("its answer stream is over 64 MiB".to_owned());
            return;
        }
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.partial_line.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                let line = std::mem::take(&mut self.partial_line);
                self.on_line(line.trim_ascii());
            }
        }
    }

    /// Prepares for the same stream again, from after its first `offset` events.
    pub fn resume(&mut self, offset: u64) {
        if offset == 0 {
            self.restart();
        } else if offset > self.events_seen {
            // With events missing, what follows would give a wrong answer. The saved conversation
            // will have the right one.
            self.restart();
            self.events_to_skip = u64::MAX;
        } else {
            self.partial_line.clear();
            self.partial_event = RawEvent::default();
            self.events_to_skip = self.events_seen - offset;
        }
    }

    pub fn latest_message(&self) -> Option<Message<'_>> {
        let document = self.documents.get(&self.latest_channel?)?;
        Some(message_in(document))
    }

    pub fn answer(&self) -> Option<String> {
        if !self.is_complete {
            return None;
        }
        self.latest_message()?.answer()
    }

    fn restart(&mut self) {
        *self = Self {
            topic: self.topic.take(),
            progress: self.progress,
            ..Self::default()
        };
    }

    fn on_line(&mut self, line: &[u8]) {
        if let Some(name) = line.strip_prefix(b"event:") {
            self.partial_event.name = String::from_utf8_lossy(name.trim_ascii()).into_owned();
        } else if let Some(data) = line.strip_prefix(b"data:") {
            self.partial_event.data.extend_from_slice(data.trim_ascii());
        } else if line.is_empty() {
            let event = std::mem::take(&mut self.partial_event);
            match &event.data[..] {
                b"" | b"[DONE]" => {}
                _ if self.events_to_skip > 0 => self.events_to_skip -= 1,
                data => self.on_event(&event.name, data),
            }
        }
    }

    fn on_event(&mut self, name: &str, data: &[u8]) {
        self.events_seen += 1;
        if name == "delta_encoding" && !matches!(data, b"v1" | b"\"v1\"") {
            let fault = "its answer stream has an encoding other than v1, so the site has changed";
            self.fault = Some(fault.to_owned());
        }
        let Ok(json @ Value::Object(_)) = serde_json::from_slice(data) else {
            return;
        };
        self.note_common_fields(&json);
        let event: ControlEvent = lenient::object(&json);
        match event.kind.as_deref() {
            None if name == "delta" => self.on_delta(lenient::object(&json)),
            Some("input_message") => self.note_message(Message(&event.input_message), None),
            Some("message_stream_complete") => self.is_complete = true,
            Some("stream_handoff") => {
                let mut options = event.options.iter().map(lenient::object::<HandoffOption>);
                self.topic = options.find_map(|option| option.topic_id);
            }
            _ => {}
        }
    }

    fn on_delta(&mut self, delta: Delta) {
        self.last_delta.update(&delta);
        let target = &self.last_delta;
        if !target.changes_only_metadata(&delta.value) {
            self.progress += 1;
        }
        let channel = target.channel;
        let is_new_document = target.pointer.is_empty() && target.operation != Operation::Patch;
        let mut document = self.documents.remove(&channel).unwrap_or_default();
        delta::apply(
            &mut document,
            &target.pointer,
            target.operation,
            delta.value,
        );
        self.note_common_fields(&document);
        if is_new_document {
            self.note_message(message_in(&document), Some(channel));
        }
        self.documents.insert(channel, document);
    }

    fn note_message(&mut self, message: Message<'_>, channel: Option<i64>) {
        if message.is_from_assistant() {
            self.latest_channel = channel;
        } else if message.is_from_user() && message.id() != self.prompt_id.as_deref() {
            // What the assistant has said so far was its answer to an earlier prompt.
            self.prompt_id = message.id().map(str::to_owned);
            self.latest_channel = None;
        }
    }

    /// The first value of each is kept.
    fn note_common_fields(&mut self, json: &Value) {
        let fields: CommonFields = lenient::object(json);
        if self.conversation.is_none() {
            self.conversation = fields.conversation_id.filter(|id| !id.is_empty());
        }
        if self.fault.is_none() {
            self.fault = fields.error.filter(|error| !error.is_empty());
        }
    }
}

impl DeltaTarget {
    fn update(&mut self, delta: &Delta) {
        self.channel = delta.channel.unwrap_or(self.channel);
        self.operation = delta.operation.unwrap_or(self.operation);
        if let Some(pointer) = &delta.pointer {
            self.pointer.clone_from(pointer);
        } else if self.operation == Operation::Patch {
            self.pointer.clear();
        }
    }

    fn changes_only_metadata(&self, value: &Value) -> bool {
        let is_metadata = |pointer: &str| pointer.starts_with("/message/metadata");
        if is_metadata(&self.pointer) {
            return true;
        }
        let inner_values = value.as_array().into_iter().flatten();
        let mut inner_deltas = inner_values.map(lenient::object::<Delta>);
        self.operation == Operation::Patch
            && inner_deltas.all(|inner| inner.pointer.as_deref().is_some_and(is_metadata))
    }
}

fn message_in(document: &Value) -> Message<'_> {
    Message(&document["message"])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const STREAM: &str = concat!(
        "event: delta_encoding\ndata: v1\n\n",
        // An earlier turn's answer, and then the prompt.
        "event: delta\n",
        r#"data: {"p":"","o":"add","c":0,"v":{"message":{"author":{"role":"assistant"},"#,
        r#""content":{"parts":["Old"]},"status":"finished_successfully","end_turn":true}}}"#,
        "\n\n",
        r#"data: {"type":"input_message","input_message":{"id":"u","author":{"role":"user"}},"#,
        r#""conversation_id":"c"}"#,
        // A search.
        "\n\nevent: delta\n",
        r#"data: {"c":1,"v":{"message":{"author":{"role":"assistant"},"content":{"parts":[""]},"#,
        r#""recipient":"web.run"}}}"#,
        // The answer, with noise between its parts.
        "\n\nevent: delta\n",
        r#"data: {"c":2,"v":{"message":{"author":{"role":"assistant"},"content":{"parts":[""]},"#,
        r#""status":"in_progress"}}}"#,
        "\n\nevent: delta\n",
        r#"data: {"p":"/message/content/parts/0","o":"append","v":"**Grü"}"#,
        "\n\n",
        r#"data: {"type":"never_seen_before","v":"x"}"#,
        "\n\n: ping",
        "\n\nevent: delta\n",
        r#"data: {"v":"ße**"}  "#,
        "\n\nevent: delta\n",
        r#"data: {"o":"patch","v":[{"p":"/message/content/parts/0","o":"append","v":" 界"}]}"#,
        "\n\nevent: delta\n",
        r#"data: {"v":[{"p":"/message/status","o":"replace","v":"finished_successfully"},"#,
        r#"{"p":"/message/end_turn","o":"replace","v":true}]}"#,
        "\n\n",
        r#"data: {"type":"message_stream_complete"}"#,
        "\n\ndata: [DONE]\n\n",
    );
    const ANSWER: &str = "**Grüße** 界";

    fn decoded(stream: &str) -> Decoder {
        let mut decoder = Decoder::default();
        decoder.feed(stream.as_bytes());
        decoder
    }

    #[test]
    fn an_incomplete_stream_has_no_answer() {
        let stream = STREAM.replace("message_stream_complete", "other");
        assert_eq!(decoded(&stream).answer(), None);
    }

    #[test]
    fn a_message_that_does_not_end_the_turn_is_no_answer() {
        let stream = STREAM.replace(r#""v":true"#, r#""v":false"#);
        assert_eq!(decoded(&stream).answer(), None);
    }

    #[test]
    fn a_message_from_before_the_prompt_is_no_answer() {
        let (history, _) = STREAM.split_once("event: delta\ndata: {\"c\":1").unwrap();
        let stream = format!("{history}data: {{\"type\":\"message_stream_complete\"}}\n\n");
        assert_eq!(decoded(&stream).answer(), None);
    }

    #[test]
    fn an_unknown_encoding_is_a_fault() {
        let stream = STREAM.replace("data: v1", "data: v2");
        assert!(decoded(&stream).fault.unwrap().contains("changed"));
    }

    #[test]
    fn a_field_of_another_type_does_not_cost_its_event() {
        let decoder = decoded("data: {\"error\":false,\"conversation_id\":\"c\"}\n\n");
        assert_eq!(decoder.conversation.as_deref(), Some("c"));
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn chunks_may_end_anywhere(size in 1..200usize, crlf: bool) {
            let stream = STREAM.replace('\n', if crlf { "\r\n" } else { "\n" });
            let mut decoder = Decoder::default();
            for chunk in stream.as_bytes().chunks(size) {
                decoder.feed(chunk);
            }
            prop_assert_eq!(decoder.answer(), Some(ANSWER.to_owned()));
            prop_assert_eq!(decoder.conversation.as_deref(), Some("c"));
            prop_assert_eq!(decoder.prompt_id.as_deref(), Some("u"));
        }

        #[test]
        fn a_resumed_stream_gives_the_whole_answer_or_none(
            cut in 0..STREAM.len(),
            offset in 0..11usize,
        ) {
            let mut decoder = Decoder::default();
            decoder.feed(&STREAM.as_bytes()[..cut]);
            let is_gapless = offset as u64 <= decoder.events_seen;
            decoder.resume(offset as u64);
            let events = STREAM.split_inclusive("\n\n").filter(|event| !event.starts_with(':'));
            for event in events.skip(offset) {
                decoder.feed(event.as_bytes());
            }
            prop_assert_eq!(decoder.answer(), is_gapless.then(|| ANSWER.to_owned()));
        }
    }
}
