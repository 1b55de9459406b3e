//! What is known of a command whose changes are being collected.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use crate::files::seen::SeenFiles;

/// How much of a command's text is searched for the names of files.
const SEARCHED_TEXT: usize = 64 * 1024;

/// One command in one project.
#[derive(Default)]
pub struct Command {
    pub root: PathBuf,
    pub chat: String,
    pub text: String,
    /// What its chat knows of files.
    pub seen: Arc<SeenFiles>,
    names: OnceLock<Names>,
    has_outlived_call: AtomicBool,
    is_beside_others: AtomicBool,
    has_ended: AtomicBool,
}

/// The names in the paths that a command's text spells out.
#[derive(Default)]
struct Names {
    all: HashSet<String>,
    /// The last name of each path, which stands for all below it too.
    last: HashSet<String>,
}

impl Command {
    pub fn new(root: PathBuf, chat: String, text: String) -> Self {
        Self {
            root,
            chat,
            text,
            ..Self::default()
        }
    }

    /// Whether the text names `path`, or a folder that holds it. Beside another writer, only such a
    /// path is taken to be this command's work.
    pub fn names(&self, path: &Path) -> bool {
        let names = self.names.get_or_init(|| Names::of(&self.text));
        let relative = path.strip_prefix(&self.root).unwrap_or(path);
        let mut parts = relative.iter().map(|name| name.to_string_lossy());
        let own_name = parts.next_back();
        own_name.is_some_and(|name| names.all.contains(&*name))
            || parts.any(|name| names.last.contains(&*name))
    }

    /// From now on the owner may be at work while it runs.
    pub fn mark_outlived_call(&self) {
        if !self.has_ended() {
            self.has_outlived_call.store(true, Ordering::SeqCst);
        }
    }

    pub fn has_outlived_call(&self) -> bool {
        self.has_outlived_call.load(Ordering::SeqCst)
    }

    /// Something that its project's index does not follow may write there while it runs.
    pub fn mark_beside_others(&self) {
        self.is_beside_others.store(true, Ordering::SeqCst);
    }

    pub fn is_beside_others(&self) -> bool {
        self.is_beside_others.load(Ordering::SeqCst)
    }

    pub fn mark_ended(&self) {
        self.has_ended.store(true, Ordering::SeqCst);
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended.load(Ordering::SeqCst)
    }
}

impl Names {
    fn of(text: &str) -> Self {
        let text = &text[..text.floor_char_boundary(SEARCHED_TEXT)];
        let ends_word = |next: char| next.is_whitespace() || ";&|<>()=,'\"`".contains(next);
        // A quoted path may hold spaces.
        let quoted = text.split(['\'', '"']).skip(1).step_by(2);
        let mut names = Self::default();
        for word in text.split(ends_word).chain(quoted) {
            let parts = || word.split(['/', '\\']).filter(|name| !name.is_empty());
            names.all.extend(parts().map(str::to_owned));
            names.last.extend(parts().next_back().map(str::to_owned));
        }
        names
    }
}
