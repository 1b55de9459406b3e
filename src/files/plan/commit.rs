//! Handing a plan that has passed the gate to the journal.

use super::steps::Plan;
use crate::failure::Result;
use crate::files::Diff;
use crate::files::journal::{Author, ChangeId, Checkpoint, NewChange, proceed};
use crate::gate::Permit;

impl Plan {
    /// Makes all of the change, or none of it. `permit` must cover each of [`Self::effects`].
    pub fn commit(self, author: Author, diff: &Diff, permit: &Permit) -> Result<ChangeId> {
        self.commit_with(author, diff, permit, &proceed)
    }

    /// As [`Self::commit`], with a checkpoint by which tests can interrupt it.
    pub(in crate::files) fn commit_with(
        mut self,
        author: Author,
        diff: &Diff,
        permit: &Permit,
        checkpoint: Checkpoint<'_>,
    ) -> Result<ChangeId> {
        for effect in self.effects() {
            permit.require(&effect)?;
        }
        let steps = self
            .changes()
            .map(|(path, step)| (path.clone(), step.clone()))
            .collect();
        let change = NewChange {
            author,
            summary: diff.summary(),
            diff: diff.full(),
            undoes: self.undoes,
            is_reversible: self.is_reversible(),
            steps,
            sources: self.sources,
        };
        self.journal.commit(change, checkpoint)
    }
}
