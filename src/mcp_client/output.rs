//! What another server's tool gave, and making one text of it that can be paged.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::text;

/// How many values of a structured result are looked for in its text.
const COMPARED_VALUES: usize = 200;

/// A tool's result as it came.
pub struct ToolOutput {
    pub blocks: Vec<Block>,
    pub structured: Option<Value>,
    pub is_error: bool,
}

/// One part of a result.
pub enum Block {
    Text(String),
    Image { base64: String, mime_type: String },
}

/// A result as one text, in which a line stands for each image.
pub struct Flattened {
    pub text: String,
    /// Each image in base64, after the offset of its line.
    pub images: Vec<(usize, String)>,
    pub is_error: bool,
}

impl Block {
    /// Stands for data that a model cannot be given.
    pub(super) fn left_out(what: &str, base64: &str) -> Self {
        let size = text::size(base64.len() as u64 * 3 / 4);
        Self::Text(format!(
            "[{what}, {size}, is left out: only text and images come back]"
        ))
    }

    pub(super) fn of_blob(uri: &str, mime_type: String, base64: String) -> Self {
        if mime_type.starts_with("image/") && !mime_type.contains("svg") {
            return Self::Image { base64, mime_type };
        }
        let bytes = STANDARD.decode(&base64).ok();
        match bytes.and_then(|bytes| String::from_utf8(bytes).ok()) {
            Some(text) if !text.contains('\0') => Self::Text(format!("[resource {uri}]\n{text}")),
            _ => Self::left_out(&format!("resource {uri}"), &base64),
        }
    }
}

impl From<ToolOutput> for Flattened {
    fn from(output: ToolOutput) -> Self {
        let mut flat = Self {
            text: String::new(),
            images: Vec::new(),
            is_error: output.is_error,
        };
        for block in output.blocks {
            flat.start_line();
            match block {
                Block::Text(text) => flat.text += &text,
                Block::Image { base64, .. } => {
                    flat.images.push((flat.text.len(), base64));
                    flat.text += &format!("[image {}]", flat.images.len());
                }
            }
        }
        if let Some(structured) = output.structured
            && !flat.repeats(&structured)
        {
            flat.start_line();
            flat.text += &structured.to_string();
        }
        flat
    }
}

impl Flattened {
    fn start_line(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with('\n') {
            self.text.push('\n');
        }
    }

    /// Most servers give the same result twice, as text and as a structure.
    fn repeats(&self, structured: &Value) -> bool {
        let mut values = Vec::new();
        collect_values(structured, &mut values);
        // The sample spans the whole and has the last value, since a text may give only the start.
        let stride = values.len() / COMPARED_VALUES + 1;
        let mut sample = values.iter().rev().step_by(stride);
        !self.text.is_empty() && sample.all(|value| self.shows(value))
    }

    fn shows(&self, value: &Value) -> bool {
        let is_shown_plainly = value.as_str().is_some_and(|plain| {
            self.text.contains(plain) || self.images.iter().any(|(_, image)| image == plain)
        });
        is_shown_plainly || self.text.contains(&value.to_string())
    }
}

/// The texts, numbers and truth values in `value`, less those that only label a block.
fn collect_values<'a>(value: &'a Value, values: &mut Vec<&'a Value>) {
    match value {
        Value::Null => {}
        Value::Array(items) => {
            for item in items {
                collect_values(item, values);
            }
        }
        Value::Object(fields) => {
            let is_block = fields.contains_key("mimeType");
            for (key, field) in fields {
                if !(is_block && matches!(key.as_str(), "type" | "mimeType")) {
                    collect_values(field, values);
                }
            }
        }
        _ => values.push(value),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_structure_is_added_only_if_it_says_more() {
        for (text, structured, expected) in [
            ("a\nb", json!({ "content": "a\nb" }), "a\nb"),
            (
                r#"{"s": "a\nb"}"#,
                json!({ "s": "a\nb" }),
                r#"{"s": "a\nb"}"#,
            ),
            ("1 row", json!({ "id": 7 }), "1 row\n{\"id\":7}"),
            ("", json!({ "rows": [] }), r#"{"rows":[]}"#),
        ] {
            let flat = Flattened::from(ToolOutput {
                blocks: vec![Block::Text(text.to_owned())],
                structured: Some(structured),
                is_error: false,
            });
            assert_eq!(flat.text, expected);
        }
    }

    #[test]
    fn a_structure_is_added_to_a_text_that_has_only_its_start() {
        let rows: Vec<String> = (0..1000).map(|number| format!("row {number}.")).collect();
        let flat = Flattened::from(ToolOutput {
            blocks: vec![Block::Text(rows[..300].join("\n"))],
            structured: Some(json!({ "rows": rows })),
            is_error: false,
        });
        assert!(flat.text.contains("row 999."));
    }
}
