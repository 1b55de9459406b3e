//! Listing windows and acting on them: through the window manager (EWMH) or, with none, directly.

use x11rb::CURRENT_TIME;
use x11rb::protocol::xproto::{
    AtomEnum, ClientMessageEvent, ConfigureWindowAux, ConnectionExt as _, EventMask, InputFocus,
    MapState, StackMode,
};

use super::connection::XConnection;
use crate::desktop::geometry::Rect;
use crate::desktop::window::{Window, WindowAction, WindowId, WindowState};
use crate::failure::{Result, fail};

/// Marks a request as the user's own, which a window manager does not treat as focus stealing.
const FROM_PAGER: u32 = 2;
/// For `WM_CHANGE_STATE`: minimized.
const ICONIC_STATE: u32 = 3;
/// For `_NET_WM_STATE`.
const REMOVE_STATE: u32 = 0;
const ADD_STATE: u32 = 1;
/// For `_NET_MOVERESIZE_WINDOW`: the position is that of the frame's top left corner.
const NORTH_WEST_GRAVITY: u32 = 1;
const SETS_POSITION_AND_SIZE: u32 = 0xf00;
/// A program can claim any margin.
const MAX_MARGIN: u32 = 1000;

/// The frontmost first.
pub fn list(x11: &XConnection) -> Result<Vec<Window>> {
    let is_managed = x11.has_window_manager();
    let focused = x11.focused_window()?;
    let back_to_front = if is_managed {
        x11.property_numbers(x11.root, x11.atoms._NET_CLIENT_LIST_STACKING)?
    } else {
        x11.server.query_tree(x11.root)?.reply()?.children
    };
    let windows = back_to_front
        .into_iter()
        .rev()
        // A window may close while it is being read.
        .filter_map(|id| describe(x11, id, focused).ok())
        // The root's children include programs' helper windows, which have no title.
        .filter(|window| is_managed || !window.title.is_empty());
    Ok(windows.collect())
}

/// Those of the menus and other popups that a window's process shows, the frontmost first.
pub fn popup_bounds(x11: &XConnection, window: &Window) -> Result<Vec<Rect>> {
    let bounds_if_popup = |id: u32| -> Option<Rect> {
        let attributes = x11.server.get_window_attributes(id).ok()?.reply().ok()?;
        let is_popup = attributes.override_redirect && attributes.map_state == MapState::VIEWABLE;
        if !is_popup || x11.pid_of(id) != window.pid {
            return None;
        }
        x11.content_bounds(id).ok()
    };
    let back_to_front = x11.server.query_tree(x11.root)?.reply()?.children;
    let popups = back_to_front.into_iter().rev().filter_map(bounds_if_popup);
    Ok(popups.collect())
}

pub fn request_action(x11: &XConnection, window: &Window, action: WindowAction) -> Result<()> {
    let id = window.id.0 as u32;
    let atoms = &x11.atoms;
    let ask = |request: u32, data: [u32; 5]| ask_manager(x11, id, request, data);
    let focus = || {
        ask(
            atoms._NET_ACTIVE_WINDOW,
            [FROM_PAGER, CURRENT_TIME, 0, 0, 0],
        )
    };
    let change_maximized = |change: u32| {
        let across = atoms._NET_WM_STATE_MAXIMIZED_HORZ;
        let down = atoms._NET_WM_STATE_MAXIMIZED_VERT;
        ask(atoms._NET_WM_STATE, [change, across, down, FROM_PAGER, 0])
    };
    match action {
        WindowAction::Quit => close_all_of_process(x11, window),
        _ if !x11.has_window_manager() => act_directly(x11, id, action),
        WindowAction::Focus => focus(),
        WindowAction::Close => ask(atoms._NET_CLOSE_WINDOW, [CURRENT_TIME, FROM_PAGER, 0, 0, 0]),
        WindowAction::Minimize => ask(atoms.WM_CHANGE_STATE, [ICONIC_STATE, 0, 0, 0, 0]),
        WindowAction::Maximize => {
            focus()?;
            change_maximized(ADD_STATE)
        }
        WindowAction::Restore if !window.is_shown() => focus(),
        WindowAction::Restore => {
            change_maximized(REMOVE_STATE)?;
            let fullscreen = atoms._NET_WM_STATE_FULLSCREEN;
            ask(
                atoms._NET_WM_STATE,
                [REMOVE_STATE, fullscreen, 0, FROM_PAGER, 0],
            )
        }
        WindowAction::SetBounds(wanted) => set_bounds(x11, id, wanted),
    }
}

fn close_all_of_process(x11: &XConnection, window: &Window) -> Result<()> {
    for other in list(x11)? {
        if window.shares_process_with(&other) {
            request_action(x11, &other, WindowAction::Close)?;
        }
    }
    Ok(())
}

/// The request takes the position of the frame, and the size of the content with its shadow.
fn set_bounds(x11: &XConnection, id: u32, wanted: Rect) -> Result<()> {
    let Decorations { frame, shadow } = Decorations::read(x11, id)?;
    let x = wanted.x - shadow.left;
    let y = wanted.y - shadow.top;
    let width = wanted.width - frame.left - frame.right + shadow.left + shadow.right;
    let height = wanted.height - frame.top - frame.bottom + shadow.top + shadow.bottom;
    let data = [
        NORTH_WEST_GRAVITY | SETS_POSITION_AND_SIZE | (FROM_PAGER << 12),
        x.cast_unsigned(),
        y.cast_unsigned(),
        width.max(1).cast_unsigned(),
        height.max(1).cast_unsigned(),
    ];
    ask_manager(x11, id, x11.atoms._NET_MOVERESIZE_WINDOW, data)
}

