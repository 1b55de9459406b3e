//! `screen_capture`, `screen_inspect` and `clipboard`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::paging::{budget, matching_lines, page};
use super::{Action, Call, Tool, ToolKind};
use crate::desktop::{CLIPBOARD_LIMIT, Capture, Rect, Subject, WindowId};
use crate::failure::{Result, fail, failure};
use crate::gate::Effect;
use crate::reply::{Image, Reply};
use crate::text;

const SCREEN: Effect = Effect::Sensitive("the screen");

/// Capture the main display, or another, a window or a region. computer_input's coordinates are pixels of the latest
/// capture.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScreenCapture {
    /// A number from 1, or all
    #[schemars(with = "Option<String>")]
    display: Option<Value>,
    window: Option<WindowId>,
    /// Zoom in on these pixels of the latest capture
    region: Option<Region>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Region {
    x: i32,
    y: i32,
    width: i32,
    height: i32,
}

impl Tool for ScreenCapture {
    const NAME: &'static str = "screen_capture";
    const KIND: ToolKind = ToolKind::Reads;

    async fn prepare(self, call: Call) -> Result<Action> {
        let subject = match (self.display, self.window) {
            (Some(_), Some(_)) => fail!(InvalidArgument, "give display or window, not both."),
            (Some(display), None) => Some(parse_display(&display)?),
            (None, window) => window.map(Subject::Window),
        };
        let region = self.region.map(
            |Region {
                 x,
                 y,
                 width,
                 height,
             }| Rect {
                x,
                y,
                width,
                height,
            },
        );
        call.app.desktop().check().await?;
        let (kind, which) = name(
            region
                .map(Subject::Region)
                .or(subject)
                .unwrap_or(Subject::Display(1)),
        );
        Ok(Action::new(
            format!("{kind} {which}"),
            vec![SCREEN],
            async move |permit| {
                call.at_desktop(&permit, move |session| session.capture(subject, region))
                    .await
                    .map(show)
            },
        ))
    }
}

/// Read a window's controls and text, in lines like `button "Save" [e12]`. computer_input takes those refs.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScreenInspect {
    /// Default: the focused one
    window: Option<WindowId>,
    /// Only the lines around this text
    find: Option<String>,
    offset: Option<usize>,
}

impl Tool for ScreenInspect {
    const NAME: &'static str = "screen_inspect";
    const KIND: ToolKind = ToolKind::Reads;

    async fn prepare(self, call: Call) -> Result<Action> {
        call.app.desktop().check().await?;
        let summary = self
            .window
            .map_or("the focused window".to_owned(), |id| format!("window {id}"));
        Ok(Action::new(summary, vec![SCREEN], async move |permit| {
            let (window, outline) = call
                .at_desktop(&permit, move |session| session.outline(self.window))
                .await?;
            let found = self
                .find
                .filter(|wanted| !wanted.is_empty())
                .map(|wanted| matching_lines(&outline, &wanted));
            let lines = found.as_ref().map_or(&outline, |found| &found.0);
            let part = page(lines, self.offset.unwrap_or(0), budget(None), Self::NAME);
            Ok(part
                .with("window", window.id)
                .with_some("matches", found.map(|found| found.1)))
        }))
    }
}

/// Put text on the desktop's clipboard. Without text, read it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Clipboard {
    text: Option<String>,
    offset: Option<usize>,
}

impl Tool for Clipboard {
    const NAME: &'static str = "clipboard";
    const KIND: ToolKind = ToolKind::Stops;

    async fn prepare(self, call: Call) -> Result<Action> {
        call.app.desktop().check().await?;
        let Some(text) = self.text else {
            return Ok(Action::new(
                "read".to_owned(),
                vec![Effect::Sensitive("the clipboard")],
                async move |permit| {
                    let text = call.app.desktop().read_clipboard(&permit).await?;
                    let part = page(&text, self.offset.unwrap_or(0), budget(None), Self::NAME)
                        .with("bytes", text.len());
                    Ok(part.flag("cut", text.len() as u64 >= CLIPBOARD_LIMIT))
                },
            ));
        };
        if text.len() as u64 > CLIPBOARD_LIMIT {
            fail!(
                LimitExceeded,
                "text is over {}. Write it to a file instead.",
                text::size(CLIPBOARD_LIMIT)
            );
        }
        let detail = text.clone();
        let action = Action::new(
            format!("write {} bytes", text.len()),
            vec![Effect::Arrange],
            async move |permit| {
                call.app.gate().allows_input()?;
                call.app.desktop().write_clipboard(&permit, &text).await?;
                Ok(Reply::default()
                    .with("copied", true)
                    .with("bytes", text.len()))
            },
        );
        Ok(Action { detail, ..action })
    }
}

pub fn show(capture: Capture) -> Reply {
    let Capture {
        jpeg,
        subject,
        picture,
        focused,
        in_front,
    } = capture;
    let mut body = focused
        .map(|window| format!("focused: id={} {}\n", window.id, window.name()))
        .unwrap_or_default();
    if !in_front.is_empty() {
        body += &format!(
            "Other windows cover some of this one: {in_front:?}. window_control can focus it.\n"
        );
    }
    let (kind, which) = name(subject);
    let head = Reply::new(body)
        .with(kind, which)
        .with("width", picture.width)
        .with("height", picture.height);
    head.showing(Some(Image {
        base64: STANDARD.encode(jpeg),
        mime_type: "image/jpeg",
    }))
}

fn name(subject: Subject) -> (&'static str, String) {
    match subject {
        Subject::Display(number) => ("display", number.to_string()),
        Subject::AllDisplays => ("display", "all".to_owned()),
        Subject::Window(id) => ("window", id.to_string()),
        Subject::Region(Rect {
            x,
            y,
            width,
            height,
        }) => ("region", format!("{x},{y},{width}x{height}")),
    }
}

fn parse_display(written: &Value) -> Result<Subject> {
    match written
        .as_str()
        .map_or_else(|| written.to_string(), |word| word.trim().to_lowercase())
        .as_str()
    {
        "all" => Ok(Subject::AllDisplays),
        number => (number
            .parse()
            .map(|number: usize| Subject::Display(number.max(1))))
        .map_err(|_| {
            failure!(
                InvalidArgument,
                "display must be a number from 1, or \"all\"."
            )
        }),
    }
}
