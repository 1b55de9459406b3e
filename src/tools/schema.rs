//! Input schemas in the plain form that ChatGPT takes. Every chat pays for each byte of them.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value};

/// The struct's doc comment, and its schema.
pub fn describe<T: JsonSchema>() -> (String, Map<String, Value>) {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings
        .into_generator()
        .into_root_schema_for::<T>()
        .as_object()
        .cloned()
        .unwrap_or_default();
    simplify(&mut schema);
    schema
        .entry("properties")
        .or_insert_with(|| Map::new().into());
    let description = schema
        .shift_remove("description")
        .and_then(|text| text.as_str().map(str::to_owned));
    (description.unwrap_or_default(), schema)
}

/// Drops what tells a model nothing. An optional argument is one that is not required; it needs no `null` type.
fn simplify(schema: &mut Map<String, Value>) {
    schema.retain(|key, _| {
        !["$schema", "title", "format", "minimum", "default"].contains(&key.as_str())
    });
    for (key, value) in schema.iter_mut() {
        match (key.as_str(), &mut *value) {
            ("type", Value::Array(types)) => {
                *value = types
                    .iter()
                    .find(|name| *name != "null")
                    .cloned()
                    .unwrap_or_default()
            }
            ("enum", Value::Array(choices)) => choices.retain(|choice| !choice.is_null()),
            ("description", Value::String(text)) => *text = text.replace('\n', " "),
            ("items", Value::Object(item)) => simplify(item),
            ("properties", Value::Object(properties)) => properties
                .values_mut()
                .filter_map(Value::as_object_mut)
                .for_each(simplify),
            _ => {}
        }
    }
}
