//! What a tab has logged and loaded, and what its chat has not yet been told.

use std::collections::VecDeque;
use std::fmt;

use chromiumoxide::cdp::browser_protocol::network::RequestId;
use serde_json::Value;
use tokio::time::Instant;

use crate::chrome::{
    ConsoleCall, ExceptionDetails, LogEntry, NetworkEvent, RemoteObject, RequestSent,
};
use crate::text;

/// For console messages and for requests.
const KEPT_ENTRIES: usize = 300;
const MAX_NOTES: usize = 5;
const SHOWN_ERRORS: usize = 2;
/// The resources whose arrival can change what a page says.
const CHANGES_PAGE: [&str; 5] = ["document", "script", "stylesheet", "xhr", "fetch"];

/// A tab's latest console messages and requests.
#[derive(Default)]
pub struct TabLog {
    pub console: VecDeque<String>,
    pub network: VecDeque<LoggedRequest>,
    /// How many console errors there have been since the last result.
    pub new_errors: usize,
    /// Sentences for the chat's next result.
    pub notes: Vec<String>,
    /// The HTTP status of the tab's page.
    pub status: Option<u64>,
}

/// A request of the page's, shown as one line.
pub struct LoggedRequest {
    id: RequestId,
    method: String,
    url: String,
    /// In lower case.
    resource_type: Option<String>,
    /// The HTTP status, or why it failed.
    outcome: Option<String>,
    /// `None` once it has finished.
    pending_since: Option<Instant>,
}

impl TabLog {
    pub fn add_note(&mut self, note: String) {
        if self.notes.len() < MAX_NOTES && !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// Each with the top of its stack, if it has one.
    pub fn first_new_errors(&self) -> Vec<String> {
        let lines = self.console.iter();
        let errors: Vec<&String> = lines.filter(|line| line.starts_with("error: ")).collect();
        let first_new = errors.len().saturating_sub(self.new_errors);
        let shown = errors[first_new..].iter().take(SHOWN_ERRORS);
        shown.map(|error| summarize_error(error)).collect()
    }

    /// Whether something that could change the page was asked for after `moment`, and is pending.
    pub fn is_fetching_since(&self, moment: Instant) -> bool {
        self.network.iter().any(|request| {
            let resource_type = request.resource_type.as_deref();
            request.pending_since.is_some_and(|since| since >= moment)
                && resource_type.is_some_and(|kind| CHANGES_PAGE.contains(&kind))
        })
    }

    pub fn record_console_call(&mut self, call: &ConsoleCall) {
        let arguments: Vec<String> = call.args.iter().map(describe).collect();
        self.add_message(&call.level, &arguments.join(" "));
    }

    pub fn record_exception(&mut self, details: &ExceptionDetails) {
        match &details.exception {
            Some(thrown) => self.add_message("error", &format!("uncaught {}", describe(thrown))),
            // A module's failure may come with no value, and only Chrome's own sentence.
            None => self.add_message("error", &details.text),
        }
    }

    pub fn record_entry(&mut self, entry: &LogEntry) {
        if entry.level == "verbose" {
            return;
        }
        match &entry.url {
            Some(url) if url.ends_with("/favicon.ico") => {}
            Some(url) => self.add_message(&entry.level, &format!("{} {url}", entry.text)),
            None => self.add_message(&entry.level, &entry.text),
        }
    }

    pub fn record_network(&mut self, event: NetworkEvent) {
        match event {
            NetworkEvent::RequestSent(sent) if sent.request.url.starts_with("http") => {
                self.add_request(sent);
            }
            NetworkEvent::ResponseReceived(received) => {
                if let Some(request) = self.find_request(&received.request_id) {
                    request.outcome = received.response.status().map(|code| code.to_string());
                }
            }
            NetworkEvent::LoadingFinished(finished) => {
                self.finish_request(&finished.request_id, None);
            }
            NetworkEvent::LoadingFailed(failed) => {
                let outcome = format!("failed ({})", explain_network_error(&failed.error_text));
                self.finish_request(&failed.request_id, Some(outcome));
            }
            _ => {}
        }
    }

    fn add_message(&mut self, level: &str, message: &str) {
        if level == "error" {
            self.new_errors += 1;
        }
        let message = explain_network_error(message);
        let shown = text::visible(&text::clip(message.trim_end(), 2000));
        push_bounded(&mut self.console, format!("{level}: {shown}"));
    }

    fn add_request(&mut self, sent: RequestSent) {
        // After a redirect, this ends the earlier request with the same id.
        let redirect_status = sent.redirect_response.and_then(|head| head.status());
        let outcome = redirect_status.map(|code| code.to_string());
        self.finish_request(&sent.request_id, outcome);
        let request = LoggedRequest {
            id: sent.request_id,
            method: sent.request.method,
            url: text::clip(&sent.request.url, 300).into_owned(),
            resource_type: sent.resource_type.map(|kind| kind.to_lowercase()),
            outcome: None,
            pending_since: Some(Instant::now()),
        };
        push_bounded(&mut self.network, request);
    }

    fn find_request(&mut self, id: &RequestId) -> Option<&mut LoggedRequest> {
        self.network.iter_mut().rfind(|request| request.id == *id)
    }

    /// A status that has arrived stays the request's outcome.
    fn finish_request(&mut self, id: &RequestId, outcome: Option<String>) {
        let Some(request) = self.find_request(id) else {
            return;
        };
        request.pending_since = None;
        if request.outcome.is_none() {
            request.outcome = outcome;
        }
    }
}

impl fmt::Display for LoggedRequest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outcome = self.outcome.as_deref().unwrap_or("pending");
        write!(formatter, "{outcome} {} {}", self.method, self.url)?;
        if let Some(resource_type) = &self.resource_type {
            write!(formatter, " {resource_type}")?;
        }
        Ok(())
    }
}

/// Chrome blames the proxy for every connection that fails.
pub fn explain_network_error(message: &str) -> String {
    message.replace(
        "net::ERR_SOCKS_CONNECTION_FAILED",
        "no connection: nothing listens there, or the policy closes it",
    )
}

fn summarize_error(error: &str) -> String {
    let first_lines: Vec<&str> = error.lines().take(2).map(str::trim).collect();
    format!("console {}", text::clip(&first_lines.join(" "), 300))
}

fn push_bounded<T>(list: &mut VecDeque<T>, item: T) {
    if list.len() == KEPT_ENTRIES {
        list.pop_front();
    }
    list.push_back(item);
}

/// A value from the page, much as its console would show it.
fn describe(object: &RemoteObject) -> String {
    let subtype = object.subtype.as_deref();
    // An error's description is better than its properties, since it has the stack.
    if let Some(preview) = &object.preview
        && subtype != Some("error")
    {
        let mut properties = Vec::new();
        for property in &preview.properties {
            let value = property.value.as_deref().unwrap_or("null");
            properties.push(format!("{}: {value}", property.name));
        }
        return format!("{{{}}}", properties.join(", "));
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
    use serde_json::json;

    use super::*;

    #[test]
    fn console_arguments_are_shown_as_a_console_shows_them() {
        let call = json!({"type": "log", "args": [
            {"type": "string", "value": "text"},
            {"type": "boolean", "value": true},
            {"type": "object", "subtype": "null", "value": null},
            {"type": "undefined"},
            {"type": "object", "preview": {"properties": [{"name": "a", "value": "1"}]}},
        ]});
        let mut log = TabLog::default();
        log.record_console_call(&serde_json::from_value(call).unwrap());
        assert_eq!(log.console[0], "log: text true null undefined {a: 1}");
    }
}
