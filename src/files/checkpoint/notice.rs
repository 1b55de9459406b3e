//! What a chat is told of a command's change, in a line or two.

use std::collections::BTreeMap;
use std::io;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use super::git::Head;
use super::running::Running;
use super::scan::{FILE_LIMIT, MAX_BYTES, MAX_ENTRIES};
use crate::files::journal::{ChangeId, Doubt};
use crate::files::node::{Node, Step};
use crate::text;

const NAMED_PATHS: usize = 8;
const NAME_LIMIT: usize = 80;
const NAMED_CHANGES: usize = 4;
const NAMED_HEADS: usize = 2;

pub const NOT_READY: &str = "This command is not covered by undo, since the project's files are \
                             still being indexed.";
pub const OUT_OF_SCOPE: &str = "This command is not covered by undo, since the working folder is \
                                not an allowed one. project_open sets another.";

/// What a command did to its project.
#[derive(Clone, Default)]
pub struct CommandOutcome {
    /// For the head of its result.
    pub change: Option<ChangeId>,
    pub notice: Option<String>,
}

/// A command's change that is in the journal.
pub struct Recorded {
    pub id: ChangeId,
    doubt: Option<Doubt>,
    files: String,
    /// The files whose old content could not be kept.
    lost: Vec<PathBuf>,
    is_reversible: bool,
    may_hold_owners_edit: bool,
    /// The names of what came from places that are not covered.
    moved_in: Vec<String>,
}

impl Recorded {
    /// Its id is yet to be set.
    pub fn new(running: &Running, steps: &BTreeMap<PathBuf, Step>) -> Self {
        let root = &running.command.root;
        let moved_in = running.moved_in.iter();
        let lost = steps
            .iter()
            .filter(|(_, step)| step.before == Node::Unrecorded);
        let lost: Vec<PathBuf> = lost.map(|(path, _)| path.clone()).collect();
        Self {
            id: ChangeId::default(),
            doubt: running.doubt(),
            moved_in: moved_in.map(|path| relative(root, path)).collect(),
            files: describe_steps(root, steps),
            is_reversible: lost.len() < steps.len(),
            may_hold_owners_edit: running.may_hold_owners_edit(),
            lost,
        }
    }

    fn sentence(&self) -> String {
        let Self { id, files, .. } = self;
        match self.doubt {
            _ if !self.is_reversible => format!("Change {id}: {files}."),
            _ if !self.moved_in.is_empty() => format!(
                "Change {id}: {files}. file_undo refuses it, since it would delete what was moved \
                 in from a place that undo does not cover: {}.",
                list(self.moved_in.clone())
            ),
            Some(doubt) => format!(
                "Change {id}: {files}. It is uncertain, since {doubt}; only file_undo change={id} \
                 takes it back."
            ),
            None if self.may_hold_owners_edit => format!(
                "Change {id}: {files}. file_undo takes it back, with any edit that the owner made \
                 while the command ran."
            ),
            None => format!("Change {id}: {files}. file_undo takes it back."),
        }
    }
}

