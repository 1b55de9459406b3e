//! Checking all of a batch before any of it runs, and describing it for the owner's approval.

use std::collections::BTreeSet;

use super::backend::ScreenBackend;
use super::batch::{Batch, Gesture, Target};
use super::geometry::Point;
use super::job::{Job, PlannedBatch};
use super::platform::Tree;
use super::view::CaptureView;
use super::{focus, locate, window};
use crate::failure::{Code, Result, fail};

pub const NO_ACTION_RAN: &str = "No action ran.";

/// Checks a batch, remembers which window it is meant for, and says what it is aimed at.
pub fn plan(job: &mut Job<'_>, batch: Batch) -> Result<String> {
    check(job, &batch)?;
    // To approve a batch, the owner turns to another window. It is still meant for the first.
    let (focused, has_waited) = match job.chat.planned.take() {
        Some(planned) if planned.batch == batch => (planned.focused, true),
        _ => (window::focused(&job.screen.windows()?).cloned(), false),
    };
    let mut description = focus::describe(job.screen, focused.as_ref());
    for number in references_in(&batch) {
        if let Some(referent) = job.chat.references.get(number) {
            description += &format!("e{number} is {}\n", referent.caption);
        }
    }
    job.chat.planned = Some(PlannedBatch {
        batch,
        focused,
        has_waited,
    });
    Ok(description)
}

/// Fails unless every target can be found, and every key pressed. Gives the accessibility tree, if
/// the batch needs it.
pub fn check(job: &Job<'_>, batch: &Batch) -> Result<Option<Tree>> {
    let mut checker = TargetChecker::default();
    for (index, gesture) in batch.0.iter().enumerate() {
        let typable = job.screen.check_keys(&gesture.keys());
        typable.map_err(|failure| Batch::blame(index, failure, NO_ACTION_RAN))?;
        for target in gesture.targets() {
            let checked = match *target {
                Target::Pixel(pixel) => checker.check_pixel(job, pixel),
                Target::Element(number) => checker.check_element(job, number, index),
            };
            checked.map_err(|failure| Batch::blame(index, failure, NO_ACTION_RAN))?;
        }
    }
    Ok(checker.tree)
}

/// Gets the view and the tree once for a batch, and only if it needs them.
#[derive(Default)]
struct TargetChecker {
    view: Option<CaptureView>,
    tree: Option<Tree>,
}

impl TargetChecker {
    fn check_pixel(&mut self, job: &Job<'_>, pixel: Point) -> Result<()> {
        let view = match self.view.take() {
            Some(view) => view,
            None => current_view(job)?,
        };
        self.view.insert(view).locate(pixel)?;
        Ok(())
    }

    /// `index` is that of the element's gesture in the batch.
    fn check_element(&mut self, job: &Job<'_>, number: u64, index: usize) -> Result<()> {
        let tree = match self.tree.take() {
            Some(tree) => tree,
            None => job.screen.open_tree()?,
        };
        match locate::find_element(job, self.tree.insert(tree), number) {
            Ok(_) => Ok(()),
            // An earlier action may enable it, or scroll to it.
            Err(failure) if index > 0 && failure.code == Code::Conflict => Ok(()),
            Err(failure) => Err(failure),
        }
    }
}

/// The view of the latest capture, if its coordinates still mean what they did.
fn current_view(job: &Job<'_>) -> Result<CaptureView> {
    let Some(view) = &job.chat.latest_view else {
        fail!(
            InvalidArgument,
            "coordinates are pixels of a capture, and this chat has none. Call screen_capture."
        );
    };
    view.check_unchanged(&job.screen.windows()?, job.screen.displays()?)?;
    Ok(view.clone())
}

fn references_in(batch: &Batch) -> BTreeSet<u64> {
    let targets = batch.0.iter().flat_map(Gesture::targets);
    targets
        .filter_map(|target| match target {
            Target::Element(number) => Some(*number),
            Target::Pixel(_) => None,
        })
        .collect()
}
