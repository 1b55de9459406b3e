//! The calls of AT-SPI, the protocol in which programs describe their windows.
//!
//! Each gives `None` if the element has gone, lacks the interface, or does not answer in time.

use serde::Deserialize;
use zbus::zvariant::{OwnedObjectPath, Type};

use super::bus::{Bus, Object};
use super::session;
use crate::desktop::backend::Variables;
use crate::desktop::geometry::{Point, Rect};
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
/// Each program has an element here, whose children are its windows.
const ROOT_PATH: &str = "/org/a11y/atspi/accessible/root";
const NULL_PATH: &str = "/org/a11y/atspi/null";
/// Its children are the programs.
const REGISTRY: Object<'_> = Object {
    peer: "org.a11y.atspi.Registry",
    path: ROOT_PATH,
};
const PASSWORD_ROLE: u32 = 40;

/// A state of an element, with the number of its bit.
#[derive(Clone, Copy)]
pub enum State {
    Active = 1,
    Checked = 4,
    Editable = 7,
    Enabled = 8,
    Expanded = 10,
    Focused = 12,
    Minimized = 15,
    MultiLine = 17,
    Pressed = 20,
    Selected = 23,
    Sensitive = 24,
    Showing = 25,
    Visible = 30,
}

/// The states that an element is in.
#[derive(Clone, Copy)]
pub struct States(u32);

/// What an element's position is measured from, with AT-SPI's numbers.
#[derive(Clone, Copy)]
pub enum Origin {
    Screen = 0,
    Window = 1,
}

/// An element's address on the accessibility bus.
#[derive(Clone, Hash, PartialEq, Eq, Deserialize, Type)]
pub struct Address {
    pub peer: String,
    pub path: OwnedObjectPath,
}

/// A connection to the accessibility bus.
pub struct Atspi(Bus);

impl States {
    pub fn has(self, state: State) -> bool {
        self.0 & (1 << state as u32) != 0
    }
}

impl Address {
    fn object(&self) -> Object<'_> {
        Object {
            peer: &self.peer,
            path: self.path.as_str(),
        }
    }
}

impl Atspi {
    /// Tries the address that is `published` on X11's root window, and then asks the session's bus.
    pub async fn connect(published: &str, variables: &Variables) -> zbus::Result<Self> {
        if let Ok(bus) = Bus::at(published).await {
            return Ok(Self(bus));
        }
        let session = Bus::at(&session::bus_address(variables)).await?;
        let method = "org.a11y.Bus.GetAddress";
        let address: String = session.call(BUS_LAUNCHER, method, ()).await?;
        Bus::at(&address).await.map(Self)
    }

    /// Whether a call has gone unanswered since this was last asked.
    pub fn take_timeout(&self) -> bool {
        self.0.take_timeout()
    }

    pub async fn programs(&self) -> Vec<Address> {
        let method = "org.a11y.atspi.Accessible.GetChildren";
        self.0.call(REGISTRY, method, ()).await.unwrap_or_default()
    }

    pub async fn pid(&self, element: &Address) -> Option<Pid> {
        let method = "org.freedesktop.DBus.GetConnectionUnixProcessID";
        self.0.call(BUS_DAEMON, method, &element.peer).await.ok()
    }

    /// Whether the element's program is made with GTK 4. `None` if it does not answer.
    pub async fn is_gtk4(&self, element: &Address) -> Option<bool> {
        let program = Object {
            peer: &element.peer,
            path: ROOT_PATH,
        };
        let property = "org.a11y.atspi.Application.ToolkitName";
        let toolkit: Option<String> = self.0.try_property(program, property).await.ok()?;
        let property = "org.a11y.atspi.Application.Version";
        let version: Option<String> = self.0.try_property(program, property).await.ok()?;
        let is_gtk = toolkit.is_some_and(|toolkit| toolkit.eq_ignore_ascii_case("gtk"));
        Some(is_gtk && version.is_some_and(|version| version.starts_with("4.")))
    }

    /// The first 32 states, which hold all that are needed here.
    pub async fn states(&self, element: &Address) -> Option<States> {
        let method = "org.a11y.atspi.Accessible.GetState";
        let words: Vec<u32> = self.0.call(element.object(), method, ()).await.ok()?;
        words.first().copied().map(States)
    }

