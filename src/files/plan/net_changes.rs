//! What one chat's changes come to, file by file.
//!
//! It is read from the journal and not from the disk, so it holds nobody else's edits. Where one
//! fell between two of the chat's changes to a file, the file has a diff for each side of it.

mod review;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

pub use self::review::{Review, Reviewed};
use super::diff::{COMPARED_LIMIT, FileDiff};
use super::undo::{list_changes, read_if_small};
use crate::failure::Result;
use crate::files::checkpoint::{content_of, differ};
use crate::files::journal::{ChangeId, Journal, JournalIndex};
use crate::files::node::{Node, Step};
use crate::files::source::Source;
use crate::gate::{Permit, Scope, is_within};
use crate::text;

/// How many files have their lines compared.
const COMPARED_FILES: usize = 1000;
/// A folder that comes or goes with more entries than this stands for them in the list.
const LISTED_ENTRIES: usize = 100;

/// Whose changes to show, and which.
pub struct ChangesQuery<'a> {
    pub scope: &'a Scope,
    pub chat: &'a str,
    pub since: ChangeId,
    /// A real path. Only what is at or below it is shown.
    pub within: &'a Path,
}

/// The net diff of some changes.
pub struct NetChanges {
    pub files: usize,
    /// The list of the files, what was left out, and then each file's hunks.
    pub text: String,
}

/// Changes to one path, each of which began where the last ended.
struct Run {
    step: Step,
    changes: Vec<ChangeId>,
}

#[derive(Default)]
struct Net {
    runs: BTreeMap<PathBuf, Vec<Run>>,
    /// The old content in the tools' records, by its hash.
    contents: HashMap<String, Source>,
    elsewhere: BTreeSet<PathBuf>,
    remarks: Vec<String>,
}

impl Journal {
    /// Does not wait for a change that is being made.
    pub fn net_changes(&self, query: &ChangesQuery<'_>, permit: &Permit) -> Result<NetChanges> {
        permit.require_read(query.within)?;
        let journal = self.snapshot()?;
        let mut net = Net::default();
        net.add_chat(&journal, query.chat, query.since, Some(query));
        if !net.elsewhere.is_empty() {
            net.remarks.push(format!(
                "Paths changed outside {}: {}. Another path shows them.",
                text::one_line(&query.within.to_string_lossy()),
                net.elsewhere.len()
            ));
        }
        Ok(NetChanges {
            files: net.runs.len(),
            text: net.render(&journal, query.within),
        })
    }
}

impl Net {
    /// Adds `chat`'s changes from `since` on. With no `query`, that is every path of them.
    fn add_chat(
        &mut self,
        journal: &JournalIndex,
        chat: &str,
        since: ChangeId,
        query: Option<&ChangesQuery<'_>>,
    ) {
        let stretch = journal.stretch(chat, since);
        for id in stretch.certain.iter().rev() {
            if !self.add_change(journal, *id, query) {
                self.remarks.push(format!("Change {id} cannot be read."));
            }
        }
        for runs in self.runs.values_mut() {
            runs.retain(Run::changes_something);
        }
        self.runs.retain(|_, runs| !runs.is_empty());

        if !stretch.uncertain.is_empty() {
            self.remarks.push(format!(
                "Left out as uncertain, since others' edits may be in it: change {}.",
                list_changes(stretch.uncertain.iter().rev())
            ));
        }
        if let Some(oldest) = journal.oldest()
            && since.max(ChangeId(1)) < oldest
        {
            let remark = format!("The changes before {oldest} are no longer kept.");
            self.remarks.push(remark);
        }
    }

    /// Gives whether the change could be read.
    fn add_change(
        &mut self,
        journal: &JournalIndex,
        id: ChangeId,
        query: Option<&ChangesQuery<'_>>,
    ) -> bool {
        let Ok(mut saved) = journal.open_change(id) else {
            return false;
        };
        for (path, step) in saved.record.steps {
            if query.is_some_and(|query| query.scope.admit(&path).is_err()) {
                continue;
            }
            if let Some(within) = query.map(|query| query.within)
                && !is_within(&path, within)
                && !matches!(&step.after, Node::Moved { from } if is_within(from.path(), within))
            {
                if !is_within(within, &path) {
                    self.elsewhere.insert(path);
                }
                continue;
            }
            let old_content = saved.old_content.remove(&path);
            self.add_step(id, path, step, old_content);
        }
        true
    }

