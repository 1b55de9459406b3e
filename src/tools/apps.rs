//! `window_list`, `window_control` and `app_launch`. Only the first gives titles, which are a sensitive read.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::paging::{budget, fit_lines};
use super::{Action, Call, Tool, ToolKind};
use crate::desktop::{AppCommand, Rect, Started, Window, WindowAction, WindowId};
use crate::failure::{Result, fail};
use crate::gate::Effect;
use crate::reply::Reply;
use crate::{config, text, web};

/// X11 keeps positions and sizes in 16 bits.
const MAX_UNITS: i32 = 30_000;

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
        Ok(Action::new(
            String::new(),
            vec![Effect::Sensitive("window titles")],
            async move |permit| {
                let (mut windows, displays) = call
                    .at_desktop(&permit, |session| {
                        Ok((session.windows()?, session.displays()?))
                    })
                    .await?;
                windows.retain(|window| self.include_hidden == Some(true) || !window.is_hidden());
                let line = |window: &Window| {
                    let pid = window
                        .pid
                        .map(|pid| format!(" pid={pid}"))
                        .unwrap_or_default();
                    format!(
                        "id={} {}{pid} {}",
                        window.id,
                        window.name(),
                        window.placement()
                    )
                };
                let screens = (1..)
                    .zip(&displays)
                    .map(|(number, display)| format!("display={number} {}", display.bounds));
                let lines: Vec<String> = screens.chain(windows.iter().map(line)).collect();
                let (body, count) = fit_lines(lines.iter().map(String::as_str), budget(None));
                let head = Reply::new(body)
                    .with("windows", windows.len())
                    .with("displays", displays.len());
                Ok(head.flag("more", count < lines.len()))
            },
        ))
    }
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
        self.check_bounds()?;
        let id = self.window;
        let app = call.app.desktop().program_of(id).await?;
        let verb = serde_json::json!(self.action);
        let summary = format!(
            "{} window {id} of {}",
            verb.as_str().unwrap_or_default(),
            text::quoted(&app, 80)
        );
        Ok(Action::new(
            summary,
            vec![Effect::Arrange],
            async move |permit| {
                let app = call.app.clone();
                let after = call.at_desktop(&permit, move |session| {
                    app.gate().allows_input()?;
                    let window = session.window(id)?;
                    session.arrange(&window, self.order(window.bounds))
                });
                Ok(match after.await? {
                    Some(window) => Reply::new(window.placement())
                        .with("window", id)
                        .with("state", window.state),
                    None => Reply::default().with("window", id).with("state", "closed"),
                })
            },
        ))
    }
}

impl WindowControl {
    fn check_bounds(&self) -> Result<()> {
        let Self {
            x,
            y,
            width,
            height,
            ..
        } = *self;
        if self.action != Verb::SetBounds {
            return Ok(());
        }
        if [x, y, width, height] == [None; 4] {
            fail!(InvalidArgument, "set_bounds needs x, y, width or height.");
        }
        let are_within = |numbers: [Option<i32>; 2], least: i32| {
            numbers
                .iter()
                .flatten()
                .all(|number| (least..=MAX_UNITS).contains(number))
        };
        if !are_within([x, y], -MAX_UNITS) || !are_within([width, height], 1) {
            fail!(
                InvalidArgument,
                "x and y must be within ±{MAX_UNITS}, and width and height from 1 to {MAX_UNITS}."
            );
        }
        Ok(())
    }

    fn order(&self, now: Rect) -> WindowAction {
        match self.action {
            Verb::Focus => WindowAction::Focus,
            Verb::Minimize => WindowAction::Minimize,
            Verb::Maximize => WindowAction::Maximize,
            Verb::Restore => WindowAction::Restore,
            Verb::Close => WindowAction::Close,
            Verb::QuitApp => WindowAction::Quit,
            Verb::SetBounds => WindowAction::SetBounds(Rect {
                x: self.x.unwrap_or(now.x),
                y: self.y.unwrap_or(now.y),
                width: self.width.unwrap_or(now.width),
                height: self.height.unwrap_or(now.height),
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
        let (folder, is_visible) = (
            call.path(self.cwd.as_deref())?,
            self.visible.unwrap_or(true),
        );
        if is_visible {
            call.app.desktop().check().await?;
        }
        let folder = crate::files::CheckedPath::existing(&call.scope, &folder)?
            .path()
            .to_owned();
        let mut effects = vec![Effect::Read(folder.clone())];
        let [program, url, profile] =
            [self.program, self.url, self.profile].map(|word| word.filter(|word| !word.is_empty()));
        let is_page = url.is_some();
        let (summary, launch) = match (program, url) {
            (Some(program), None) if profile.is_none() => {
                let name = config::expand_tilde(Path::new(&program));
                let launch = AppCommand::of_program(
                    &name,
                    self.args.unwrap_or_default(),
                    folder,
                    is_visible,
                )?;
                let words = [launch.program.display().to_string()]
                    .into_iter()
                    .chain(launch.arguments.clone());
                let command = words.map(quote).collect::<Vec<_>>().join(" ");
                effects.push(Effect::Launch(command.clone()));
                (command, launch)
            }
            (None, Some(url)) if self.args.iter().flatten().next().is_none() => {
                let url = web::parse_url(&url)?;
                effects.push(Effect::Show(web::site_of(&url, &call.scope.policy).await));
                let chrome = profile
                    .as_ref()
                    .map(|_| call.app.browser().program())
                    .transpose()?;
                let launch =
                    AppCommand::of_page(&url, chrome.as_deref().zip(profile.as_deref()), folder)?;
                (
                    format!(
                        "{url}{}",
                        profile
                            .map(|name| format!(" in the profile {name}"))
                            .unwrap_or_default()
                    ),
                    launch,
                )
            }
            _ => fail!(
                InvalidArgument,
                "give either program, with its args, or url, with its profile."
            ),
        };
        Ok(Action::new(summary, effects, async move |permit| {
            let environment = call.scope.policy.child_environment();
            let started = call
                .app
                .desktop()
                .launch(&permit, &launch, environment, call.deadline)
                .await?;
            Ok(describe(started, is_page))
        }))
    }
}

fn describe(
    Started {
        pid,
        has_ended,
        window,
    }: Started,
    is_page: bool,
) -> Reply {
    let (status, note) = match (is_page, has_ended) {
        (true, _) => (
            "opened",
            "The browser was given the address. screen_capture shows what it did.",
        ),
        (false, true) => (
            "done",
            "It ended well and showed no new window. It may have handed over to a running copy.",
        ),
        (false, false) => ("running", "It has shown no window so far."),
    };
    let body = window.as_ref().map_or(note.to_owned(), Window::placement);
    let head = Reply::new(body)
        .with("status", status)
        .with_some("pid", pid.filter(|_| !has_ended && !is_page));
    head.with_some("window", window.map(|window| window.id))
}

/// As a shell would take it, so that the policy's command lists and the owner read the same words.
fn quote(word: String) -> String {
    let is_plain = !word.is_empty()
        && word
            .chars()
            .all(|character| character.is_alphanumeric() || "-_./=:,+@".contains(character));
    if is_plain {
        word
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
