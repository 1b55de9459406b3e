//! From an element's ref to the point at which a click would reach it.

use super::arrange::arrange;
use super::backend::{ScreenBackend, TreeBackend};
use super::element::ElementState;
use super::geometry::Point;
use super::job::Job;
use super::platform::{Screen, Tree};
use super::window::{self, Window, WindowAction, WindowId};
use crate::failure::{Failure, Result, fail, failure};

/// Where an element is now.
pub struct Location {
    window: Window,
    /// The middle of the part that is in view.
    point: Point,
}

/// Fails with `NotFound` for a stale ref, and with `Conflict` for an element that cannot be used as
/// things stand: it is disabled or out of view, or its window is not shown.
pub fn find_element(job: &Job<'_>, tree: &Tree, number: u64) -> Result<Location> {
    let Some(referent) = job.chat.references.get(number) else {
        return Err(bad_reference(number, "is not a ref of this chat"));
    };
    let closed = |_: Failure| bad_reference(number, "is stale: its window has closed");
    let windows = job.screen.windows().map_err(closed)?;
    window::find(&windows, referent.window).map_err(closed)?;
    let window = window::find_with_bounds(&windows, referent.window)?.clone();

    let mut elements = tree.read(std::slice::from_ref(&referent.handle));
    let Some(element) = elements.pop().flatten() else {
        return Err(bad_reference(number, "is stale: it has gone"));
    };
    if element.caption() != referent.caption {
        return Err(bad_reference(number, "is stale: its name has changed"));
    }
    if element.states.contains(&ElementState::Disabled) {
        fail!(
            Conflict,
            "e{number} is disabled, so its program would ignore this."
        );
    }

    let mut bounds = tree.bounds(&referent.handle, &window);
    // A menu may reach beyond its window; anything else out there is scrolled away.
    if !element.role.contains("menu") {
        bounds = bounds.and_then(|bounds| bounds.overlap(window.bounds));
    }
    let displays = job.screen.displays()?;
    let in_view = displays
        .iter()
        .find_map(|display| bounds?.overlap(display.bounds));
    let Some(in_view) = in_view else {
        fail!(
            Conflict,
            "e{number} is out of view, or this desktop does not tell where it is. Scroll to it, \
             move its window, or aim with x and y."
        );
    };
    Ok(Location {
        window,
        point: in_view.centre(),
    })
}

/// Gives the point to click, after bringing the element's window forward if another covers it.
pub fn uncover_element(job: &Job<'_>, tree: &Tree, number: u64) -> Result<Point> {
    let location = find_element(job, tree, number)?;
    // A failure to focus is not final: what matters is whether the point is then clear.
    if covering_window(job.screen, &location)?.is_some()
        && let Err(failure) = arrange(job.screen, &location.window, WindowAction::Focus)
    {
        tracing::debug!("cannot bring an element's window forward: {failure}");
    }
    if let Some(id) = covering_window(job.screen, &location)? {
        fail!(
            Conflict,
            "window {id} stays in front of e{number}. Deal with that window first."
        );
    }
    Ok(location.point)
}

/// See [`TreeBackend::drift`].
pub fn drift(job: &Job<'_>, tree: &Tree, number: u64) -> Option<i32> {
    let referent = job.chat.references.get(number)?;
    let windows = job.screen.windows().ok()?;
    let window = window::find(&windows, referent.window).ok()?;
    tree.drift(&referent.handle, window)
}

fn covering_window(screen: &Screen, location: &Location) -> Result<Option<WindowId>> {
    let windows = screen.windows()?;
    let covering = windows
        .iter()
        .take_while(|other| other.id != location.window.id)
        .find(|other| other.is_shown() && other.bounds.contains(location.point));
    Ok(covering.map(|window| window.id))
}

fn bad_reference(number: u64, reason: &str) -> Failure {
    failure!(
        NotFound,
        "e{number} {reason}. Call screen_inspect for fresh refs."
    )
}
