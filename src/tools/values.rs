//! Values of arguments that several tools read or spell in the same way.

use serde::Serialize;
use serde_json::{Value, json};

use crate::failure::{Result, failure};
use crate::text;

/// Models often send `""` for an optional argument that they mean to leave out.
pub fn non_empty<T: AsRef<str>>(argument: Option<T>) -> Option<T> {
    argument.filter(|text| !text.as_ref().is_empty())
}

/// The number in an element's ref, which a snapshot shows as `[e12]`.
pub fn parse_element_ref(written: &str) -> Result<u64> {
    let digits = written
        .trim()
        .trim_matches(['[', ']'])
        .trim_start_matches('e');
    digits.parse().map_err(|_| {
        failure!(
            InvalidArgument,
            "`{}` is not a ref, such as e12.",
            text::clip(written, 80)
        )
    })
}

/// An enum's variant as serde spells it, which is how a model or the owner writes it.
pub fn variant_name(variant: impl Serialize) -> String {
    match json!(variant) {
        Value::String(name) => name,
        other => other.to_string(),
    }
}
