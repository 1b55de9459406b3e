//! ChatGPT's messages, in a stream or in a saved conversation. Pure.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;

use super::lenient;

/// One message of a conversation. It stays JSON, because the stream's deltas edit it in place.
#[derive(Clone, Copy)]
pub struct Message<'a>(pub &'a Value);

/// A saved conversation. The site sends either a list of messages, or a tree with every branch.
#[derive(Deserialize)]
struct History {
    #[serde(default, deserialize_with = "lenient::field")]
    messages: Option<Vec<Value>>,
    /// The tree's nodes, by id.
    #[serde(default, deserialize_with = "lenient::field")]
    mapping: HashMap<String, HistoryNode>,
    /// The leaf of the branch that the page shows.
    #[serde(default, deserialize_with = "lenient::field")]
    current_node: Option<String>,
}

#[derive(Deserialize)]
struct HistoryNode {
    #[serde(default, deserialize_with = "lenient::field")]
    parent: Option<String>,
    #[serde(default)]
    message: Value,
}

impl<'a> Message<'a> {
    pub fn id(self) -> Option<&'a str> {
        self.text_at("/id")
    }

    pub fn is_from_user(self) -> bool {
        self.text_at("/author/role") == Some("user")
    }

    pub fn is_from_assistant(self) -> bool {
        self.text_at("/author/role") == Some("assistant")
    }

    /// The message's Markdown, if it is a finished answer to the user.
    pub fn answer(self) -> Option<String> {
        let is_finished = self.text_at("/status") == Some("finished_successfully");
        let ends_turn = self.0.get("end_turn") == Some(&Value::Bool(true));
        if !(self.is_from_assistant() && self.tool().is_none() && is_finished && ends_turn) {
            return None;
        }
        let texts: Vec<&str> = self.parts()?.iter().filter_map(Value::as_str).collect();
        let answer = texts.join("\n");
        (!answer.trim().is_empty()).then_some(answer)
    }

    /// What the assistant is doing, if this is its latest message.
    pub fn activity(self) -> &'static str {
        match self.tool() {
            None if self.parts().is_some() => "writing",
            None => "thinking",
            Some(tool) if tool.contains("web") || tool.contains("search") => "searching the web",
            Some(_) => "using tools",
        }
    }

    /// The tool that the message is addressed to, unless it is for the user.
    fn tool(self) -> Option<&'a str> {
        self.text_at("/recipient").filter(|name| *name != "all")
    }

    fn parts(self) -> Option<&'a Vec<Value>> {
        self.0.pointer("/content/parts")?.as_array()
    }

    fn text_at(self, pointer: &str) -> Option<&'a str> {
        self.0.pointer(pointer)?.as_str()
    }
}

impl History {
    /// The messages that the page shows, the oldest first.
    fn shown_messages(&self) -> Vec<Message<'_>> {
        if let Some(list) = &self.messages {
            return list.iter().map(Message).collect();
        }
        let mut branch = Vec::new();
        let mut next = self.current_node.as_ref();
        // The count bounds a tree whose parents go round in a circle.
        while let Some(node) = next.and_then(|id| self.mapping.get(id))
            && branch.len() < self.mapping.len()
        {
            branch.push(Message(&node.message));
            next = node.parent.as_ref();
        }
        branch.reverse();
        branch
    }
}

/// The answer to one prompt, which is known by its id since its words may be an earlier turn's too.
pub fn answer_in_history(json: &[u8], prompt_id: &str) -> Option<String> {
    let history: History = serde_json::from_slice(json).ok()?;
    let messages = history.shown_messages();
    let prompt = messages
        .iter()
        .position(|one| one.id() == Some(prompt_id))?;
    messages[prompt + 1..]
        .iter()
        .take_while(|one| !one.is_from_user())
        .filter_map(|one| one.answer())
        .last()
}
