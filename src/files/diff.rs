//! A plan in words: in brief for the model that made it, in full for the owner.

use std::fmt::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use similar::Algorithm;
use similar::udiff::UnifiedHunkHeader;

use super::Plan;
use super::document::Document;
use super::node::{Node, Source, Step};
use crate::text::{self, MIB};

/// How many bytes of files are compared for one change. Past that, only sizes are given.
const COMPARED_LIMIT: u64 = 16 * MIB;
const LISTED_FILES: usize = 100;
const BRIEF_HUNKS: usize = 1500;
const BRIEF_LIMIT: usize = 6000;

pub struct Diff {
    files: Vec<FileDiff>,
    unlisted: usize,
    remarks: Vec<String>,
}

struct FileDiff {
    heading: String,
    hunks: String,
    /// The model wrote or asked for all of a new or deleted file, so only these are worth showing it.
    is_edit: bool,
}

impl Plan {
    /// To be called before the commit, while the old content is still on disk.
    pub fn diff(&self) -> Diff {
        let mut budget = COMPARED_LIMIT;
        // A folder that comes or goes stands for what is in it, unless that is little.
        let is_small = self.changes().count() <= 10;
        let mut root: Option<&Path> = None;
        let mut listed = self.changes().filter(|(path, _)| {
            let is_inside = root.is_some_and(|root| path.starts_with(root));
            root = if is_inside { root } else { Some(path) };
            is_small
                || !is_inside
                || self.steps[*path].after.is_file()
                    && matches!(self.sources.get(*path), Some(Source::Bytes(_)))
        });
        let files = listed
            .by_ref()
            .take(LISTED_FILES)
            .map(|(path, step)| self.compare(path, step, &mut budget))
            .collect();
        let mut remarks = self.remarks.clone();
        if !self.is_reversible() {
            remarks.push("This change is too big to undo.".to_owned());
        }
        Diff {
            files,
            unlisted: listed.count(),
            remarks,
        }
    }

    fn compare(&self, path: &Path, step: &Step, budget: &mut u64) -> FileDiff {
        let letter = match (&step.before, &step.after) {
            (_, Node::Moved { .. }) => 'R',
            (Node::Absent, _) => 'A',
            (_, Node::Absent) => 'D',
            _ => 'M',
        };
        let mut text_of = |node: &Node, source: Option<&Source>| match node {
            Node::Absent => Some(String::new()),
            Node::File { size, .. } => {
                *budget = budget.checked_sub(*size)?;
                Some(
                    Document::decode(path, &source?.bytes().ok()?)
                        .ok()?
                        .text
                        .into_owned(),
                )
            }
            _ => None,
        };
        let texts = text_of(&step.before, Some(&Source::Path(path.to_owned())))
            .zip(text_of(&step.after, self.sources.get(path)));
        let mut hunks = String::new();
        let suffix = match (
            texts,
            if step.after == Node::Absent {
                &step.before
            } else {
                &step.after
            },
        ) {
            (Some((old, new)), _) => {
                hunks = unified(&old, &new);
                let count =
                    |sign: char| hunks.lines().filter(|line| line.starts_with(sign)).count();
                format!(" (+{} -{})", count('+'), count('-'))
            }
            (_, Node::File { size, .. }) => format!(" ({})", text::size(*size)),
            (_, Node::Moved { from }) if step.before == Node::Absent => {
                format!(" (from {})", from.path().display())
            }
            (_, Node::Moved { from }) => format!(
                " (from {}, in place of what was there)",
                from.path().display()
            ),
            (_, Node::Link { target }) => format!(" -> {}", target.path().display()),
            (_, Node::Folder { .. }) => {
                let inside = self
                    .steps
                    .range(path.to_owned()..)
                    .take_while(|(other, _)| other.starts_with(path))
                    .count()
                    - 1;
                format!("{} (entries: {inside})", std::path::MAIN_SEPARATOR)
            }
            _ => String::new(),
        };
        FileDiff {
            heading: text::one_line(&format!("{letter} {}{suffix}", path.display())),
            hunks,
            is_edit: letter == 'M',
        }
    }
}

impl Diff {
    /// The files, on one line.
    pub fn summary(&self) -> String {
        let headings: Vec<&str> = self
            .files
            .iter()
            .map(|file| file.heading.as_str())
            .collect();
        if headings.is_empty() {
            "no change".to_owned()
        } else {
            headings.join(", ")
        }
    }

    pub fn brief(&self) -> String {
        let mut room = BRIEF_LIMIT;
        self.render(|file| {
            let lines = file
                .hunks
                .lines()
                .filter(|_| file.is_edit)
                .map(|line| format!("{}\n", text::clip(line, 200)));
            let mut shown = String::new();
            for line in lines {
                if shown.len() + line.len() > room.min(BRIEF_HUNKS) {
                    shown += "[… the rest of this diff is left out …]\n";
                    break;
                }
                shown += &line;
            }
            room = room.saturating_sub(shown.len());
            shown
        })
    }

    pub fn full(&self) -> String {
        self.render(|file| file.hunks.clone())
    }

    fn render(&self, mut hunks: impl FnMut(&FileDiff) -> String) -> String {
        let mut text: String = self
            .files
            .iter()
            .map(|file| format!("{}\n{}", file.heading, hunks(file)))
            .collect();
        if self.files.is_empty() {
            text += "Nothing differs from what was there.\n";
        }
        if self.unlisted > 0 {
            text += &format!("[… and {} more files …]\n", self.unlisted);
        }
        text + &self
            .remarks
            .iter()
            .take(20)
            .map(|remark| format!("{remark}\n"))
            .collect::<String>()
    }
}

fn unified(old: &str, new: &str) -> String {
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let deadline = Instant::now() + Duration::from_millis(200);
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
            let _ = writeln!(
                hunks,
                "{}{}",
                change.tag(),
                change.value().trim_end_matches(['\r', '\n'])
            );
        }
    }
    hunks
}
