//! The tools that look at the desktop: `screen_capture`, `screen_inspect` and `clipboard`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::paging::{DEFAULT_BUDGET, filter_lines, page};
use super::{Action, Call, Tool, ToolKind};
use crate::desktop::{CLIPBOARD_LIMIT, Capture, Rect, Subject, WindowId};
use crate::failure::{Result, fail};
use crate::gate::Effect;
use crate::reply::{Image, Reply};
use crate::text;

const SCREEN: Effect = Effect::Sensitive("the screen");

/// Capture the main display, or another, a window or a region. computer_input's coordinates are
/// pixels of the latest capture.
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
        let region = self.region.map(|region| Rect {
            x: region.x,
            y: region.y,
            width: region.width,
            height: region.height,
        });
        call.app.desktop().check().await?;

        let label = match region {
            Some(region) => SubjectLabel::of(Subject::Region(region)),
            None => SubjectLabel::of(subject.unwrap_or(Subject::Display(1))),
        };
        let summary = format!("{} {}", label.kind, label.which);
        Ok(Action::new(summary, vec![SCREEN], async move |permit| {
            let capture = call
                .with_desktop(&permit, move |session| session.capture(subject, region))
                .await?;
            Ok(capture_reply(capture))
        }))
    }
}

/// The schema asks for a string, but models also send a number.
fn parse_display(written: &Value) -> Result<Subject> {
    let word = match written {
        Value::String(word) => word.trim().to_lowercase(),
        other => other.to_string(),
    };
    if word == "all" {
        return Ok(Subject::AllDisplays);
    }
    let Ok(number) = word.parse::<usize>() else {
        fail!(
            InvalidArgument,
            "display must be a number from 1, or \"all\"."
        );
    };
    Ok(Subject::Display(number.max(1)))
}

/// A capture as a result, with what a model needs to know before it aims at it.
pub fn capture_reply(capture: Capture) -> Reply {
    let mut body = String::new();
    if let Some(window) = &capture.focused {
        body += &format!("focused: id={} {}\n", window.id, window.name());
    }
    if !capture.in_front.is_empty() {
        body += &format!(
            "Other windows cover some of this one: {:?}. window_control can focus it.\n",
            capture.in_front
        );
    }
    let label = SubjectLabel::of(capture.subject);
    let image = Image {
        base64: STANDARD.encode(capture.jpeg),
        mime_type: "image/jpeg",
    };
    Reply::new(body)
        .with(label.kind, label.which)
        .with("width", capture.picture.width)
        .with("height", capture.picture.height)
        .showing(Some(image))
}

/// What a capture shows, as a head line names it: `kind=which`.
struct SubjectLabel {
    kind: &'static str,
    which: String,
}

impl SubjectLabel {
    fn of(subject: Subject) -> Self {
        let (kind, which) = match subject {
            Subject::Display(number) => ("display", number.to_string()),
            Subject::AllDisplays => ("display", "all".to_owned()),
            Subject::Window(id) => ("window", id.to_string()),
            Subject::Region(area) => (
                "region",
                format!("{},{},{}x{}", area.x, area.y, area.width, area.height),
            ),
        };
        Self { kind, which }
    }
}

/// Read a window's controls and text, in lines like `button "Save" [e12]`. computer_input takes
/// those refs.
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
        let id = self.window;
        let summary = match id {
            Some(id) => format!("window {id}"),
            None => "the focused window".to_owned(),
        };
        Ok(Action::new(summary, vec![SCREEN], async move |permit| {
            let (window, outline) = call
                .with_desktop(&permit, move |session| session.outline(id))
                .await?;
            let lines = filter_lines(&outline, self.find.as_deref());
            let offset = self.offset.unwrap_or(0);
            Ok(page(&lines.text, offset, DEFAULT_BUDGET, Self::NAME)
                .into_reply()
                .with("window", window.id)
                .with_some("matches", lines.matches))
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
        match self.text {
            Some(text) => write_clipboard(call, text),
            None => Ok(read_clipboard(call, self.offset.unwrap_or(0))),
        }
    }
}

fn read_clipboard(call: Call, offset: usize) -> Action {
    let effects = vec![Effect::Sensitive("the clipboard")];
    Action::new("read".to_owned(), effects, async move |permit| {
        let text = call.app.desktop().read_clipboard(&permit).await?;
        Ok(page(&text, offset, DEFAULT_BUDGET, Clipboard::NAME)
            .into_reply()
            .with("bytes", text.len())
            .flag("cut", text.len() as u64 >= CLIPBOARD_LIMIT))
    })
}

fn write_clipboard(call: Call, text: String) -> Result<Action> {
    if text.len() as u64 > CLIPBOARD_LIMIT {
        fail!(
            LimitExceeded,
            "text is over {}. Write it to a file instead.",
            text::size(CLIPBOARD_LIMIT)
        );
    }
    let summary = format!("write {} bytes", text.len());
    let detail = text.clone();
    let action = Action::new(summary, vec![Effect::Arrange], async move |permit| {
        call.app.gate().allows_input()?;
        call.app.desktop().write_clipboard(&permit, &text).await?;
        Ok(Reply::default()
            .with("copied", true)
            .with("bytes", text.len()))
    });
    Ok(action.with_detail(detail))
}
