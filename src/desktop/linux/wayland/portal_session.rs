//! A session of the RemoteDesktop portal, or of ScreenCast alone where there is no other.

use std::collections::HashMap;
use std::os::fd::OwnedFd;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use zbus::zvariant::{self, DynamicType, ObjectPath, OwnedObjectPath, Type, Value, as_value};

use super::super::bus::{self, Bus, Object};
use crate::desktop::geometry::{Point, Rect};
use crate::failure::{Failure, Result, fail, failure};

const PORTAL: Object<'_> = Object {
    peer: "org.freedesktop.portal.Desktop",
    path: "/org/freedesktop/portal/desktop",
};
const REMOTE_DESKTOP: &str = "org.freedesktop.portal.RemoteDesktop";
const SCREEN_CAST: &str = "org.freedesktop.portal.ScreenCast";
const RESPONSES: &str =
    "type='signal',interface='org.freedesktop.portal.Request',member='Response'";
/// The first call may have to start the portal.
const TIMEOUT: Duration = Duration::from_secs(10);

const KEYBOARD_AND_POINTER: u32 = 3;
const MONITORS: u32 = 1;
const UNTIL_REVOKED: u32 = 2;
// The codes of a response.
const GRANTED: u32 = 0;
const DECLINED: u32 = 1;

/// The `a{sv}` that each of the portal's methods takes.
pub type Options = HashMap<&'static str, Value<'static>>;

/// What the owner has shared. Dropping it ends the sharing.
pub struct PortalSession {
    bus: Bus,
    pub handle: ObjectPath<'static>,
    pub restore_token: Option<String>,
    pub has_had_input: AtomicBool,
    has_remote_desktop: bool,
    devices: u32,
    streams: Vec<Stream>,
}

/// A display that is shared.
#[derive(Clone, Copy)]
pub struct Stream {
    /// PipeWire's number for it.
    pub node: u32,
    pub bounds: Rect,
}

#[derive(Default, Deserialize, Type)]
#[serde(default)]
#[zvariant(signature = "a{sv}")]
struct Results {
    #[serde(with = "as_value")]
    session_handle: String,
    #[serde(with = "as_value")]
    devices: u32,
    #[serde(with = "as_value")]
    streams: Vec<(u32, StreamProperties)>,
    #[serde(with = "as_value::optional")]
    restore_token: Option<String>,
}

#[derive(Default, Deserialize, Type)]
#[serde(default)]
#[zvariant(signature = "a{sv}")]
struct StreamProperties {
    #[serde(with = "as_value")]
    position: (i32, i32),
    #[serde(with = "as_value")]
    size: (i32, i32),
}

/// Fails if the desktop has no portal that shares its screen.
pub async fn check_offered(address: &str) -> Result<()> {
    let bus = Bus::at(address).await.map_err(|_| no_portal())?;
    if !offers(&bus, SCREEN_CAST).await {
        return Err(no_portal());
    }
    Ok(())
}

impl PortalSession {
    /// Waits for the owner's answer, unless `restore_token` stands for an earlier one.
    pub async fn start(address: &str, restore_token: Option<String>) -> Result<Self> {
        let bus = Bus::with_timeout(address, TIMEOUT)
            .await
            .map_err(|_| no_portal())?;
        if !offers(&bus, SCREEN_CAST).await {
            return Err(no_portal());
        }
        let has_remote_desktop = offers(&bus, REMOTE_DESKTOP).await;
        let interface = if has_remote_desktop {
            REMOTE_DESKTOP
        } else {
            SCREEN_CAST
        };

        let mut options = request_options("create");
        options.insert("session_handle_token", "longarm".into());
        let created = request(&bus, interface, "CreateSession", (options,)).await?;
        let handle = ObjectPath::try_from(created.session_handle).map_err(failed)?;

        // A portal that is too old to remember ignores these.
        let mut remember = Options::from([("persist_mode", UNTIL_REVOKED.into())]);
        remember.extend(restore_token.map(|token| ("restore_token", Value::from(token))));
        let mut sources = request_options("sources");
        sources.insert("types", MONITORS.into());
        sources.insert("multiple", true.into());
        if has_remote_desktop {
            let mut devices = request_options("devices");
            devices.insert("types", KEYBOARD_AND_POINTER.into());
            devices.extend(remember);
            request(&bus, interface, "SelectDevices", (&handle, devices)).await?;
        } else {
            sources.extend(remember);
        }
        request(&bus, SCREEN_CAST, "SelectSources", (&handle, sources)).await?;

        let no_parent_window = "";
        let arguments = (&handle, no_parent_window, request_options("start"));
        let started = request(&bus, interface, "Start", arguments).await?;
        let streams = started.streams.iter().map(|(node, properties)| Stream {
            node: *node,
            bounds: Rect {
                x: properties.position.0,
                y: properties.position.1,
                width: properties.size.0,
                height: properties.size.1,
            },
        });
        Ok(Self {
            bus,
            handle,
            has_had_input: AtomicBool::new(false),
            has_remote_desktop,
            devices: started.devices,
            streams: streams.collect(),
            restore_token: started.restore_token,
        })
    }

