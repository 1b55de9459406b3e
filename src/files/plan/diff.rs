//! A change in words: in brief for the model that made it, in full for the owner.

use std::collections::BTreeMap;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::steps::Plan;
use crate::files::document::Document;
use crate::files::hunks::unified_diff;
use crate::files::node::{Node, Step};
use crate::files::source::Source;
use crate::text::{self, MIB};

/// How many bytes of files are compared for one change. Past that, only sizes are given.
pub const COMPARED_LIMIT: u64 = 16 * MIB;
/// The same for a command, whose result waits for the comparison and does not show it.
const COMMAND_COMPARED_LIMIT: u64 = MIB;
/// After this long on one file, the comparison settles for a coarser diff.
const COMPARE_TIMEOUT: Duration = Duration::from_millis(200);
/// A change to no more paths than this lists every one.
const SMALL_CHANGE: usize = 10;
/// How many files the summary and the brief form name, and how many of a command's are compared.
const LISTED_FILES: usize = 100;
const LISTED_REMARKS: usize = 20;
/// How many bytes of hunks the brief form has for one file.
const BRIEF_FILE_LIMIT: usize = 1500;
/// How many bytes of hunks the brief form has in all.
const BRIEF_LIMIT: usize = 6000;

/// What a change does, file by file.
pub struct Diff {
    files: Vec<FileDiff>,
    /// How many files there are, with those that `files` leaves out.
    total: usize,
    remarks: Vec<String>,
}

/// What a change does to one path.
pub struct FileDiff {
    pub heading: String,
    pub hunks: String,
    /// Only an edit is worth showing the model, which wrote all of a new file and chose what to
    /// delete.
    is_edit: bool,
}

/// Finds the content of a file, wherever it is now.
pub type ContentOf<'a> = &'a dyn Fn(&Node) -> Option<Source>;

/// The two sides of a step.
struct Contents {
    old: Option<Source>,
    new: Option<Source>,
}

impl Plan {
    /// To be called before the commit, while the old content is still on disk.
    pub fn diff(&self) -> Diff {
        let modes = self.undoes.iter().flat_map(|undoing| &undoing.folder_modes);
        let modes = modes.filter_map(|mode| self.steps.get_key_value(mode.path.path()));
        let changes: Vec<_> = self.changes().chain(modes).collect();
        let is_written = |path: &Path| matches!(self.sources.get(path), Some(Source::Bytes(_)));
        let mut listed = changes_to_list(&changes, &is_written);
        // The files that need approval come first, so that no limit hides them from the owner.
        listed.sort_by_cached_key(|(path, _)| self.scope.policy.protected.find(path).is_none());
        let mut diff = Diff::new(&self.steps, &listed, COMPARED_LIMIT, &|path, step| {
            Contents {
                old: step.old_content(path).ok(),
                new: self.sources.get(path).cloned(),
            }
        });
        diff.remarks = self.remarks.clone();
        if !self.is_reversible() {
            let remark = "This change is too big to undo.";
            diff.remarks.push(remark.to_owned());
        }
        diff
    }
}

/// In a large change, a folder that comes or goes stands for what is in it, except for the files
/// that the caller wrote.
fn changes_to_list<'a>(
    changes: &[(&'a PathBuf, &'a Step)],
    is_written: &dyn Fn(&Path) -> bool,
) -> Vec<(&'a Path, &'a Step)> {
    let is_small = changes.len() <= SMALL_CHANGE;
    let mut listed = Vec::new();
    let mut top: Option<&Path> = None;
    for &(path, step) in changes {
        let is_inside = top.is_some_and(|top| path.starts_with(top));
        if !is_inside && step.changes_something() {
            top = Some(path.as_path());
        }
        if is_small || !is_inside || (step.after.is_file() && is_written(path)) {
            listed.push((path.as_path(), step));
        }
    }
    listed
}

impl FileDiff {
    /// One step of a change that has been made.
    pub fn of_step(path: &Path, step: &Step, content: ContentOf<'_>, budget: &mut u64) -> Self {
        let contents = Contents::find(step, content);
        Self::new(&BTreeMap::new(), path, step, &contents, budget)
    }

    /// `steps` are those of the whole change, if a folder's entries are to be counted.
    fn new(
        steps: &BTreeMap<PathBuf, Step>,
        path: &Path,
        step: &Step,
        contents: &Contents,
        budget: &mut u64,
    ) -> Self {
        let letter = match (&step.before, &step.after) {
            (_, Node::Moved { .. }) => 'R',
            (Node::Absent, _) => 'A',
            (_, Node::Absent) => 'D',
            _ => 'M',
        };
        let old = bytes_of(&step.before, contents.old.as_ref(), budget);
        let new = bytes_of(&step.after, contents.new.as_ref(), budget);
        let hunks = old
            .zip(new)
            .and_then(|(old, new)| compare(path, &old, &new));
        let mut detail = match &hunks {
            Some(hunks) => line_counts(hunks),
            None => describe_without_text(steps, path, step),
        };
        if let (Some(old), Some(new)) = (step.before.mode(), step.after.mode())
            && old != new
            && step.before.is_folder() == step.after.is_folder()
        {
            detail += &format!(" (mode {old:o} -> {new:o})");
        }
        Self {
            heading: text::one_line(&format!("{letter} {}{detail}", path.display())),
            hunks: hunks.unwrap_or_default(),
            is_edit: letter == 'M',
        }
    }
}

