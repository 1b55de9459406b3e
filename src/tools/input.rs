//! `computer_input`, whose actions have the shapes of OpenAI's computer use.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::browser_steps::parse_reference;
use super::screen::show;
use super::{Action, Call, Tool, ToolKind};
use crate::desktop::{Batch, Button, Gesture, Key, Point, Target};
use crate::failure::{Result, fail, failure};
use crate::gate::{Effect, RuleAction};
use crate::reply::Reply;

const MAX_ACTIONS: usize = 50;
const MAX_CHARACTERS: usize = 5000;
const MAX_POINTS: usize = 200;
const MAX_KEYS: usize = 6;
const MAX_SCROLL: u32 = 20_000;
const PIXELS_PER_NOTCH: u32 = 100;

/// Use the desktop's mouse and keyboard. The actions run in order, and the result is a new capture. Aim with x and y
/// from the latest capture, or a ref from screen_inspect.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ComputerInput {
    actions: Vec<Written>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Written {
    #[serde(rename = "type")]
    verb: Verb,
    x: Option<i32>,
    y: Option<i32>,
    #[serde(rename = "ref")]
    reference: Option<String>,
    button: Option<WrittenButton>,
    /// keypress: one chord, as in ["CTRL","s"]. Otherwise held down
    keys: Option<Vec<String>>,
    text: Option<String>,
    /// For drag
    path: Option<Vec<Pixel>>,
    scroll_x: Option<i32>,
    /// Pixels down
    scroll_y: Option<i32>,
    /// For wait
    ms: Option<u64>,
}

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Verb {
    Click,
    DoubleClick,
    Move,
    Drag,
    Scroll,
    Keypress,
    Type,
    Wait,
    Screenshot,
}

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum WrittenButton {
    Left,
    Right,
    #[serde(alias = "middle")]
    Wheel,
    Back,
    Forward,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Pixel {
    x: i32,
    y: i32,
}

impl Tool for ComputerInput {
    const NAME: &'static str = "computer_input";
    const KIND: ToolKind = ToolKind::Runs;

    async fn prepare(self, call: Call) -> Result<Action> {
        let batch = self.batch(&call)?;
        let mut detail = call
            .app
            .desktop()
            .plan(&call.chat.id, call.work_time(), batch.clone())
            .await?;
        let mut verbs = Vec::new();
        for action in &self.actions {
            let Value::Object(mut fields) = serde_json::json!(action) else {
                continue;
            };
            fields.retain(|_, field| !field.is_null());
            verbs.extend(fields["type"].as_str().map(str::to_owned));
            detail += &format!("{}\n", Value::Object(fields));
        }
        // What is typed may be a password, so it stays out of the summary and the audit log.
        let action = Action::new(
            verbs.join(", "),
            vec![Effect::Operate],
            async move |permit| {
                let (app, may_look) = (
                    call.app.clone(),
                    call.scope.policy.sensitive_reads != RuleAction::Deny,
                );
                let is_allowed = move || match app.stopping().is_cancelled() {
                    true => fail!(Unavailable, "Longarm is stopping."),
                    false => app.gate().allows_input(),
                };
                let count = batch.0.len();
                let capture = call.at_desktop(&permit, move |session| {
                    session.perform(&batch, &is_allowed, may_look)
                });
                let unseen = || {
                    Reply::new(
                        "There is no capture, since the policy has sensitive_reads = \"deny\".",
                    )
                };
                Ok(capture
                    .await?
                    .map_or_else(unseen, show)
                    .with("actions", count))
            },
        );
        Ok(Action { detail, ..action })
    }
}

impl ComputerInput {
    fn batch(&self, call: &Call) -> Result<Batch> {
        let characters: usize = self
            .actions
            .iter()
            .flat_map(|action| &action.text)
            .map(|text| text.chars().count())
            .sum();
        match self.actions.len() {
            0 => fail!(
                InvalidArgument,
                "actions is empty. screen_capture shows the screen with none."
            ),
            count if count > MAX_ACTIONS => fail!(
                LimitExceeded,
                "give at most {MAX_ACTIONS} actions. No action ran."
            ),
            _ if characters > MAX_CHARACTERS => fail!(
                LimitExceeded,
                "a batch types at most {MAX_CHARACTERS} characters. Put more on the clipboard, and paste. No action ran."
            ),
            _ => {}
        }
        let check = |(index, action): (usize, &Written)| {
            action
                .gesture()
                .map_err(|failure| Batch::blame(index, failure, "No action ran."))
        };
        let gestures: Vec<Gesture> = self
            .actions
            .iter()
            .enumerate()
            .map(check)
            .collect::<Result<_>>()?;
        let waits = gestures.iter().filter_map(|gesture| {
            if let Gesture::Wait(time) = gesture {
                Some(time)
            } else {
                None
            }
        });
        if waits.sum::<Duration>() >= call.work_time() {
            let limit = call.work_time().as_secs();
            fail!(
                LimitExceeded,
                "the waits add up to more than a call's {limit} seconds. No action ran."
            );
        }
        Ok(Batch(gestures))
    }
}

impl Written {
    fn gesture(&self) -> Result<Gesture> {
        let needs = |what: &str| failure!(InvalidArgument, "it needs {what}.");
        let spot = match (
            self.reference
                .as_deref()
                .filter(|written| !written.is_empty()),
            self.x,
            self.y,
        ) {
            (Some(reference), None, None) => Some(Target::Element(parse_reference(reference)?)),
            (None, Some(x), Some(y)) => Some(Target::Pixel(Point { x, y })),
            (None, None, None) => None,
            _ => return Err(needs("either both x and y, or a ref")),
        };
        let at = || spot.ok_or_else(|| needs("x and y, or a ref"));
        let keys = self.keys()?;
        let button = match self.button.unwrap_or(WrittenButton::Left) {
            WrittenButton::Left => Button::Left,
            WrittenButton::Right => Button::Right,
            WrittenButton::Wheel => Button::Wheel,
            WrittenButton::Back => Button::Back,
            WrittenButton::Forward => Button::Forward,
        };
        Ok(match self.verb {
            Verb::Click => Gesture::Click {
                at: at()?,
                button,
                times: 1,
                keys,
            },
            Verb::DoubleClick => Gesture::Click {
                at: at()?,
                button,
                times: 2,
                keys,
            },
            Verb::Move => Gesture::Move { to: at()?, keys },
            Verb::Drag => {
                let path = self
                    .path
                    .iter()
                    .flatten()
                    .map(|&Pixel { x, y }| Target::Pixel(Point { x, y }));
                let path: Vec<Target> = spot.into_iter().chain(path).collect();
                if !(2..=MAX_POINTS).contains(&path.len()) {
                    return Err(needs(&format!("a path of 2 to {MAX_POINTS} points")));
                }
                Gesture::Drag { path, keys }
            }
            Verb::Scroll => Gesture::Scroll {
                at: at()?,
                by: Point {
                    x: notches(self.scroll_x)?,
                    y: notches(self.scroll_y)?,
                },
                keys,
            },
            Verb::Keypress if keys.is_empty() => return Err(needs("keys")),
            Verb::Keypress => Gesture::Press(keys),
            Verb::Type => Gesture::Type {
                at: spot,
                text: typable(self.text.as_deref().ok_or_else(|| needs("text"))?)?,
            },
            Verb::Wait => Gesture::Wait(Duration::from_millis(
                self.ms.unwrap_or(1000).min(u32::MAX.into()),
            )),
            Verb::Screenshot => Gesture::Wait(Duration::ZERO),
        })
    }

    /// Modifiers first, in whatever order they were written.
    fn keys(&self) -> Result<Vec<Key>> {
        let mut keys = Vec::new();
        for written in self.keys.iter().flatten() {
            keys.extend(Key::parse_all(written)?);
            if keys.len() > MAX_KEYS {
                fail!(
                    InvalidArgument,
                    "keys are held together, {MAX_KEYS} at most. Give each chord its own action."
                );
            }
        }
        keys.sort_by_key(|key| !key.is_modifier());
        if (1..keys.len()).any(|index| keys[..index].contains(&keys[index])) {
            fail!(
                InvalidArgument,
                "keys are held together, so none can come twice. Give each press its own action."
            );
        }
        Ok(keys)
    }
}

fn notches(pixels: Option<i32>) -> Result<i32> {
    let pixels = pixels.unwrap_or(0);
    if pixels.unsigned_abs() > MAX_SCROLL {
        fail!(
            LimitExceeded,
            "a scroll goes at most {MAX_SCROLL} pixels. Use the END or HOME key."
        );
    }
    Ok(pixels.unsigned_abs().div_ceil(PIXELS_PER_NOTCH) as i32 * pixels.signum())
}

fn typable(text: &str) -> Result<String> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    match text
        .chars()
        .find(|character| character.is_control() && !matches!(character, '\n' | '\t'))
    {
        Some(control) => fail!(
            InvalidArgument,
            "{control:?} cannot be typed. Use a keypress action."
        ),
        None => Ok(text),
    }
}
