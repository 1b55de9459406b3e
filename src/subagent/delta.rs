//! Version 1 of the stream's delta encoding: small operations on one JSON document a message. Pure.

use serde_json::Value;

/// Far more than any message has. A pointer makes what it names, so its length must be bounded.
const MAX_SEGMENTS: usize = 32;

/// Applies one operation at a JSON pointer. One that does not fit the document is skipped.
pub fn apply(document: &mut Value, pointer: &str, operation: &str, value: Value) -> Option<()> {
    let segments: Vec<String> = pointer
        .split('/')
        .skip(1)
        .map(|segment| segment.replace("~1", "/").replace("~0", "~"))
        .collect();
    if segments.len() > MAX_SEGMENTS {
        return None;
    }
    if let ("add" | "remove", Some((last, above))) = (operation, segments.split_last()) {
        match (operation, reach(document, above)?) {
            ("add", Value::Array(items)) => {
                items.insert(last.parse().unwrap_or(usize::MAX).min(items.len()), value);
                return Some(());
            }
            ("remove", Value::Array(items)) => {
                return last
                    .parse()
                    .ok()
                    .filter(|index| *index < items.len())
                    .map(|index| drop(items.remove(index)));
            }
            ("remove", parent) => return parent.as_object_mut()?.shift_remove(last).map(drop),
            _ => {}
        }
    }
    match (operation, reach(document, &segments)?, value) {
        ("patch", _, Value::Array(operations)) => {
            for mut inner in operations.into_iter().filter(Value::is_object) {
                let value = inner["v"].take();
                let (below, operation) = (
                    inner["p"].as_str().unwrap_or_default(),
                    inner["o"].as_str().unwrap_or_default(),
                );
                apply(document, &format!("{pointer}{below}"), operation, value);
            }
        }
        ("append", Value::String(text), Value::String(more)) => text.push_str(&more),
        ("append", Value::Array(items), Value::Array(more)) => items.extend(more),
        ("append", Value::Array(items), more) => items.push(more),
        ("append", Value::Object(fields), Value::Object(more)) => fields.extend(more),
        ("add" | "replace", target, value) | ("append", target @ Value::Null, value) => {
            *target = value
        }
        ("truncate", Value::Array(items), length) => {
            items.truncate(length.as_u64()?.try_into().ok()?)
        }
        ("truncate", Value::String(text), length) => {
            // The page counts in UTF-16.
            let mut left = length.as_u64()?;
            let is_past = |character: char| {
                left.checked_sub(character.len_utf16() as u64)
                    .map(|rest| left = rest)
                    .is_none()
            };
            text.truncate(text.find(is_past)?);
        }
        _ => return None,
    }
    Some(())
}

/// What is missing on the way is made.
fn reach<'a>(document: &'a mut Value, segments: &[String]) -> Option<&'a mut Value> {
    segments.iter().try_fold(document, |parent, segment| {
        if parent.is_null() {
            *parent = if segment == "0" {
                Value::Array(Vec::new())
            } else {
                Value::Object(Default::default())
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
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_operation() {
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
        apply(&mut document, "", "patch", operations);
        assert_eq!(
            document,
            json!({"list": [2, 3, 4, 5], "a/b": "x😀", "new": {"parts": ["made"], "merged": true}})
        );
    }
}
