//! Accessibility trees, through AT-SPI, with the toolkits' differences evened out.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::time::timeout_at;

use super::atspi::{Address, Atspi, Origin, State, States};
use super::bus;
use super::connection::XConnection;
use super::placement::Placement;
use super::table::{self, VisibleCells};
use crate::desktop::backend::{TreeBackend, Variables};
use crate::desktop::element::{Element, ElementState, MAX_CHILDREN, VALUE_LIMIT};
use crate::desktop::geometry::{Point, Rect};
use crate::desktop::wait::wait_until;
use crate::desktop::window::Window;
use crate::failure::{Result, fail};

/// The first look starts the bus's registry, and Qt joins only after that.
const JOIN_TIMEOUT: Duration = Duration::from_millis(1500);
/// A bus limits the replies that one connection may wait for.
const READS_AT_ONCE: usize = 25;
/// Sorting takes one more call for each child.
const MAX_SORTED_CHILDREN: usize = 100;

/// Names an element.
#[derive(Clone)]
pub struct ElementHandle {
    address: Address,
    /// For a cell, where it is from the corner of the table at `address`. A cell's own address
    /// lasts only seconds.
    cell: Option<Point>,
}

/// The accessibility trees of one desktop.
pub struct Tree {
    atspi: Atspi,
    /// `None` on Wayland.
    x11: Option<Rc<XConnection>>,
    /// Whether a program is made with GTK 4, by its name on the bus.
    gtk4_programs: RefCell<HashMap<String, bool>>,
}

impl From<Address> for ElementHandle {
    fn from(address: Address) -> Self {
        Self {
            address,
            cell: None,
        }
    }
}

impl ElementHandle {
    fn identity(&self) -> String {
        let Address { peer, path } = &self.address;
        format!("{peer}{} {:?}", path.as_str(), self.cell)
    }
}

impl TreeBackend for Tree {
    type Handle = ElementHandle;

    fn root(&self, window: &Window) -> Result<ElementHandle> {
        let mut root = None;
        wait_until(JOIN_TIMEOUT, || {
            root = bus::block_on(self.find_window(window));
            Ok(root.is_some())
        })?;
        let has_timed_out = self.atspi.take_timeout();
        let id = window.id;
        match root {
            Some(root) => Ok(root.into()),
            None if has_timed_out => fail!(
                Unavailable,
                "window {id} is not described yet, since a program is too busy to answer. Try \
                 again, or use screen_capture and coordinates."
            ),
            None => fail!(
                Unavailable,
                "the program of window {id} does not describe it. Use screen_capture and \
                 coordinates."
            ),
        }
    }

    fn take_timeout(&self) -> bool {
        self.atspi.take_timeout()
    }

    fn read(&self, handles: &[ElementHandle]) -> Vec<Option<Element<ElementHandle>>> {
        let mut elements = Vec::new();
        for chunk in handles.chunks(READS_AT_ONCE) {
            let reads = chunk.iter().map(|handle| self.element(handle));
            elements.extend(bus::block_on(join_all(reads)));
        }
        elements
    }

    fn read_until(
        &self,
        handles: &[ElementHandle],
        deadline: Instant,
    ) -> Vec<Option<Element<ElementHandle>>> {
        let mut elements = Vec::new();
        for chunk in handles.chunks(READS_AT_ONCE) {
            if Instant::now() >= deadline {
                break;
            }
            let reads = chunk.iter().map(|handle| async move {
                let read = timeout_at(deadline.into(), self.element(handle));
                read.await.ok().flatten()
            });
            elements.extend(bus::block_on(join_all(reads)));
        }
        elements.resize_with(handles.len(), || None);
        elements
    }

    fn bounds(&self, handle: &ElementHandle, window: &Window) -> Option<Rect> {
        bus::block_on(async {
            let element = self.resolve(handle).await?;
            self.placement(window).await?.bounds(&element).await
        })
    }

