//! `computer_input`, whose actions have the shapes of OpenAI's computer use.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::screen::capture_reply;
use super::values::{non_empty, parse_element_ref, variant_name};
use super::{Action, Call, Tool, ToolKind};
use crate::desktop::{Batch, Button, Gesture, Key, Point, Target};
use crate::failure::{Failure, Result, fail, failure};
use crate::gate::{Effect, Permit, RuleAction};
use crate::reply::Reply;

const MAX_ACTIONS: usize = 50;
const MAX_CHARACTERS: usize = 5000;
const MAX_POINTS: usize = 200;
const MAX_KEYS: usize = 6;
const MAX_SCROLL: u32 = 20_000;
const PIXELS_PER_NOTCH: u32 = 100;
const DEFAULT_WAIT_MS: u64 = 1000;

/// Use the desktop's mouse and keyboard. The actions run in order, and the result is a new capture.
/// Aim with x and y from the latest capture, or a ref from screen_inspect.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ComputerInput {
    actions: Vec<WrittenAction>,
}

// One action as a model writes it. Which fields it needs depends on its verb.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WrittenAction {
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
        let batch = self.batch(call.work_time())?;
        let desktop = call.app.desktop();
        let mut detail = desktop
            .plan(&call.chat.id, call.work_time(), batch.clone())
            .await?;
        // What is typed may be a password, so the summary and the audit log get only the verbs.
        let mut verbs = Vec::new();
        let mut notices = Vec::new();
        for (index, action) in self.actions.iter().enumerate() {
            notices.extend(action.ignored_notice(index));
            verbs.push(variant_name(action.verb));
            detail += &format!("{}\n", action.to_json());
        }
        let action = Action::new(verbs.join(", "), vec![Effect::Operate], move |permit| {
            perform(call, batch, notices, permit)
        });
        Ok(action.with_detail(detail))
    }
}

async fn perform(call: Call, batch: Batch, notices: Vec<String>, permit: Permit) -> Result<Reply> {
    let count = batch.0.len();
    let may_capture = call.scope.policy.sensitive_reads != RuleAction::Deny;
    let app = call.app.clone();
    // Asked throughout the batch, so that a stop or a pause cuts it short.
    let is_allowed = move || -> Result<()> {
        if app.stopping().is_cancelled() {
            fail!(Unavailable, "Longarm is stopping.");
        }
        app.gate().allows_input()
    };
    let performing = call.with_desktop(&permit, move |session| {
        session.perform(&batch, &is_allowed, may_capture)
    });
    let mut reply = match performing.await? {
        Some(capture) => capture_reply(capture),
        None => Reply::new("There is no capture, since the policy has sensitive_reads = \"deny\"."),
    };
    reply.notices.extend(notices);
    Ok(reply.with("actions", count))
}

impl ComputerInput {
    /// Checks every action, so that none runs if one is malformed.
    fn batch(&self, time_limit: Duration) -> Result<Batch> {
        self.check_size()?;
        let mut gestures = Vec::new();
        let mut waiting = Duration::ZERO;
        for (index, action) in self.actions.iter().enumerate() {
            let gesture = action
                .gesture()
                .map_err(|failure| Batch::blame(index, failure, "No action ran."))?;
            if let Gesture::Wait(time) = &gesture {
                waiting += *time;
            }
            gestures.push(gesture);
        }
        if waiting >= time_limit {
            fail!(
                LimitExceeded,
                "the waits add up to more than a call's {} seconds. No action ran.",
                time_limit.as_secs()
            );
        }
        Ok(Batch(gestures))
    }

    fn check_size(&self) -> Result<()> {
        if self.actions.is_empty() {
            fail!(
                InvalidArgument,
                "actions is empty. screen_capture shows the screen with none."
            );
        }
        if self.actions.len() > MAX_ACTIONS {
            fail!(
                LimitExceeded,
                "give at most {MAX_ACTIONS} actions. No action ran."
            );
        }
        let texts = self
            .actions
            .iter()
            .filter_map(|action| action.text.as_ref());
        let characters: usize = texts.map(|text| text.chars().count()).sum();
        if characters > MAX_CHARACTERS {
            fail!(
                LimitExceeded,
                "a batch types at most {MAX_CHARACTERS} characters. Put more on the clipboard, and \
                 paste. No action ran."
            );
        }
        Ok(())
    }
}