/// The first line has the changes, and the second what an undo would not put back. `fault` is why
/// the last of them could not be recorded.
pub fn outcome(running: &Running, fault: Option<&io::Error>, heads: Vec<String>) -> CommandOutcome {
    let root = &running.command.root;
    let unnamed = running.recorded.len().saturating_sub(NAMED_CHANGES);
    let named = &running.recorded[unnamed..];
    let mut changes: Vec<String> = named.iter().map(Recorded::sentence).collect();
    if unnamed > 0 {
        changes.push(format!("project_changes has {unnamed} earlier ones."));
    }
    if let Some(error) = fault {
        let files = describe_steps(root, &running.steps);
        changes.push(format!(
            "This could not be recorded ({error}), so it cannot be undone: {files}."
        ));
    }

    let mut gaps: Vec<String> = heads.into_iter().take(NAMED_HEADS).collect();
    let lost = running.recorded.iter().flat_map(|change| &change.lost);
    let lost: Vec<String> = lost.map(|path| relative(root, path)).collect();
    if !lost.is_empty() {
        let limit = text::size(FILE_LIMIT);
        gaps.push(format!(
            "Too big to keep (over {limit}) or unreadable, so it cannot be undone: {}.",
            list(lost)
        ));
    }
    if !running.removed_uncovered.is_empty() {
        let removed = running.removed_uncovered.iter();
        let names = list(removed.map(|path| relative(root, path)).collect());
        gaps.push(format!("Gone, and not covered by undo: {names}."));
    }
    if !running.written_uncovered.is_empty() {
        let written = running.written_uncovered.iter();
        let names = list(written.map(|path| relative(root, path)).collect());
        gaps.push(format!("Changed, and not covered by undo: {names}."));
    }
    if running.has_overflowed {
        gaps.push("It made more files than undo covers, so those are left out.".to_owned());
    }

    let mut lines = vec![changes.join(" "), gaps.join(" ")];
    lines.retain(|line| !line.is_empty());
    CommandOutcome {
        change: running.recorded.last().map(|change| change.id),
        notice: (!lines.is_empty()).then(|| lines.join("\n")),
    }
}

pub fn head_moved(root: &Path, repository: &Path, before: &Head, after: &Head) -> String {
    let place = place_of(root, repository);
    format!("HEAD moved{place} from {before} to {after}; undo does not move it back.")
}

pub fn history_lost(root: &Path, repository: &Path) -> String {
    let place = place_of(root, repository);
    format!(
        "The repository{place} is broken: HEAD, objects or refs is gone from its .git, and undo \
         cannot bring that back. Tell the owner."
    )
}

fn place_of(root: &Path, repository: &Path) -> String {
    if root.starts_with(repository) {
        return String::new();
    }
    format!(" in {}", relative(root, repository))
}

pub fn too_big(root: &Path) -> String {
    format!(
        "Commands in {} cannot be undone: it is past the limit for checkpoints, of {MAX_ENTRIES} \
         files or {}. So deletions there ask the owner. For undo, project_open a smaller \
         folder, or this one again once .gitignore names the large ones.",
        text::one_line(&root.to_string_lossy()),
        text::size(MAX_BYTES)
    )
}

/// If there are many, a folder that comes or goes stands for what is in it.
fn describe_steps(root: &Path, steps: &BTreeMap<PathBuf, Step>) -> String {
    let is_few = steps.len() <= NAMED_PATHS;
    let mut names = Vec::new();
    let mut top: Option<&Path> = None;
    for (path, step) in steps {
        if top.is_some_and(|top| path.starts_with(top)) {
            continue;
        }
        let (letter, node) = match (&step.before, &step.after) {
            (Node::Absent, after) => ('A', after),
            (before, Node::Absent) => ('D', before),
            (_, after) => ('M', after),
        };
        let mut name = format!("{letter} {}", relative(root, path));
        if node.is_folder() {
            name.push(MAIN_SEPARATOR);
        }
        if node.is_folder() && letter != 'M' && !is_few {
            top = Some(path.as_path());
            let below = steps.range(path.clone()..).skip(1);
            let count = below
                .take_while(|(other, _)| other.starts_with(path))
                .count();
            name += &format!(" ({count} entries)");
        }
        names.push(name);
    }
    list(names)
}

fn list(mut names: Vec<String>) -> String {
    let more = names.len().saturating_sub(NAMED_PATHS);
    names.truncate(NAMED_PATHS);
    if more > 0 {
        names.push(format!("and {more} more"));
    }
    names.join(", ")
}

fn relative(root: &Path, path: &Path) -> String {
    let name = path.strip_prefix(root).unwrap_or(path).to_string_lossy();
    if name.is_empty() {
        return ".".to_owned();
    }
    text::clip(&text::one_line(&name), NAME_LIMIT).into_owned()
}