    fn drift(&self, handle: &ElementHandle, window: &Window) -> Option<i32> {
        bus::block_on(async { self.placement(window).await?.drift(&handle.address).await })
    }
}

impl Tree {
    pub fn open(x11: Option<Rc<XConnection>>, session: &Variables) -> Result<Self> {
        let published = match &x11 {
            Some(x11) => x11.property_bytes(x11.root, x11.atoms.AT_SPI_BUS)?,
            None => Vec::new(),
        };
        let published = String::from_utf8_lossy(&published);
        match bus::block_on(Atspi::connect(&published, session)) {
            Ok(atspi) => Ok(Self {
                atspi,
                x11,
                gtk4_programs: RefCell::default(),
            }),
            Err(error) => {
                tracing::debug!("cannot connect to the accessibility bus: {error}");
                fail!(
                    Unavailable,
                    "screen_inspect and refs need the accessibility bus, which is not running. \
                     The owner can install at-spi2-core, and run the desktop in a D-Bus session. \
                     Coordinates work without it."
                )
            }
        }
    }

    /// AT-SPI does not know the system's window ids. Among the windows of the same process, this
    /// prefers one with the same title, and then the nearest. A Flatpak speaks through a proxy with
    /// another process id, so its window must have the same title.
    async fn find_window(&self, window: &Window) -> Option<Address> {
        let atspi = &self.atspi;
        let programs = atspi.programs().await;
        let pids = join_all(programs.iter().map(|program| atspi.pid(program))).await;
        let same_process: Vec<Address> = programs
            .iter()
            .zip(pids)
            .filter(|(_, pid)| *pid == window.pid)
            .map(|(program, _)| program.clone())
            .collect();
        let needs_title = same_process.is_empty();
        let programs = if needs_title { programs } else { same_process };
        let candidates = join_all(programs.iter().map(|program| atspi.children(program))).await;

        let mut ranked = Vec::new();
        for candidate in candidates.into_iter().flatten() {
            let has_other_title = atspi.name(&candidate).await != window.title;
            if needs_title && has_other_title {
                continue;
            }
            let bounds = atspi.extents(&candidate, Origin::Screen).await;
            let centre = bounds.unwrap_or_default().centre();
            let distance = centre.distance_to(window.bounds.centre());
            ranked.push(((has_other_title, distance), candidate));
        }
        let (_, best) = ranked.into_iter().min_by_key(|(rank, _)| *rank)?;
        Some(best)
    }

    async fn resolve(&self, handle: &ElementHandle) -> Option<Address> {
        let Some(cell) = handle.cell else {
            return Some(handle.address.clone());
        };
        let table = self.atspi.extents(&handle.address, Origin::Screen).await?;
        let point = Point {
            x: table.x.saturating_add(cell.x),
            y: table.y.saturating_add(cell.y),
        };
        self.atspi.child_at(&handle.address, point).await
    }

    /// `None` if the program does not answer. A guess could show a password.
    async fn is_gtk4(&self, element: &Address) -> Option<bool> {
        let known = self.gtk4_programs.borrow().get(&element.peer).copied();
        if known.is_some() {
            return known;
        }
        let is_gtk4 = self.atspi.is_gtk4(element).await?;
        let peer = element.peer.clone();
        self.gtk4_programs.borrow_mut().insert(peer, is_gtk4);
        Some(is_gtk4)
    }

    async fn placement<'a>(&'a self, window: &'a Window) -> Option<Placement<'a>> {
        let root = self.find_window(window).await?;
        let is_gtk4 = self.is_gtk4(&root).await?;
        Some(Placement {
            atspi: &self.atspi,
            x11: self.x11.as_deref(),
            window,
            root,
            is_gtk4,
        })
    }