    pub fn is_open(&self) -> bool {
        let session = Object {
            peer: PORTAL.peer,
            path: self.handle.as_str(),
        };
        let property = "org.freedesktop.portal.Session.version";
        bus::block_on(self.bus.property::<u32>(session, property)).is_some()
    }

    pub fn require_input(&self) -> Result<()> {
        if !self.has_remote_desktop {
            fail!(
                Unavailable,
                "this Wayland compositor takes no input from programs: it offers neither virtual \
                 devices nor the RemoteDesktop portal. Captures still work."
            );
        }
        if self.devices & KEYBOARD_AND_POINTER != KEYBOARD_AND_POINTER {
            fail!(
                PermissionDenied,
                "the owner shared the screen without allowing remote interaction. To be asked \
                 again they can stop the sharing, and delete portal.json in Longarm's state folder."
            );
        }
        Ok(())
    }

    pub fn stream_at(&self, point: Point) -> Result<Stream> {
        match self
            .streams
            .iter()
            .find(|stream| stream.bounds.contains(point))
        {
            Some(stream) => Ok(*stream),
            None => fail!(
                PermissionDenied,
                "the owner has not shared that display, or it has moved since. Use another. To be \
                 asked again they can stop the sharing, and delete portal.json in Longarm's state \
                 folder."
            ),
        }
    }

    /// A connection to PipeWire that reaches the shared displays only.
    pub fn open_pipewire(&self) -> Result<OwnedFd> {
        let method = format!("{SCREEN_CAST}.OpenPipeWireRemote");
        let arguments = (&self.handle, Options::new());
        let opening = self
            .bus
            .call::<zvariant::OwnedFd>(PORTAL, &method, arguments);
        Ok(bus::block_on(opening).map_err(failed)?.into())
    }

    /// Sends one event, as `Notify` and `event` name it. `arguments` start with the handle.
    pub fn notify(&self, event: &str, arguments: impl Serialize + DynamicType) -> Result<()> {
        let method = format!("{REMOTE_DESKTOP}.Notify{event}");
        bus::block_on(self.bus.call::<()>(PORTAL, &method, arguments)).map_err(failed)
    }
}

async fn offers(bus: &Bus, interface: &str) -> bool {
    let property = format!("{interface}.version");
    bus.property::<u32>(PORTAL, &property).await.is_some()
}

fn request_options(token: &'static str) -> Options {
    Options::from([("handle_token", token.into())])
}

/// Calls a method whose answer comes later, as a signal.
async fn request(
    bus: &Bus,
    interface: &str,
    method: &str,
    arguments: impl Serialize + DynamicType,
) -> Result<Results> {
    let mut responses = bus.signals(RESPONSES).await.map_err(failed)?;
    let method = format!("{interface}.{method}");
    let request: OwnedObjectPath = bus.call(PORTAL, &method, arguments).await.map_err(failed)?;
    while let Some(Ok(message)) = responses.next().await {
        if message.header().path().map(ObjectPath::as_str) != Some(request.as_str()) {
            continue;
        }
        let (code, results): (u32, Results) = message.body().deserialize().map_err(failed)?;
        return match code {
            GRANTED => Ok(results),
            DECLINED => Err(failure!(
                PermissionDenied,
                "the owner declined to share the desktop. Ask them before you call again, which \
                 shows the dialog anew."
            )),
            _ => Err(failed("its dialog was closed, or the screen is locked")),
        };
    }
    Err(failed("its bus has gone"))
}

fn no_portal() -> Failure {
    failure!(
        Unavailable,
        "this Wayland compositor allows that only through the ScreenCast and RemoteDesktop \
         portals, and none answers. The owner can install xdg-desktop-portal, PipeWire, and the \
         desktop's own part, such as xdg-desktop-portal-gnome."
    )
}

fn failed(cause: impl std::fmt::Display) -> Failure {
    failure!(
        Unavailable,
        "the desktop's portal refused: {cause}. Try again."
    )
}
