//! Planning an undo: of the last change, of one by its number, or of a whole stretch.

use std::path::Path;

use super::steps::Plan;
use super::take_back::MoveBack;
use crate::failure::{Failure, Result, fail, failure};
use crate::files::journal::{ChangeId, FolderMode, SavedChange, Stretch, Undoing};
use crate::files::source::Source;
use crate::gate::is_within;
use crate::text;

/// Old content up to this size is read at once, so that a long stretch keeps few records open.
const SMALL_CONTENT: u64 = 256 * 1024;
const NAMED_CHANGES: usize = 40;

impl Plan {
    /// The latest change, by `chat` or by anyone, that is neither an undo nor undone. So repeated
    /// undos step back. Fails if that change is uncertain.
    pub fn last_change(&self, chat: Option<&str>) -> Result<ChangeId> {
        let Some(header) = self.journal.last_in_effect(chat) else {
            fail!(
                NotFound,
                "there is no change left to undo. Pass `change` for another chat's."
            );
        };
        let id = header.id;
        if let Some(doubt) = header.command.and_then(|command| command.doubt) {
            let by_number = match chat {
                Some(_) => format!("file_undo change={id}"),
                None => format!("`longarm undo {id}`"),
            };
            fail!(
                Conflict,
                "nothing was undone. The last change, {id}, is uncertain, since {doubt}. If all of \
                 it should go, {by_number} takes it back; earlier ones go by number too.\n{}",
                text::clip(&header.summary, 600)
            );
        }
        Ok(id)
    }

    /// Plans to put back what was there before change `id`.
    pub fn undo(&mut self, id: ChangeId) -> Result<()> {
        let saved = self.open_change(id)?;
        self.start_undo(vec![id]);
        self.undo_saved(saved)
    }

    /// As [`Self::undo`], for only what is at or below the real path `part`. The change stays in
    /// effect, so this counts as an ordinary one.
    pub fn undo_part(&mut self, id: ChangeId, part: &Path) -> Result<()> {
        let mut saved = self.open_change(id)?;
        let record = &mut saved.record;
        record.steps.retain(|path, _| is_within(path, part));
        if record.steps.is_empty() {
            fail!(
                NotFound,
                "change {id} has nothing at {}, so nothing was undone. Name a path that it lists.",
                part.display()
            );
        }
        if let Some(command) = &mut record.header.command {
            let removed = &mut command.removed_uncovered;
            removed.retain(|path| is_within(path.path(), part));
        }
        self.start_undo(Vec::new());
        self.undo_saved(saved)
    }

    fn undo_saved(&mut self, saved: SavedChange) -> Result<()> {
        let id = saved.record.header.id;
        let is_command = saved.record.header.command.is_some();
        if !saved.record.header.reversible {
            return Err(too_big(id));
        }
        self.take_back(saved, MoveBack::Rename)?;
        let sets_modes = self.note_folder_modes();
        if is_command && !sets_modes && self.changes().next().is_none() {
            fail!(
                Conflict,
                "nothing is left of change {id} that an undo can take back, so nothing was \
                 changed.\n{}",
                self.remarks.join("\n")
            );
        }
        Ok(())
    }

    /// Plans to take back all of `chat`'s changes from `since` on, except the uncertain ones. Gives
    /// those that it takes, oldest first.
    pub fn undo_since(&mut self, chat: &str, since: ChangeId) -> Result<Vec<ChangeId>> {
        let oldest = self.journal.oldest().unwrap_or_default();
        if since.max(ChangeId(1)) < oldest {
            fail!(
                NotFound,
                "the changes before {oldest} have made way for newer ones, so nothing was undone. \
                 Pass since={oldest} or later."
            );
        }
        let Stretch {
            certain: mut taken,
            uncertain,
        } = self.journal.stretch(chat, since);
        let passed_over = (!uncertain.is_empty()).then(|| {
            format!(
                "Passed over, as uncertain: change {}. Only file_undo change=N takes one back.",
                list_changes(uncertain.iter().rev())
            )
        });
        if taken.is_empty() {
            let passed_over = passed_over.as_deref();
            fail!(
                NotFound,
                "this chat has no change left to undo from {since} on. {}",
                passed_over.unwrap_or("project_changes lists its changes.")
            );
        }
        self.remarks.extend(passed_over.clone());
        self.start_undo(taken.clone());
        let move_back = match taken.len() {
            1 => MoveBack::Rename,
            _ => MoveBack::Copy,
        };
        for id in &taken {
            let mut saved = self.open_change(*id)?;
            let header = &saved.record.header;
            if !header.reversible && header.command.is_none() {
                return Err(too_big(*id));
            }
            saved.old_content.values_mut().for_each(read_if_small);
            self.take_back(saved, move_back)
                .map_err(|failure| match &passed_over {
                    Some(sentence) => failure.followed_by(sentence),
                    None => failure,
                })?;
        }
        self.note_folder_modes();
        taken.reverse();
        Ok(taken)
    }

    fn open_change(&self, id: ChangeId) -> Result<SavedChange> {
        self.journal.open_change(id).map_err(|error| {
            tracing::debug!("cannot open the record of change {id}: {}", error.kind());
            failure!(
                NotFound,
                "change {id} is not in the undo store: it was never made, or has made way for \
                 newer ones."
            )
        })
    }

    fn start_undo(&mut self, changes: Vec<ChangeId>) {
        self.undoes = Some(Undoing {
            changes,
            ..Undoing::default()
        });
    }

    /// Picks out the folders that stay, and get another mode. Gives whether there are any.
    fn note_folder_modes(&mut self) -> bool {
        let Some(undoing) = &mut self.undoes else {
            return false;
        };
        for (path, step) in &self.steps {
            if let (Some(before), Some(after)) = (step.before.mode(), step.after.mode())
                && step.before.is_folder()
                && step.after.is_folder()
                && before != after
            {
                undoing.folder_modes.push(FolderMode {
                    path: path.as_path().into(),
                    before,
                    after,
                });
            }
        }
        !undoing.folder_modes.is_empty()
    }
}

/// The numbers with commas between, and a count of those past the first few.
pub fn list_changes<'a>(ids: impl ExactSizeIterator<Item = &'a ChangeId>) -> String {
    let more = ids.len().saturating_sub(NAMED_CHANGES);
    let mut numbers: Vec<String> = ids.take(NAMED_CHANGES).map(ChangeId::to_string).collect();
    if more > 0 {
        numbers.push(format!("and {more} more"));
    }
    numbers.join(", ")
}

pub fn read_if_small(source: &mut Source) {
    if matches!(source, Source::Slice { size, .. } if *size <= SMALL_CONTENT)
        && let Ok(bytes) = source.bytes()
    {
        *source = Source::Bytes(bytes);
    }
}

fn too_big(id: ChangeId) -> Failure {
    failure!(
        LimitExceeded,
        "change {id} was too big to keep, so it cannot be undone. Restore it from git or a backup."
    )
}
