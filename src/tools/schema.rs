//! Input schemas in the plain form that ChatGPT takes. Every chat pays for each byte of them.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value};

/// These tell a model nothing.
const DROPPED_KEYWORDS: [&str; 5] = ["$schema", "title", "format", "minimum", "default"];

/// The struct's doc comment, and its schema.
pub fn describe<T: JsonSchema>() -> (String, Map<String, Value>) {
    let mut settings = SchemaSettings::draft2020_12();
    settings.inline_subschemas = true;
    let generated = settings.into_generator().into_root_schema_for::<T>();
    let mut schema = generated.as_object().cloned().unwrap_or_default();
    simplify(&mut schema);
    schema
        .entry("properties")
        .or_insert_with(|| Map::new().into());
    let description = match schema.shift_remove("description") {
        Some(Value::String(description)) => description,
        _ => String::new(),
    };
    (description, schema)
}

fn simplify(schema: &mut Map<String, Value>) {
    schema.retain(|keyword, _| !DROPPED_KEYWORDS.contains(&keyword.as_str()));
    for (keyword, value) in schema.iter_mut() {
        match (keyword.as_str(), &mut *value) {
            // An optional argument is one that is not required, so it needs no `null`.
            ("type", Value::Array(types)) => {
                let only_type = types.iter().find(|name| *name != "null").cloned();
                *value = only_type.unwrap_or_default();
            }
            ("enum", Value::Array(choices)) => choices.retain(|choice| !choice.is_null()),
            // Where a doc comment's lines break makes no difference to a model.
            ("description", Value::String(text)) => *text = text.replace('\n', " "),
            ("items", Value::Object(item)) => simplify(item),
            ("properties", Value::Object(properties)) => {
                for property in properties.values_mut().filter_map(Value::as_object_mut) {
                    simplify(property);
                }
            }
            _ => {}
        }
    }
}
