//! Keeping a batch for the window that it was meant for, since the owner turns to another one to
//! approve it.

use std::time::{Duration, Instant};

use super::arrange::arrange;
use super::backend::ScreenBackend;
use super::job::{Job, PlannedBatch};
use super::platform::Screen;
use super::wait::wait_until;
use super::window::{self, Window, WindowAction};
use crate::failure::{Result, fail};

/// How long the owner has to turn back to a window that cannot be focused for them.
const RETURN_TIMEOUT: Duration = Duration::from_secs(5);

/// Tells the owner where a batch will go, in whole lines. An approval is bound to this text, so it
/// has the window's id: two windows can have the same title.
pub fn describe(screen: &Screen, focused: Option<&Window>) -> String {
    let advice = match focused {
        _ if screen.can_focus() => "",
        Some(_) => {
            "Turn back to it as soon as you have approved. This desktop does not let Longarm do \
             that.\n"
        }
        None => {
            "This desktop does not tell which window has the focus, so approving once will not \
             run this. With a standing approval, input goes to whichever window has it.\n"
        }
    };
    match focused {
        Some(window) => format!("In the window id={} {}\n{advice}", window.id, window.name()),
        None => advice.to_owned(),
    }
}

/// Fails unless the focus is, or can be put, where it was when the batch was first checked.
pub fn restore(
    job: &Job<'_>,
    planned: &PlannedBatch,
    is_allowed: &dyn Fn() -> Result<()>,
) -> Result<()> {
    let screen = job.screen;
    match &planned.focused {
        Some(meant) if screen.can_focus() => {
            let windows = screen.windows()?;
            let window = window::find(&windows, meant.id)?;
            if !window.is_focused {
                arrange(screen, window, WindowAction::Focus)?;
            }
            Ok(())
        }
        Some(meant) => await_return(job, meant, is_allowed),
        None if planned.has_waited => refuse_if_moved(screen),
        None => Ok(()),
    }
}

fn await_return(job: &Job<'_>, meant: &Window, is_allowed: &dyn Fn() -> Result<()>) -> Result<()> {
    // The batch needs some of the call's time too.
    let time_left = job.deadline.saturating_duration_since(Instant::now());
    let is_back = wait_until(RETURN_TIMEOUT.min(time_left / 2), || {
        is_allowed()?;
        Ok(window::focused_id(&job.screen.windows()?) == Some(meant.id))
    })?;
    if !is_back {
        fail!(
            Conflict,
            "window {} has lost the focus, and this desktop lets no program give it back. Ask the \
             owner to turn to it, and take a screen_capture before you send this again.",
            meant.id
        );
    }
    Ok(())
}

/// For a batch that waited, and for which no window was known to have the focus.
fn refuse_if_moved(screen: &Screen) -> Result<()> {
    if !screen.can_focus() {
        fail!(
            Conflict,
            "the focus may have moved while this waited for approval, and this desktop does not \
             tell where it was. Ask the owner to approve input for the whole chat and to turn to \
             the right window. Take a screen_capture before you send this again."
        );
    }
    if let Some(id) = window::focused_id(&screen.windows()?) {
        fail!(
            Conflict,
            "window {id} took the focus while this waited for approval. Take a screen_capture \
             before you send this again."
        );
    }
    Ok(())
}
