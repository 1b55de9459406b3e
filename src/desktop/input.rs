//! Running a batch, gesture by gesture, for as long as input is allowed and time remains.

use std::thread::sleep;
use std::time::{Duration, Instant};

use super::backend::ScreenBackend;
use super::batch::{Batch, Button, Gesture, Target};
use super::capture::{self, Capture};
use super::focus;
use super::geometry::Point;
use super::input_guard::{BETWEEN_ACTIONS, BETWEEN_EVENTS, InputGuard};
use super::job::Job;
use super::locate;
use super::plan::{self, NO_ACTION_RAN};
use super::platform::Tree;
use super::wait::wait_until;
use crate::failure::{Code, Failure, Result, fail};

/// How long an element has to become enabled, or come into view, after earlier actions.
const ELEMENT_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a program has to notice the pointer, and correct its elements' places.
const DRIFT_TIMEOUT: Duration = Duration::from_secs(1);

/// Every failure says how much of the batch ran, so that a model does not repeat that part.
pub fn perform(
    job: &mut Job<'_>,
    batch: &Batch,
    is_allowed: &dyn Fn() -> Result<()>,
    may_capture: bool,
) -> Result<Option<Capture>> {
    let before_any_action = |failure: Failure| failure.followed_by(NO_ACTION_RAN);
    let planned = job.chat.planned.take();
    is_allowed().map_err(before_any_action)?;
    if let Some(planned) = planned
        && planned.batch == *batch
    {
        focus::restore(job, &planned, is_allowed).map_err(before_any_action)?;
    }
    let tree = plan::check(job, batch)?;

    let deadline = job.deadline;
    let may_continue = || -> Result<()> {
        if Instant::now() >= deadline {
            fail!(Timeout, "the call's time ran out. Send smaller batches.");
        }
        is_allowed()
    };
    let count = batch.0.len();
    let mut before_shortcut = Vec::new();
    for (index, gesture) in batch.0.iter().enumerate() {
        if index > 0 {
            sleep(BETWEEN_ACTIONS);
        }
        // A shortcut shows nothing until its dialog opens, so a still screen may not be its result.
        if may_capture && index + 1 == count && matches!(gesture, Gesture::Press(_)) {
            before_shortcut = capture::pixels_to_compare(job);
        }
        perform_gesture(job, tree.as_ref(), gesture, &may_continue).map_err(|failure| {
            let progress = format!("{index} of {count} actions ran, and this one may have begun.");
            Batch::blame(index, failure, &progress)
        })?;
    }

    if !may_capture {
        return Ok(None);
    }
    match capture::capture_when_settled(job, &before_shortcut) {
        Ok(capture) => Ok(Some(capture)),
        Err(failure) => {
            Err(failure.followed_by(&format!("All {count} actions ran; do not repeat them.")))
        }
    }
}

fn perform_gesture(
    job: &Job<'_>,
    tree: Option<&Tree>,
    gesture: &Gesture,
    may_continue: &dyn Fn() -> Result<()>,
) -> Result<()> {
    may_continue()?;
    let point_of = |target: &Target| resolve_target(job, tree, *target, may_continue);
    // Whatever is still held at the end of the gesture is released as this is dropped.
    let mut input = InputGuard::new(job.screen.open_input()?, may_continue);
    match gesture {
        Gesture::Click {
            at,
            button,
            times,
            keys,
        } => {
            input.move_to(point_of(at)?)?;
            input.hold(keys)?;
            for _ in 0..*times {
                input.click(*button)?;
                sleep(BETWEEN_EVENTS);
            }
        }
        Gesture::Move { to, keys } => {
            input.hold(keys)?;
            input.move_to(point_of(to)?)?;
        }
        Gesture::Drag { path, button, keys } => {
            let path = path.iter().map(point_of).collect::<Result<Vec<Point>>>()?;
            input.drag(&path, *button, keys)?;
        }
        Gesture::Scroll { at, by, keys } => {
            input.move_to(point_of(at)?)?;
            input.hold(keys)?;
            input.scroll(*by)?;
        }
        Gesture::Press(keys) => input.hold(keys)?,
        Gesture::Type { at, text } => {
            if let Some(at) = at {
                input.move_to(point_of(at)?)?;
                input.click(Button::Left)?;
                sleep(BETWEEN_ACTIONS);
            }
            input.type_text(text)?;
        }
        Gesture::Wait(time) => {
            // It waits for nothing, but ends early if input is no longer allowed.
            wait_until(*time, || may_continue().map(|()| false))?;
        }
    }
    Ok(())
}

fn resolve_target(
    job: &Job<'_>,
    tree: Option<&Tree>,
    target: Target,
    may_continue: &dyn Fn() -> Result<()>,
) -> Result<Point> {
    match (target, &job.chat.latest_view, tree) {
        (Target::Pixel(pixel), Some(view), _) => view.locate(pixel),
        (Target::Element(number), _, Some(tree)) => {
            wait_until(ELEMENT_TIMEOUT, || {
                may_continue()?;
                let found = locate::find_element(job, tree, number);
                let is_pending = found.is_err_and(|failure| failure.code == Code::Conflict);
                Ok(!is_pending)
            })?;
            let point = locate::uncover_element(job, tree, number)?;
            let Some(drift) = locate::drift(job, tree, number) else {
                return Ok(point);
            };
            let y = point.y.saturating_add(drift);
            let mut input = InputGuard::new(job.screen.open_input()?, may_continue);
            // A point below the display is not reached, but the pointer moves all the same.
            if let Err(failure) = input.move_to(Point { y, ..point }) {
                tracing::debug!("cannot show the pointer to a program: {failure}");
            }
            wait_until(DRIFT_TIMEOUT, || {
                may_continue()?;
                Ok(locate::drift(job, tree, number).is_none())
            })?;
            locate::uncover_element(job, tree, number)
        }
        _ => fail!(Failed, "the batch was not checked."),
    }
}
