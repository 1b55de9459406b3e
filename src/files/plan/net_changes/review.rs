//! Whole diffs for the owner, of one change or of all a chat's work, a page of files at a time.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Net, Run};
use crate::failure::{Result, fail};
use crate::files::checkpoint::content_of;
use crate::files::journal::{ChangeId, Journal, JournalIndex};
use crate::files::node::Node;
use crate::files::plan::diff::{COMPARED_LIMIT, FileDiff};
use crate::files::source::Source;

const PAGE_FILES: usize = 200;
/// A page ends with the file that takes its hunks past this.
const PAGE_BYTES: usize = 1024 * 1024;

/// What a review is of.
#[derive(Clone, Copy)]
pub enum Reviewed<'a> {
    Change(ChangeId),
    /// The net effect of this chat's changes.
    Chat(&'a str),
}

/// One page of a diff.
#[derive(Serialize, Deserialize)]
pub struct Review {
    pub files: Vec<FileReview>,
    /// How many files there are on all pages.
    pub total: usize,
    /// What the whole diff leaves out.
    pub remarks: Vec<String>,
}

/// What happened to one path.
#[derive(Serialize, Deserialize)]
pub struct FileReview {
    /// A letter for the kind of change, the path, and its size.
    pub heading: String,
    pub hunks: String,
    pub changes: Vec<ChangeId>,
    /// Why a file has no hunks.
    pub remark: Option<String>,
}

/// Finds content wherever the journal has it.
struct Contents<'a> {
    journal: &'a JournalIndex,
    net: &'a Net,
    /// For each hash, a record that holds it as a file's old content. Listed at the first need.
    in_records: OnceCell<HashMap<String, (ChangeId, PathBuf)>>,
}

impl Journal {
    /// The page that starts after `skip` files. Does not wait for a change that is being made.
    pub fn review(&self, reviewed: Reviewed<'_>, skip: usize) -> Result<Review> {
        let journal = self.snapshot()?;
        let mut net = Net::default();
        match reviewed {
            Reviewed::Change(id) => {
                if !net.add_change(&journal, id, None) {
                    fail!(
                        NotFound,
                        "change {id} was never made, or has made way for newer ones."
                    );
                }
            }
            Reviewed::Chat(chat) => net.add_chat(&journal, chat, ChangeId::default(), None),
        }
        let contents = Contents {
            journal: &journal,
            net: &net,
            in_records: OnceCell::new(),
        };
        let mut all: Vec<(&Path, &Run)> = Vec::new();
        for (path, runs) in &net.runs {
            all.extend(runs.iter().map(|run| (path.as_path(), run)));
        }
        let mut files = Vec::new();
        let mut bytes = 0;
        for &(path, run) in all.iter().skip(skip).take(PAGE_FILES) {
            let file = contents.compare(path, run);
            bytes += file.hunks.len();
            files.push(file);
            if bytes > PAGE_BYTES {
                break;
            }
        }
        Ok(Review {
            files,
            total: all.len(),
            remarks: net.remarks.clone(),
        })
    }
}

impl Contents<'_> {
    fn compare(&self, path: &Path, run: &Run) -> FileReview {
        let step = &run.step;
        let size_of = |node: &Node| content_of(node).map_or(0, |(_, size)| size);
        let is_too_big = size_of(&step.before) + size_of(&step.after) > COMPARED_LIMIT;
        let find = |node: &Node| {
            if is_too_big {
                return None;
            }
            self.find(path, node)
        };
        let mut budget = COMPARED_LIMIT;
        let diff = FileDiff::of_step(path, step, &find, &mut budget);

        let sides = [&step.before, &step.after];
        let is_lost = |node: &Node| {
            *node == Node::Unrecorded || (content_of(node).is_some() && find(node).is_none())
        };
        let remark = if !diff.hunks.is_empty() {
            None
        } else if is_too_big {
            Some("Too big to compare.")
        } else if sides.into_iter().any(is_lost) {
            Some("Its content was not kept, so it cannot be compared.")
        } else if sides.into_iter().any(|node| node.is_file()) {
            Some("No lines of text differ.")
        } else {
            None
        };
        FileReview {
            heading: diff.heading,
            hunks: diff.hunks,
            changes: run.changes.clone(),
            remark: remark.map(str::to_owned),
        }
    }

    fn find(&self, path: &Path, node: &Node) -> Option<Source> {
        let (hash, _) = content_of(node)?;
        if let Some(source) = self.net.content(self.journal, path, node) {
            return Some(source);
        }
        // What a tool wrote may live on only as what another change replaced.
        let in_records = self.in_records.get_or_init(|| list_contents(self.journal));
        let (id, path) = in_records.get(hash)?;
        let mut saved = self.journal.open_change(*id).ok()?;
        saved.old_content.remove(path)
    }
}

fn list_contents(journal: &JournalIndex) -> HashMap<String, (ChangeId, PathBuf)> {
    let mut found = HashMap::new();
    for header in journal.headers().filter(|header| header.command.is_none()) {
        let Ok(saved) = journal.open_change(header.id) else {
            continue;
        };
        for (path, step) in saved.record.steps {
            if let Some((hash, _)) = content_of(&step.before) {
                found.insert(hash.to_owned(), (header.id, path));
            }
        }
    }
    found
}
