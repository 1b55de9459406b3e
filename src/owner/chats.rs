//! The chats that the owner can look at, and their names.
//!
//! No client says what a conversation is called. So a chat is named after its folder and the first
//! telling thing that it did. That is read from the audit log, and so outlives a restart.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;

use super::shown::shown_line;
use crate::app::App;
use crate::failure::{IoContext, Result, fail};
use crate::gate::audit::AuditEntry;
use crate::text;

const TOPIC_LIMIT: usize = 48;
const PATH_LIMIT: usize = 1000;
const LISTED_CHATS: usize = 10;
/// Nearly every chat starts with these, so they tell none from another.
const PLAIN_COMMANDS: [&str; 11] = [
    "cat", "cd", "echo", "find", "git", "grep", "head", "ls", "pwd", "rg", "sed",
];
/// The head of a loop or a condition, or its end, does not say what is run.
const CONTROL_WORDS: [&str; 8] = ["case", "done", "elif", "fi", "for", "if", "until", "while"];
/// These stand before a command.
const LEADING_WORDS: [&str; 3] = ["do", "else", "then"];

/// What the audit log says of each chat. It is read at the first need, and then kept up with.
#[derive(Default)]
pub struct ChatDirectory {
    state: Mutex<Directory>,
}

#[derive(Default)]
struct Directory {
    chats: HashMap<String, KnownChat>,
    /// The last line that has been taken in.
    last_line: Option<LineId>,
}

#[derive(PartialEq, Eq)]
struct LineId {
    call: String,
    has_outcome: bool,
}

struct KnownChat {
    entrance: String,
    began: Timestamp,
    last_active: Timestamp,
    folder: Option<PathBuf>,
    topic: Option<Topic>,
}

/// The earlier of two is the lesser.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Topic {
    time: Timestamp,
    words: String,
}

/// A chat, as the owner sees it listed.
#[derive(Serialize)]
pub struct ChatSummary {
    pub id: String,
    pub name: String,
    folder: Option<String>,
    entrance: String,
    began: Timestamp,
    last_active: Timestamp,
}

impl ChatDirectory {
    /// The most recently active first.
    pub fn list(&self, app: &App) -> Result<Vec<ChatSummary>> {
        let mut directory = self.state.lock();
        directory.catch_up(app)?;
        let known = directory.chats.iter();
        let mut chats: Vec<ChatSummary> = known.map(|(id, chat)| chat.summary(app, id)).collect();
        chats.sort_by_key(|chat| Reverse(chat.last_active));
        Ok(chats)
    }

    /// The one chat whose id starts with `start`.
    pub fn find(&self, app: &App, start: &str) -> Result<ChatSummary> {
        let start = start.trim();
        let (mut matching, others): (Vec<ChatSummary>, Vec<ChatSummary>) = self
            .list(app)?
            .into_iter()
            .partition(|chat| !start.is_empty() && chat.id.starts_with(start));
        let start = text::clip(start, 64);
        match matching.len() {
            1 => Ok(matching.remove(0)),
            0 => fail!(
                NotFound,
                "no chat's id starts with `{start}`. The latest are:{}",
                list_chats(&others)
            ),
            _ => fail!(
                InvalidArgument,
                "several chats' ids start with `{start}`. Give more of one:{}",
                list_chats(&matching)
            ),
        }
    }
}

impl Directory {
    fn catch_up(&mut self, app: &App) -> Result<()> {
        let audit = &app.gate().audit;
        let mut newest = None;
        let mut active = HashSet::new();
        let read = audit.visit_backwards("", |entry| {
            let line = LineId {
                call: entry.call.clone(),
                has_outcome: entry.outcome.is_some(),
            };
            if self.last_line.as_ref() == Some(&line) {
                return ControlFlow::Break(());
            }
            newest.get_or_insert(line);
            if is_chat_id(&entry.chat) && entry.entrance != "server" {
                let chat = self.note_activity(&entry.chat, &entry.entrance, entry.time);
                chat.topic = chat.topic.take().into_iter().chain(topic_of(&entry)).min();
                active.insert(entry.chat);
            }
            ControlFlow::Continue(())
        });
        read.context("read", &audit.file)?;
        if newest.is_some() {
            self.last_line = newest;
        }
        // A chat whose first call waits for approval has no line yet.
        for chat in app.chats().all() {
            let last_active = *chat.last_active.lock();
            self.note_activity(&chat.id, chat.entrance.name(), last_active);
            active.insert(chat.id.clone());
        }
        for id in active {
            if let Some(chat) = self.chats.get_mut(&id) {
                chat.folder = app.chats().folder_of(&id);
            }
        }
        Ok(())
    }

