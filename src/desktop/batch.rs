//! A batch of input, and the check of all of it before any of it runs.

use std::collections::BTreeSet;
use std::time::Duration;

use super::geometry::Point;
use super::input::Button;
use super::keys::Key;
use super::platform::Tree;
use super::{DesktopSession, window};
use crate::failure::{Code, Failure, Result};

#[derive(Clone, Debug, PartialEq)]
pub struct Batch(pub Vec<Gesture>);

/// The keys of a pointer's gesture are held down during it.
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
    Drag {
        path: Vec<Target>,
        keys: Vec<Key>,
    },
    /// By notches of the wheel, rightwards and down.
    Scroll {
        at: Target,
        by: Point,
        keys: Vec<Key>,
    },
    Press(Vec<Key>),
    /// Into whatever has the focus, after a click on `at` if there is one.
    Type {
        at: Option<Target>,
        text: String,
    },
    Wait(Duration),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    Pixel(Point),
    Element(u64),
}

impl Gesture {
    fn spots(&self) -> &[Target] {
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

impl Batch {
    /// Says which action failed, and how far the batch got.
    pub fn blame(index: usize, failure: Failure, progress: &str) -> Failure {
        Failure {
            message: format!("action {}: {} {progress}", index + 1, failure.message),
            ..failure
        }
    }

    fn spots(&self) -> impl Iterator<Item = (usize, Target)> {
        self.0
            .iter()
            .enumerate()
            .flat_map(|(index, gesture)| gesture.spots().iter().map(move |spot| (index, *spot)))
    }
}

impl DesktopSession<'_> {
    pub(super) fn plan(&mut self, batch: Batch) -> Result<String> {
        self.check(&batch)?;
        let references: BTreeSet<u64> = (batch.spots())
            .filter_map(|(_, spot)| {
                if let Target::Element(reference) = spot {
                    Some(reference)
                } else {
                    None
                }
            })
            .collect();
        let describe = |number: &u64| {
            Some(format!(
                "e{number} is {}\n",
                self.state.references.caption(*number)?
            ))
        };
        let elements: String = references.iter().filter_map(describe).collect();
        // To approve a batch, the owner turns to another window. The batch is still meant for this one.
        let focused = match self.state.planned.take() {
            Some((planned, focused)) if planned == batch => focused,
            _ => window::focused(&self.windows()?).cloned(),
        };
        let place = focused
            .as_ref()
            .map(|window| format!("In the window {}\n", window.name()));
        self.state.planned = Some((batch, focused));
        Ok(place.unwrap_or_default() + &elements)
    }

    /// Gives the accessibility tree, if the batch needs it.
    pub(super) fn check(&self, batch: &Batch) -> Result<Option<Tree>> {
        let (mut view, mut tree) = (None, None);
        for (index, spot) in batch.spots() {
            let mut check = || match spot {
                Target::Pixel(pixel) => {
                    let known = view.take().map_or_else(|| self.current_view(), Ok)?;
                    view.insert(known).locate(pixel).map(drop)
                }
                Target::Element(reference) => {
                    let open = tree.take().map_or_else(|| Tree::open(&self.screen), Ok)?;
                    match self.find_element(tree.insert(open), reference) {
                        // An earlier action may enable it, or scroll to it.
                        Err(failure) if index > 0 && failure.code == Code::Conflict => Ok(()),
                        found => found.map(drop),
                    }
                }
            };
            check().map_err(|failure| Batch::blame(index, failure, "No action ran."))?;
        }
        Ok(tree)
    }
}
