//! The windows that programs describe on the accessibility bus, where the compositor lists none.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use futures_util::future::join_all;

use super::super::atspi::{Address, Atspi, State};
use super::super::bus;
use crate::desktop::backend::Variables;
use crate::desktop::geometry::Rect;
use crate::desktop::window::{Window, WindowId, WindowState};

pub const LIMITS: &str = "This Wayland compositor does not list, place or control windows. These \
                          are only the ones that describe themselves for screen_inspect. Capture \
                          a display and aim with x and y; refs cannot be clicked.";

/// Each capture lists the windows, so one program that hangs must not hold that up for long.
const PROGRAM_TIMEOUT: Duration = Duration::from_secs(1);

/// The focused one first. Empty if there is no accessibility bus.
pub fn list(session: &Variables) -> Vec<Window> {
    bus::block_on(async {
        let Ok(atspi) = Atspi::connect("", session).await else {
            return Vec::new();
        };
        let programs = atspi.programs().await;
        let reads = programs
            .iter()
            .map(|program| tokio::time::timeout(PROGRAM_TIMEOUT, windows_of(&atspi, program)));
        let answers = join_all(reads).await.into_iter().filter_map(Result::ok);
        let mut windows: Vec<Window> = answers.flatten().collect();
        windows.sort_by_key(|window| !window.is_focused);
        windows
    })
}

async fn windows_of(atspi: &Atspi, program: &Address) -> Vec<Window> {
    let (app, pid, children) = tokio::join!(
        atspi.name(program),
        atspi.pid(program),
        atspi.children(program)
    );
    let mut windows = Vec::new();
    for child in children {
        let (title, states) = tokio::join!(atspi.name(&child), atspi.states(&child));
        // The shell's own surface, menus and tooltips have no title.
        let Some(states) = states.filter(|_| !title.is_empty()) else {
            continue;
        };
        let state = if states.has(State::Minimized) {
            WindowState::Minimized
        } else if states.has(State::Showing) {
            WindowState::Normal
        } else {
            WindowState::Hidden
        };
        windows.push(Window {
            id: id_of(&child),
            title,
            app: app.clone(),
            pid,
            bounds: Rect::default(),
            state,
            is_focused: states.has(State::Active),
        });
    }
    windows
}

/// Short enough for a model to copy.
fn id_of(window: &Address) -> WindowId {
    let mut hasher = DefaultHasher::new();
    window.hash(&mut hasher);
    WindowId(hasher.finish() >> 32)
}
