//! Windows, through the window manager (EWMH) or, where none runs, directly.

use x11rb::CURRENT_TIME;
use x11rb::protocol::res::{ClientIdMask, ClientIdSpec, ConnectionExt as _};
use x11rb::protocol::xproto::{
    AtomEnum, ClientMessageEvent, ConfigureWindowAux, ConnectionExt as _, EventMask, InputFocus,
    MapState, StackMode,
};

use super::Screen;
use crate::desktop::geometry::Rect;
use crate::desktop::window::{Window, WindowAction, WindowId, WindowState};
use crate::failure::{Result, fail};
use crate::process::Pid;

/// Marks a request as the user's own, which a window manager does not treat as focus stealing.
const FROM_PAGER: u32 = 2;

impl Screen {
    pub fn windows(&self) -> Result<Vec<Window>> {
        let (is_managed, focused) = (self.is_managed(), self.focused()?);
        let ids = match is_managed {
            true => self.numbers(self.root, self.atoms._NET_CLIENT_LIST_STACKING)?,
            false => self.server.query_tree(self.root)?.reply()?.children,
        };
        // A window may close while it is being read.
        let windows = ids
            .into_iter()
            .rev()
            .filter_map(|id| self.describe(id, id == focused).ok());
        Ok(windows
            .filter(|window| is_managed || !window.title.is_empty())
            .collect())
    }

    pub fn order(&self, window: &Window, order: WindowAction) -> Result<()> {
        let (id, atoms) = (window.id.0 as u32, &self.atoms);
        let ask = |request: u32, data: [u32; 5]| {
            let (manager, message) = (
                EventMask::SUBSTRUCTURE_REDIRECT,
                ClientMessageEvent::new(32, id, request, data),
            );
            Ok(self
                .server
                .send_event(
                    false,
                    self.root,
                    manager | EventMask::SUBSTRUCTURE_NOTIFY,
                    message,
                )?
                .check()?)
        };
        let maximize = |is_on: bool| {
            let (across, down) = (
                atoms._NET_WM_STATE_MAXIMIZED_HORZ,
                atoms._NET_WM_STATE_MAXIMIZED_VERT,
            );
            ask(
                atoms._NET_WM_STATE,
                [is_on.into(), across, down, FROM_PAGER, 0],
            )
        };
        let focus = || {
            ask(
                atoms._NET_ACTIVE_WINDOW,
                [FROM_PAGER, CURRENT_TIME, 0, 0, 0],
            )
        };
        match order {
            WindowAction::Quit => window
                .kin(&self.windows()?)
                .try_for_each(|each| self.order(each, WindowAction::Close)),
            _ if !self.is_managed() => self.order_directly(id, order),
            WindowAction::Focus => focus(),
            WindowAction::Close => {
                ask(atoms._NET_CLOSE_WINDOW, [CURRENT_TIME, FROM_PAGER, 0, 0, 0])
            }
            WindowAction::Minimize => ask(atoms.WM_CHANGE_STATE, [3, 0, 0, 0, 0]),
            WindowAction::Maximize => focus().and_then(|()| maximize(true)),
            WindowAction::Restore if !window.is_shown() => focus(),
            WindowAction::Restore => maximize(false).and_then(|()| {
                ask(
                    atoms._NET_WM_STATE,
                    [0, atoms._NET_WM_STATE_FULLSCREEN, 0, FROM_PAGER, 0],
                )
            }),
            WindowAction::Place(wanted) => {
                const NORTH_WEST_AND_ALL_FOUR: u32 = 1 | 0xf00 | FROM_PAGER << 12;
                let (frame, shadow) = self.margins(id)?;
                let width = (wanted.width - frame[0] - frame[1] + shadow[0] + shadow[1]).max(1);
                let height = (wanted.height - frame[2] - frame[3] + shadow[2] + shadow[3]).max(1);
                let [x, y] = [wanted.x - shadow[0], wanted.y - shadow[2]].map(i32::cast_unsigned);
                ask(
                    atoms._NET_MOVERESIZE_WINDOW,
                    [NORTH_WEST_AND_ALL_FOUR, x, y, width as u32, height as u32],
                )
            }
        }
    }

    pub(super) fn focused(&self) -> Result<u32> {
        match self.is_managed() {
            true => Ok(self
                .numbers(self.root, self.atoms._NET_ACTIVE_WINDOW)?
                .first()
                .copied()
                .unwrap_or(0)),
            false => Ok(self.server.get_input_focus()?.reply()?.focus),
        }
    }

    pub(super) fn pid(&self, id: u32) -> Option<Pid> {
        let wanted = [ClientIdSpec {
            client: id,
            mask: ClientIdMask::LOCAL_CLIENT_PID,
        }];
        self.server
            .res_query_client_ids(&wanted)
            .ok()?
            .reply()
            .ok()?
            .ids
            .first()?
            .value
            .first()
            .copied()
    }

