//! Accessibility trees, through AT-SPI.

use futures_util::future::join_all;
use serde::Deserialize;
use zbus::zvariant::{OwnedObjectPath, Type};

use super::bus::{self, Bus, Object};
use super::connection::XConnection;
use crate::desktop::backend::TreeBackend;
use crate::desktop::element::{Element, ElementState, MAX_CHILDREN, VALUE_LIMIT};
use crate::desktop::geometry::Rect;
use crate::desktop::window::Window;
use crate::failure::{Result, fail};
use crate::process::Pid;

/// On the session's bus. It knows the address of the accessibility bus.
const BUS_LAUNCHER: Object<'_> = Object {
    peer: "org.a11y.Bus",
    path: "/org/a11y/bus",
};
const BUS_DAEMON: Object<'_> = Object {
    peer: "org.freedesktop.DBus",
    path: "/org/freedesktop/DBus",
};
/// Its children are the programs, and theirs are the windows.
const REGISTRY: Object<'_> = Object {
    peer: "org.a11y.atspi.Registry",
    path: "/org/a11y/atspi/accessible/root",
};

/// A bus limits the replies that one connection may wait for.
const READS_AT_ONCE: usize = 25;
/// Sorting takes one more call for each child.
const MAX_SORTED_CHILDREN: usize = 100;

// Bits of an element's set of states.
const CHECKED: u32 = 1 << 4;
const EDITABLE: u32 = 1 << 7;
const EXPANDED: u32 = 1 << 10;
const FOCUSED: u32 = 1 << 12;
const PRESSED: u32 = 1 << 20;
const SELECTED: u32 = 1 << 23;
const SENSITIVE: u32 = 1 << 24;
const SHOWING: u32 = 1 << 25;

/// What an element's position is measured from, with AT-SPI's numbers.
#[derive(Clone, Copy)]
enum Origin {
    Screen = 0,
    Window = 1,
}

/// An element's address on the accessibility bus.
#[derive(Clone, Deserialize, Type)]
pub struct ElementHandle {
    peer: String,
    path: OwnedObjectPath,
}

impl ElementHandle {
    fn object(&self) -> Object<'_> {
        Object {
            peer: &self.peer,
            path: self.path.as_str(),
        }
    }
}

/// A connection to the accessibility bus.
pub struct Tree {
    bus: Bus,
}

impl TreeBackend for Tree {
    type Handle = ElementHandle;

    fn root(&self, window: &Window) -> Result<ElementHandle> {
        match bus::block_on(self.find_window(window)) {
            Some(root) => Ok(root),
            None => fail!(
                Unavailable,
                "the program of window {} does not describe it. Use screen_capture and \
                 coordinates.",
                window.id
            ),
        }
    }

    fn read(&self, handles: &[ElementHandle]) -> Vec<Option<Element<ElementHandle>>> {
        let mut elements = Vec::new();
        for chunk in handles.chunks(READS_AT_ONCE) {
            let reads = chunk.iter().map(|handle| self.element(handle));
            elements.extend(bus::block_on(join_all(reads)));
        }
        elements
    }

    fn bounds(&self, handle: &ElementHandle, window: &Window) -> Option<Rect> {
        bus::block_on(self.bounds_on_desktop(handle, window))
    }
}

