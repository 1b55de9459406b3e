//! The tools for windows and programs: `window_list`, `window_control` and `app_launch`.
//!
//! Only the first gives windows' titles, which are a sensitive read.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::paging::{DEFAULT_BUDGET, fit_lines};
use super::response::url_detail;
use super::values::{non_empty, variant_name};
use super::{Action, Call, Tool, ToolKind};
use crate::desktop::{
    AppCommand, DesktopSession, Rect, Started, Window, WindowAction, WindowId, WindowState,
};
use crate::failure::{Result, fail};
use crate::files::CheckedPath;
use crate::gate::{Effect, Permit};
use crate::reply::Reply;
use crate::{config, text, web};

/// X11 keeps positions and sizes in 16 bits.
const MAX_UNITS: i32 = 30_000;
const NEW_DISPLAY: &str = "There was no display, so a private one was started. The desktop tools \
                           see it, and the owner does not. Its programs end with Longarm.";

/// List the desktop's windows, frontmost first, and its displays.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WindowList {
    include_hidden: Option<bool>,
}

impl Tool for WindowList {
    const NAME: &'static str = "window_list";
    const KIND: ToolKind = ToolKind::Reads;

    async fn prepare(self, call: Call) -> Result<Action> {
        call.app.desktop().check().await?;
        let effects = vec![Effect::Sensitive("window titles")];
        Ok(Action::new(String::new(), effects, async move |permit| {
            call.with_desktop(&permit, move |session| self.list(session))
                .await
        }))
    }
}

impl WindowList {
    fn list(&self, session: &DesktopSession<'_>) -> Result<Reply> {
        let mut windows = session.windows()?;
        if self.include_hidden != Some(true) {
            windows.retain(|window| !window.is_hidden());
        }
        let displays = session.displays()?;

        let mut lines = Vec::new();
        for (index, display) in displays.iter().enumerate() {
            lines.push(format!("display={} {}", index + 1, display.bounds));
        }
        lines.extend(windows.iter().map(describe_window));
        let shown = fit_lines(&lines, DEFAULT_BUDGET);
        let limits = session.window_list_limits().map(str::to_owned);
        Ok(Reply::new(shown.text)
            .noting(Vec::from_iter(limits))
            .with("windows", windows.len())
            .with("displays", displays.len())
            .flag("more", shown.count < lines.len()))
    }
}

fn describe_window(window: &Window) -> String {
    let mut line = format!("id={} {}", window.id, window.name());
    if let Some(pid) = window.pid {
        line += &format!(" pid={pid}");
    }
    format!("{line} {}", window.placement())
}

/// Act on a window from window_list. Bounds are as window_list gives them.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WindowControl {
    window: WindowId,
    action: Verb,
    x: Option<i32>,
    y: Option<i32>,
    width: Option<i32>,
    height: Option<i32>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Verb {
    Focus,
    Minimize,
    Maximize,
    Restore,
    Close,
    SetBounds,
    QuitApp,
}

impl Tool for WindowControl {
    const NAME: &'static str = "window_control";
    const KIND: ToolKind = ToolKind::Stops;

    async fn prepare(self, call: Call) -> Result<Action> {
        if self.action == Verb::SetBounds {
            self.check_bounds()?;
        }
        let program = call.app.desktop().program_of(self.window).await?;
        let summary = format!(
            "{} window {} of {}",
            variant_name(self.action),
            self.window,
            text::quoted(&program, 80)
        );
        Ok(Action::new(summary, vec![Effect::Arrange], move |permit| {
            self.run(call, permit)
        }))
    }
}

impl WindowControl {
    fn check_bounds(&self) -> Result<()> {
        if [self.x, self.y, self.width, self.height] == [None; 4] {
            fail!(InvalidArgument, "set_bounds needs x, y, width or height.");
        }
        let are_in_range = |numbers: [Option<i32>; 2], least: i32| {
            let mut given = numbers.into_iter().flatten();
            given.all(|number| (least..=MAX_UNITS).contains(&number))
        };
        let is_position_valid = are_in_range([self.x, self.y], -MAX_UNITS);
        let is_size_valid = are_in_range([self.width, self.height], 1);
        if !is_position_valid || !is_size_valid {
            fail!(
                InvalidArgument,
                "x and y must be within ±{MAX_UNITS}, and width and height from 1 to {MAX_UNITS}."
            );
        }
        Ok(())
    }

    async fn run(self, call: Call, permit: Permit) -> Result<Reply> {
        let id = self.window;
        let app = call.app.clone();
        let arranging = call.with_desktop(&permit, move |session| {
            // The owner may have paused Longarm while this waited for the desktop.
            app.gate().allows_input()?;
            self.arrange(session)
        });
        Ok(match arranging.await? {
            Some(window) => Reply::new(window.placement())
                .with("window", id)
                .with("state", window.state),
            None => Reply::default().with("window", id).with("state", "closed"),
        })
    }