impl WrittenAction {
    fn gesture(&self) -> Result<Gesture> {
        let target = self.target()?;
        let required_target = || target.ok_or_else(|| needs("x and y, or a ref"));
        // Where no place is needed, zeros stand for none.
        let optional_target = target.filter(|at| *at != Target::Pixel(Point { x: 0, y: 0 }));
        let keys = self.keys()?;
        let button = self.button();
        Ok(match self.verb {
            Verb::Click => Gesture::Click {
                at: required_target()?,
                button,
                times: 1,
                keys,
            },
            Verb::DoubleClick => Gesture::Click {
                at: required_target()?,
                button,
                times: 2,
                keys,
            },
            Verb::Move => Gesture::Move {
                to: required_target()?,
                keys,
            },
            Verb::Drag => {
                let has_whole_path = self.path.as_ref().is_some_and(|path| path.len() >= 2);
                let start = if has_whole_path {
                    optional_target
                } else {
                    target
                };
                Gesture::Drag {
                    path: self.drag_path(start)?,
                    button,
                    keys,
                }
            }
            Verb::Scroll => Gesture::Scroll {
                at: required_target()?,
                by: Point {
                    x: notches(self.scroll_x)?,
                    y: notches(self.scroll_y)?,
                },
                keys,
            },
            Verb::Keypress if keys.is_empty() => return Err(needs("keys")),
            Verb::Keypress => Gesture::Press(keys),
            Verb::Type => {
                let text = self.text.as_deref().ok_or_else(|| needs("text"))?;
                Gesture::Type {
                    at: optional_target,
                    text: typable(text)?,
                }
            }
            Verb::Wait => {
                let milliseconds = self.ms.unwrap_or(DEFAULT_WAIT_MS).min(u32::MAX.into());
                Gesture::Wait(Duration::from_millis(milliseconds))
            }
            // Every batch ends with a capture.
            Verb::Screenshot => Gesture::Wait(Duration::ZERO),
        })
    }

    fn target(&self) -> Result<Option<Target>> {
        match (non_empty(self.reference.as_deref()), self.x, self.y) {
            // Models often send zeros for numbers that they mean to leave out.
            (Some(written), None | Some(0), None | Some(0)) => {
                Ok(Some(Target::Element(parse_element_ref(written)?)))
            }
            (None, Some(x), Some(y)) => Ok(Some(Target::Pixel(Point { x, y }))),
            (None, None, None) => Ok(None),
            _ => Err(needs("either both x and y, or a ref")),
        }
    }

    fn button(&self) -> Button {
        match self.button {
            None | Some(WrittenButton::Left) => Button::Left,
            Some(WrittenButton::Right) => Button::Right,
            Some(WrittenButton::Wheel) => Button::Wheel,
            Some(WrittenButton::Back) => Button::Back,
            Some(WrittenButton::Forward) => Button::Forward,
        }
    }

    fn drag_path(&self, start: Option<Target>) -> Result<Vec<Target>> {
        let mut path = Vec::from_iter(start);
        for &Pixel { x, y } in self.path.as_deref().unwrap_or_default() {
            path.push(Target::Pixel(Point { x, y }));
        }
        if !(2..=MAX_POINTS).contains(&path.len()) {
            return Err(needs(&format!("a path of 2 to {MAX_POINTS} points")));
        }
        Ok(path)
    }

    /// Modifiers first, in whatever order they were written.
    fn keys(&self) -> Result<Vec<Key>> {
        let mut keys = Vec::new();
        for written in self.keys.as_deref().unwrap_or_default() {
            keys.extend(Key::parse_all(written)?);
            if keys.len() > MAX_KEYS {
                fail!(
                    InvalidArgument,
                    "keys are held together, {MAX_KEYS} at most. Give each chord its own action."
                );
            }
        }
        keys.sort_by_key(|key| !key.is_modifier());
        let has_repeat = (1..keys.len()).any(|index| keys[..index].contains(&keys[index]));
        if has_repeat {
            fail!(
                InvalidArgument,
                "keys are held together, so none can come twice. Give each press its own action."
            );
        }
        Ok(keys)
    }

