//! Accessibility trees, through AT-SPI.

use futures_util::future::join_all;
use zbus::zvariant::OwnedObjectPath;

use super::Screen;
use super::bus::{self, Bus, Object};
use crate::desktop::geometry::Rect;
use crate::desktop::outline::{Element, MAX_CHILDREN, VALUE_LIMIT};
use crate::desktop::window::Window;
use crate::failure::{Result, failure};

const REGISTRY: Object<'_> = ("org.a11y.atspi.Registry", "/org/a11y/atspi/accessible/root");
/// A bus limits the replies that one connection may wait for.
const AT_ONCE: usize = 25;
const SHOWING: u32 = 25;
const SENSITIVE: u32 = 24;
const EDITABLE: u32 = 7;
const STATES: [(u32, &str); 5] = [
    (4, "checked"),
    (10, "expanded"),
    (12, "focused"),
    (20, "pressed"),
    (23, "selected"),
];

pub type Handle = (String, OwnedObjectPath);

pub struct Tree(Bus);

impl Tree {
    pub fn open(screen: &Screen) -> Result<Self> {
        let published =
            String::from_utf8_lossy(&screen.bytes(screen.root, screen.atoms.AT_SPI_BUS)?)
                .into_owned();
        let connected = bus::wait(async {
            if let Ok(bus) = Bus::at(&published).await {
                return Ok(bus);
            }
            let launcher = ("org.a11y.Bus", "/org/a11y/bus");
            Bus::at(
                &Bus::session()
                    .await?
                    .call::<String>(launcher, "org.a11y.Bus.GetAddress", ())
                    .await?,
            )
            .await
        });
        connected.map(Self).map_err(|_| {
            failure!(
                Unavailable,
                "screen_inspect and refs need the accessibility bus, which is not running. The owner can install \
                 at-spi2-core, and run the desktop in a D-Bus session. Coordinates work without it."
            )
        })
    }

    pub fn root(&self, window: &Window) -> Result<Handle> {
        bus::wait(self.find(window)).ok_or_else(|| {
            failure!(
                Unavailable,
                "the program of window {} does not describe it. Use screen_capture and coordinates.",
                window.id
            )
        })
    }

    /// Nothing for an element that has gone or is not on screen.
    pub fn read(&self, handles: &[Handle]) -> Vec<Option<Element>> {
        let read =
            |some: &[Handle]| bus::wait(join_all(some.iter().map(|handle| self.element(handle))));
        handles.chunks(AT_ONCE).flat_map(read).collect()
    }

    pub fn bounds(&self, handle: &Handle, window: &Window) -> Option<Rect> {
        bus::wait(async {
            let (own, whole) = (
                self.extents(handle, 0).await?,
                self.extents(&self.find(window).await?, 0).await?,
            );
            // On a scaled desktop, toolkits count in larger units than X11 does.
            let scale = (f64::from(window.bounds.width) / f64::from(whole.width.max(1)))
                .round()
                .clamp(1.0, 4.0) as i32;
            // GTK 4 knows only where an element is within its window.
            let (own, origin) = match (own.x, own.y) {
                (0, 0) => (self.extents(handle, 1).await?, window.bounds),
                _ => (own, Rect::default()),
            };
            let [x, y, width, height] =
                [own.x, own.y, own.width, own.height].map(|units| units.saturating_mul(scale));
            Some(Rect {
                x: x.saturating_add(origin.x),
                y: y.saturating_add(origin.y),
                width,
                height,
            })
        })
    }

    /// Among the windows of the same process or, since a Flatpak speaks through a proxy, those of the same title.
    async fn find(&self, window: &Window) -> Option<Handle> {
        let programs: Vec<Handle> = self
            .0
            .call(REGISTRY, "org.a11y.atspi.Accessible.GetChildren", ())
            .await
            .ok()?;
        let daemon = ("org.freedesktop.DBus", "/org/freedesktop/DBus");
        let pid = |peer| {
            self.0.call::<u32>(
                daemon,
                "org.freedesktop.DBus.GetConnectionUnixProcessID",
                peer,
            )
        };
        let pids = join_all(programs.iter().map(|(peer, _)| pid(peer))).await;
        let own = programs
            .iter()
            .zip(pids)
            .filter(|(_, pid)| pid.as_ref().ok() == window.pid.as_ref());
        let own: Vec<Handle> = own.map(|(program, _)| program.clone()).collect();
        let candidates = if own.is_empty() { &programs } else { &own };
        let mut ranked = Vec::new();
        for frame in join_all(candidates.iter().map(|program| self.children(program)))
            .await
            .concat()
        {
            let has_title = self.name(&frame).await == window.title;
            let (there, here) = (
                self.extents(&frame, 0).await.unwrap_or_default().centre(),
                window.bounds.centre(),
            );
            if has_title || !own.is_empty() {
                ranked.push((
                    (
                        !has_title,
                        there.x.abs_diff(here.x).max(there.y.abs_diff(here.y)),
                    ),
                    frame,
                ));
            }
        }
        ranked
            .into_iter()
            .min_by_key(|(rank, _)| *rank)
            .map(|(_, frame)| frame)
    }

