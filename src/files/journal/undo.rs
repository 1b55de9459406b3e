//! Planning the inverse of a recorded change. It refuses to destroy later work.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::ChangeId;
use super::record::{ChangeRecord, Phase};
use crate::failure::{Failure, IoContext, Result, fail, failure};
use crate::files::manage::is_same_entry_in_other_case;
use crate::files::node::{Node, Step};
use crate::files::{CheckedPath, Plan, handles};

impl Plan {
    /// The latest change that is neither an undo nor undone, by `chat` or by anyone. So repeated undos step back.
    pub fn last_change(&self, chat: Option<&str>) -> Result<ChangeId> {
        let mut undone = HashSet::new();
        for header in self.ledger.headers() {
            match header.undoes {
                _ if undone.contains(&header.id) => {}
                Some(earlier) => drop(undone.insert(earlier)),
                None if chat.is_none_or(|chat| chat == header.chat) => return Ok(header.id),
                None => {}
            }
        }
        fail!(
            NotFound,
            "there is no change left to undo. Changes made by shell commands are not recorded; pass `change` for another chat's."
        )
    }

    pub fn undo(&mut self, id: ChangeId) -> Result<()> {
        let open = |phase| ChangeRecord::open(&self.ledger.folder, id, phase);
        let (record, originals) = open(Phase::Done).or_else(|_| open(Phase::Clearing)).map_err(|_| {
            failure!(
                NotFound,
                "change {id} is not in the undo store: it was never made, or has made way for newer ones."
            )
        })?;
        if !record.header.reversible {
            fail!(
                LimitExceeded,
                "change {id} was too big to keep, so it cannot be undone. Restore it from git or a backup."
            );
        }
        self.undoes = Some(id);
        // Children come first, so that a folder is known to be emptied before it goes.
        for (path, step) in record.steps.iter().rev() {
            self.scope.admit_change(path)?;
            self.take_away(id, path, step)?;
        }
        for (path, step) in &record.steps {
            if let Node::Moved { from } = &step.after {
                self.move_back(id, path, from.path())?;
            }
            let mut before = step.before.clone();
            // A mode that was set after the change stays.
            if let (Node::File { attributes, .. }, Some(present)) =
                (&mut before, self.steps[path].before.attributes())
                && step.after.is_file()
                && step.after.attributes().map(|after| after.mode) != Some(present.mode)
            {
                *attributes = Some(present);
            }
            if !matches!(before, Node::Absent | Node::Special) {
                self.put(path, before, originals.get(path).cloned())?;
            }
        }
        Ok(())
    }

    /// Plans to remove what the change put at `path`, if that is still what is there.
    fn take_away(&mut self, id: ChangeId, path: &Path, step: &Step) -> Result<()> {
        if matches!(step.after, Node::Moved { .. }) {
            handles::metadata(path)
                .context("open", path)?
                .ok_or_else(|| changed_since(id, path))?;
            // By the time this path is exchanged, what stands there has been moved back.
            self.assume_absent(path);
            return Ok(());
        }
        let present = match handles::metadata(path) {
            // What the change replaced with a file has nothing below it.
            Err(error)
                if error.kind() == std::io::ErrorKind::NotADirectory
                    && step.after == Node::Absent =>
            {
                self.assume_absent(path);
                Node::Absent
            }
            _ => self.node(path)?,
        };
        // A deleted folder that has been made again can take its files back.
        let is_folder_again = present.is_folder() && step.before.is_folder();
        if !present.holds_the_same(&step.after) && !is_folder_again {
            return Err(changed_since(id, path));
        }
        match (
            present.is_folder() && self.holds_later_work(path)?,
            &step.before,
        ) {
            (false, _) => self.put(path, Node::Absent, None),
            (true, Node::Absent | Node::Folder { .. }) => Ok(()),
            (true, _) => Err(changed_since(id, path)),
        }
    }

    fn holds_later_work(&self, folder: &Path) -> Result<bool> {
        let entries = handles::folder(folder)
            .and_then(|handle| handle.entries())
            .context("list", folder)?;
        let stays = |path: PathBuf| {
            self.steps
                .get(&path)
                .is_none_or(|step| step.after != Node::Absent)
        };
        Ok(entries
            .flatten()
            .any(|entry| stays(folder.join(entry.file_name()))))
    }

    fn move_back(&mut self, id: ChangeId, present: &Path, original: &Path) -> Result<()> {
        if is_same_entry_in_other_case(present, original) {
            self.assume_absent(original);
        } else if handles::metadata(original)
            .context("open", original)?
            .is_some()
        {
            return Err(changed_since(id, original));
        }
        self.put_moved(&CheckedPath::entry(&self.scope, present)?, original)
    }
}

fn changed_since(id: ChangeId, path: &Path) -> Failure {
    failure!(
        Conflict,
        "{} has changed since change {id}, so undoing it would destroy later work. Nothing was changed. Undo the later \
         changes first, or edit the file.",
        path.display()
    )
}