impl Contents {
    fn find(step: &Step, content: ContentOf<'_>) -> Self {
        Self {
            old: content(&step.before),
            new: content(&step.after),
        }
    }
}

/// The end of the heading for a step that has no text to compare.
fn describe_without_text(steps: &BTreeMap<PathBuf, Step>, path: &Path, step: &Step) -> String {
    let node = match &step.after {
        Node::Absent => &step.before,
        after => after,
    };
    match node {
        Node::File { size, .. } => format!(" ({})", text::size(*size)),
        Node::Moved { from } => {
            let from = from.path().display();
            if step.before == Node::Absent {
                format!(" (from {from})")
            } else {
                format!(" (from {from}, in place of what was there)")
            }
        }
        Node::Link { target } => format!(" -> {}", target.path().display()),
        Node::Folder { .. } if steps.is_empty() || !step.changes_something() => {
            MAIN_SEPARATOR.to_string()
        }
        Node::Folder { .. } => {
            let later_steps = steps.range(path.to_owned()..).skip(1);
            let inside = later_steps.take_while(|(other, _)| other.starts_with(path));
            format!("{MAIN_SEPARATOR} (entries: {})", inside.count())
        }
        Node::Absent | Node::Special | Node::Unrecorded => String::new(),
    }
}

impl Diff {
    /// What a command has changed.
    pub(in crate::files) fn of_command(
        steps: &BTreeMap<PathBuf, Step>,
        content: ContentOf<'_>,
    ) -> Self {
        let changes: Vec<_> = steps.iter().collect();
        let listed = changes_to_list(&changes, &|_| false);
        let contents = |_: &Path, step: &Step| Contents::find(step, content);
        let compared = &listed[..listed.len().min(LISTED_FILES)];
        Self {
            total: listed.len(),
            ..Self::new(steps, compared, COMMAND_COMPARED_LIMIT, &contents)
        }
    }

    fn new(
        steps: &BTreeMap<PathBuf, Step>,
        listed: &[(&Path, &Step)],
        mut budget: u64,
        contents: &dyn Fn(&Path, &Step) -> Contents,
    ) -> Self {
        let mut files = Vec::new();
        for &(path, step) in listed {
            let contents = contents(path, step);
            files.push(FileDiff::new(steps, path, step, &contents, &mut budget));
        }
        Self {
            files,
            total: listed.len(),
            remarks: Vec::new(),
        }
    }

    /// The files, on one line.
    pub fn summary(&self) -> String {
        if self.files.is_empty() {
            return "no change".to_owned();
        }
        let named = self.files.iter().take(LISTED_FILES);
        let headings: Vec<&str> = named.map(|file| file.heading.as_str()).collect();
        match self.total - headings.len() {
            0 => headings.join(", "),
            more => format!("{}, and {more} more", headings.join(", ")),
        }
    }

    /// The files, with the start of each edit's hunks.
    pub fn brief(&self) -> String {
        let mut room = BRIEF_LIMIT;
        self.render(LISTED_FILES, |file| {
            if !file.is_edit {
                return String::new();
            }
            let shown = shorten(&file.hunks, room.min(BRIEF_FILE_LIMIT));
            room = room.saturating_sub(shown.len());
            shown
        })
    }

    /// The files, with all their hunks.
    pub fn full(&self) -> String {
        self.render(usize::MAX, |file| file.hunks.clone())
    }

    fn render(&self, limit: usize, mut hunks_of: impl FnMut(&FileDiff) -> String) -> String {
        let shown = &self.files[..self.files.len().min(limit)];
        let mut text = String::new();
        for file in shown {
            text += &format!("{}\n{}", file.heading, hunks_of(file));
        }
        if self.files.is_empty() {
            text += "Nothing differs from what was there.\n";
        }
        if self.total > shown.len() {
            text += &format!("[… and {} more files …]\n", self.total - shown.len());
        }
        for remark in self.remarks.iter().take(LISTED_REMARKS) {
            text += &format!("{remark}\n");
        }
        text
    }
}

/// A file's content, paid for out of `budget`; what is absent is empty. `None` for anything else.
fn bytes_of(node: &Node, source: Option<&Source>, budget: &mut u64) -> Option<Arc<Vec<u8>>> {
    match node {
        Node::Absent => Some(Arc::default()),
        Node::File { size, .. } => {
            let source = source?;
            *budget = budget.checked_sub(*size)?;
            source.bytes().ok()
        }
        _ => None,
    }
}

/// `None` unless both are text.
fn compare(path: &Path, old: &[u8], new: &[u8]) -> Option<String> {
    let old = Document::decode(path, old).ok()?;
    let new = Document::decode(path, new).ok()?;
    let deadline = Instant::now() + COMPARE_TIMEOUT;
    Some(unified_diff(&old.text, &new.text, deadline))
}

fn line_counts(hunks: &str) -> String {
    let count = |sign: char| hunks.lines().filter(|line| line.starts_with(sign)).count();
    format!(" (+{} -{})", count('+'), count('-'))
}

/// The first lines of `hunks` that fit in `limit` bytes, and a note if there are more.
fn shorten(hunks: &str, limit: usize) -> String {
    let mut shown = String::new();
    for line in hunks.lines() {
        let line = format!("{}\n", text::clip(line, 200));
        if shown.len() + line.len() > limit {
            shown += "[… the rest of this diff is left out …]\n";
            break;
        }
        shown += &line;
    }
    shown
}