    async fn element(&self, handle: &Handle) -> Option<Element> {
        let bits: Vec<u32> = self
            .0
            .call(object(handle), "org.a11y.atspi.Accessible.GetState", ())
            .await
            .ok()?;
        let is = |state: u32| bits.first().is_some_and(|bits| bits >> state & 1 == 1);
        if !is(SHOWING) {
            return None;
        }
        let role =
            self.0
                .call::<String>(object(handle), "org.a11y.atspi.Accessible.GetRoleName", ());
        let (role, name, mut children) =
            tokio::join!(role, self.name(handle), self.children(handle));
        let role = role.ok()?.replace("push button", "button");
        if role == "panel" && children.len() <= 100 {
            self.put_in_reading_order(&mut children).await;
        }
        let has_text = is(EDITABLE) || (name.is_empty() && children.is_empty());
        let value = if role.contains("password") {
            None
        } else {
            self.value(handle, has_text).await
        };
        let states = STATES
            .iter()
            .filter(|(state, _)| is(*state))
            .map(|(_, name)| *name);
        Some(Element {
            identity: format!("{}{}", handle.0, handle.1.as_str()),
            role,
            name,
            value: value.unwrap_or_default(),
            states: states
                .chain((!is(SENSITIVE)).then_some("disabled"))
                .collect(),
            children,
        })
    }

    /// GTK lists a grid's cells backwards, which would put each field before the wrong label.
    async fn put_in_reading_order(&self, handles: &mut Vec<Handle>) {
        let mut placed = Vec::new();
        for handle in handles.drain(..) {
            let bounds = self.extents(&handle, 1).await.unwrap_or_default();
            placed.push((
                (bounds.y.saturating_add(bounds.height / 2), bounds.x),
                handle,
            ));
        }
        placed.sort_by_key(|(place, _)| *place);
        handles.extend(placed.into_iter().map(|(_, handle)| handle));
    }

    async fn name(&self, handle: &Handle) -> String {
        self.0
            .property(object(handle), "org.a11y.atspi.Accessible.Name")
            .await
            .unwrap_or_default()
    }

    /// Programs log a warning when asked for an interface that an element lacks.
    async fn value(&self, handle: &Handle, has_text: bool) -> Option<String> {
        let (bus, object) = (&self.0, object(handle));
        let interfaces: Vec<String> = bus
            .call(object, "org.a11y.atspi.Accessible.GetInterfaces", ())
            .await
            .ok()?;
        if interfaces
            .iter()
            .any(|interface| interface.ends_with(".Value"))
        {
            return bus
                .property::<f64>(object, "org.a11y.atspi.Value.CurrentValue")
                .await
                .map(|value| value.to_string());
        }
        interfaces
            .iter()
            .find(|interface| has_text && interface.ends_with(".Text"))?;
        let length: i32 = bus
            .property(object, "org.a11y.atspi.Text.CharacterCount")
            .await?;
        bus.call(
            object,
            "org.a11y.atspi.Text.GetText",
            (0, length.min(VALUE_LIMIT as i32 + 1)),
        )
        .await
        .ok()
    }

    /// A spreadsheet claims a billion children, and would try to list them.
    async fn children(&self, handle: &Handle) -> Vec<Handle> {
        let (bus, object) = (&self.0, object(handle));
        match bus
            .property::<i32>(object, "org.a11y.atspi.Accessible.ChildCount")
            .await
            .unwrap_or(0)
        {
            ..=0 => Vec::new(),
            count if count as usize <= MAX_CHILDREN => bus
                .call(object, "org.a11y.atspi.Accessible.GetChildren", ())
                .await
                .unwrap_or_default(),
            _ => {
                let mut children = Vec::new();
                while children.len() < MAX_CHILDREN
                    && let Ok(child) = bus
                        .call(
                            object,
                            "org.a11y.atspi.Accessible.GetChildAtIndex",
                            children.len() as i32,
                        )
                        .await
                {
                    children.push(child);
                }
                children
            }
        }
    }

    /// `origin` is 0 for the screen's, and 1 for the window's.
    async fn extents(&self, handle: &Handle, origin: u32) -> Option<Rect> {
        let (x, y, width, height) = self
            .0
            .call(
                object(handle),
                "org.a11y.atspi.Component.GetExtents",
                origin,
            )
            .await
            .ok()?;
        Some(Rect {
            x,
            y,
            width,
            height,
        })
    }
}

fn object((peer, path): &Handle) -> Object<'_> {
    (peer, path.as_str())
}
