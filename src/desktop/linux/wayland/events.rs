//! What the compositor has told of itself, kept up to date from its events.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicU64, Ordering};

use wayland_client::protocol::wl_buffer::WlBuffer;
use wayland_client::protocol::wl_callback::{self, WlCallback};
use wayland_client::protocol::wl_keyboard::{self, WlKeyboard};
use wayland_client::protocol::wl_output::{self, WlOutput};
use wayland_client::protocol::wl_registry::{self, WlRegistry};
use wayland_client::protocol::wl_seat::{self, WlSeat};
use wayland_client::protocol::wl_shm::{self, WlShm};
use wayland_client::protocol::wl_shm_pool::WlShmPool;
use wayland_client::{
    Connection, Dispatch, Proxy, QueueHandle, WEnum, delegate_noop, event_created_child,
};
use wayland_protocols::xdg::xdg_output::zv1::client::zxdg_output_manager_v1::ZxdgOutputManagerV1;
use wayland_protocols::xdg::xdg_output::zv1::client::zxdg_output_v1::{self, ZxdgOutputV1};
use wayland_protocols_misc::zwp_virtual_keyboard_v1::client::{
    zwp_virtual_keyboard_manager_v1::ZwpVirtualKeyboardManagerV1,
    zwp_virtual_keyboard_v1::ZwpVirtualKeyboardV1,
};
use wayland_protocols_wlr::foreign_toplevel::v1::client::{
    zwlr_foreign_toplevel_handle_v1::{self as toplevel_handle, ZwlrForeignToplevelHandleV1},
    zwlr_foreign_toplevel_manager_v1::{self as toplevel_manager, ZwlrForeignToplevelManagerV1},
};
use wayland_protocols_wlr::screencopy::v1::client::{
    zwlr_screencopy_frame_v1::{self as screencopy_frame, ZwlrScreencopyFrameV1},
    zwlr_screencopy_manager_v1::ZwlrScreencopyManagerV1,
};
use wayland_protocols_wlr::virtual_pointer::v1::client::{
    zwlr_virtual_pointer_manager_v1::ZwlrVirtualPointerManagerV1,
    zwlr_virtual_pointer_v1::ZwlrVirtualPointerV1,
};

use crate::desktop::geometry::{Display, Rect};
use crate::desktop::window::WindowId;

/// Counted across connections, so that an old id never names another window.
static NEXT_WINDOW_ID: AtomicU64 = AtomicU64::new(1);

/// All that the compositor has said so far.
#[derive(Default)]
pub struct State {
    /// By the registry's number for each.
    pub globals: BTreeMap<u32, Global>,
    /// By that number too.
    pub outputs: BTreeMap<u32, Output>,
    pub toplevels: Vec<Toplevel>,
    pub has_keyboard: bool,
    /// The owner's layout, as a file and its size.
    pub keymap: Option<(OwnedFd, u32)>,
    /// The copy of an output that is under way.
    pub copy: CopyProgress,
    /// The number of the latest round trip that has come back.
    pub last_sync: u64,
}

/// Something that the compositor offers.
pub struct Global {
    pub interface: String,
    pub version: u32,
}

/// A monitor.
#[derive(Clone)]
pub struct Output {
    pub handle: WlOutput,
    /// Made once the output is first asked about. It reports the bounds.
    pub xdg_output: Option<ZxdgOutputV1>,
    pub bounds: Rect,
    /// In pixels. The longer side is the same however the monitor is turned.
    longer_side: i32,
    /// Quarter turns, plus four if it is also mirrored.
    pub transform: u32,
}

/// A window in wlroots' list.
pub struct Toplevel {
    pub id: WindowId,
    pub handle: ZwlrForeignToplevelHandleV1,
    pub title: String,
    pub app: String,
    /// By the protocol's numbers.
    pub states: Vec<u32>,
}

/// How far the copy of an output has come.
#[derive(Default)]
pub struct CopyProgress {
    pub buffer: Option<BufferShape>,
    pub is_upside_down: bool,
    pub is_ready: bool,
    pub has_failed: bool,
}

/// The buffer that the compositor wants to copy into.
#[derive(Clone, Copy)]
pub struct BufferShape {
    pub format: WEnum<wl_shm::Format>,
    pub width: u32,
    pub height: u32,
    pub stride: u32,
}

impl Output {
    pub fn display(&self) -> Display {
        let units = self.bounds.width.max(self.bounds.height).max(1);
        let pixels = if self.longer_side > 0 {
            self.longer_side
        } else {
            units
        };
        Display {
            bounds: self.bounds,
            density: f64::from(pixels) / f64::from(units),
        }
    }
}

impl Dispatch<WlRegistry, ()> for State {
    fn event(
        state: &mut Self,
        registry: &WlRegistry,
        event: wl_registry::Event,
        _: &(),
        _: &Connection,
        queue: &QueueHandle<Self>,
    ) {
        match event {
            wl_registry::Event::Global {
                name,
                interface,
                version,
            } => {
                if interface == WlOutput::interface().name {
                    let output = Output {
                        handle: registry.bind(name, 1, queue, name),
                        xdg_output: None,
                        bounds: Rect::default(),
                        longer_side: 0,
                        transform: 0,
                    };
                    state.outputs.insert(name, output);
                }
                state.globals.insert(name, Global { interface, version });
            }
            wl_registry::Event::GlobalRemove { name } => {
                state.outputs.remove(&name);
                state.globals.remove(&name);
            }
            _ => {}
        }
    }
}