impl Tree {
    pub fn open(x11: &XConnection) -> Result<Self> {
        let published = x11.property_bytes(x11.root, x11.atoms.AT_SPI_BUS)?;
        let published = String::from_utf8_lossy(&published);
        match bus::block_on(connect(&published)) {
            Ok(bus) => Ok(Self { bus }),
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

    /// AT-SPI does not know X11's window ids. Among the windows of the same process, this prefers
    /// one with the same title, and then the nearest. A Flatpak speaks through a proxy with another
    /// process id, so its window must have the same title.
    async fn find_window(&self, window: &Window) -> Option<ElementHandle> {
        let programs = self.all_children(REGISTRY).await?;
        let pids = join_all(programs.iter().map(|program| self.pid(program))).await;
        let same_process: Vec<ElementHandle> = programs
            .iter()
            .zip(pids)
            .filter(|(_, pid)| *pid == window.pid)
            .map(|(program, _)| program.clone())
            .collect();
        let needs_title = same_process.is_empty();
        let programs = if needs_title { programs } else { same_process };
        let candidates = join_all(programs.iter().map(|program| self.children(program))).await;

        let mut ranked = Vec::new();
        for candidate in candidates.into_iter().flatten() {
            let has_other_title = self.name(&candidate).await != window.title;
            if needs_title && has_other_title {
                continue;
            }
            let bounds = self
                .extents(&candidate, Origin::Screen)
                .await
                .unwrap_or_default();
            let distance = bounds.centre().distance_to(window.bounds.centre());
            ranked.push(((has_other_title, distance), candidate));
        }
        let (_, best) = ranked.into_iter().min_by_key(|(rank, _)| *rank)?;
        Some(best)
    }

    async fn bounds_on_desktop(&self, handle: &ElementHandle, window: &Window) -> Option<Rect> {
        let mut extents = self.extents(handle, Origin::Screen).await?;
        let root = self.find_window(window).await?;
        let root_width = self.extents(&root, Origin::Screen).await?.width.max(1);
        // On a scaled desktop, toolkits count in larger units than X11 does.
        let ratio = f64::from(window.bounds.width) / f64::from(root_width);
        let scale = ratio.round().clamp(1.0, 4.0) as i32;
        let mut origin = Rect::default();
        // GTK 4 knows only where an element is within its window.
        if extents.x == 0 && extents.y == 0 {
            extents = self.extents(handle, Origin::Window).await?;
            origin = window.bounds;
        }
        Some(Rect {
            x: extents.x.saturating_mul(scale).saturating_add(origin.x),
            y: extents.y.saturating_mul(scale).saturating_add(origin.y),
            width: extents.width.saturating_mul(scale),
            height: extents.height.saturating_mul(scale),
        })
    }

    async fn element(&self, handle: &ElementHandle) -> Option<Element<ElementHandle>> {
        let bits = self.state_bits(handle).await?;
        let is = |state: u32| bits & state != 0;
        if !is(SHOWING) {
            return None;
        }
        let (role, name, mut children) =
            tokio::join!(self.role(handle), self.name(handle), self.children(handle));
        let role = role?;
        if role == "panel" && children.len() <= MAX_SORTED_CHILDREN {
            children = self.in_reading_order(children).await;
        }
        let wants_text = is(EDITABLE) || (name.is_empty() && children.is_empty());
        let value = if role.contains("password") {
            None
        } else {
            self.value(handle, wants_text).await
        };
        let states = ElementState::those_set(&[
            (ElementState::Checked, is(CHECKED)),
            (ElementState::Expanded, is(EXPANDED)),
            (ElementState::Focused, is(FOCUSED)),
            (ElementState::Pressed, is(PRESSED)),
            (ElementState::Selected, is(SELECTED)),
            (ElementState::Disabled, !is(SENSITIVE)),
        ]);
        Some(Element {
            identity: format!("{}{}", handle.peer, handle.path.as_str()),
            role,
            name,
            value,
            states,
            children,
        })
    }

    /// GTK lists a grid's cells backwards, which would put each field before the wrong label.
    async fn in_reading_order(&self, handles: Vec<ElementHandle>) -> Vec<ElementHandle> {
        let mut positioned = Vec::new();
        for handle in handles {
            let bounds = self
                .extents(&handle, Origin::Window)
                .await
                .unwrap_or_default();
            let middle = bounds.y.saturating_add(bounds.height / 2);
            positioned.push(((middle, bounds.x), handle));
        }
        positioned.sort_by_key(|(position, _)| *position);
        positioned.into_iter().map(|(_, handle)| handle).collect()
    }

    async fn pid(&self, program: &ElementHandle) -> Option<Pid> {
        let method = "org.freedesktop.DBus.GetConnectionUnixProcessID";
        self.bus.call(BUS_DAEMON, method, &program.peer).await.ok()
    }

    /// The first 32 states, which hold all that are needed here.
    async fn state_bits(&self, handle: &ElementHandle) -> Option<u32> {
        let method = "org.a11y.atspi.Accessible.GetState";
        let words: Vec<u32> = self.bus.call(handle.object(), method, ()).await.ok()?;
        words.first().copied()
    }

    async fn role(&self, handle: &ElementHandle) -> Option<String> {
        let method = "org.a11y.atspi.Accessible.GetRoleName";
        let role: String = self.bus.call(handle.object(), method, ()).await.ok()?;
        Some(role.replace("push button", "button"))
    }

    async fn name(&self, handle: &ElementHandle) -> String {
        let property = "org.a11y.atspi.Accessible.Name";
        let name: Option<String> = self.bus.property(handle.object(), property).await;
        name.unwrap_or_default()
    }

    /// The element's number or, if it has none and its text is wanted, its text.
    async fn value(&self, handle: &ElementHandle, wants_text: bool) -> Option<String> {
        // Programs log a warning when asked for an interface that an element lacks.
        let method = "org.a11y.atspi.Accessible.GetInterfaces";
        let interfaces: Vec<String> = self.bus.call(handle.object(), method, ()).await.ok()?;
        let has = |suffix: &str| interfaces.iter().any(|name| name.ends_with(suffix));
        if has(".Value") {
            let property = "org.a11y.atspi.Value.CurrentValue";
            let number: f64 = self.bus.property(handle.object(), property).await?;
            return Some(number.to_string());
        }
        if wants_text && has(".Text") {
            return self.text(handle).await;
        }
        None
    }

    /// One character more than is shown, so that the outline can tell that it was cut.
    async fn text(&self, handle: &ElementHandle) -> Option<String> {
        let property = "org.a11y.atspi.Text.CharacterCount";
        let length: i32 = self.bus.property(handle.object(), property).await?;
        let range = (0_i32, length.min(VALUE_LIMIT as i32 + 1));
        let method = "org.a11y.atspi.Text.GetText";
        self.bus.call(handle.object(), method, range).await.ok()
    }

    async fn children(&self, handle: &ElementHandle) -> Vec<ElementHandle> {
        let property = "org.a11y.atspi.Accessible.ChildCount";
        let count: Option<i32> = self.bus.property(handle.object(), property).await;
        match count {
            None | Some(..=0) => Vec::new(),
            // A spreadsheet claims a billion children, and would try to list them all.
            Some(count) if count as usize > MAX_CHILDREN => self.first_children(handle).await,
            Some(_) => self.all_children(handle.object()).await.unwrap_or_default(),
        }
    }

    async fn all_children(&self, object: Object<'_>) -> Option<Vec<ElementHandle>> {
        let method = "org.a11y.atspi.Accessible.GetChildren";
        self.bus.call(object, method, ()).await.ok()
    }

    async fn first_children(&self, handle: &ElementHandle) -> Vec<ElementHandle> {
        let method = "org.a11y.atspi.Accessible.GetChildAtIndex";
        let mut children: Vec<ElementHandle> = Vec::new();
        for index in 0..MAX_CHILDREN as i32 {
            match self.bus.call(handle.object(), method, index).await {
                Ok(child) => children.push(child),
                Err(_) => break,
            }
        }
        children
    }

    /// An element's bounds, in its toolkit's units.
    async fn extents(&self, handle: &ElementHandle, origin: Origin) -> Option<Rect> {
        let method = "org.a11y.atspi.Component.GetExtents";
        let extents = self.bus.call(handle.object(), method, origin as u32).await;
        let (x, y, width, height) = extents.ok()?;
        Some(Rect {
            x,
            y,
            width,
            height,
        })
    }
}

/// Tries the address that is `published` on the root window, and then asks the session's bus.
async fn connect(published: &str) -> zbus::Result<Bus> {
    if let Ok(bus) = Bus::at(published).await {
        return Ok(bus);
    }
    let session = Bus::session().await?;
    let address: String = session
        .call(BUS_LAUNCHER, "org.a11y.Bus.GetAddress", ())
        .await?;
    Bus::at(&address).await
}
