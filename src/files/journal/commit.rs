//! Taking a recorded change through its phases, or back.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;

use super::record::{ChangeRecord, Phase};
use super::swap::{Checkpoint, Swap, proceed};
use crate::failure::{IoContext, Result};
use crate::files::source::Source;

/// Makes all of the change, or none of it.
pub fn commit(
    record: &mut ChangeRecord,
    sources: &HashMap<PathBuf, Source>,
    checkpoint: Checkpoint<'_>,
) -> Result<()> {
    if let Err(failure) = make_change(record, sources, checkpoint) {
        let outcome = match roll_back(record, &proceed) {
            Ok(left_alone) if left_alone.is_empty() => "Nothing was changed.".to_owned(),
            Ok(left_alone) => format!("The change was taken back, but {}.", left_alone.join("; ")),
            Err(error) => format!(
                "The change could not be taken back ({error}); Longarm tries again before the \
                 next one."
            ),
        };
        return Err(failure.followed_by(&outcome));
    }
    // The change is made. What cannot be cleared now is cleared before the next one.
    if let Err(error) = checkpoint().and_then(|()| clear(record)) {
        let id = record.header.id;
        tracing::debug!("cannot clear the temporary files of change {id}: {error}");
    }
    Ok(())
}

/// Finishes or takes back a change that was cut off. Gives a notice for each path left alone.
pub fn recover(record: &mut ChangeRecord, checkpoint: Checkpoint<'_>) -> io::Result<Vec<String>> {
    if record.phase.is_made() {
        clear(record)?;
        return Ok(Vec::new());
    }
    roll_back(record, checkpoint)
}

fn make_change(
    record: &mut ChangeRecord,
    sources: &HashMap<PathBuf, Source>,
    checkpoint: Checkpoint<'_>,
) -> Result<()> {
    for swap in Swap::all_of(record) {
        swap.stage(sources, checkpoint)?;
    }
    enter(record, Phase::Swapping, checkpoint)?;

    let mut swaps = Swap::all_of(record);
    for swap in &swaps {
        swap.exchange(checkpoint)?;
    }
    swaps.dedup_by_key(|swap| swap.path.parent());
    for swap in swaps {
        swap.sync_parent().context("sync", swap.path)?;
    }
    enter(record, Phase::Clearing, checkpoint)?;
    Swap::all_of(record)
        .iter()
        .try_for_each(Swap::check_displaced)
}

fn enter(record: &mut ChangeRecord, phase: Phase, checkpoint: Checkpoint<'_>) -> Result<()> {
    let entered = checkpoint().and_then(|()| record.enter(phase));
    entered.context("update", &record.file())
}

/// Goes back through the phases, and deletes the record. Gives a notice for each path left alone.
fn roll_back(record: &mut ChangeRecord, checkpoint: Checkpoint<'_>) -> io::Result<Vec<String>> {
    let mut left_alone = Vec::new();
    if record.phase == Phase::Clearing {
        record.enter(Phase::Swapping)?;
    }
    if record.phase == Phase::Swapping {
        for swap in Swap::all_of(record).iter().rev() {
            left_alone.extend(swap.exchange_back(checkpoint)?);
        }
        record.enter(Phase::Staging)?;
    }
    for swap in Swap::all_of(record).iter().rev() {
        checkpoint()?;
        swap.unstage()?;
    }
    record.delete()?;
    Ok(left_alone)
}

fn clear(record: &mut ChangeRecord) -> io::Result<()> {
    // One that fails does not keep the others from being cleared.
    let mut outcome = Ok(());
    for swap in Swap::all_of(record) {
        outcome = outcome.and(swap.clear());
    }
    outcome?;
    record.enter(Phase::Done)
}
