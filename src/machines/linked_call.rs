//! What one Longarm tells another about a call, in the request's `_meta`.

use std::time::Duration;

use serde_json::{Map, Value};

const CHAT: &str = "longarm/chat";
const CALL: &str = "longarm/call";
const WAIT: &str = "longarm/wait_ms";

/// A call that comes over a link. Only a bridge's word on this is taken.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LinkedCall {
    /// The same over every link from that chat.
    pub chat: String,
    /// A changing call keeps this id until its answer has crossed the link, so it acts once.
    pub id: Option<String>,
    /// How long its caller will wait.
    pub wait: Duration,
}

impl LinkedCall {
    /// `meta` looks up a text in a request's `_meta`.
    pub fn read(meta: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let chat = meta(CHAT)?;
        let milliseconds: u32 = meta(WAIT)?.parse().ok()?;
        Some(Self {
            chat,
            id: meta(CALL),
            wait: Duration::from_millis(milliseconds.into()),
        })
    }

    pub(super) fn into_meta(self) -> Map<String, Value> {
        let milliseconds = u32::try_from(self.wait.as_millis()).unwrap_or(u32::MAX);
        let mut meta = Map::new();
        meta.insert(CHAT.to_owned(), self.chat.into());
        meta.insert(WAIT.to_owned(), milliseconds.to_string().into());
        if let Some(id) = self.id {
            meta.insert(CALL.to_owned(), id.into());
        }
        meta
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_sent_is_what_is_read() {
        let sent = LinkedCall {
            chat: "chat".to_owned(),
            id: Some("id".to_owned()),
            wait: Duration::from_millis(1500),
        };
        let meta = sent.clone().into_meta();
        let read = LinkedCall::read(|key| Some(meta.get(key)?.as_str()?.to_owned()));
        assert_eq!(read, Some(sent));
    }
}