    /// Sends a window one of the messages that its `WM_PROTOCOLS` lists.
    pub(super) fn tell(&self, id: u32, protocol: u32) -> Result<()> {
        let message = ClientMessageEvent::new(
            32,
            id,
            self.atoms.WM_PROTOCOLS,
            [protocol, CURRENT_TIME, id, 0, 0],
        );
        Ok(self
            .server
            .send_event(false, id, EventMask::NO_EVENT, message)?
            .check()?)
    }

    /// What the program itself draws.
    pub(super) fn inside(&self, id: u32) -> Result<Rect> {
        let (size, origin) = (
            self.server.get_geometry(id)?,
            self.server.translate_coordinates(id, self.root, 0, 0)?,
        );
        let (size, origin) = (size.reply()?, origin.reply()?);
        Ok(Rect {
            x: origin.dst_x.into(),
            y: origin.dst_y.into(),
            width: size.width.into(),
            height: size.height.into(),
        })
    }

    /// A window manager that has died leaves its marks on the root, but not its window.
    fn is_managed(&self) -> bool {
        let check = |id: u32| {
            self.numbers(id, self.atoms._NET_SUPPORTING_WM_CHECK)
                .ok()?
                .first()
                .copied()
        };
        check(self.root).and_then(check).is_some()
    }

    fn describe(&self, id: u32, is_focused: bool) -> Result<Window> {
        let (atoms, inside, (frame, shadow)) = (&self.atoms, self.inside(id)?, self.margins(id)?);
        let [left, right, top, bottom] = [0, 1, 2, 3].map(|side| frame[side] - shadow[side]);
        let states = self.numbers(id, atoms._NET_WM_STATE)?;
        let is = |state: u32| states.contains(&state);
        let is_maximized =
            is(atoms._NET_WM_STATE_MAXIMIZED_HORZ) && is(atoms._NET_WM_STATE_MAXIMIZED_VERT);
        let state = match self.server.get_window_attributes(id)?.reply()?.map_state {
            _ if is(atoms._NET_WM_STATE_HIDDEN) => WindowState::Minimized,
            MapState::VIEWABLE if is_maximized || is(atoms._NET_WM_STATE_FULLSCREEN) => {
                WindowState::Maximized
            }
            MapState::VIEWABLE => WindowState::Normal,
            _ => WindowState::Hidden,
        };
        let title = match self.bytes(id, atoms._NET_WM_NAME)? {
            title if title.is_empty() => {
                encoding_rs::mem::decode_latin1(&self.bytes(id, AtomEnum::WM_NAME)?).into_owned()
            }
            title => String::from_utf8_lossy(&title).into_owned(),
        };
        let class = self.bytes(id, AtomEnum::WM_CLASS)?;
        Ok(Window {
            id: WindowId(id.into()),
            title,
            app: String::from_utf8_lossy(&class)
                .split('\0')
                .nth(1)
                .unwrap_or_default()
                .to_owned(),
            pid: self.pid(id),
            bounds: Rect::between(
                inside.x - left,
                inside.y - top,
                inside.right() + right,
                inside.bottom() + bottom,
            ),
            state,
            is_focused,
        })
    }

    /// Left, right, top and bottom: of the window manager's frame outside, and of the program's own shadow inside.
    fn margins(&self, id: u32) -> Result<([i32; 4], [i32; 4])> {
        let read = |property: u32| -> Result<[i32; 4]> {
            let sides: [u32; 4] = self.numbers(id, property)?.try_into().unwrap_or_default();
            Ok(sides.map(|side| side.min(1000) as i32))
        };
        Ok((
            read(self.atoms._NET_FRAME_EXTENTS)?,
            read(self.atoms._GTK_FRAME_EXTENTS)?,
        ))
    }

    fn order_directly(&self, id: u32, order: WindowAction) -> Result<()> {
        match order {
            WindowAction::Focus => {
                self.server.configure_window(
                    id,
                    &ConfigureWindowAux::new().stack_mode(StackMode::ABOVE),
                )?;
                Ok(self
                    .server
                    .set_input_focus(InputFocus::POINTER_ROOT, id, CURRENT_TIME)?
                    .check()?)
            }
            WindowAction::Place(Rect {
                x,
                y,
                width,
                height,
            }) => {
                let place = ConfigureWindowAux::new()
                    .x(x)
                    .y(y)
                    .width(width as u32)
                    .height(height as u32);
                Ok(self.server.configure_window(id, &place)?.check()?)
            }
            WindowAction::Close => self.tell(id, self.atoms.WM_DELETE_WINDOW),
            _ => fail!(
                Unavailable,
                "that needs a window manager, and this display has none. Use set_bounds."
            ),
        }
    }
}