    async fn element(&self, handle: &ElementHandle) -> Option<Element<ElementHandle>> {
        let atspi = &self.atspi;
        let address = &self.resolve(handle).await?;
        let states = atspi.states(address).await?;
        let is_gtk4 = self.is_gtk4(address).await?;
        if !states.has(State::Visible) && !states.has(State::Showing) {
            return None;
        }
        let role = atspi.role(address).await?;
        let is_on_screen = if is_gtk4 {
            states.has(State::Visible) && self.takes_space(address, Origin::Window).await
        } else {
            self.is_showing(address, &role, states).await
        };
        if !is_on_screen {
            return None;
        }
        let (name, (children, summary)) = tokio::join!(atspi.name(address), self.children(address));
        let mut element = Element {
            identity: handle.identity(),
            role,
            name,
            value: summary,
            states: shown_states(states),
            children,
        };
        if is_gtk4 {
            self.adjust_for_gtk4(address, states, &mut element).await;
        }
        let is_button = element.role.ends_with("button") || element.role.starts_with("check");
        if is_button && element.name.is_empty() {
            // A button with only an icon is known by its tooltip.
            element.name = without_markup(&atspi.description(address).await);
        }
        if element.role == "panel" && element.children.len() <= MAX_SORTED_CHILDREN {
            element.children = self.in_reading_order(element.children).await;
        }
        let is_secret =
            element.role.contains("password") || element.states.contains(&ElementState::Withheld);
        if element.value.is_none() && !is_secret {
            element.value = self.value(address, states, &element).await;
        }
        Some(element)
    }

    /// LibreOffice marks a second menu bar, which has no height, as showing. It does not mark a
    /// sheet's frozen rows and columns.
    async fn is_showing(&self, element: &Address, role: &str, states: States) -> bool {
        let is_marked = states.has(State::Showing);
        match role {
            "menu bar" => is_marked && self.takes_space(element, Origin::Screen).await,
            _ if is_marked => true,
            "document spreadsheet" => self.takes_space(element, Origin::Screen).await,
            "table" => match self.atspi.parent(element).await {
                Some(parent) => {
                    self.atspi.role(&parent).await.as_deref() == Some("document spreadsheet")
                }
                None => false,
            },
            _ => false,
        }
    }

    /// GTK 4 may mark only the window as showing, and gives what it has folded away no size.
    async fn takes_space(&self, element: &Address, origin: Origin) -> bool {
        let extents = self.atspi.extents(element, origin).await;
        extents.is_none_or(|extents| extents.width > 0 && extents.height > 0)
    }

    async fn adjust_for_gtk4(
        &self,
        address: &Address,
        states: States,
        element: &mut Element<ElementHandle>,
    ) {
        // A widget without a name is given that of its class.
        if element.role == "widget" {
            element.role = "group".to_owned();
            element.name.clear();
        } else if element.role != "label" && is_class_name(&element.name) {
            element.name.clear();
        }
        if element.role == "text box" && !states.has(State::MultiLine) {
            if self.atspi.is_password(address).await {
                element.role = "password text".to_owned();
            } else {
                // An entry that shows dots looks like any other here, and would give its text.
                element.states.push(ElementState::Withheld);
            }
        }
    }

    /// With a note on what is left out, if they are only a table's cells in view.
    async fn children(&self, element: &Address) -> (Vec<ElementHandle>, Option<String>) {
        let atspi = &self.atspi;
        let children = match atspi.child_count(element).await {
            0 => Vec::new(),
            1..=MAX_CHILDREN => atspi.children(element).await,
            _ => {
                if has_interface(&atspi.interfaces(element).await, ".Table")
                    && let Some(cells) = VisibleCells::find(atspi, element).await
                {
                    let headers = table::column_headers(atspi, element).await;
                    let mut handles: Vec<ElementHandle> =
                        headers.into_iter().map(ElementHandle::from).collect();
                    handles.extend(cells.points.iter().map(|point| ElementHandle {
                        address: element.clone(),
                        cell: Some(*point),
                    }));
                    return (handles, Some(cells.summary()));
                }
                atspi.first_children(element, MAX_CHILDREN).await
            }
        };
        let handles = children.into_iter().map(ElementHandle::from);
        (handles.collect(), None)
    }

