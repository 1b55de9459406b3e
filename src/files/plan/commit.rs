//! Handing a plan that has passed the gate to the journal, and keeping what its chat has seen in
//! step with it.

use std::sync::Arc;

use super::steps::Plan;
use crate::failure::Result;
use crate::files::Diff;
use crate::files::journal::{Author, ChangeId, Checkpoint, NewChange, proceed};
use crate::files::seen::SeenFiles;
use crate::gate::Permit;

impl Plan {
    /// Refuses, once, a finished plan that overwrites what someone else has changed since the chat
    /// saw it. Otherwise the commit will count as the chat's own work.
    pub fn check_against(&mut self, seen: Arc<SeenFiles>) -> Result<()> {
        let mut at_risk = Vec::new();
        for root in &self.overwritten {
            let later_steps = self.steps.range(root.clone()..);
            let inside = later_steps.take_while(|(path, _)| path.starts_with(root));
            let changing = inside.filter(|(_, step)| step.changes_something());
            at_risk.extend(changing.map(|(path, _)| path.as_path()));
        }
        seen.refuse_unseen_changes(&at_risk)?;
        self.seen = Some(seen);
        Ok(())
    }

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
        let own_work = self
            .seen
            .as_ref()
            .map(|seen| seen.own_work(self.changes(), &self.sources));
        let change = NewChange {
            author,
            summary: diff.summary(),
            diff: diff.full(),
            undoes: self.undoes.take(),
            is_reversible: self.is_reversible(),
            steps,
            sources: self.sources,
        };
        let id = self.journal.commit(change, checkpoint)?;
        // The journal is still locked, so the chat's next change finds this done.
        if let (Some(seen), Some(own_work)) = (&self.seen, own_work) {
            seen.record(own_work);
        }
        Ok(id)
    }
}
