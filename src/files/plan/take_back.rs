//! Adding the inverse of one recorded change to a plan. It refuses to destroy later work.
//!
//! It goes by what the plan would leave, so several changes can be taken back one after another.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::manage::is_same_entry_in_other_case;
use super::steps::Plan;
use crate::failure::{Failure, IoContext, Result, fail, failure};
use crate::files::checked_path::CheckedPath;
use crate::files::checkpoint::differ;
use crate::files::handles;
use crate::files::journal::{ChangeId, Header, SavedChange};
use crate::files::node::{Node, Step};
use crate::files::paths::rebased;
use crate::files::source::Source;
use crate::text;

const NAMED_PATHS: usize = 5;

/// How what a change moved gets back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MoveBack {
    /// As it is on disk, whatever its size.
    Rename,
    /// File by file, which lets other steps change it on the way.
    Copy,
}

/// A file or a folder with all in it, parents first, and each file's content.
type Tree = Vec<(PathBuf, Node, Option<Source>)>;

/// The undo of one change, while it is being planned.
struct Reversal<'a> {
    plan: &'a mut Plan,
    header: &'a Header,
    move_back: MoveBack,
    /// The change lost a large file, which any that it made may be under another name.
    spares_large_files: bool,
    /// What was at each path that is to be restored.
    displaced: HashMap<&'a Path, Node>,
    moved: HashMap<&'a Path, Tree>,
    /// The paths at which the change left something, in lower case.
    filled: HashSet<String>,
    not_restored: Vec<PathBuf>,
    not_removed: Vec<PathBuf>,
}

impl Plan {
    pub(super) fn take_back(&mut self, saved: SavedChange, move_back: MoveBack) -> Result<()> {
        self.refuse_to_delete_moved_in(&saved)?;
        let header = &saved.record.header;
        let steps = &saved.record.steps;
        let removed = header.command.iter().flat_map(|own| &own.removed_uncovered);
        let removed: Vec<PathBuf> = removed.map(|path| path.path().to_owned()).collect();
        let has_lost = steps.values().any(|step| step.before == Node::Unrecorded);
        let filled = steps.iter().filter(|(_, step)| step.after != Node::Absent);
        let mut reversal = Reversal {
            plan: self,
            header,
            move_back,
            spares_large_files: has_lost || !removed.is_empty(),
            displaced: HashMap::new(),
            moved: HashMap::new(),
            filled: filled.map(|(path, _)| lower_case(path)).collect(),
            not_restored: removed,
            not_removed: Vec::new(),
        };
        // What was moved goes first, since it may have the same names in it as what it replaced.
        let moved = steps.iter().filter(|(_, step)| step.after.is_moved());
        // Then children come first, so that a folder is known to be emptied before it goes.
        let others = steps
            .iter()
            .rev()
            .filter(|(_, step)| !step.after.is_moved());
        for (path, step) in moved.chain(others) {
            reversal.remove_result(path, step)?;
        }
        for (path, step) in steps {
            reversal.restore(path, step, &saved.old_content)?;
        }
        reversal.add_remarks();
        if let Some(undoing) = &mut self.undoes {
            undoing.spare_links(&saved, &mut self.steps);
        }
        Ok(())
    }

    /// The change has no record of where such a thing was, so an undo could only delete it.
    fn refuse_to_delete_moved_in(&mut self, saved: &SavedChange) -> Result<()> {
        let header = &saved.record.header;
        for moved in header.command.iter().flat_map(|own| &own.moved_in) {
            let later_steps = saved.record.steps.range(moved.path().to_owned()..);
            for (path, step) in later_steps.take_while(|(path, _)| path.starts_with(moved.path())) {
                if step.after != Node::Absent && self.node(path)? != Node::Absent {
                    fail!(
                        Conflict,
                        "change {} moved {} in from a place that undo does not cover, so an undo \
                         would delete the only copy. Nothing was changed. Move it back yourself; \
                         file_undo with `path` takes back the change's other files.",
                        header.id,
                        path.display()
                    );
                }
            }
        }
        Ok(())
    }

    /// The names in `folder`, on disk or in the plan, less those that the plan removes.
    fn planned_entries(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let mut entries = Vec::new();
        let step = self.steps.get(folder);
        if step.is_none_or(|step| step.before.is_folder()) {
            let on_disk = handles::entries(folder).context("list", folder)?;
            let paths = on_disk
                .flatten()
                .map(|entry| folder.join(entry.file_name()));
            entries.extend(paths.filter(|path| !self.steps.contains_key(path)));
        }
        let later_steps = self.steps.range(folder.to_owned()..);
        for (path, step) in later_steps.take_while(|(path, _)| path.starts_with(folder)) {
            if step.after != Node::Absent && path.parent() == Some(folder) {
                entries.push(path.clone());
            }
        }
        Ok(entries)
    }

