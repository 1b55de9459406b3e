//! Typing into fields and editors, and checking what they hold afterwards.

use chromiumoxide::cdp::js_protocol::runtime::{
    EvaluateParams, ReleaseObjectParams, RemoteObjectId,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::element::{Element, ElementCommand, call_function};
use super::tab::{DomNode, Tab};
use crate::chrome::{CdpSession, Chord, ScriptReply};
use crate::failure::{Result, fail, failure};
use crate::text;

/// A longer text goes in at once, since a page may take a while over each key.
const MAX_KEYS: usize = 100;
const SELECT_ALL: &str = if cfg!(target_os = "macos") {
    "Meta+a"
} else {
    "Control+a"
};

/// Looks into open shadow trees and the frames of the same site. Gives null if nothing has it.
const FIND_FOCUS: &str = "(() => {
    const inside = (element) => {
        const inner = (element.shadowRoot ?? element.contentDocument)?.activeElement;
        return inner ? inside(inner) : element;
    };
    const element = inside(document.activeElement);
    return element === document.body && !element.isContentEditable ? null : element;
})()";

/// A handle to the element that takes the keys. It is released on dropping.
struct Field {
    session: CdpSession,
    object: RemoteObjectId,
}

/// What `field.js` can do. Each is described there.
#[derive(Serialize)]
#[serde(tag = "command", content = "argument", rename_all = "camelCase")]
enum FieldCommand<'a> {
    Kind,
    IsLocked,
    SetPicker(&'a str),
    SelectAll,
    Paste(&'a str),
    Copy,
    EditorContent,
    Content,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum FieldKind {
    /// An `<input>` or a `<textarea>`.
    Plain,
    /// An `<input>` for a date, a colour or the like, which is set whole.
    Picker,
    /// An editor of formatted text, which may take single keys for shortcuts.
    Rich,
    Code,
    /// It hands its keys on, and holds nothing.
    Terminal,
    Other,
}

/// What a field holds.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Content {
    text: String,
    /// If not, the text is only what an editor has in view.
    is_whole: bool,
    is_secret: bool,
    has_lost_focus: bool,
}

/// Replaces a field's content. Gives a remark if the page has changed the text in a harmless way,
/// and fails if the field holds something else.
pub async fn replace_text(element: &Element<'_>, text: &str) -> Result<Option<String>> {
    let name = element.name();
    element.run(ElementCommand::Exists).await?;
    let field = Field {
        session: element.node.session.clone(),
        object: element.node.resolve().await?,
    };
    let kind: FieldKind = field.run(FieldCommand::Kind).await?;
    if kind == FieldKind::Other {
        fail!(Conflict, "{name} is not a text field.");
    }
    if field.run::<bool>(FieldCommand::IsLocked).await? {
        fail!(Conflict, "{name} is disabled or read-only.");
    }
    element.run(ElementCommand::Focus).await?;
    match kind {
        FieldKind::Picker => {
            if !field.run::<bool>(FieldCommand::SetPicker(text)).await? {
                fail!(
                    Conflict,
                    "{name} takes a value in its HTML form, such as 2030-01-31, 14:30 or #ff0000, \
                     and within its range."
                );
            }
            return Ok(None);
        }
        FieldKind::Terminal => return field.enter(kind, text).await.map(|()| None),
        _ => field.select_all().await?,
    }
    // An editor may wrap its selection in what is entered, as it does for a link.
    if text.is_empty() || kind == FieldKind::Code {
        field.press("Delete").await?;
    }
    field.enter(kind, text).await?;
    // A page may move on by itself once a field is full.
    let Ok(content) = field.whole_content().await else {
        return Ok(Some(format!(
            "{name} went away before it could be checked."
        )));
    };
    compare(&name, kind, text, &content)
}

/// Enters text at the cursor. Gives a remark if the field then does not have it.
pub async fn insert_at_cursor(tab: &Tab, text: &str) -> Result<Option<String>> {
    let reply: ScriptReply = tab.session.send_as(EvaluateParams::new(FIND_FOCUS)).await?;
    let Some(object) = reply.result.object_id else {
        fail!(
            InvalidArgument,
            "no field has the focus. Give the field's ref."
        );
    };
    let field = Field {
        session: tab.session.clone(),
        object,
    };
    if text.is_empty() {
        return field.press("Delete").await.map(|()| None);
    }
    let kind: FieldKind = field.run(FieldCommand::Kind).await?;
    field.enter(kind, text).await?;
    if !matches!(kind, FieldKind::Plain | FieldKind::Rich | FieldKind::Code) {
        return Ok(None);
    }
    let content: Content = field.run(FieldCommand::Content).await.unwrap_or_default();
    let lacks_text = content.is_whole && !unix_lines(&content.text).contains(&unix_lines(text));
    let remark = format!(
        "The field does not have the text as typed: {}.",
        content.describe()
    );
    Ok(lacks_text.then_some(remark))
}

/// The text of the code editor that takes its keys through `node`, if one does.
pub async fn editor_text(node: &DomNode) -> Option<String> {
    let field = Field {
        session: node.session.clone(),
        object: node.resolve().await.ok()?,
    };
    let content: Option<Content> = field.run(FieldCommand::EditorContent).await.ok()?;
    let Content { text, is_whole, .. } = content?;
    let remark = if is_whole {
        ""
    } else {
        "[only the lines in view]\n"
    };
    Some(format!("{remark}{text}"))
}

impl Field {
    async fn run<T: DeserializeOwned>(&self, command: FieldCommand<'_>) -> Result<T> {
        let script = include_str!("field.js");
        let argument = Some(json!(command));
        let value = call_function(&self.session, &self.object, script, argument).await?;
        serde_json::from_value(value)
            .map_err(|_| failure!(Failed, "the field cannot be read. Use an evaluate step."))
    }

    async fn press(&self, chord: &str) -> Result<()> {
        Chord::parse(chord)?.press(&self.session).await
    }

    async fn select_all(&self) -> Result<()> {
        if !self.run::<bool>(FieldCommand::SelectAll).await? {
            self.press(SELECT_ALL).await?;
        }
        Ok(())
    }

    async fn enter(&self, kind: FieldKind, text: &str) -> Result<()> {
        // A line break or a tab, pressed as a key, would send the form or leave the field.
        let fits_keys = text.chars().count() <= MAX_KEYS && !text.contains(char::is_control);
        match kind {
            _ if text.is_empty() => Ok(()),
            FieldKind::Code | FieldKind::Terminal => self.run(FieldCommand::Paste(text)).await,
            FieldKind::Rich => self.session.insert_text(text).await,
            _ if fits_keys => self.session.type_keys(text).await,
            _ => self.session.insert_text(text).await,
        }
    }

    /// An editor that cannot be asked for its text is made to copy it.
    async fn whole_content(&self) -> Result<Content> {
        let mut content: Content = self.run(FieldCommand::Content).await?;
        // With nothing to select, an editor would copy an empty line.
        if !content.is_whole && !content.text.is_empty() {
            self.select_all().await?;
            content.text = self.run(FieldCommand::Copy).await?;
            self.press("ArrowRight").await?;
        }
        Ok(content)
    }
}

impl Drop for Field {
    fn drop(&mut self) {
        let release = ReleaseObjectParams::new(self.object.clone());
        self.session.send_no_wait(release);
    }
}

impl Content {
    fn describe(&self) -> String {
        if self.is_secret {
            return format!("it holds {} characters", self.text.chars().count());
        }
        format!("it holds {}", text::quoted(&self.text, 300))
    }
}

/// Code must be exact. A field may format or complete what it is given, or pass the rest on to the
/// next, as the boxes for a one-time code do.
fn compare(name: &str, kind: FieldKind, typed: &str, content: &Content) -> Result<Option<String>> {
    let is_same = match kind {
        // Paragraphs have no one spelling as text.
        FieldKind::Rich => content.text.split_whitespace().eq(typed.split_whitespace()),
        _ => unix_lines(&content.text) == unix_lines(typed),
    };
    if is_same {
        return Ok(None);
    }
    let held = letters_and_digits(&content.text);
    let wanted = letters_and_digits(typed);
    let is_formatted = held == wanted || (!wanted.is_empty() && held.contains(&wanted));
    let holds = content.describe();
    if kind == FieldKind::Code || !(is_formatted || content.has_lost_focus) {
        fail!(
            Conflict,
            "{name} did not take the text as it was given: {holds}. The page may limit its length \
             or its form, or it may be read-only."
        );
    }
    Ok(Some(format!(
        "The page changed what was typed into {name}: {holds}."
    )))
}

fn unix_lines(text: &str) -> String {
    text.replace("\r\n", "\n")
}

fn letters_and_digits(text: &str) -> String {
    let kept = text.chars().filter(|character| character.is_alphanumeric());
    kept.flat_map(char::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compared(kind: FieldKind, typed: &str, held: &str) -> Result<Option<String>> {
        let content = Content {
            text: held.to_owned(),
            ..Content::default()
        };
        compare("e1", kind, typed, &content)
    }

    #[test]
    fn a_field_may_format_its_text() {
        let remark = compared(FieldKind::Plain, "41111111", "4111 1111").unwrap();
        assert!(remark.unwrap().contains("4111 1111"));
    }

    #[test]
    fn code_may_differ_only_in_its_line_ends() {
        assert_eq!(compared(FieldKind::Code, "a\nb", "a\r\nb"), Ok(None));
        assert!(compared(FieldKind::Code, "a\nb", "a\n  b").is_err());
    }

    #[test]
    fn a_password_that_was_cut_short_is_not_quoted() {
        let content = Content {
            text: "hunter".to_owned(),
            is_secret: true,
            ..Content::default()
        };
        let failure = compare("e1", FieldKind::Plain, "hunter2", &content).unwrap_err();
        assert!(failure.message.contains("it holds 6 characters."));
    }
}