    fn add_step(&mut self, id: ChangeId, path: PathBuf, step: Step, old_content: Option<Source>) {
        let runs = self.runs.entry(path).or_default();
        if let Some(run) = runs.last_mut()
            && run.step.after.has_same_content(&step.before)
        {
            run.step.after = step.after;
            run.changes.push(id);
            return;
        }
        if let Some((hash, _)) = content_of(&step.before)
            && let Some(mut source) = old_content
        {
            read_if_small(&mut source);
            self.contents.insert(hash.to_owned(), source);
        }
        let changes = vec![id];
        runs.push(Run { step, changes });
    }

    fn render(&self, journal: &JournalIndex, within: &Path) -> String {
        let mut list = String::new();
        let mut hunks = String::new();
        let mut budget = COMPARED_LIMIT;
        let mut top: Option<&Path> = None;
        let mut listed = 0;
        let mut not_compared = 0;
        for (path, runs) in &self.runs {
            if top.is_some_and(|top| path.starts_with(top)) {
                continue;
            }
            listed += 1;
            if listed > COMPARED_FILES {
                budget = 0;
            }
            for run in runs {
                let size_of = |node: &Node| content_of(node).map_or(0, |(_, size)| size);
                let is_affordable = size_of(&run.step.before) + size_of(&run.step.after) <= budget;
                not_compared += usize::from(!is_affordable);
                let content = |node: &Node| {
                    if is_affordable {
                        self.content(journal, path, node)
                    } else {
                        None
                    }
                };
                let diff = FileDiff::of_step(path, &run.step, &content, &mut budget);
                list += &format!(
                    "{} change {}",
                    diff.heading,
                    list_changes(run.changes.iter())
                );
                let entries = self.entries_below(path, &run.step);
                if entries > LISTED_ENTRIES && runs.len() == 1 && path != within {
                    top = Some(path.as_path());
                    list += &format!(" ({entries} entries; pass its path for them)");
                }
                list.push('\n');
                if !diff.hunks.is_empty() {
                    hunks += &format!("\n{}\n{}", diff.heading, diff.hunks);
                }
            }
        }
        if self.runs.is_empty() {
            list += "This chat has no change in effect here.\n";
        }
        if not_compared > 0 {
            list += &format!("Too much to compare: {not_compared} files. Pass path for one.\n");
        }
        for remark in &self.remarks {
            list += &format!("{remark}\n");
        }
        list + &hunks
    }

    /// How many changed paths are in a folder that `step` makes or removes.
    fn entries_below(&self, path: &Path, step: &Step) -> usize {
        if step.before.is_folder() == step.after.is_folder() {
            return 0;
        }
        let later = self.runs.range(path.to_owned()..).skip(1);
        later
            .take_while(|(other, _)| other.starts_with(path))
            .count()
    }

    /// From the store, from a record, or from `path` if that still holds it.
    fn content(&self, journal: &JournalIndex, path: &Path, node: &Node) -> Option<Source> {
        let (hash, size) = content_of(node)?;
        if journal.store().holds(hash, size) {
            return Some(journal.store().source(hash));
        }
        let on_disk = || {
            let source = Source::Path(path.to_owned());
            let digest = source.digest().ok()?;
            node.is_file_with(&digest).then_some(source)
        };
        self.contents.get(hash).cloned().or_else(on_disk)
    }
}

impl Run {
    fn changes_something(&self) -> bool {
        let Step { before, after, .. } = &self.step;
        // A file that a tool makes has no mode on record.
        let has_modes = before.mode().is_some() && after.mode().is_some();
        *before == Node::Unrecorded
            || !before.has_same_content(after)
            || (has_modes && differ(before, after))
    }
}