    pub async fn role(&self, element: &Address) -> Option<String> {
        let method = "org.a11y.atspi.Accessible.GetRoleName";
        let role: String = self.0.call(element.object(), method, ()).await.ok()?;
        Some(role.replace("push button", "button"))
    }

    /// By the role's number, since GTK 4 names a password field as it does any other.
    pub async fn is_password(&self, element: &Address) -> bool {
        let method = "org.a11y.atspi.Accessible.GetRole";
        let role: Option<u32> = self.0.call(element.object(), method, ()).await.ok();
        role == Some(PASSWORD_ROLE)
    }

    pub async fn name(&self, element: &Address) -> String {
        let property = "org.a11y.atspi.Accessible.Name";
        let name: Option<String> = self.0.property(element.object(), property).await;
        name.unwrap_or_default()
    }

    pub async fn description(&self, element: &Address) -> String {
        let property = "org.a11y.atspi.Accessible.Description";
        let description: Option<String> = self.0.property(element.object(), property).await;
        description.unwrap_or_default()
    }

    /// `None` for a window, whose parent is its program.
    pub async fn parent(&self, element: &Address) -> Option<Address> {
        let property = "org.a11y.atspi.Accessible.Parent";
        let parent: Option<(String, OwnedObjectPath)> =
            self.0.property(element.object(), property).await;
        let (peer, path) = parent?;
        let is_element = ![NULL_PATH, ROOT_PATH].contains(&path.as_str());
        is_element.then_some(Address { peer, path })
    }

    /// Programs log a warning when asked for an interface that an element lacks.
    pub async fn interfaces(&self, element: &Address) -> Vec<String> {
        let method = "org.a11y.atspi.Accessible.GetInterfaces";
        let names = self.0.call(element.object(), method, ()).await;
        names.unwrap_or_default()
    }

    pub async fn number(&self, element: &Address) -> Option<f64> {
        let property = "org.a11y.atspi.Value.CurrentValue";
        self.0.property(element.object(), property).await
    }

    pub async fn text_length(&self, element: &Address) -> Option<i32> {
        let property = "org.a11y.atspi.Text.CharacterCount";
        self.0.property(element.object(), property).await
    }

    /// The first `limit` characters.
    pub async fn text(&self, element: &Address, limit: i32) -> Option<String> {
        let range = (0_i32, self.text_length(element).await?.min(limit));
        let method = "org.a11y.atspi.Text.GetText";
        self.0.call(element.object(), method, range).await.ok()
    }

    pub async fn child_count(&self, element: &Address) -> usize {
        let property = "org.a11y.atspi.Accessible.ChildCount";
        let count: Option<i32> = self.0.property(element.object(), property).await;
        usize::try_from(count.unwrap_or(0)).unwrap_or(0)
    }

    /// Not for a spreadsheet, which claims a billion children and would try to list them all.
    pub async fn children(&self, element: &Address) -> Vec<Address> {
        let method = "org.a11y.atspi.Accessible.GetChildren";
        let children = self.0.call(element.object(), method, ()).await;
        children.unwrap_or_default()
    }

    pub async fn first_children(&self, element: &Address, count: usize) -> Vec<Address> {
        let method = "org.a11y.atspi.Accessible.GetChildAtIndex";
        let mut children: Vec<Address> = Vec::new();
        for index in 0..count as i32 {
            match self.0.call(element.object(), method, index).await {
                Ok(child) => children.push(child),
                Err(_) => break,
            }
        }
        children
    }

    /// `point` is measured from [`Origin::Screen`].
    pub async fn child_at(&self, element: &Address, point: Point) -> Option<Address> {
        let method = "org.a11y.atspi.Component.GetAccessibleAtPoint";
        let place = (point.x, point.y, Origin::Screen as u32);
        let child: Address = self.0.call(element.object(), method, place).await.ok()?;
        (child.path.as_str() != NULL_PATH && child != *element).then_some(child)
    }

    /// An element's bounds, in its toolkit's units.
    pub async fn extents(&self, element: &Address, origin: Origin) -> Option<Rect> {
        let method = "org.a11y.atspi.Component.GetExtents";
        let extents = self.0.call(element.object(), method, origin as u32).await;
        let (x, y, width, height) = extents.ok()?;
        Some(Rect {
            x,
            y,
            width,
            height,
        })
    }
}