fn ask_manager(x11: &XConnection, id: u32, request: u32, data: [u32; 5]) -> Result<()> {
    let message = ClientMessageEvent::new(32, id, request, data);
    let mask = EventMask::SUBSTRUCTURE_REDIRECT | EventMask::SUBSTRUCTURE_NOTIFY;
    let sent = x11.server.send_event(false, x11.root, mask, message)?;
    Ok(sent.check()?)
}

fn act_directly(x11: &XConnection, id: u32, action: WindowAction) -> Result<()> {
    let server = &x11.server;
    match action {
        WindowAction::Focus => {
            let on_top = ConfigureWindowAux::new().stack_mode(StackMode::ABOVE);
            server.configure_window(id, &on_top)?;
            let request = server.set_input_focus(InputFocus::POINTER_ROOT, id, CURRENT_TIME)?;
            Ok(request.check()?)
        }
        WindowAction::SetBounds(wanted) => {
            let bounds = ConfigureWindowAux::new()
                .x(wanted.x)
                .y(wanted.y)
                .width(wanted.width as u32)
                .height(wanted.height as u32);
            Ok(server.configure_window(id, &bounds)?.check()?)
        }
        WindowAction::Close => x11.send_protocol_message(id, x11.atoms.WM_DELETE_WINDOW),
        _ => fail!(
            Unavailable,
            "that needs a window manager, and this display has none. Use set_bounds."
        ),
    }
}

fn describe(x11: &XConnection, id: u32, focused: u32) -> Result<Window> {
    Ok(Window {
        id: WindowId(id.into()),
        bounds: visible_bounds(x11, id)?,
        state: state(x11, id)?,
        title: title(x11, id)?,
        app: class_name(x11, id)?,
        pid: x11.pid_of(id),
        is_focused: id == focused,
    })
}

fn visible_bounds(x11: &XConnection, id: u32) -> Result<Rect> {
    let content = x11.content_bounds(id)?;
    let Decorations { frame, shadow } = Decorations::read(x11, id)?;
    Ok(Rect::between(
        content.x - frame.left + shadow.left,
        content.y - frame.top + shadow.top,
        content.right() + frame.right - shadow.right,
        content.bottom() + frame.bottom - shadow.bottom,
    ))
}

fn state(x11: &XConnection, id: u32) -> Result<WindowState> {
    let atoms = &x11.atoms;
    let states = x11.property_numbers(id, atoms._NET_WM_STATE)?;
    let map_state = x11.server.get_window_attributes(id)?.reply()?.map_state;
    let has = |state: u32| states.contains(&state);
    let is_maximized =
        has(atoms._NET_WM_STATE_MAXIMIZED_HORZ) && has(atoms._NET_WM_STATE_MAXIMIZED_VERT);
    Ok(if has(atoms._NET_WM_STATE_HIDDEN) {
        WindowState::Minimized
    } else if map_state != MapState::VIEWABLE {
        WindowState::Hidden
    } else if is_maximized || has(atoms._NET_WM_STATE_FULLSCREEN) {
        WindowState::Maximized
    } else {
        WindowState::Normal
    })
}

fn title(x11: &XConnection, id: u32) -> Result<String> {
    let utf8 = x11.property_bytes(id, x11.atoms._NET_WM_NAME)?;
    if !utf8.is_empty() {
        return Ok(String::from_utf8_lossy(&utf8).into_owned());
    }
    let latin1 = x11.property_bytes(id, AtomEnum::WM_NAME)?;
    Ok(encoding_rs::mem::decode_latin1(&latin1).into_owned())
}

/// `WM_CLASS` holds the name of the instance, and then that of the program.
fn class_name(x11: &XConnection, id: u32) -> Result<String> {
    let bytes = x11.property_bytes(id, AtomEnum::WM_CLASS)?;
    let names = String::from_utf8_lossy(&bytes);
    Ok(names.split('\0').nth(1).unwrap_or_default().to_owned())
}

/// What makes a window look larger or smaller than its content.
struct Decorations {
    /// The window manager's, outside the content.
    frame: Margins,
    /// The program's own, inside the content.
    shadow: Margins,
}

struct Margins {
    left: i32,
    right: i32,
    top: i32,
    bottom: i32,
}

impl Decorations {
    fn read(x11: &XConnection, id: u32) -> Result<Self> {
        Ok(Self {
            frame: Margins::read(x11, id, x11.atoms._NET_FRAME_EXTENTS)?,
            shadow: Margins::read(x11, id, x11.atoms._GTK_FRAME_EXTENTS)?,
        })
    }
}

impl Margins {
    /// All zero if the window lacks the property.
    fn read(x11: &XConnection, id: u32, property: u32) -> Result<Self> {
        let numbers = x11.property_numbers(id, property)?;
        let sides: [u32; 4] = numbers.try_into().unwrap_or_default();
        let [left, right, top, bottom] = sides.map(|side| side.min(MAX_MARGIN) as i32);
        Ok(Self {
            left,
            right,
            top,
            bottom,
        })
    }
}
