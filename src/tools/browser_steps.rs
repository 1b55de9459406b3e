//! The steps of `browser_act`, from what a model writes to what the browser takes.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Call;
use super::values::{non_empty, parse_element_ref, variant_name};
use crate::browser::{Direction, Step, Target, Upload, Viewport};
use crate::chrome::{Chord, ClickKind, Point};
use crate::failure::{Failure, Result, fail, failure};
use crate::files::{CheckedPath, Opened};
use crate::gate::Permit;
use crate::text::{self, MIB};
use crate::web;

const UPLOAD_LIMIT: u64 = 512 * MIB;
const MAX_UPLOADS: usize = 20;
const PAUSE_MS: u64 = 1000;
const WAIT_FOR_TEXT_MS: u64 = 10_000;
const MAX_WAIT_MS: u64 = 600_000;

// One step as a model writes it. Which fields it needs depends on its action.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WrittenStep {
    action: Verb,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
    /// From a snapshot, as in e12
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    reference: Option<String>,
    /// type: the field's new content. press: a key, as in Enter or Control+a. select: the option.
    /// scroll: up, down, left or right. upload: paths, one a line. wait: text to wait for. dialog:
    /// the answer. evaluate: JavaScript
    #[serde(
        alias = "key",
        alias = "script",
        alias = "path",
        alias = "value",
        alias = "direction",
        skip_serializing_if = "Option::is_none"
    )]
    text: Option<String>,
    /// For dialog
    #[serde(skip_serializing_if = "Option::is_none")]
    accept: Option<bool>,
    /// For wait
    #[serde(skip_serializing_if = "Option::is_none")]
    ms: Option<u64>,
    /// In place of ref for the mouse: pixels of the latest screenshot
    #[serde(skip_serializing_if = "Option::is_none")]
    x: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    y: Option<f64>,
    /// For drag: a ref, or x,y
    #[serde(skip_serializing_if = "Option::is_none")]
    to: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    width: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    height: Option<u32>,
}

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Verb {
    Open,
    NewTab,
    CloseTab,
    Back,
    Forward,
    Reload,
    Resize,
    Click,
    DoubleClick,
    RightClick,
    Drag,
    Type,
    Press,
    Select,
    Hover,
    Scroll,
    Upload,
    Wait,
    Dialog,
    Evaluate,
}

/// A step that has all that it needs.
pub enum CheckedStep {
    Ready(Step),
    /// Its files are opened only once the gate has passed them.
    Upload {
        element: u64,
        files: Vec<CheckedPath>,
    },
}

impl WrittenStep {
    pub fn check(&self, call: &Call) -> Result<CheckedStep> {
        let element = non_empty(self.reference.as_deref())
            .map(parse_element_ref)
            .transpose()?;
        let url = non_empty(self.url.as_deref())
            .map(web::parse_url)
            .transpose()?;
        let required_element = || element.ok_or_else(|| needs("ref"));
        let required_text = || self.text.clone().ok_or_else(|| needs("text"));
        let step = match self.action {
            Verb::Open => Step::Open(url.ok_or_else(|| needs("url"))?),
            Verb::NewTab => Step::NewTab(url),
            Verb::CloseTab => Step::CloseTab,
            Verb::Back => Step::Go(-1),
            Verb::Forward => Step::Go(1),
            Verb::Reload => Step::Reload,
            Verb::Resize => {
                let width = self.width.ok_or_else(|| needs("width"))?;
                let height = self.height.ok_or_else(|| needs("height"))?;
                Step::Resize(Viewport::new(width, height)?)
            }
            Verb::Click => Step::Click(self.target(element)?, ClickKind::Single),
            Verb::DoubleClick => Step::Click(self.target(element)?, ClickKind::Double),
            Verb::RightClick => Step::Click(self.target(element)?, ClickKind::Right),
            Verb::Drag => self.drag_step(element)?,
            Verb::Hover => Step::Hover(self.target(element)?),
            Verb::Type => Step::Type(element, required_text()?),
            Verb::Press => Step::Press(element, Chord::parse(&required_text()?)?),
            Verb::Select => Step::Select(required_element()?, required_text()?),
            Verb::Scroll => {
                let direction = non_empty(self.text.as_deref()).map(parse_direction);
                Step::Scroll(element, direction.transpose()?)
            }
            Verb::Upload => {
                return Ok(CheckedStep::Upload {
                    element: required_element()?,
                    files: check_uploads(call, &required_text()?)?,
                });
            }
            Verb::Wait => self.wait_step(),
            Verb::Dialog => Step::Dialog {
                accept: self.accept.ok_or_else(|| needs("accept"))?,
                text: self.text.clone(),
            },
            Verb::Evaluate => Step::Evaluate(element, required_text()?),
        };
        Ok(CheckedStep::Ready(step))
    }

    fn pixel(&self) -> Result<Option<Point>> {
        match (self.x, self.y) {
            (Some(x), Some(y)) => Ok(Some(Point { x, y })),
            (None, None) => Ok(None),
            (Some(_), None) => Err(needs("y")),
            (None, Some(_)) => Err(needs("x")),
        }
    }

