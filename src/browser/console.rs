//! Showing the values that a page logs.
//!
//! Chrome's event has only the top of each object. So a message is logged with that at once, and
//! is replaced when the page has described the objects' insides.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::element::call_function;
use super::tab::Tab;
use crate::chrome::{CdpSession, ConsoleCall, ExceptionDetails, RemoteObject};

/// A page that floods its console has only so many messages asked about at a time.
const MAX_EXPANDING: usize = 100;
const EXPAND_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a reader of the console waits for the last messages' insides.
const READ_WAIT: Duration = Duration::from_secs(1);
/// Chrome shortens a property's text to this length.
const PREVIEW_LENGTH: usize = 100;

pub fn record_call(tab: Arc<Tab>, session: CdpSession, call: ConsoleCall) {
    let arguments: Vec<String> = call.args.iter().map(describe).collect();
    let mut to_expand = None;
    tab.update(|state| {
        let log = &mut state.log;
        let number = log.add_message(&call.level, &compose(&call, arguments));
        if call.args.iter().any(has_more_inside) && log.expanding < MAX_EXPANDING {
            log.expanding += 1;
            to_expand = Some(number);
        }
    });
    if let Some(number) = to_expand {
        tokio::spawn(expand_message(tab, session, call, number));
    }
}

pub fn record_exception(tab: Arc<Tab>, session: CdpSession, details: ExceptionDetails) {
    let args = match details.exception {
        Some(thrown) => vec![RemoteObject::of_text("uncaught".to_owned()), thrown],
        // A module's failure may come with no value, and only Chrome's own sentence.
        None => vec![RemoteObject::of_text(details.text)],
    };
    let level = "error".to_owned();
    record_call(tab, session, ConsoleCall { level, args });
}

pub async fn await_expanded(tab: &Tab) {
    // A page that is busy leaves its messages as they were first logged.
    let _ = timeout(READ_WAIT, tab.wait_until(|state| state.log.expanding == 0)).await;
}

async fn expand_message(tab: Arc<Tab>, session: CdpSession, call: ConsoleCall, number: usize) {
    let mut pending = Vec::new();
    for argument in &call.args {
        pending.push(expand(&session, argument));
    }
    let expanded = timeout(EXPAND_TIMEOUT, join_all(pending)).await;
    tab.update(|state| {
        state.log.expanding -= 1;
        if let Ok(arguments) = expanded {
            let message = compose(&call, arguments);
            state.log.replace_message(number, &call.level, &message);
        }
    });
}

/// Joins a call's described `arguments`. A first one that is text takes the next ones in place of
/// its `%s` and the like.
fn compose(call: &ConsoleCall, arguments: Vec<String>) -> String {
    let has_format = matches!(&call.args[..], [first, _, ..] if first.kind == "string");
    if !has_format {
        return arguments.join(" ");
    }
    let mut values = arguments.into_iter();
    let format = values.next().unwrap_or_default();
    let mut message = String::new();
    let mut rest = format.as_str();
    while let Some((before, after)) = rest.split_once('%') {
        message += before;
        let filling = match after.chars().next() {
            Some('s' | 'd' | 'i' | 'f' | 'o' | 'O') => values.next(),
            // Its value is a style.
            Some('c') => values.next().map(|_| String::new()),
            Some('%') => Some("%".to_owned()),
            _ => None,
        };
        message += filling.as_deref().unwrap_or("%");
        rest = &after[usize::from(filling.is_some())..];
    }
    message += rest;
    for value in values {
        message.push(' ');
        message += &value;
    }
    message
}

async fn expand(session: &CdpSession, object: &RemoteObject) -> String {
    if has_more_inside(object)
        && let (Some(id), Some(preview)) = (&object.object_id, &object.preview)
    {
        let logged = Some(json!(preview.properties));
        let described = call_function(session, id, include_str!("console.js"), logged).await;
        if let Ok(Value::String(text)) = described {
            return text;
        }
    }
    describe(object)
}

fn has_more_inside(object: &RemoteObject) -> bool {
    let Some(preview) = &object.preview else {
        return false;
    };
    let is_cut = preview.properties.iter().any(|property| {
        let length = property.value.as_ref().map_or(0, String::len);
        property.kind == "object" || length >= PREVIEW_LENGTH
    });
    match object.subtype.as_deref() {
        Some("map" | "set" | "proxy") => true,
        None | Some("array") => preview.overflow || is_cut,
        Some(_) => false,
    }
}

/// A value from the page, much as its console would show it before it is opened.
fn describe(object: &RemoteObject) -> String {
    let subtype = object.subtype.as_deref();
    // Their descriptions say more than their properties. An error's has its stack.
    let has_description = matches!(subtype, Some("error" | "date" | "regexp" | "node"));
    if let Some(preview) = &object.preview
        && !has_description
    {
        let is_array = subtype == Some("array");
        let mut members = Vec::new();
        for property in &preview.properties {
            let value = property.value.as_deref().unwrap_or("null");
            members.push(if is_array {
                value.to_owned()
            } else {
                format!("{}: {value}", property.name)
            });
        }
        members.extend(preview.overflow.then(|| "…".to_owned()));
        let (open, close) = if is_array { ('[', ']') } else { ('{', '}') };
        return format!("{open}{}{close}", members.join(", "));
    }
    if let Some(description) = &object.description {
        return description.clone();
    }
    match &object.value {
        Some(Value::String(text)) => text.clone(),
        Some(value) => value.to_string(),
        None if subtype == Some("null") => "null".to_owned(),
        None => object.kind.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_shown_as_a_console_shows_them() {
        let values = json!([
            {"type": "string", "value": "text"},
            {"type": "boolean", "value": true},
            {"type": "object", "subtype": "null", "value": null},
            {"type": "undefined"},
            {"type": "object", "preview": {"properties": [{"name": "a", "value": "1"}]}},
        ]);
        let values: Vec<RemoteObject> = serde_json::from_value(values).unwrap();
        let shown: Vec<String> = values.iter().map(describe).collect();
        assert_eq!(shown.join(" "), "text true null undefined {a: 1}");
    }

    #[test]
    fn a_format_takes_the_values_after_it() {
        let cases = [
            ("%c%s has %d|color: red|tea|3|more", "tea has 3 more"),
            ("%s, %é, 5%%, %s and %|%d", "%d, %é, 5%, %s and %"),
            ("5%% %s", "5%% %s"),
        ];
        for (logged, shown) in cases {
            let arguments: Vec<String> = logged.split('|').map(str::to_owned).collect();
            let args = arguments.iter().cloned().map(RemoteObject::of_text);
            let call = ConsoleCall {
                level: "log".to_owned(),
                args: args.collect(),
            };
            assert_eq!(compose(&call, arguments), shown);
        }
    }
}
