//! Taking a recorded change through its phases, or back.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;

use super::record::{ChangeRecord, Phase};
use super::swap::{Checkpoint, Swap};
use crate::failure::{IoContext, Result};
use crate::files::node::Source;

/// All of the change, or none of it.
pub fn commit(
    record: &mut ChangeRecord,
    sources: &HashMap<PathBuf, Source>,
    checkpoint: Checkpoint<'_>,
) -> Result<()> {
    if let Err(failure) = advance(record, sources, checkpoint) {
        let state = match roll_back(record, &|| Ok(())) {
            Ok(left) if left.is_empty() => "Nothing was changed.".to_owned(),
            Ok(left) => format!("The change was taken back, but {}.", left.join("; ")),
            Err(error) => {
                format!(
                    "The change could not be taken back ({error}); Longarm tries again before the next one."
                )
            }
        };
        return Err(failure.followed_by(&state));
    }
    // The change is made. What cannot be cleared now is cleared before the next one.
    let _ = checkpoint().and_then(|()| clear(record));
    Ok(())
}

/// Finishes or takes back a change that was cut off, and gives what had to be left alone.
pub fn recover(record: &mut ChangeRecord, checkpoint: Checkpoint<'_>) -> io::Result<Vec<String>> {
    match record.phase {
        Phase::Staging | Phase::Swapping => roll_back(record, checkpoint),
        Phase::Clearing | Phase::Done => clear(record).map(|()| Vec::new()),
    }
}

fn advance(
    record: &mut ChangeRecord,
    sources: &HashMap<PathBuf, Source>,
    checkpoint: Checkpoint<'_>,
) -> Result<()> {
    let enter = |record: &mut ChangeRecord, phase| {
        checkpoint()
            .and_then(|()| record.enter(phase))
            .context("update", &record.file())
    };
    for swap in Swap::all_of(record) {
        swap.stage(sources, checkpoint)
            .context("write", swap.path)?;
    }
    enter(record, Phase::Swapping)?;
    let mut swaps = Swap::all_of(record);
    for swap in &swaps {
        swap.exchange(checkpoint).context("change", swap.path)?;
    }
    swaps.dedup_by_key(|swap| swap.path.parent());
    for swap in swaps {
        swap.sync().context("sync", swap.path)?;
    }
    enter(record, Phase::Clearing)
}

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
    Swap::all_of(record)
        .iter()
        .map(Swap::clear)
        .fold(Ok(()), io::Result::and)?;
    record.enter(Phase::Done)
}
