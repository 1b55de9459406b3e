//! A call's arguments as JSON, before a tool has parsed them.

use serde_json::{Map, Value};

/// What `mcp_call` hands to another server stays as written, since `null` may mean something there.
const FOREIGN_ARGUMENTS: &str = "arguments";

/// One spelling for equal arguments, at any depth: `null` means absent, `5.0` means 5, and keys are
/// sorted.
pub fn normalize(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            let present = fields.into_iter().filter(|(_, field)| !field.is_null());
            let mut fields: Map<String, Value> = present
                .map(|(key, field)| {
                    let is_foreign = key == FOREIGN_ARGUMENTS;
                    (key, if is_foreign { field } else { normalize(field) })
                })
                .collect();
            fields.sort_keys();
            fields.into()
        }
        Value::Array(items) => items.into_iter().map(normalize).collect(),
        Value::Number(number) => match number.as_f64() {
            Some(whole) if number.is_f64() && whole.fract() == 0.0 => (whole as i64).into(),
            _ => number.into(),
        },
        other => other,
    }
}

/// Takes these arguments out, and leaves the others in their order.
pub fn remove(arguments: &mut Value, names: &[&str]) {
    if let Value::Object(fields) = arguments {
        fields.retain(|name, _| !names.contains(&name.as_str()));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn arguments_inside_lists_are_normalized_too() {
        let written = json!({ "steps": [{ "y": 2.0, "x": 1.5, "ref": null }], "tab": null });
        assert_eq!(
            normalize(written).to_string(),
            r#"{"steps":[{"x":1.5,"y":2}]}"#
        );
    }
}
