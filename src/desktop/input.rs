//! Running a batch: one event at a time, each only if input is still allowed, and nothing left held down.

use std::thread::sleep;
use std::time::{Duration, Instant};

use super::batch::{Batch, Gesture, Target};
use super::capture::Capture;
use super::geometry::Point;
use super::keys::Key;
use super::platform::{Input, Tree};
use super::window::WindowAction;
use super::{DesktopSession, comes_true};
use crate::failure::{Code, Result, fail, failure};

/// Lets a program move its focus or open a menu before the next action.
const BETWEEN_ACTIONS: Duration = Duration::from_millis(50);
/// A window manager may lose a click that comes in the same instant as the last.
const BETWEEN_EVENTS: Duration = Duration::from_millis(12);
/// How long an element has to become enabled, or come into view, as an effect of earlier actions.
const ELEMENT_PATIENCE: Duration = Duration::from_secs(3);
/// Programs tell a drag from a click by the moves on the way.
const DRAG_MOVES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Button {
    Left,
    Right,
    Wheel,
    Back,
    Forward,
}

/// The hands for one action. Dropping it lets go of everything.
struct InputGuard<'a> {
    hands: Input<'a>,
    may_go_on: &'a dyn Fn() -> Result<()>,
    keys: Vec<Key>,
    button: Option<Button>,
}

impl DesktopSession<'_> {
    /// `is_allowed` is asked before every event. If it `may_look`, it gives the capture that follows.
    pub fn perform(
        &mut self,
        batch: &Batch,
        is_allowed: &dyn Fn() -> Result<()>,
        may_look: bool,
    ) -> Result<Option<Capture>> {
        let planned = self
            .state
            .planned
            .take()
            .filter(|(planned, _)| planned == batch);
        is_allowed().map_err(|failure| failure.followed_by("No action ran."))?;
        if let Some((_, Some(meant))) = planned {
            self.give_focus_back(meant.id)
                .map_err(|failure| failure.followed_by("No action ran."))?;
        }
        let tree = self.check(batch)?;
        let may_go_on = || match Instant::now() < self.deadline {
            true => is_allowed(),
            false => fail!(Timeout, "the call's time ran out. Send smaller batches."),
        };
        let (count, mut before) = (batch.0.len(), Vec::new());
        for (index, gesture) in batch.0.iter().enumerate() {
            sleep(if index > 0 {
                BETWEEN_ACTIONS
            } else {
                Duration::ZERO
            });
            // A shortcut shows nothing until its dialog opens, so a still screen may not yet be the result.
            if may_look && index + 1 == count && matches!(gesture, Gesture::Press(_)) {
                before = self.glance().map(|(.., parts)| parts).unwrap_or_default();
            }
            self.make(gesture, tree.as_ref(), &may_go_on)
                .map_err(|failure| {
                    let progress =
                        format!("{index} of {count} actions ran, and this one may have begun.");
                    Batch::blame(index, failure, &progress)
                })?;
        }
        let capture = may_look
            .then(|| self.capture_when_settled(&before))
            .transpose();
        capture.map_err(|failure| {
            failure.followed_by(&format!("All {count} actions ran; do not repeat them."))
        })
    }

    fn give_focus_back(&self, id: super::WindowId) -> Result<()> {
        match self.window(id)? {
            window if window.is_focused => Ok(()),
            window => self.order(&window, WindowAction::Focus).map(drop),
        }
    }

    fn make(
        &self,
        gesture: &Gesture,
        tree: Option<&Tree>,
        may_go_on: &dyn Fn() -> Result<()>,
    ) -> Result<()> {
        may_go_on()?;
        let locate = |spot: &Target| match (*spot, &self.state.view, tree) {
            (Target::Pixel(pixel), Some(view), _) => view.locate(pixel),
            (Target::Element(reference), _, Some(tree)) => {
                let is_pending = || {
                    self.find_element(tree, reference)
                        .is_err_and(|why| why.code == Code::Conflict)
                };
                comes_true(ELEMENT_PATIENCE, || may_go_on().map(|()| !is_pending()))?;
                self.reach_element(tree, reference)
            }
            _ => Err(failure!(Failed, "the batch was not checked.")),
        };
        let mut grip = InputGuard {
            hands: Input::new(&self.screen)?,
            may_go_on,
            keys: Vec::new(),
            button: None,
        };
        match gesture {
            Gesture::Click {
                at,
                button,
                times,
                keys,
            } => {
                grip.go_to(locate(at)?)?.hold(keys)?;
                (0..*times).try_for_each(|_| {
                    grip.press(*button)?
                        .release()
                        .map(|()| sleep(BETWEEN_EVENTS))
                })
            }
            Gesture::Move { to, keys } => grip.hold(keys)?.go_to(locate(to)?).map(drop),
            Gesture::Drag { path, keys } => {
                grip.drag(&path.iter().map(locate).collect::<Result<Vec<_>>>()?, keys)
            }
            Gesture::Scroll { at, by, keys } => {
                grip.go_to(locate(at)?)?.hold(keys)?.hands.scroll(*by)
            }
            Gesture::Press(keys) => grip.hold(keys).map(drop),
            Gesture::Type { at, text } => {
                if let Some(at) = at {
                    grip.go_to(locate(at)?)?.press(Button::Left)?.release()?;
                    sleep(BETWEEN_ACTIONS);
                }
                grip.hands.write(text, may_go_on)
            }
            Gesture::Wait(time) => comes_true(*time, || may_go_on().map(|()| false)).map(drop),
        }
    }
}

impl InputGuard<'_> {
    fn go_to(&mut self, point: Point) -> Result<&mut Self> {
        (self.may_go_on)()?;
        self.hands.move_to(point)?;
        let has_arrived = || {
            self.hands
                .pointer()
                .map(|at| (at.x - point.x).abs().max((at.y - point.y).abs()) <= 2)
        };
        if !comes_true(Duration::from_millis(300), has_arrived)? {
            fail!(
                Failed,
                "the pointer did not go where it was sent. Someone is using the mouse, or a program holds it."
            );
        }
        Ok(self)
    }

    fn hold(&mut self, keys: &[Key]) -> Result<&mut Self> {
        for key in keys {
            (self.may_go_on)()?;
            self.keys.push(*key);
            self.hands.key(*key, true)?;
        }
        Ok(self)
    }

    fn press(&mut self, button: Button) -> Result<&mut Self> {
        (self.may_go_on)()?;
        self.button = Some(button);
        self.hands.button(button, true)?;
        sleep(BETWEEN_EVENTS);
        Ok(self)
    }

    fn release(&mut self) -> Result<()> {
        self.button
            .take()
            .map_or(Ok(()), |button| self.hands.button(button, false))
    }

    fn drag(&mut self, path: &[Point], keys: &[Key]) -> Result<()> {
        let moves = DRAG_MOVES.div_ceil(path.len() - 1) as i32;
        self.go_to(path[0])?.hold(keys)?.press(Button::Left)?;
        for [from, to] in path.array_windows() {
            for step in 1..=moves {
                sleep(BETWEEN_EVENTS);
                (self.may_go_on)()?;
                let along = |from: i32, to: i32| from + (to - from) * step / moves;
                self.hands.move_to(Point {
                    x: along(from.x, to.x),
                    y: along(from.y, to.y),
                })?;
            }
        }
        sleep(BETWEEN_ACTIONS);
        self.release()
    }
}

impl Drop for InputGuard<'_> {
    fn drop(&mut self) {
        // These fail only if the display has gone, and its keys with it.
        drop(self.release());
        while let Some(key) = self.keys.pop() {
            drop(self.hands.key(key, false));
        }
    }
}
