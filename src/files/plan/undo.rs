//! Planning the inverse of a recorded change. It refuses to destroy later work.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use super::manage::is_same_entry_in_other_case;
use super::steps::Plan;
use crate::failure::{Failure, IoContext, Result, fail, failure};
use crate::files::checked_path::CheckedPath;
use crate::files::handles;
use crate::files::journal::ChangeId;
use crate::files::node::{Node, Step};

impl Plan {
    /// The latest change, by `chat` or by anyone, that is neither an undo nor undone. So repeated
    /// undos step back.
    pub fn last_change(&self, chat: Option<&str>) -> Result<ChangeId> {
        let mut undone = HashSet::new();
        for header in self.journal.headers() {
            if undone.contains(&header.id) {
                continue;
            }
            if let Some(earlier) = header.undoes {
                undone.insert(earlier);
            } else if chat.is_none_or(|chat| chat == header.chat) {
                return Ok(header.id);
            }
        }
        fail!(
            NotFound,
            "there is no change left to undo. Changes made by shell commands are not recorded; \
             pass `change` for another chat's."
        )
    }

    /// Plans to put back what was there before change `id`.
    pub fn undo(&mut self, id: ChangeId) -> Result<()> {
        let saved = self.journal.open_change(id).map_err(|error| {
            tracing::debug!("cannot open the record of change {id}: {}", error.kind());
            failure!(
                NotFound,
                "change {id} is not in the undo store: it was never made, or has made way for \
                 newer ones."
            )
        })?;
        if !saved.record.header.reversible {
            fail!(
                LimitExceeded,
                "change {id} was too big to keep, so it cannot be undone. Restore it from git or \
                 a backup."
            );
        }
        self.undoes = Some(id);
        // Children come first, so that a folder is known to be emptied before it goes.
        for (path, step) in saved.record.steps.iter().rev() {
            self.scope.admit_change(path)?;
            self.remove_result(id, path, step)?;
        }
        for (path, step) in &saved.record.steps {
            if let Node::Moved { from } = &step.after {
                self.move_back(id, path, from.path())?;
            }
            let original = self.node_to_restore(path, step);
            if !matches!(original, Node::Absent | Node::Special) {
                self.put(path, original, saved.old_content.get(path).cloned())?;
            }
        }
        Ok(())
    }

    /// Plans to remove what `step` put at `path`. Fails if something else is there now.
    fn remove_result(&mut self, id: ChangeId, path: &Path, step: &Step) -> Result<()> {
        if step.after.is_moved() {
            if !handles::exists(path).context("open", path)? {
                return Err(changed_since(id, path));
            }
            // By the time this path is exchanged, what is there has been moved back.
            self.assume_absent(path);
            return Ok(());
        }
        // A folder that the change replaced with a file has nothing below it.
        if step.after == Node::Absent && is_below_a_file(path) {
            self.assume_absent(path);
        }
        let present = self.node(path)?;
        // A deleted folder that has been made again can take its files back.
        let is_folder_again = present.is_folder() && step.before.is_folder();
        if !present.has_same_content(&step.after) && !is_folder_again {
            return Err(changed_since(id, path));
        }
        if present.is_folder() && self.holds_later_work(path)? {
            // The folder stays, unless it is in the way of what was there before.
            return match step.before {
                Node::Absent | Node::Folder { .. } => Ok(()),
                _ => Err(changed_since(id, path)),
            };
        }
        self.put(path, Node::Absent, None)
    }

    /// Whether `folder` has an entry that this plan does not remove.
    fn holds_later_work(&self, folder: &Path) -> Result<bool> {
        let entries = handles::entries(folder).context("list", folder)?;
        Ok(entries.flatten().any(|entry| {
            let step = self.steps.get(&folder.join(entry.file_name()));
            step.is_none_or(|step| step.after != Node::Absent)
        }))
    }

    fn move_back(&mut self, id: ChangeId, present: &Path, original: &Path) -> Result<()> {
        if is_same_entry_in_other_case(present, original) {
            self.assume_absent(original);
        } else if handles::exists(original).context("open", original)? {
            return Err(changed_since(id, original));
        }
        let present = CheckedPath::entry(&self.scope, present)?;
        self.put_moved(&present, original)
    }

    /// What was at `path` before `step`, except that a mode that was set since then stays.
    fn node_to_restore(&self, path: &Path, step: &Step) -> Node {
        let mut original = step.before.clone();
        let present = &self.steps[path].before;
        if let Node::File { attributes, .. } = &mut original
            && step.after.is_file()
            && present.mode().is_some()
            && present.mode() != step.after.mode()
        {
            *attributes = present.attributes();
        }
        original
    }
}

fn is_below_a_file(real: &Path) -> bool {
    handles::metadata(real).is_err_and(|error| error.kind() == io::ErrorKind::NotADirectory)
}

fn changed_since(id: ChangeId, path: &Path) -> Failure {
    failure!(
        Conflict,
        "{} has changed since change {id}, so undoing it would destroy later work. Nothing was \
         changed. Undo the later changes first, or edit the file.",
        path.display()
    )
}
