//! The steps of `browser_act`, from what a model writes to what the browser takes.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Call;
use crate::browser::{Direction, Step, Upload};
use crate::chrome::Chord;
use crate::failure::{Result, fail, failure};
use crate::files::{CheckedPath, Opened};
use crate::gate::Permit;
use crate::text::{self, MIB};
use crate::web;

const UPLOAD_LIMIT: u64 = 512 * MIB;
const MAX_UPLOADS: usize = 20;

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WrittenStep {
    pub action: Verb,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
    /// From the latest snapshot, as in e12
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    /// type: the field's new content. press: a key, as in Enter or Control+a. select: the option. scroll: up, down, left or
    /// right. upload: paths, one a line. wait: text to wait for. dialog: the answer. evaluate: JavaScript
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
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    Open,
    NewTab,
    CloseTab,
    Back,
    Forward,
    Reload,
    Click,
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

/// A step that has been checked. An upload's files are opened only once the gate has passed them.
pub enum Checked {
    Ready(Step),
    Upload(u64, Vec<CheckedPath>),
}

impl WrittenStep {
    pub fn check(&self, call: &Call) -> Result<Checked> {
        let needs = |field: &str| failure!(InvalidArgument, "it needs `{field}`.");
        let reference = self
            .reference
            .as_deref()
            .filter(|written| !written.is_empty())
            .map(parse_reference)
            .transpose()?;
        let url = self
            .url
            .as_deref()
            .filter(|written| !written.is_empty())
            .map(web::parse_url)
            .transpose()?;
        let (element, text) = (
            || reference.ok_or_else(|| needs("ref")),
            || self.text.clone().ok_or_else(|| needs("text")),
        );
        let optional_text = self.text.clone().filter(|text| !text.is_empty());
        Ok(Checked::Ready(match self.action {
            Verb::Open => Step::Open(url.ok_or_else(|| needs("url"))?),
            Verb::NewTab => Step::NewTab(url),
            Verb::CloseTab => Step::CloseTab,
            Verb::Back => Step::Go(-1),
            Verb::Forward => Step::Go(1),
            Verb::Reload => Step::Reload,
            Verb::Click => Step::Click(element()?),
            Verb::Hover => Step::Hover(element()?),
            Verb::Type => Step::Type(reference, text()?),
            Verb::Press => Step::Press(reference, Chord::parse(&text()?)?),
            Verb::Select => Step::Select(element()?, text()?),
            Verb::Scroll => Step::Scroll(
                reference,
                optional_text.as_deref().map(parse_direction).transpose()?,
            ),
            Verb::Upload => return Ok(Checked::Upload(element()?, places(call, &text()?)?)),
            Verb::Wait => {
                let time = Duration::from_millis(
                    self.ms
                        .unwrap_or(if optional_text.is_some() {
                            10_000
                        } else {
                            1000
                        })
                        .min(600_000),
                );
                Step::Wait(optional_text, time)
            }
            Verb::Dialog => Step::Dialog {
                accept: self.accept.ok_or_else(|| needs("accept"))?,
                text: self.text.clone(),
            },
            Verb::Evaluate => Step::Evaluate(reference, text()?),
        }))
    }

    /// Without what is typed, which may be a password.
    pub fn brief(&self) -> String {
        let subject = self
            .url
            .iter()
            .chain(&self.reference)
            .find(|subject| !subject.is_empty());
        let subject = subject.map(|subject| format!(" {}", text::clip(subject, 300)));
        format!(
            "{}{}",
            serde_json::json!(self.action).as_str().unwrap_or_default(),
            subject.unwrap_or_default()
        )
    }
}

impl Checked {
    pub fn open(self, permit: &Permit) -> Result<Step> {
        let open = |place: CheckedPath| match Opened::open(&place, permit)? {
            opened if opened.size > UPLOAD_LIMIT => {
                fail!(
                    LimitExceeded,
                    "{} is over {}. Use curl in a shell.",
                    place.path().display(),
                    text::size(UPLOAD_LIMIT)
                )
            }
            opened => Ok(Upload {
                path: place.path().to_owned(),
                file: opened.file,
            }),
        };
        match self {
            Self::Ready(step) => Ok(step),
            Self::Upload(reference, places) => Ok(Step::Upload(
                reference,
                places.into_iter().map(open).collect::<Result<_>>()?,
            )),
        }
    }
}

pub fn parse_reference(written: &str) -> Result<u64> {
    let number = written
        .trim()
        .trim_matches(['[', ']'])
        .trim_start_matches('e')
        .parse();
    number.map_err(|_| {
        failure!(
            InvalidArgument,
            "`{}` is not a ref, such as e12.",
            text::clip(written, 80)
        )
    })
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

fn places(call: &Call, paths: &str) -> Result<Vec<CheckedPath>> {
    if !(1..=MAX_UPLOADS).contains(&paths.lines().count()) {
        fail!(
            InvalidArgument,
            "its text must be 1 to {MAX_UPLOADS} paths, one a line."
        );
    }
    paths
        .lines()
        .map(|path| CheckedPath::existing(&call.scope, &call.named_path(path)?))
        .collect()
}