    fn note_activity(&mut self, id: &str, entrance: &str, time: Timestamp) -> &mut KnownChat {
        let chat = self
            .chats
            .entry(id.to_owned())
            .or_insert_with(|| KnownChat {
                entrance: entrance.to_owned(),
                began: time,
                last_active: time,
                folder: None,
                topic: None,
            });
        chat.began = chat.began.min(time);
        chat.last_active = chat.last_active.max(time);
        chat
    }
}

impl KnownChat {
    fn summary(&self, app: &App, id: &str) -> ChatSummary {
        let project = self.folder.as_deref().map(last_name);
        let name = match (project, &self.topic) {
            (Some(project), Some(topic)) => format!("{project}: {}", topic.words),
            (Some(project), None) => project,
            (None, Some(topic)) => topic.words.clone(),
            (None, None) => format!("Chat {id}"),
        };
        let folder = self.folder.as_deref().map(Path::to_string_lossy);
        ChatSummary {
            id: id.to_owned(),
            name: shown_line(app, &name, PATH_LIMIT),
            folder: folder.map(|folder| shown_line(app, &folder, PATH_LIMIT)),
            entrance: self.entrance.clone(),
            began: self.began,
            last_active: self.last_active,
        }
    }
}

/// The log also has the owner's own lines.
fn is_chat_id(id: &str) -> bool {
    !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn topic_of(entry: &AuditEntry) -> Option<Topic> {
    let words = if entry.tool == "shell_run" {
        telling_command(&entry.summary)?.to_owned()
    } else {
        let mut effects = entry.effects.iter();
        let written = effects.find_map(|effect| effect.strip_prefix("write "))?;
        last_name(Path::new(written))
    };
    Some(Topic {
        time: entry.time,
        words: text::clip(&words, TOPIC_LIMIT).into_owned(),
    })
}

/// The first command of a script's first line that does more than look around.
fn telling_command(script: &str) -> Option<&str> {
    let line = script.trim_start().lines().next()?;
    let commands = line.split(';').flat_map(|part| part.split("&&"));
    commands.map(without_leading_word).find(|command| {
        let program = command.split_whitespace().next();
        program.is_some_and(|program| {
            !PLAIN_COMMANDS.contains(&program) && !CONTROL_WORDS.contains(&program)
        })
    })
}

fn without_leading_word(command: &str) -> &str {
    let command = command.trim();
    let (first, rest) = command.split_once(' ').unwrap_or((command, ""));
    if LEADING_WORDS.contains(&first) {
        rest.trim_start()
    } else {
        command
    }
}

fn last_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or(path.as_os_str());
    name.to_string_lossy().into_owned()
}

fn list_chats(chats: &[ChatSummary]) -> String {
    if chats.is_empty() {
        return " none.".to_owned();
    }
    let latest = chats.iter().take(LISTED_CHATS);
    let lines: Vec<String> = latest
        .map(|chat| format!("\n  {}  {}", chat.id, chat.name))
        .collect();
    lines.concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn looking_around_gives_a_chat_no_name() {
        for (script, expected) in [
            ("git status; ls", None),
            ("cd web && npm test 2>&1", Some("npm test 2>&1")),
            ("\n  cargo build\nls", Some("cargo build")),
            ("while :; do make; sleep 1; done", Some("make")),
            ("for f in *.py; do cat $f; done", None),
            ("if [ -f a ]; then", None),
            ("", None),
        ] {
            assert_eq!(telling_command(script), expected, "{script}");
        }
    }
}