    /// Drops the step that merely looking at `path` has made, so that the gate does not judge it.
    fn leave_alone(&mut self, path: &Path) {
        let step = self.steps.get(path);
        if step.is_some_and(|step| step.before == step.after) {
            self.steps.remove(path);
        }
    }
}

impl<'a> Reversal<'a> {
    /// Plans to remove what `step` put at `path`. Fails if something else is there now.
    fn remove_result(&mut self, path: &'a Path, step: &Step) -> Result<()> {
        if step.before == Node::Unrecorded {
            self.not_restored.push(path.to_owned());
            return Ok(());
        }
        self.plan.scope.admit_change(path)?;
        if step.after.is_moved() {
            return self.remove_moved(path);
        }
        // A folder that the change replaced with a file or a link has nothing below it.
        let is_unreachable = || handles::parent(path).is_err();
        if step.after == Node::Absent && !self.plan.steps.contains_key(path) && is_unreachable() {
            self.plan.assume_absent(path);
        }
        if step.after == Node::Unrecorded {
            return self.remove_unrecorded(path, step);
        }
        let present = self.plan.node(path)?;
        if step.before.is_folder() && step.after.is_folder() {
            // Only its mode was changed.
            if present.is_folder() && present.mode() == step.after.mode() {
                self.plan.put(path, step.before.clone(), None)?;
            }
            return Ok(());
        }
        if !self.is_as_left(path, &present, step)? {
            // Commands that ran together share steps, so one may have been taken back already.
            // A name that seems to be back may be one that differs only in its letter case.
            let may_be_renamed =
                step.after == Node::Absent && self.filled.contains(&lower_case(path));
            let is_back = !may_be_renamed && present.has_same_content(&step.before);
            if is_back && self.header.command.is_some() {
                return Ok(());
            }
            return Err(changed_since(self.header.id, path));
        }
        if present.is_folder() && !self.plan.planned_entries(path)?.is_empty() {
            // The folder stays, unless it is in the way of what was there before.
            match step.before {
                Node::Absent => self.not_removed.push(path.to_owned()),
                Node::Folder { .. } => {}
                _ => return Err(changed_since(self.header.id, path)),
            }
            return Ok(());
        }
        self.displace(path, present)
    }

    fn displace(&mut self, path: &'a Path, present: Node) -> Result<()> {
        self.displaced.insert(path, present);
        self.plan.put(path, Node::Absent, None)
    }

    fn is_as_left(&self, path: &Path, present: &Node, step: &Step) -> Result<bool> {
        // The plan stops reading files once it has more than the journal could keep.
        if *present == Node::Unrecorded {
            let found = Node::inspect(path).context("read", path)?;
            return Ok(found.has_same_content(&step.after));
        }
        // A deleted folder that has been made again can take its files back.
        let is_folder_again = present.is_folder() && step.before.is_folder();
        Ok(present.has_same_content(&step.after) || is_folder_again)
    }

    /// For a file that a command left too big or unreadable. Only its time shows a later edit.
    fn remove_unrecorded(&mut self, path: &'a Path, step: &Step) -> Result<()> {
        let Ok(present) = self.plan.node(path) else {
            self.not_removed.push(path.to_owned());
            return Ok(());
        };
        let metadata = handles::metadata(path).ok().flatten();
        let written = metadata.filter(|own| own.is_file());
        let written = written.and_then(|own| own.modified().ok());
        let written = written.and_then(|time| Timestamp::try_from(time.into_std()).ok());
        let is_untouched = written.is_some_and(|time| time <= self.header.time);
        if present.has_same_content(&step.before) {
            return Ok(());
        }
        if step.before == Node::Absent {
            if is_untouched && present.is_file() && !self.spares_large_files {
                return self.displace(path, present);
            }
            self.plan.leave_alone(path);
            self.not_removed.push(path.to_owned());
            return Ok(());
        }
        if !is_untouched && present != Node::Absent {
            return Err(changed_since(self.header.id, path));
        }
        self.displace(path, present)
    }

    fn remove_moved(&mut self, path: &'a Path) -> Result<()> {
        let is_there = match self.move_back {
            MoveBack::Rename => handles::exists(path).context("open", path)?,
            MoveBack::Copy => self.plan.node(path)? != Node::Absent,
        };
        if !is_there {
            return Err(changed_since(self.header.id, path));
        }
        self.displaced.insert(path, Node::Absent);
        if self.move_back == MoveBack::Rename {
            // By the time this path is exchanged, what is there has been moved back.
            self.plan.assume_absent(path);
            return Ok(());
        }
        let tree = self.read_tree(path)?;
        for (inside, ..) in tree.iter().rev() {
            self.plan.put(inside, Node::Absent, None)?;
        }
        self.moved.insert(path, tree);
        Ok(())
    }

