//! Windows, through sway's own socket, which also tells where they are and moves them.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::compositor::broken;
use crate::desktop::backend::Variables;
use crate::desktop::geometry::Rect;
use crate::desktop::window::{Window, WindowAction, WindowId, WindowState};
use crate::failure::{Result, fail};
use crate::process::Pid;

const TIMEOUT: Duration = Duration::from_secs(3);
const MAGIC: &[u8] = b"i3-ipc";
const RUN_COMMAND: u32 = 0;
const GET_TREE: u32 = 4;
/// The workspace of windows that are put away, which is what minimizing means here.
const SCRATCHPAD: &str = "__i3_scratch";

/// The path of sway's socket.
pub struct Sway<'a>(&'a Path);

/// An output, a workspace, a group of windows or a window.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Node {
    id: u64,
    name: Option<String>,
    /// Only a window has one.
    pid: Option<Pid>,
    app_id: Option<String>,
    /// For an X11 program.
    window_properties: Option<WindowProperties>,
    /// Without the title bar.
    rect: NodeRect,
    /// The title bar.
    deco_rect: NodeRect,
    visible: Option<bool>,
    focused: bool,
    fullscreen_mode: Option<u8>,
    nodes: Vec<Node>,
    floating_nodes: Vec<Node>,
}

#[derive(Deserialize)]
struct WindowProperties {
    class: Option<String>,
}

#[derive(Default, Deserialize)]
struct NodeRect {
    x: i32,
    y: i32,
    width: i32,
    height: i32,
}

#[derive(Deserialize)]
struct Outcome {
    /// Absent on success.
    error: Option<String>,
}

impl<'a> Sway<'a> {
    pub fn find(session: &'a Variables) -> Option<Self> {
        let socket = Path::new(session.get("SWAYSOCK")?);
        socket.exists().then_some(Self(socket))
    }

    /// The frontmost first.
    pub fn windows(&self) -> Result<Vec<Window>> {
        let root: Node = self.ask(GET_TREE, "").map_err(broken)?;
        let mut windows = Vec::new();
        root.collect(WindowState::Hidden, &mut windows);
        windows.sort_by_key(|window| window.state != WindowState::Maximized);
        Ok(windows)
    }

    pub fn request_action(&self, window: &Window, action: WindowAction) -> Result<()> {
        let command = match action {
            WindowAction::Focus => "focus".to_owned(),
            WindowAction::Minimize => "move scratchpad".to_owned(),
            WindowAction::Maximize => "focus, fullscreen enable".to_owned(),
            WindowAction::Restore if !window.is_shown() => "focus".to_owned(),
            WindowAction::Restore => "fullscreen disable".to_owned(),
            // Despite its name, this only asks the window to close.
            WindowAction::Close | WindowAction::Quit => "kill".to_owned(),
            WindowAction::SetBounds(bounds) => format!(
                "floating enable, resize set {} px {} px, move absolute position {} px {} px",
                bounds.width, bounds.height, bounds.x, bounds.y
            ),
        };
        let command = format!("[con_id={}] {command}", window.id);
        let outcomes: Vec<Outcome> = self.ask(RUN_COMMAND, &command).map_err(broken)?;
        if let Some(error) = outcomes.into_iter().find_map(|outcome| outcome.error) {
            fail!(Failed, "sway refused: {error}");
        }
        Ok(())
    }

    /// A message, either way, is the magic word, its payload's length, its kind and its payload.
    fn ask<T: DeserializeOwned>(&self, kind: u32, payload: &str) -> io::Result<T> {
        let mut socket = UnixStream::connect(self.0)?;
        socket.set_read_timeout(Some(TIMEOUT))?;
        let mut message = MAGIC.to_vec();
        message.extend((payload.len() as u32).to_ne_bytes());
        message.extend(kind.to_ne_bytes());
        message.extend(payload.as_bytes());
        socket.write_all(&message)?;

        let mut header = [0; 14];
        socket.read_exact(&mut header)?;
        let length = u32::from_ne_bytes([header[6], header[7], header[8], header[9]]);
        let mut answer = vec![0; length as usize];
        socket.read_exact(&mut answer)?;
        // A title may be any bytes.
        Ok(serde_json::from_str(&String::from_utf8_lossy(&answer))?)
    }
}

impl Node {
    /// Floating windows come first, the topmost of them first. One that is not in sight gets the
    /// state `unseen`.
    fn collect(&self, mut unseen: WindowState, windows: &mut Vec<Window>) {
        if self.pid.is_some() {
            windows.push(self.describe(unseen));
        } else if self.name.as_deref() == Some(SCRATCHPAD) {
            unseen = WindowState::Minimized;
        }
        for child in self.floating_nodes.iter().rev().chain(&self.nodes) {
            child.collect(unseen, windows);
        }
    }

    fn describe(&self, unseen: WindowState) -> Window {
        let state = match (self.visible, self.fullscreen_mode) {
            (Some(true), Some(1..)) => WindowState::Maximized,
            (Some(true), _) => WindowState::Normal,
            _ => unseen,
        };
        let class = self.window_properties.as_ref();
        let class = class.and_then(|properties| properties.class.clone());
        let title_height = self.deco_rect.height;
        Window {
            id: WindowId(self.id),
            title: self.name.clone().unwrap_or_default(),
            app: self.app_id.clone().or(class).unwrap_or_default(),
            pid: self.pid,
            bounds: Rect {
                x: self.rect.x,
                y: self.rect.y - title_height,
                width: self.rect.width,
                height: self.rect.height + title_height,
            },
            state,
            is_focused: self.focused,
        }
    }
}