impl Dispatch<WlOutput, u32> for State {
    fn event(
        state: &mut Self,
        _: &WlOutput,
        event: wl_output::Event,
        name: &u32,
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        let Some(output) = state.outputs.get_mut(name) else {
            return;
        };
        match event {
            wl_output::Event::Geometry {
                transform: WEnum::Value(transform),
                ..
            } => output.transform = transform as u32,
            wl_output::Event::Mode {
                flags: WEnum::Value(flags),
                width,
                height,
                ..
            } if flags.contains(wl_output::Mode::Current) => output.longer_side = width.max(height),
            _ => {}
        }
    }
}

impl Dispatch<ZxdgOutputV1, u32> for State {
    fn event(
        state: &mut Self,
        _: &ZxdgOutputV1,
        event: zxdg_output_v1::Event,
        name: &u32,
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        let Some(Output { bounds, .. }) = state.outputs.get_mut(name) else {
            return;
        };
        match event {
            zxdg_output_v1::Event::LogicalPosition { x, y } => *bounds = Rect { x, y, ..*bounds },
            zxdg_output_v1::Event::LogicalSize { width, height } => {
                bounds.width = width;
                bounds.height = height;
            }
            _ => {}
        }
    }
}

impl Dispatch<WlCallback, u64> for State {
    fn event(
        state: &mut Self,
        _: &WlCallback,
        _: wl_callback::Event,
        number: &u64,
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        state.last_sync = *number;
    }
}

impl Dispatch<WlSeat, ()> for State {
    fn event(
        state: &mut Self,
        _: &WlSeat,
        event: wl_seat::Event,
        _: &(),
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        if let wl_seat::Event::Capabilities {
            capabilities: WEnum::Value(capabilities),
        } = event
        {
            state.has_keyboard = capabilities.contains(wl_seat::Capability::Keyboard);
        }
    }
}

impl Dispatch<WlKeyboard, ()> for State {
    fn event(
        state: &mut Self,
        _: &WlKeyboard,
        event: wl_keyboard::Event,
        _: &(),
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        if let wl_keyboard::Event::Keymap { fd, size, .. } = event {
            state.keymap = Some((fd, size));
        }
    }
}

impl Dispatch<ZwlrScreencopyFrameV1, ()> for State {
    fn event(
        state: &mut Self,
        _: &ZwlrScreencopyFrameV1,
        event: screencopy_frame::Event,
        _: &(),
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        let copy = &mut state.copy;
        match event {
            screencopy_frame::Event::Buffer {
                format,
                width,
                height,
                stride,
            } => {
                copy.buffer = Some(BufferShape {
                    format,
                    width,
                    height,
                    stride,
                });
            }
            screencopy_frame::Event::Flags {
                flags: WEnum::Value(flags),
            } => copy.is_upside_down = flags.contains(screencopy_frame::Flags::YInvert),
            screencopy_frame::Event::Ready { .. } => copy.is_ready = true,
            screencopy_frame::Event::Failed => copy.has_failed = true,
            _ => {}
        }
    }
}

impl Dispatch<ZwlrForeignToplevelManagerV1, ()> for State {
    fn event(
        state: &mut Self,
        _: &ZwlrForeignToplevelManagerV1,
        event: toplevel_manager::Event,
        _: &(),
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        if let toplevel_manager::Event::Toplevel { toplevel } = event {
            state.toplevels.push(Toplevel {
                id: WindowId(NEXT_WINDOW_ID.fetch_add(1, Ordering::Relaxed)),
                handle: toplevel,
                title: String::new(),
                app: String::new(),
                states: Vec::new(),
            });
        }
    }

    event_created_child!(State, ZwlrForeignToplevelManagerV1, [
        toplevel_manager::EVT_TOPLEVEL_OPCODE => (ZwlrForeignToplevelHandleV1, ()),
    ]);
}

impl Dispatch<ZwlrForeignToplevelHandleV1, ()> for State {
    fn event(
        state: &mut Self,
        handle: &ZwlrForeignToplevelHandleV1,
        event: toplevel_handle::Event,
        _: &(),
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        let toplevels = &mut state.toplevels;
        let Some(index) = toplevels.iter().position(|known| known.handle == *handle) else {
            return;
        };
        match event {
            toplevel_handle::Event::Title { title } => toplevels[index].title = title,
            toplevel_handle::Event::AppId { app_id } => toplevels[index].app = app_id,
            toplevel_handle::Event::State { state: bytes } => {
                let (numbers, _) = bytes.as_chunks::<4>();
                toplevels[index].states = numbers.iter().copied().map(u32::from_ne_bytes).collect();
            }
            toplevel_handle::Event::Closed => toplevels.remove(index).handle.destroy(),
            _ => {}
        }
    }
}

delegate_noop!(State: ignore WlBuffer);
delegate_noop!(State: ignore WlShm);
delegate_noop!(State: ignore WlShmPool);
delegate_noop!(State: ignore ZwlrScreencopyManagerV1);
delegate_noop!(State: ignore ZwlrVirtualPointerManagerV1);
delegate_noop!(State: ignore ZwlrVirtualPointerV1);
delegate_noop!(State: ignore ZwpVirtualKeyboardManagerV1);
delegate_noop!(State: ignore ZwpVirtualKeyboardV1);
delegate_noop!(State: ignore ZxdgOutputManagerV1);