    fn read_tree(&mut self, root: &Path) -> Result<Tree> {
        let mut tree = Tree::new();
        let mut pending = vec![root.to_owned()];
        while let Some(path) = pending.pop() {
            self.plan.scope.admit_change(&path)?;
            let node = self.plan.node(&path)?;
            if matches!(node, Node::Special | Node::Unrecorded) {
                fail!(
                    LimitExceeded,
                    "change {} moved {}, which cannot be copied, so nothing was undone. Undo the \
                     changes one at a time.",
                    self.header.id,
                    path.display()
                );
            }
            if node.is_folder() {
                pending.extend(self.plan.planned_entries(&path)?);
            }
            let source = node.is_file().then(|| {
                let planned = self.plan.sources.get(&path).cloned();
                planned.unwrap_or_else(|| Source::Path(path.clone()))
            });
            tree.push((path, node, source));
        }
        Ok(tree)
    }

    /// Plans to put back what was at `path` before `step`.
    fn restore(
        &mut self,
        path: &Path,
        step: &Step,
        old_content: &BTreeMap<PathBuf, Source>,
    ) -> Result<()> {
        let Some(displaced) = self.displaced.remove(path) else {
            return Ok(());
        };
        if let Node::Moved { from } = &step.after {
            self.return_moved(path, from.path())?;
        }
        let original = node_to_restore(step, &displaced);
        let source = old_content.get(path).cloned();
        match original {
            Node::Absent => Ok(()),
            Node::Special => {
                self.not_restored.push(path.to_owned());
                Ok(())
            }
            _ => self.put_back(path, original, source),
        }
    }

    /// A command can replace a read-only file, or change a mode. So an undo must be able to, which
    /// takes a new file.
    fn put_back(&mut self, path: &Path, node: Node, source: Option<Source>) -> Result<()> {
        let on_disk = self.plan.steps.get(path).map(|step| &step.before);
        let needs_new_file = on_disk.is_some_and(|on_disk| {
            let is_read_only = on_disk.mode().is_some_and(|mode| mode & 0o200 == 0);
            let sets_mode = node.mode().is_some() && on_disk.mode() != node.mode();
            on_disk.is_file() && node.is_file() && (is_read_only || sets_mode)
        });
        if !needs_new_file {
            return self.plan.put(path, node, source);
        }
        if let Some(step) = self.plan.steps.get_mut(path) {
            *step = Step::new(step.before.clone(), node);
        }
        let sources = source.map(|source| (path.to_owned(), source));
        self.plan.sources.extend(sources);
        Ok(())
    }

    fn return_moved(&mut self, present: &Path, original: &Path) -> Result<()> {
        let id = self.header.id;
        if let Some(tree) = self.moved.remove(present) {
            if self.plan.node(original)? != Node::Absent {
                return Err(changed_since(id, original));
            }
            for (path, node, source) in tree {
                self.put_back(&rebased(&path, present, original), node, source)?;
            }
            return Ok(());
        }
        if is_same_entry_in_other_case(present, original) {
            self.plan.assume_absent(original);
        } else if handles::exists(original).context("open", original)? {
            return Err(changed_since(id, original));
        }
        let present = CheckedPath::entry(&self.plan.scope, present)?;
        self.plan.put_moved(&present, original)
    }

    fn add_remarks(self) {
        let id = self.header.id;
        if !self.not_restored.is_empty() {
            self.plan.remarks.push(format!(
                "Not restored, since change {id} could not keep it: {}. If the command only moved \
                 it, undo this undo.",
                list_paths(&self.not_restored)
            ));
        }
        if !self.not_removed.is_empty() {
            self.plan.remarks.push(format!(
                "Left as it is, since it holds what change {id} has no record of: {}.",
                list_paths(&self.not_removed)
            ));
        }
    }
}

/// What was there before `step`, except that a mode that was set since then stays.
fn node_to_restore(step: &Step, displaced: &Node) -> Node {
    let mut original = step.before.clone();
    match &mut original {
        Node::File { attributes, .. }
            if step.after.is_file() && displaced.is_file() && differ(displaced, &step.after) =>
        {
            *attributes = displaced.attributes();
        }
        Node::Folder { attributes } if displaced.is_folder() => {
            *attributes = displaced.attributes();
        }
        _ => {}
    }
    original
}

fn lower_case(path: &Path) -> String {
    path.to_string_lossy().to_lowercase()
}

fn list_paths(paths: &[PathBuf]) -> String {
    let name = |path: &PathBuf| text::one_line(&path.to_string_lossy());
    let mut names: Vec<String> = paths.iter().take(NAMED_PATHS).map(name).collect();
    if paths.len() > NAMED_PATHS {
        names.push(format!("and {} more", paths.len() - NAMED_PATHS));
    }
    names.join(", ")
}

fn changed_since(id: ChangeId, path: &Path) -> Failure {
    failure!(
        Conflict,
        "{} has changed since change {id}, so undoing it would destroy later work. Nothing was \
         changed. Undo the later changes first, or edit the file.",
        path.display()
    )
}
