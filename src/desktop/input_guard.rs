//! Sending one gesture's events: each only if input is still allowed, and nothing left held down.

use std::thread::sleep;
use std::time::Duration;

use super::backend::{Direction, InputBackend};
use super::batch::Button;
use super::geometry::Point;
use super::keys::Key;
use super::wait::wait_until;
use crate::failure::{Result, fail};

/// Lets a program move its focus or open a menu before the next action.
pub const BETWEEN_ACTIONS: Duration = Duration::from_millis(50);
/// A window manager may lose a click that comes in the same instant as the last.
pub const BETWEEN_EVENTS: Duration = Duration::from_millis(12);
const POINTER_TIMEOUT: Duration = Duration::from_millis(300);
/// How many units from its target the pointer may come to rest.
const POINTER_TOLERANCE: u32 = 2;
/// Programs tell a drag from a click by the moves on the way.
const DRAG_MOVES: usize = 8;

/// The mouse and keyboard, for one gesture. Dropping it releases whatever it has pressed.
pub struct InputGuard<'a, I: InputBackend> {
    input: I,
    may_continue: &'a dyn Fn() -> Result<()>,
    held_keys: Vec<Key>,
    held_button: Option<Button>,
}

impl<'a, I: InputBackend> InputGuard<'a, I> {
    pub fn new(input: I, may_continue: &'a dyn Fn() -> Result<()>) -> Self {
        Self {
            input,
            may_continue,
            held_keys: Vec::new(),
            held_button: None,
        }
    }

    /// Fails unless the pointer arrives, since a click would otherwise land on something else.
    pub fn move_to(&mut self, point: Point) -> Result<()> {
        (self.may_continue)()?;
        self.input.move_to(point)?;
        let has_arrived = wait_until(POINTER_TIMEOUT, || {
            Ok(self.input.pointer()?.distance_to(point) <= POINTER_TOLERANCE)
        })?;
        if !has_arrived {
            fail!(
                Failed,
                "the pointer did not go where it was sent. Someone is using the mouse, or a \
                 program holds it."
            );
        }
        Ok(())
    }

    /// Presses keys, and leaves them down.
    pub fn hold(&mut self, keys: &[Key]) -> Result<()> {
        for &key in keys {
            (self.may_continue)()?;
            // Noted first, since a press that fails may still have been sent.
            self.held_keys.push(key);
            self.input.key(key, Direction::Down)?;
        }
        Ok(())
    }

    pub fn click(&mut self, button: Button) -> Result<()> {
        self.press_button(button)?;
        self.release_button()
    }

    pub fn drag(&mut self, path: &[Point], button: Button, keys: &[Key]) -> Result<()> {
        let [start, _, ..] = path else {
            fail!(Failed, "the batch was not checked.");
        };
        self.move_to(*start)?;
        self.hold(keys)?;
        self.press_button(button)?;
        let moves_per_segment = DRAG_MOVES.div_ceil(path.len() - 1) as i32;
        for [from, to] in path.array_windows() {
            for step in 1..=moves_per_segment {
                sleep(BETWEEN_EVENTS);
                (self.may_continue)()?;
                let along = |from: i32, to: i32| from + (to - from) * step / moves_per_segment;
                self.input.move_to(Point {
                    x: along(from.x, to.x),
                    y: along(from.y, to.y),
                })?;
            }
        }
        sleep(BETWEEN_ACTIONS);
        self.release_button()
    }

    pub fn scroll(&mut self, notches: Point) -> Result<()> {
        self.input.scroll(notches)
    }

    pub fn type_text(&mut self, text: &str) -> Result<()> {
        self.input.type_text(text, self.may_continue)
    }

    fn press_button(&mut self, button: Button) -> Result<()> {
        (self.may_continue)()?;
        self.held_button = Some(button);
        self.input.button(button, Direction::Down)?;
        sleep(BETWEEN_EVENTS);
        Ok(())
    }

    fn release_button(&mut self) -> Result<()> {
        match self.held_button.take() {
            Some(button) => self.input.button(button, Direction::Up),
            None => Ok(()),
        }
    }
}

impl<I: InputBackend> Drop for InputGuard<'_, I> {
    fn drop(&mut self) {
        if let Err(failure) = self.release_button() {
            tracing::debug!("cannot release a mouse button: {failure}");
        }
        while let Some(key) = self.held_keys.pop() {
            if let Err(failure) = self.input.key(key, Direction::Up) {
                // The message may name the key, which is typed input.
                tracing::debug!("cannot release a key: {}", failure.code.name());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    /// Records the keys, and ignores the rest.
    struct KeyRecorder<'a>(&'a RefCell<Vec<(Key, Direction)>>);

    impl InputBackend for KeyRecorder<'_> {
        fn pointer(&self) -> Result<Point> {
            Ok(Point { x: 0, y: 0 })
        }

        fn move_to(&mut self, _: Point) -> Result<()> {
            Ok(())
        }

        fn button(&mut self, _: Button, _: Direction) -> Result<()> {
            Ok(())
        }

        fn scroll(&mut self, _: Point) -> Result<()> {
            Ok(())
        }

        fn key(&mut self, key: Key, direction: Direction) -> Result<()> {
            self.0.borrow_mut().push((key, direction));
            Ok(())
        }

        fn type_text(&mut self, _: &str, _: &dyn Fn() -> Result<()>) -> Result<()> {
            Ok(())
        }
    }

    #[test]
    fn a_shortcut_that_is_stopped_halfway_leaves_no_key_down() {
        let events: RefCell<Vec<(Key, Direction)>> = RefCell::default();
        let may_continue = || -> Result<()> {
            if events.borrow().len() >= 2 {
                fail!(Paused, "paused");
            }
            Ok(())
        };
        let mut input = InputGuard::new(KeyRecorder(&events), &may_continue);
        assert!(input.hold(&[Key::Control, Key::Alt, Key::Delete]).is_err());
        drop(input);
        let expected = [
            (Key::Control, Direction::Down),
            (Key::Alt, Direction::Down),
            (Key::Alt, Direction::Up),
            (Key::Control, Direction::Up),
        ];
        assert_eq!(events.take(), expected);
    }
}