    fn target(&self, element: Option<u64>) -> Result<Target> {
        match (element, self.pixel()?) {
            // Models often send zeros for numbers that they mean to leave out.
            (Some(_), Some(pixel)) if pixel.x != 0.0 || pixel.y != 0.0 => {
                fail!(InvalidArgument, "give `ref`, or `x` and `y`, but not both.")
            }
            (Some(element), _) => Ok(Target::Element(element)),
            (None, Some(pixel)) => Ok(Target::Pixel(pixel)),
            (None, None) => fail!(InvalidArgument, "it needs `ref`, or `x` and `y`."),
        }
    }

    /// `x` and `y` stand for whichever of `ref` and `to` is left out.
    fn drag_step(&self, element: Option<u64>) -> Result<Step> {
        match (non_empty(self.to.as_deref()), element, self.pixel()?) {
            (Some(to), ..) => Ok(Step::Drag {
                from: self.target(element)?,
                to: parse_target(to)?,
            }),
            (None, Some(element), Some(pixel)) => Ok(Step::Drag {
                from: Target::Element(element),
                to: Target::Pixel(pixel),
            }),
            _ => Err(needs("to")),
        }
    }

    fn wait_step(&self) -> Step {
        let text = non_empty(self.text.clone());
        let default_ms = if text.is_some() {
            WAIT_FOR_TEXT_MS
        } else {
            PAUSE_MS
        };
        let milliseconds = self.ms.unwrap_or(default_ms).min(MAX_WAIT_MS);
        Step::Wait(text, Duration::from_millis(milliseconds))
    }

    /// Whether the step leaves the current page without using it.
    pub fn leaves_page(&self) -> bool {
        matches!(self.action, Verb::Open | Verb::NewTab | Verb::CloseTab)
    }

    /// For the audit log, so without what is typed, which may be a password.
    pub fn summary(&self) -> String {
        let verb = variant_name(self.action);
        let url = non_empty(self.url.as_deref()).map(without_login);
        let pixel = self.x.zip(self.y).map(|(x, y)| format!("{x},{y}"));
        match url.or(non_empty(self.reference.clone())).or(pixel) {
            Some(subject) => format!("{verb} {}", text::clip(&subject, 300)),
            None => verb,
        }
    }
}

impl CheckedStep {
    /// The step as the browser takes it, with any files opened.
    pub fn into_step(self, permit: &Permit) -> Result<Step> {
        match self {
            Self::Ready(step) => Ok(step),
            Self::Upload { element, files } => {
                let uploads = files.iter().map(|file| open_upload(file, permit));
                Ok(Step::Upload(element, uploads.collect::<Result<_>>()?))
            }
        }
    }
}

fn needs(field: &str) -> Failure {
    failure!(InvalidArgument, "it needs `{field}`.")
}

/// A URL as it was written, less its user and password.
pub(super) fn without_login(written: &str) -> String {
    match web::parse_url(written) {
        Ok(url) if url.username().is_empty() && url.password().is_none() => written.to_owned(),
        Ok(url) => web::display_url(&url),
        // A password that is not escaped is a common reason why a URL cannot be read.
        Err(_) => written.rsplit('@').next().unwrap_or_default().to_owned(),
    }
}

/// A ref, or a pixel as in `120,80`.
fn parse_target(written: &str) -> Result<Target> {
    let Some((x, y)) = written.split_once(',') else {
        return parse_element_ref(written).map(Target::Element);
    };
    match (x.trim().parse(), y.trim().parse()) {
        (Ok(x), Ok(y)) => Ok(Target::Pixel(Point { x, y })),
        _ => fail!(
            InvalidArgument,
            "`to` must be a ref, or a pixel as in 120,80."
        ),
    }
}

fn parse_direction(written: &str) -> Result<Direction> {
    Ok(match written.trim().to_lowercase().as_str() {
        "up" => Direction::Up,
        "down" => Direction::Down,
        "left" => Direction::Left,
        "right" => Direction::Right,
        _ => fail!(InvalidArgument, "its text must be up, down, left or right."),
    })
}

fn check_uploads(call: &Call, paths: &str) -> Result<Vec<CheckedPath>> {
    if !(1..=MAX_UPLOADS).contains(&paths.lines().count()) {
        fail!(
            InvalidArgument,
            "its text must be 1 to {MAX_UPLOADS} paths, one a line."
        );
    }
    paths.lines().map(|path| call.existing_path(path)).collect()
}

fn open_upload(file: &CheckedPath, permit: &Permit) -> Result<Upload> {
    let opened = Opened::open(file, permit)?;
    if opened.size > UPLOAD_LIMIT {
        fail!(
            LimitExceeded,
            "{} is over {}. Use curl in a shell.",
            file.path().display(),
            text::size(UPLOAD_LIMIT)
        );
    }
    Ok(Upload {
        path: file.path().to_owned(),
        file: opened.file,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_summary_keeps_no_login() {
        assert_eq!(
            without_login("http://ada:pw@localhost/a"),
            "http://localhost/a"
        );
        assert_eq!(without_login("http://ada:p/w@localhost/a"), "localhost/a");
        assert_eq!(without_login("localhost/@ada"), "localhost/@ada");
    }
}
