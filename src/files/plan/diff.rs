//! A plan in words: in brief for the model that made it, in full for the owner.

use std::fmt::Write;
use std::path::{MAIN_SEPARATOR, Path};
use std::time::{Duration, Instant};

use similar::Algorithm;
use similar::udiff::UnifiedHunkHeader;

use super::steps::Plan;
use crate::files::document::Document;
use crate::files::node::{Node, Step};
use crate::files::source::Source;
use crate::text::{self, MIB};

/// How many bytes of files are compared for one change. Past that, only sizes are given.
const COMPARED_LIMIT: u64 = 16 * MIB;
/// After this long on one file, the comparison settles for a coarser diff.
const COMPARE_TIMEOUT: Duration = Duration::from_millis(200);
/// A change to no more paths than this lists every one.
const SMALL_CHANGE: usize = 10;
const LISTED_FILES: usize = 100;
const LISTED_REMARKS: usize = 20;
/// How many bytes of hunks the brief form has for one file.
const BRIEF_FILE_LIMIT: usize = 1500;
/// How many bytes of hunks the brief form has in all.
const BRIEF_LIMIT: usize = 6000;

/// What a plan changes, file by file.
pub struct Diff {
    files: Vec<FileDiff>,
    /// How many files were left out.
    unlisted: usize,
    remarks: Vec<String>,
}

struct FileDiff {
    heading: String,
    hunks: String,
    /// Only an edit is worth showing the model, which wrote all of a new file and chose what to
    /// delete.
    is_edit: bool,
}

impl Plan {
    /// To be called before the commit, while the old content is still on disk.
    pub fn diff(&self) -> Diff {
        let changes = self.changes_to_list();
        let mut budget = COMPARED_LIMIT;
        let files = changes
            .iter()
            .take(LISTED_FILES)
            .map(|(path, step)| self.compare(path, step, &mut budget))
            .collect();
        let mut remarks = self.remarks.clone();
        if !self.is_reversible() {
            remarks.push("This change is too big to undo.".to_owned());
        }
        Diff {
            files,
            unlisted: changes.len().saturating_sub(LISTED_FILES),
            remarks,
        }
    }

    /// In a large change, a folder that comes or goes stands for what is in it, except for the
    /// files that the caller wrote.
    fn changes_to_list(&self) -> Vec<(&Path, &Step)> {
        let is_small = self.changes().count() <= SMALL_CHANGE;
        let mut listed = Vec::new();
        let mut top: Option<&Path> = None;
        for (path, step) in self.changes() {
            let is_inside = top.is_some_and(|top| path.starts_with(top));
            if !is_inside {
                top = Some(path.as_path());
            }
            let is_written =
                step.after.is_file() && matches!(self.sources.get(path), Some(Source::Bytes(_)));
            if is_small || !is_inside || is_written {
                listed.push((path.as_path(), step));
            }
        }
        listed
    }

    fn compare(&self, path: &Path, step: &Step, budget: &mut u64) -> FileDiff {
        let letter = match (&step.before, &step.after) {
            (_, Node::Moved { .. }) => 'R',
            (Node::Absent, _) => 'A',
            (_, Node::Absent) => 'D',
            _ => 'M',
        };
        let on_disk = step.old_content(path).ok();
        let old = text_of(path, &step.before, on_disk.as_ref(), budget);
        let new = text_of(path, &step.after, self.sources.get(path), budget);
        let hunks = old.zip(new).map(|(old, new)| unified_diff(&old, &new));
        let detail = match &hunks {
            Some(hunks) => line_counts(hunks),
            None => self.describe_without_text(path, step),
        };
        FileDiff {
            heading: text::one_line(&format!("{letter} {}{detail}", path.display())),
            hunks: hunks.unwrap_or_default(),
            is_edit: letter == 'M',
        }
    }

    /// The end of the heading for a step that has no text to compare.
    fn describe_without_text(&self, path: &Path, step: &Step) -> String {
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
            Node::Folder { .. } => {
                let later_steps = self.steps.range(path.to_owned()..).skip(1);
                let inside = later_steps.take_while(|(other, _)| other.starts_with(path));
                format!("{MAIN_SEPARATOR} (entries: {})", inside.count())
            }
            Node::Absent | Node::Special | Node::Unrecorded => String::new(),
        }
    }
}

impl Diff {
    /// The files, on one line.
    pub fn summary(&self) -> String {
        if self.files.is_empty() {
            return "no change".to_owned();
        }
        let headings: Vec<&str> = self
            .files
            .iter()
            .map(|file| file.heading.as_str())
            .collect();
        headings.join(", ")
    }

    /// The files, with the start of each edit's hunks.
    pub fn brief(&self) -> String {
        let mut room = BRIEF_LIMIT;
        self.render(|file| {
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
        self.render(|file| file.hunks.clone())
    }

    fn render(&self, mut hunks_of: impl FnMut(&FileDiff) -> String) -> String {
        let mut text = String::new();
        for file in &self.files {
            text += &format!("{}\n{}", file.heading, hunks_of(file));
        }
        if self.files.is_empty() {
            text += "Nothing differs from what was there.\n";
        }
        if self.unlisted > 0 {
            text += &format!("[… and {} more files …]\n", self.unlisted);
        }
        for remark in self.remarks.iter().take(LISTED_REMARKS) {
            text += &format!("{remark}\n");
        }
        text
    }
}

/// A file's text, paid for out of `budget`; what is absent is empty. `None` for anything else.
fn text_of(path: &Path, node: &Node, source: Option<&Source>, budget: &mut u64) -> Option<String> {
    match node {
        Node::Absent => Some(String::new()),
        Node::File { size, .. } => {
            *budget = budget.checked_sub(*size)?;
            let bytes = source?.bytes().ok()?;
            let document = Document::decode(path, &bytes).ok()?;
            Some(document.text.into_owned())
        }
        _ => None,
    }
}

fn unified_diff(old: &str, new: &str) -> String {
    let old: Vec<&str> = old.split_inclusive('\n').collect();
    let new: Vec<&str> = new.split_inclusive('\n').collect();
    let deadline = Instant::now() + COMPARE_TIMEOUT;
    let operations =
        similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline));
    let mut hunks = String::new();
    for group in similar::group_diff_ops(operations, 1) {
        // Writing to a string cannot fail.
        let _ = writeln!(hunks, "{}", UnifiedHunkHeader::new(&group));
        for change in group
            .iter()
            .flat_map(|operation| operation.iter_changes(&old, &new))
        {
            let line = change.value().trim_end_matches(['\r', '\n']);
            let _ = writeln!(hunks, "{}{line}", change.tag());
        }
    }
    hunks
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
