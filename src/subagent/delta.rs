//! Version 1 of the stream's delta encoding: each message is a JSON document, which small
//! operations build up. Pure.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::lenient;

/// Far more than any message has. A pointer makes what it names, so its length must be bounded.
const MAX_SEGMENTS: usize = 32;

/// One change to a document, as it is sent.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Delta {
    /// Which document.
    #[serde(rename = "c", deserialize_with = "lenient::field")]
    pub channel: Option<i64>,
    /// A JSON pointer into the document.
    #[serde(rename = "p", deserialize_with = "lenient::field")]
    pub pointer: Option<String>,
    #[serde(rename = "o", deserialize_with = "lenient::field")]
    pub operation: Option<Operation>,
    #[serde(rename = "v")]
    pub value: Value,
}

/// What a delta does with its value.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    Add,
    Remove,
    Replace,
    Append,
    /// The value is the length to keep.
    Truncate,
    /// The value is a list of deltas, whose pointers start at this one's.
    Patch,
    #[default]
    #[serde(other)]
    Unknown,
}

/// Applies one operation at a JSON pointer. One that does not fit the document gives `None`.
pub fn apply(
    document: &mut Value,
    pointer: &str,
    operation: Operation,
    value: Value,
) -> Option<()> {
    let segments = parse_pointer(pointer)?;
    // These two change the parent of what they name.
    if matches!(operation, Operation::Add | Operation::Remove)
        && let Some((last, above)) = segments.split_last()
    {
        let parent = find_or_create(document, above)?;
        if operation == Operation::Remove {
            return remove(parent, last);
        }
        if let Value::Array(items) = parent {
            let index: usize = last.parse().unwrap_or(usize::MAX);
            items.insert(index.min(items.len()), value);
            return Some(());
        }
    }
    let target = find_or_create(document, &segments)?;
    match operation {
        Operation::Add | Operation::Replace => *target = value,
        Operation::Append => append(target, value)?,
        Operation::Truncate => truncate(target, usize::try_from(value.as_u64()?).ok()?)?,
        Operation::Patch => {
            for inner in value.as_array()?.iter().filter(|inner| inner.is_object()) {
                let delta: Delta = lenient::object(inner);
                let mut whole_pointer = pointer.to_owned();
                whole_pointer.extend(delta.pointer);
                let operation = delta.operation.unwrap_or(Operation::Unknown);
                apply(document, &whole_pointer, operation, delta.value);
            }
        }
        Operation::Remove | Operation::Unknown => return None,
    }
    Some(())
}

fn parse_pointer(pointer: &str) -> Option<Vec<String>> {
    let unescape = |segment: &str| segment.replace("~1", "/").replace("~0", "~");
    let segments: Vec<String> = pointer.split('/').skip(1).map(unescape).collect();
    (segments.len() <= MAX_SEGMENTS).then_some(segments)
}

fn find_or_create<'a>(document: &'a mut Value, segments: &[String]) -> Option<&'a mut Value> {
    let mut current = document;
    for segment in segments {
        current = child_or_create(current, segment)?;
    }
    Some(current)
}

fn child_or_create<'a>(parent: &'a mut Value, segment: &str) -> Option<&'a mut Value> {
    if parent.is_null() {
        *parent = match segment {
            "0" => Value::Array(Vec::new()),
            _ => Value::Object(Map::new()),
        };
    }
    match parent {
        Value::Object(fields) => Some(fields.entry(segment).or_insert(Value::Null)),
        Value::Array(items) => {
            let index: usize = segment.parse().ok()?;
            if index == items.len() {
                items.push(Value::Null);
            }
            items.get_mut(index)
        }
        _ => None,
    }
}

fn remove(parent: &mut Value, segment: &str) -> Option<()> {
    match parent {
        Value::Object(fields) => {
            fields.shift_remove(segment)?;
        }
        Value::Array(items) => {
            let index: usize = segment.parse().ok()?;
            if index >= items.len() {
                return None;
            }
            items.remove(index);
        }
        _ => return None,
    }
    Some(())
}

fn append(target: &mut Value, value: Value) -> Option<()> {
    match (target, value) {
        (Value::String(text), Value::String(more)) => text.push_str(&more),
        (Value::Array(items), Value::Array(more)) => items.extend(more),
        (Value::Array(items), item) => items.push(item),
        (Value::Object(fields), Value::Object(more)) => fields.extend(more),
        (target @ Value::Null, value) => *target = value,
        _ => return None,
    }
    Some(())
}

fn truncate(target: &mut Value, length: usize) -> Option<()> {
    match target {
        Value::Array(items) => items.truncate(length),
        Value::String(text) => {
            // The page counts in UTF-16.
            let mut units = 0;
            let end = text.find(|character: char| {
                units += character.len_utf16();
                units > length
            })?;
            text.truncate(end);
        }
        _ => return None,
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_patch_applies_each_operation_that_fits() {
        let mut document = json!({"list": [1, 3], "a/b": "x😀y", "gone": 1});
        let operations = json!([
            {"p": "/list/1", "o": "add", "v": 2},
            {"p": "/list", "o": "append", "v": [4, 5, 6]},
            {"p": "/list/0", "o": "remove"},
            {"p": "/list", "o": "truncate", "v": 4},
            {"p": "/a~1b", "o": "truncate", "v": 3},
            {"p": "/gone", "o": "remove"},
            {"p": "/new/parts/0", "o": "append", "v": "made"},
            {"p": "/new", "o": "append", "v": {"merged": true}},
            {"p": "/list/99", "o": "replace", "v": "skipped"},
        ]);
        apply(&mut document, "", Operation::Patch, operations);
        assert_eq!(
            document,
            json!({"list": [2, 3, 4, 5], "a/b": "x😀", "new": {"parts": ["made"], "merged": true}})
        );
    }
}
