//! Working out which conversation, and which user, a message comes from.

use axum::http::HeaderMap;

use crate::chat::{Caller, Entrance};
use crate::machines::LinkedCall;

/// The header in which a client can name its conversation.
pub const CHAT_HEADER: &str = "x-longarm-chat";

/// What a message says about its sender, in its `_meta` or its headers.
pub struct Identity {
    session: Option<String>,
    subject: Option<String>,
    link: Option<LinkedCall>,
}

impl Identity {
    /// `meta` looks up a text in the message's `_meta`.
    pub fn read(headers: &HeaderMap, meta: impl Fn(&str) -> Option<String>) -> Self {
        let meta = |key: &str| meta(key).filter(|text| !text.is_empty());
        let header = |name: &str| {
            let value = headers.get(name)?;
            Some(String::from_utf8_lossy(value.as_bytes()).into_owned())
        };
        let session = meta("openai/session")
            .or_else(|| meta("com.anthropic/session"))
            .or_else(|| header("x-openai-session"))
            .or_else(|| header(CHAT_HEADER));
        let subject = match (meta("openai/subject"), header("x-openai-subject")) {
            // A message that names two users gets a blank one, which no entrance admits.
            (Some(in_meta), Some(in_header)) if in_meta != in_header => Some(String::new()),
            (in_meta, in_header) => in_meta.or(in_header),
        };
        Self {
            session,
            subject,
            link: LinkedCall::read(meta),
        }
    }

    /// Adds to `caller` as much as its entrance takes from a message.
    pub fn apply_to(self, mut caller: Caller) -> Caller {
        match caller.entrance {
            // A bridge is one conversation, and has named it already, unless it is a link.
            Entrance::Stdio => {
                if let Some(link) = self.link {
                    caller.session = Some(format!("link {}", link.chat));
                    caller.link = Some(link);
                }
            }
            Entrance::Local => caller.session = self.session,
            Entrance::Proxy | Entrance::Ngrok | Entrance::OpenAi => {
                caller.session = self.session;
                caller.subject = self.subject;
            }
        }
        caller
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn subject_at(entrance: Entrance, in_meta: &str, in_header: &str) -> Option<String> {
        let mut headers = HeaderMap::new();
        headers.insert("x-openai-subject", in_header.parse().unwrap());
        let meta = |key: &str| (key == "openai/subject").then(|| in_meta.to_owned());
        let identity = Identity::read(&headers, meta);
        identity.apply_to(Caller::at(entrance)).subject
    }

    #[test]
    fn only_a_remote_entrance_takes_a_user_from_the_message() {
        assert_eq!(subject_at(Entrance::Ngrok, "ann", "ann").unwrap(), "ann");
        assert_eq!(subject_at(Entrance::Local, "ann", "ann"), None);
    }

    #[test]
    fn a_message_that_names_two_users_gets_a_blank_one() {
        assert_eq!(subject_at(Entrance::Ngrok, "ann", "bob").unwrap(), "");
    }
}