    /// GTK lists a grid's cells backwards, which would put each field before the wrong label.
    async fn in_reading_order(&self, handles: Vec<ElementHandle>) -> Vec<ElementHandle> {
        let mut positioned = Vec::new();
        for handle in handles {
            let bounds = self.atspi.extents(&handle.address, Origin::Window).await;
            let bounds = bounds.unwrap_or_default();
            let middle = bounds.y.saturating_add(bounds.height / 2);
            positioned.push(((middle, bounds.x), handle));
        }
        positioned.sort_by_key(|(position, _)| *position);
        positioned.into_iter().map(|(_, handle)| handle).collect()
    }

    /// The element's number or text.
    async fn value(
        &self,
        address: &Address,
        states: States,
        element: &Element<ElementHandle>,
    ) -> Option<String> {
        let interfaces = self.atspi.interfaces(address).await;
        let has_text = has_interface(&interfaces, ".Text");
        // A spreadsheet's cell has a number too, which is 0 for words.
        let is_cell = has_text && element.role == "table cell";
        if has_interface(&interfaces, ".Value") && !is_cell {
            let number = self.atspi.number(address).await?;
            let is_meant = number != 0.0 || !is_numberless(&element.role);
            return is_meant.then(|| number.to_string());
        }
        let is_bare = element.name.is_empty() && element.children.is_empty();
        if has_text && (is_cell || is_bare || states.has(State::Editable)) {
            // One character more than is shown, so that the outline can tell that it was cut.
            return self.atspi.text(address, VALUE_LIMIT as i32 + 1).await;
        }
        None
    }
}

fn shown_states(states: States) -> Vec<ElementState> {
    // GTK 4 sets only the first, and LibreOffice's cells only the second.
    let is_enabled = states.has(State::Sensitive) || states.has(State::Enabled);
    ElementState::those_set(&[
        (ElementState::Checked, states.has(State::Checked)),
        (ElementState::Expanded, states.has(State::Expanded)),
        (ElementState::Focused, states.has(State::Focused)),
        (ElementState::Pressed, states.has(State::Pressed)),
        (ElementState::Selected, states.has(State::Selected)),
        (ElementState::Disabled, !is_enabled),
    ])
}

/// Whether a number means nothing in this role. LibreOffice gives such elements a 0 all the same.
fn is_numberless(role: &str) -> bool {
    role.contains("menu")
        || matches!(
            role,
            "button" | "toggle button" | "radio button" | "check box" | "panel"
        )
}

fn has_interface(interfaces: &[String], suffix: &str) -> bool {
    interfaces.iter().any(|name| name.ends_with(suffix))
}

/// Qt gives a tooltip as its HTML.
fn without_markup(tooltip: &str) -> String {
    if !tooltip.starts_with('<') {
        return tooltip.to_owned();
    }
    let texts = tooltip.split('<').filter_map(|part| part.split_once('>'));
    let words: Vec<&str> = texts
        .flat_map(|(_, text)| text.split_whitespace())
        .collect();
    words.join(" ")
}

/// As in `GtkMenuButton`.
fn is_class_name(name: &str) -> bool {
    let rest = name.strip_prefix("Gtk").or(name.strip_prefix("Adw"));
    rest.is_some_and(|rest| {
        rest.starts_with(char::is_uppercase) && rest.chars().all(char::is_alphanumeric)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tooltip_loses_only_its_markup() {
        assert_eq!(without_markup("<p a='b'>Count<br>words</p>"), "Count words");
        assert_eq!(without_markup("Keep a < b"), "Keep a < b");
    }

    #[test]
    fn only_a_class_name_is_dropped() {
        assert!(is_class_name("GtkMenuButton"));
        assert!(!is_class_name("Adwaita"));
        assert!(!is_class_name("GtkBuilder notes"));
    }
}