    /// Gives the window as it is afterwards, or `None` if it has gone.
    fn arrange(&self, session: &mut DesktopSession<'_>) -> Result<Option<Window>> {
        let mut window = session.window(self.window)?;
        // Bounds that are left out are those of the restored window. It may take two steps, since a
        // minimized window can come back maximized.
        for _ in 0..2 {
            if self.action == Verb::SetBounds && window.state != WindowState::Normal {
                let Some(restored) = session.arrange(&window, WindowAction::Restore)? else {
                    return Ok(None);
                };
                window = restored;
            }
        }
        session.arrange(&window, self.window_action(window.bounds))
    }

    fn window_action(&self, current: Rect) -> WindowAction {
        match self.action {
            Verb::Focus => WindowAction::Focus,
            Verb::Minimize => WindowAction::Minimize,
            Verb::Maximize => WindowAction::Maximize,
            Verb::Restore => WindowAction::Restore,
            Verb::Close => WindowAction::Close,
            Verb::QuitApp => WindowAction::Quit,
            Verb::SetBounds => WindowAction::SetBounds(Rect {
                x: self.x.unwrap_or(current.x),
                y: self.y.unwrap_or(current.y),
                width: self.width.unwrap_or(current.width),
                height: self.height.unwrap_or(current.height),
            }),
        }
    }
}

/// Start a desktop program and get its window, or open a url in the user's everyday browser.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AppLaunch {
    program: Option<String>,
    args: Option<Vec<String>>,
    cwd: Option<String>,
    /// Default true
    visible: Option<bool>,
    url: Option<String>,
    /// A Chrome profile's name
    profile: Option<String>,
}

impl Tool for AppLaunch {
    const NAME: &'static str = "app_launch";
    const KIND: ToolKind = ToolKind::Runs;

    async fn prepare(self, call: Call) -> Result<Action> {
        let cwd = call.path(self.cwd.as_deref())?;
        let is_visible = self.visible.unwrap_or(true);
        let url = non_empty(self.url);
        if url.is_some() {
            // A page is for the owner to see, which a private display would not let them.
            call.app.desktop().check().await?;
        } else if is_visible {
            call.app.desktop().check_for_launch().await?;
        }
        let folder = CheckedPath::existing(&call.scope, &cwd)?.path().to_owned();
        let arguments = self.args.unwrap_or_default();
        let profile = non_empty(self.profile);
        match (non_empty(self.program), url) {
            (Some(program), None) if profile.is_none() => {
                let name = config::expand_tilde(Path::new(&program));
                let command = AppCommand::of_program(&name, arguments, folder, is_visible)?;
                Ok(start_program(call, command))
            }
            (None, Some(url)) if arguments.is_empty() => {
                open_page(call, &url, profile.as_deref(), folder).await
            }
            _ => fail!(
                InvalidArgument,
                "give either program, with its args, or url, with its profile."
            ),
        }
    }
}

fn start_program(call: Call, command: AppCommand) -> Action {
    let command_line = command.command_line();
    let effects = vec![
        Effect::Read(command.folder.clone()),
        Effect::Launch(command_line.clone()),
    ];
    let detail = format!("in {}", command.folder.display());
    let action = Action::new(command_line, effects, async move |permit| {
        let started = launch(&call, &command, &permit).await?;
        let window = started.window.as_ref();
        let head = if started.has_ended {
            let note = "It ended well and showed no new window. It may have handed over to a \
                        running copy.";
            Reply::new(placement_or(window, note)).with("status", "done")
        } else {
            Reply::new(placement_or(window, "It has shown no window so far."))
                .with("status", "running")
                .with_some("pid", started.pid)
        };
        let notice = started.has_new_display.then(|| NEW_DISPLAY.to_owned());
        Ok(head
            .with_some("window", window.map(|window| window.id))
            .noting(Vec::from_iter(notice)))
    });
    action.with_detail(detail)
}

async fn open_page(
    call: Call,
    address: &str,
    profile: Option<&str>,
    folder: PathBuf,
) -> Result<Action> {
    let url = web::parse_url(address)?;
    let site = web::site_of(&url, &call.scope.policy).await;
    let effects = vec![Effect::Read(folder.clone()), Effect::Show(site)];
    let mut summary = web::display_url(&url);
    let command = match profile {
        Some(profile) => {
            summary += &format!(" in the profile {profile}");
            let chrome = call.app.browser().program()?;
            AppCommand::of_page(&url, Some((chrome.as_path(), profile)), folder)?
        }
        None => AppCommand::of_page(&url, None, folder)?,
    };
    let action = Action::new(summary, effects, async move |permit| {
        let started = launch(&call, &command, &permit).await?;
        let window = started.window.as_ref();
        let note = "The browser was given the address. screen_capture shows what it did.";
        Ok(Reply::new(placement_or(window, note))
            .with("status", "opened")
            .with_some("window", window.map(|window| window.id)))
    });
    Ok(action.with_detail(url_detail(&url)))
}

async fn launch(call: &Call, command: &AppCommand, permit: &Permit) -> Result<Started> {
    let environment = call.scope.policy.child_environment();
    call.app
        .desktop()
        .launch(permit, command, environment, call.deadline)
        .await
}

fn placement_or(window: Option<&Window>, note: &str) -> String {
    window.map_or_else(|| note.to_owned(), Window::placement)
}
