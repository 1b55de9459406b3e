//! What each system must provide. The rest of this folder uses a system through these traits only.
//!
//! A system's folder exports `Connector`, `Screen`, `Tree`, `ElementHandle` and `Launcher`. The
//! folder is chosen at compile time, so callers see concrete types.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use image::RgbaImage;
use jpeg_encoder::ColorType;

use super::batch::Button;
use super::element::Element;
use super::geometry::{Display, Point, Rect};
use super::keys::Key;
use super::window::{Window, WindowAction};
use crate::failure::{Failure, Result, fail};

/// Environment variables, by name.
pub type Variables = BTreeMap<String, String>;

/// The whole environment of a program that is started.
pub type Environment = BTreeMap<OsString, OsString>;

/// Finds the desktop for each job. It lives on the desktop's thread, for as long as that does.
pub trait ConnectorBackend {
    type Screen: ScreenBackend;

    /// Connects to nothing yet. `state` is Longarm's own folder.
    fn new(state: &Path) -> Self;

    /// Connects to the desktop, and fails if there is none.
    fn connect(&mut self) -> Result<Self::Screen>;

    /// Whether there is no desktop at all, on a system that can start a private one.
    fn lacks_display(&mut self) -> bool {
        false
    }

    /// Starts a private desktop, which later jobs connect to.
    fn start_display(&mut self, _environment: &Environment) -> Result<()> {
        fail!(Unavailable, "this system cannot start a private display.")
    }
}

/// One job's connection to the screen and its windows.
pub trait ScreenBackend: Sized {
    /// The order of the bytes in each pixel that [`Self::grab`] gives.
    const CHANNEL_ORDER: ColorType;
    /// The likely causes of a blank capture on this system, as a sentence.
    const BLANK_ADVICE: &'static str;

    type Tree: TreeBackend;

    /// Gets the mouse and keyboard ready, and fails if the system would drop their input.
    fn open_input(&self) -> Result<impl InputBackend>;

    /// Connects to the system's accessibility service.
    fn open_tree(&self) -> Result<Self::Tree>;

    /// What the desktop tools need and do not have, such as a permission. It prompts nobody.
    fn missing_access(&self) -> Vec<Failure>;

    /// Has the system prompt the owner for missing permissions, if it has such prompts.
    fn request_access(&self) {}

    /// Fails if the system would drop one of these keys. It prompts nobody.
    fn check_keys(&self, _keys: &[Key]) -> Result<()> {
        Ok(())
    }

    /// Fails if the system keeps its clipboard from other programs.
    fn check_clipboard(&self) -> Result<()> {
        Ok(())
    }

    /// What this desktop leaves out of [`Self::windows`], as a sentence.
    fn window_list_limits(&self) -> Option<&'static str> {
        None
    }

    /// Whether this desktop lists every window, and lets a program focus one.
    fn can_focus(&self) -> bool {
        true
    }

    /// The variables that a child process needs to appear on this desktop.
    fn child_variables(&self) -> Variables {
        Variables::new()
    }

    /// The displays, the main one first. There is at least one.
    fn displays(&self) -> Result<Vec<Display>>;

    /// The pixels of `area`, which is in the desktop's units and lies within `display`.
    fn grab(&self, display: &Display, area: Rect) -> Result<RgbaImage>;

    /// The top-level windows, hidden ones included, the frontmost first.
    fn windows(&self) -> Result<Vec<Window>>;

    /// Asks for an action on a window. It may happen later or never, so the caller must look.
    fn request_action(&self, window: &Window, action: WindowAction) -> Result<()>;
}

/// Which way a key or a button moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Down,
    Up,
}

/// The mouse and the keyboard. The caller releases whatever it presses.
pub trait InputBackend {
    /// Where the pointer is, in the desktop's units.
    fn pointer(&self) -> Result<Point>;

    /// Sends the pointer to a point. It may arrive later.
    fn move_to(&mut self, point: Point) -> Result<()>;

    /// Presses or releases a mouse button, where the pointer is.
    fn button(&mut self, button: Button, direction: Direction) -> Result<()>;

    /// Turns the wheel by so many notches, rightwards and down.
    fn scroll(&mut self, notches: Point) -> Result<()>;

    /// Presses or releases a key, with Shift if its character needs that.
    fn key(&mut self, key: Key, direction: Direction) -> Result<()>;

    /// Types any text under any layout, and stops as soon as `may_continue` fails.
    fn type_text(&mut self, text: &str, may_continue: &dyn Fn() -> Result<()>) -> Result<()>;
}

/// The accessibility trees, in which programs describe their windows.
pub trait TreeBackend {
    /// Names one element. A chat keeps it from one job to the next.
    type Handle;

    /// The element that is the window itself.
    fn root(&self, window: &Window) -> Result<Self::Handle>;

    /// One answer for each handle: `None` if its element has gone or is not on screen.
    fn read(&self, handles: &[Self::Handle]) -> Vec<Option<Element<Self::Handle>>>;

    /// As [`Self::read`]. Where a read can be given up, what is unread at `deadline` is `None`.
    fn read_until(
        &self,
        handles: &[Self::Handle],
        _deadline: std::time::Instant,
    ) -> Vec<Option<Element<Self::Handle>>> {
        self.read(handles)
    }

    /// Whether, since this was last asked or [`Self::root`] was found, an element was missed
    /// because its program did not answer in time.
    fn take_timeout(&self) -> bool {
        false
    }

    /// Where an element of `window` is now, in the desktop's units.
    fn bounds(&self, handle: &Self::Handle, window: &Window) -> Option<Rect>;

    /// How far below its [`Self::bounds`] an element may be, while its program is mistaken about
    /// its own place. Such a program corrects itself when it sees the pointer.
    fn drift(&self, _handle: &Self::Handle, _window: &Window) -> Option<i32> {
        None
    }
}

/// What to run to start an application. The caller's own arguments follow these.
pub struct Invocation {
    pub program: PathBuf,
    pub arguments: Vec<String>,
}

/// Finding programs, and starting them on the desktop.
pub trait LaunchBackend {
    /// Whether `program`, which a search of PATH found, is really what `name` means.
    fn is_meant(_name: &Path, _program: &Path) -> bool {
        true
    }

    /// How to start an application that is installed, though not on PATH.
    fn find_application(name: &Path, is_visible: bool) -> Option<Invocation>;

    /// What it means when such an invocation fails, if not that the application itself failed.
    fn application_failure() -> Option<Failure> {
        None
    }

    /// Separates a child from this process's terminal or console, so that it can outlive them.
    fn detach(command: &mut Command, is_visible: bool);

    /// The variables by which a process that starts outside the desktop's session joins it.
    async fn session_variables() -> Variables {
        Variables::new()
    }
}
