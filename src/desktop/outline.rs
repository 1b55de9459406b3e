//! A window's accessibility tree as lines of text, and the refs by which its elements are clicked.

use std::collections::HashMap;
use std::time::Instant;

use super::DesktopSession;
use super::geometry::Point;
use super::platform::{Handle, Tree};
use super::window::{self, Window, WindowAction, WindowId};
use crate::failure::{Result, fail, failure};
use crate::text;

const MAX_ELEMENTS: usize = 4000;
const MAX_DEPTH: usize = 100;
const MAX_REFERENCES: usize = 3 * MAX_ELEMENTS;
pub const MAX_CHILDREN: usize = 1000;
pub const VALUE_LIMIT: usize = 500;
/// With no name, these only hold other elements.
const CONTAINERS: [&str; 12] = [
    "filler",
    "panel",
    "pane",
    "group",
    "section",
    "viewport",
    "scroll pane",
    "scroll area",
    "split pane",
    "separator",
    "label",
    "unknown",
];

/// An element that is on screen.
pub struct Element {
    /// The same for as long as the element lives.
    pub identity: String,
    pub role: String,
    pub name: String,
    /// Never a password.
    pub value: String,
    pub states: Vec<&'static str>,
    /// At most [`MAX_CHILDREN`].
    pub children: Vec<Handle>,
}

/// An element keeps its ref for as long as it keeps its role and name. A number is never used for another.
#[derive(Default)]
pub struct References {
    last: u64,
    numbers: HashMap<(String, String), u64>,
    known: HashMap<u64, Known>,
}

struct Known {
    handle: Handle,
    window: WindowId,
    caption: String,
}

impl Element {
    fn caption(&self) -> String {
        match self.name.trim() {
            "" => self.role.clone(),
            name => format!("{} {}", self.role, text::quoted(name, VALUE_LIMIT)),
        }
    }
}

impl References {
    pub fn caption(&self, reference: u64) -> Option<&str> {
        self.known
            .get(&reference)
            .map(|known| known.caption.as_str())
    }

    fn assign(&mut self, identity: String, known: Known) -> u64 {
        let number = *self
            .numbers
            .entry((identity, known.caption.clone()))
            .or_insert(self.last + 1);
        self.last = self.last.max(number);
        self.known.insert(number, known);
        number
    }
}

impl DesktopSession<'_> {
    /// Of the focused window, unless another is named.
    pub fn outline(&mut self, id: Option<WindowId>) -> Result<(Window, String)> {
        let windows = self.windows()?;
        let id = id.or(window::focused(&windows).map(|window| window.id));
        let id = id.ok_or_else(|| {
            failure!(
                NotFound,
                "no window has the focus. Name one from window_list."
            )
        })?;
        let (window, tree) = (window::find_shown(&windows, id)?, Tree::open(&self.screen)?);
        let references = &mut self.state.references;
        if references.known.len() + MAX_ELEMENTS > MAX_REFERENCES {
            *references = References {
                last: references.last,
                ..References::default()
            };
        }
        let (mut lines, mut count, mut is_cut) = (String::new(), 0, false);
        let read = |handles: Vec<Handle>| tree.read(&handles).into_iter().zip(handles).rev();
        let mut stack: Vec<_> = read(vec![tree.root(window)?])
            .map(|found| (found, 0))
            .collect();
        while let Some(((element, handle), mut depth)) = stack.pop() {
            let Some(element) = element else { continue };
            let caption = element.caption();
            if !CONTAINERS.contains(&caption.as_str()) {
                let shows_value =
                    !element.value.is_empty() && element.value.trim() != element.name.trim();
                let value = shows_value
                    .then(|| format!(" value={}", text::quoted(&element.value, VALUE_LIMIT)));
                let states: String = element
                    .states
                    .iter()
                    .map(|state| format!(" {state}"))
                    .collect();
                lines += &format!(
                    "{:depth$}{caption}{}{states}",
                    "",
                    value.unwrap_or_default()
                );
                lines += &format!(
                    " [e{}]\n",
                    references.assign(
                        element.identity,
                        Known {
                            handle,
                            window: id,
                            caption
                        }
                    )
                );
                depth += 1;
            }
            count += 1;
            is_cut |= element.children.len() >= MAX_CHILDREN || depth >= MAX_DEPTH;
            if count >= MAX_ELEMENTS || Instant::now() > self.deadline {
                is_cut = true;
                break;
            }
            if depth < MAX_DEPTH {
                stack.extend(read(element.children).map(|found| (found, depth)));
            }
        }
        if is_cut {
            lines +=
                "[The tree is too large or slow to read whole. screen_capture shows the rest.]\n";
        }
        Ok((window.clone(), lines))
    }

    /// The element's window, and the middle of the element as it is now.
    pub(super) fn find_element(&self, tree: &Tree, reference: u64) -> Result<(Window, Point)> {
        let stale = |why: &str| {
            failure!(
                NotFound,
                "e{reference} {why}. Call screen_inspect for fresh refs."
            )
        };
        let known = self
            .state
            .references
            .known
            .get(&reference)
            .ok_or_else(|| stale("is not a ref of this chat"))?;
        let window = self
            .window(known.window)
            .map_err(|_| stale("is stale: its window has closed"))?;
        let window = window::find_shown(&[window], known.window)?.clone();
        let element = tree
            .read(std::slice::from_ref(&known.handle))
            .pop()
            .flatten();
        let element = element.ok_or_else(|| stale("is stale: it has gone"))?;
        if element.caption() != known.caption {
            return Err(stale("is stale: its name has changed"));
        }
        if element.states.contains(&"disabled") {
            fail!(
                Conflict,
                "e{reference} is disabled, so its program would ignore this."
            );
        }
        let (bounds, displays) = (tree.bounds(&known.handle, &window), self.displays()?);
        // A menu may reach beyond its window; anything else out there is scrolled away.
        let bounds = if element.role.contains("menu") {
            bounds
        } else {
            bounds.and_then(|all| all.overlap(window.bounds))
        };
        match bounds.and_then(|bounds| {
            displays
                .iter()
                .find_map(|display| bounds.overlap(display.bounds))
        }) {
            Some(shown) => Ok((window, shown.centre())),
            None => fail!(
                Conflict,
                "e{reference} is out of view. Scroll to it, or move its window."
            ),
        }
    }

    /// Brings the element's window to the front, and gives the point at which a click would reach the element.
    pub(super) fn reach_element(&self, tree: &Tree, reference: u64) -> Result<Point> {
        let (window, point) = self.find_element(tree, reference)?;
        let cover = || -> Result<Option<WindowId>> {
            let in_front = self
                .windows()?
                .into_iter()
                .take_while(|other| other.id != window.id);
            Ok(in_front
                .filter(Window::is_shown)
                .find(|other| other.bounds.contains(point))
                .map(|other| other.id))
        };
        if cover()?.is_some() {
            // Whether the point is then clear matters more than who has the focus.
            drop(self.order(&window, WindowAction::Focus));
        }
        match cover()? {
            Some(id) => fail!(
                Conflict,
                "window {id} stays in front of e{reference}. Deal with that window first."
            ),
            None => Ok(point),
        }
    }
}
