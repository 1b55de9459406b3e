//! A batch of mouse and keyboard input, as data.

use std::time::Duration;

use super::geometry::Point;
use super::keys::Key;
use crate::failure::Failure;

/// The gestures of one `computer_input` call, in order. To a model, each is an "action".
#[derive(Clone, Debug, PartialEq)]
pub struct Batch(pub Vec<Gesture>);

/// One step of a batch. The `keys` of a pointer's gesture are held down during it.
#[derive(Clone, Debug, PartialEq)]
pub enum Gesture {
    Click {
        at: Target,
        button: Button,
        times: u8,
        keys: Vec<Key>,
    },
    Move {
        to: Target,
        keys: Vec<Key>,
    },
    /// Along a path of at least two points.
    Drag {
        path: Vec<Target>,
        button: Button,
        keys: Vec<Key>,
    },
    /// By notches of the wheel, rightwards and down.
    Scroll {
        at: Target,
        by: Point,
        keys: Vec<Key>,
    },
    /// These keys together, as a shortcut.
    Press(Vec<Key>),
    /// Into whatever has the focus, after a click on `at` if there is one.
    Type {
        at: Option<Target>,
        text: String,
    },
    Wait(Duration),
}

/// What a gesture is aimed at.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    /// A pixel of the chat's latest capture.
    Pixel(Point),
    /// An element, by the number of its ref in an outline.
    Element(u64),
}

/// A button of the mouse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Button {
    Left,
    Right,
    Wheel,
    Back,
    Forward,
}

impl Batch {
    /// Adds to a failure which action it belongs to, and how far the batch got.
    pub fn blame(index: usize, failure: Failure, progress: &str) -> Failure {
        Failure {
            message: format!("action {}: {} {progress}", index + 1, failure.message),
            ..failure
        }
    }
}

impl Gesture {
    /// Every key that it presses, with a key for each character that it types.
    pub(super) fn keys(&self) -> Vec<Key> {
        match self {
            Self::Click { keys, .. }
            | Self::Move { keys, .. }
            | Self::Drag { keys, .. }
            | Self::Scroll { keys, .. }
            | Self::Press(keys) => keys.clone(),
            Self::Type { text, .. } => text.chars().map(Key::Character).collect(),
            Self::Wait(_) => Vec::new(),
        }
    }

    pub(super) fn targets(&self) -> &[Target] {
        match self {
            Self::Click { at, .. } | Self::Move { to: at, .. } | Self::Scroll { at, .. } => {
                std::slice::from_ref(at)
            }
            Self::Drag { path, .. } => path,
            Self::Type { at, .. } => at.as_slice(),
            Self::Press(_) | Self::Wait(_) => &[],
        }
    }
}