    /// Names the fields that were given, and that this verb has no use for.
    fn ignored_notice(&self, index: usize) -> Option<String> {
        let used: &[&str] = match self.verb {
            Verb::Click | Verb::DoubleClick => &["x", "y", "ref", "button", "keys"],
            Verb::Move => &["x", "y", "ref", "keys"],
            Verb::Drag => &["x", "y", "ref", "button", "keys", "path"],
            Verb::Scroll => &["x", "y", "ref", "keys", "scroll_x", "scroll_y"],
            Verb::Keypress => &["keys"],
            Verb::Type => &["x", "y", "ref", "text"],
            Verb::Wait => &["ms"],
            Verb::Screenshot => &[],
        };
        // Models send these for fields that they mean to leave out.
        let blanks = [json!(0), json!(""), json!([])];
        let written = self.to_json();
        let mut ignored = Vec::new();
        for (name, value) in written.as_object()? {
            let is_blank = blanks.contains(value) || (name == "button" && *value == "left");
            if name != "type" && !is_blank && !used.contains(&name.as_str()) {
                ignored.push(name.as_str());
            }
        }
        if ignored.is_empty() {
            return None;
        }
        Some(format!(
            "Action {} ({}) ran without its {}, which that type of action does not use.",
            index + 1,
            variant_name(self.verb),
            ignored.join(", ")
        ))
    }

    /// The fields that were given, for an owner who is asked to approve them.
    fn to_json(&self) -> Value {
        let mut written = json!(self);
        if let Value::Object(fields) = &mut written {
            fields.retain(|_, field| !field.is_null());
        }
        written
    }
}

fn needs(what: &str) -> Failure {
    failure!(InvalidArgument, "it needs {what}.")
}

/// A distance in turns of the wheel, rounded away from zero so that a short scroll still moves.
fn notches(pixels: Option<i32>) -> Result<i32> {
    let pixels = pixels.unwrap_or(0);
    let distance = pixels.unsigned_abs();
    if distance > MAX_SCROLL {
        fail!(
            LimitExceeded,
            "a scroll goes at most {MAX_SCROLL} pixels. Use the END or HOME key."
        );
    }
    Ok(distance.div_ceil(PIXELS_PER_NOTCH) as i32 * pixels.signum())
}

/// `text` with every kind of line break as `\n`. Of the other control characters, only tabs pass.
fn typable(text: &str) -> Result<String> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    for character in text.chars() {
        if character.is_control() && !matches!(character, '\n' | '\t') {
            fail!(
                InvalidArgument,
                "{character:?} cannot be typed. Use a keypress action."
            );
        }
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gesture(written: Value) -> Result<Gesture> {
        let action: WrittenAction = serde_json::from_value(written).unwrap();
        action.gesture()
    }

    #[test]
    fn zeros_are_a_place_only_where_one_is_needed() {
        let path = json!([{ "x": 5, "y": 5 }, { "x": 9, "y": 9 }]);
        for mut written in [
            json!({ "type": "click", "ref": "e1" }),
            json!({ "type": "type", "text": "a" }),
            json!({ "type": "drag", "path": path }),
        ] {
            let meant = gesture(written.clone()).unwrap();
            written["x"] = json!(0);
            written["y"] = json!(0);
            assert_eq!(gesture(written).unwrap(), meant);
        }
        assert!(gesture(json!({ "type": "move", "x": 0, "y": 0 })).is_ok());
        assert!(gesture(json!({ "type": "move", "x": 1, "y": 0, "ref": "e1" })).is_err());
    }

    #[test]
    fn a_field_that_the_verb_does_not_use_is_named() {
        let notice = |written: Value| {
            let action: WrittenAction = serde_json::from_value(written).unwrap();
            action.ignored_notice(0).unwrap_or_default()
        };
        let typing = notice(json!({ "type": "type", "text": "a", "keys": ["CTRL"] }));
        assert!(typing.contains("without its keys,"), "{typing}");
        let pressing = notice(json!({ "type": "keypress", "keys": ["a"], "x": 5, "y": 5 }));
        assert!(pressing.contains("without its x, y,"), "{pressing}");
        let blanks = json!({ "type": "wait", "x": 0, "y": 0, "keys": [], "button": "left" });
        assert_eq!(notice(blanks), "");
    }
}
