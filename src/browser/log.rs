//! What a tab has logged and loaded, and what its chat has not yet been told.

use std::collections::VecDeque;
use std::fmt;

use serde_json::Value;
use tokio::time::Instant;

use crate::chrome::Event;
use crate::text;

const KEPT: usize = 300;
const KEPT_NEWS: usize = 5;
const TOLD_ERRORS: usize = 2;

#[derive(Default)]
pub struct TabLog {
    pub console: VecDeque<String>,
    pub network: VecDeque<Exchange>,
    /// Console errors since the last result.
    pub new_errors: usize,
    pub news: Vec<String>,
    /// The HTTP status of the tab's page.
    pub status: Option<u64>,
}

pub struct Exchange {
    id: String,
    request: String,
    kind: String,
    outcome: Option<String>,
    /// Until it has finished.
    open_since: Option<Instant>,
}

impl TabLog {
    pub fn send_no_wait(&mut self, news: String) {
        if self.news.len() < KEPT_NEWS && !self.news.contains(&news) {
            self.news.push(news);
        }
    }

    /// Each with its place, if it has a stack.
    pub fn first_new_errors(&self) -> Vec<String> {
        let errors: Vec<&String> = self
            .console
            .iter()
            .filter(|line| line.starts_with("error: "))
            .collect();
        let brief = |error: &&String| {
            let start = error
                .lines()
                .take(2)
                .map(str::trim)
                .collect::<Vec<_>>()
                .join(" ");
            format!("console {}", text::clip(&start, 300))
        };
        errors[errors.len().saturating_sub(self.new_errors)..]
            .iter()
            .take(TOLD_ERRORS)
            .map(brief)
            .collect()
    }

    /// Whether something that could change the page was asked for after `moment`, and has not arrived.
    pub fn is_fetching_since(&self, moment: Instant) -> bool {
        let shapes_page =
            |kind: &str| ["document", "script", "stylesheet", "xhr", "fetch"].contains(&kind);
        self.network.iter().any(|one| {
            one.open_since.is_some_and(|since| since >= moment) && shapes_page(&one.kind)
        })
    }

    pub fn note(&mut self, event: &Event, is_main_frame: bool) {
        let params = &event.params;
        match event.method.as_str() {
            "Runtime.consoleAPICalled" => {
                let arguments: Vec<String> = params["args"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(show)
                    .collect();
                self.log(event.text("/type"), &arguments.join(" "));
            }
            "Runtime.exceptionThrown" => {
                // A module's failure may come with no value, and only Chrome's own sentence.
                let thrown = params["exceptionDetails"]
                    .get("exception")
                    .map(|value| format!("uncaught {}", show(value)));
                self.log(
                    "error",
                    thrown
                        .as_deref()
                        .unwrap_or(event.text("/exceptionDetails/text")),
                );
            }
            "Log.entryAdded"
                if event.text("/entry/level") != "verbose"
                    && !event.text("/entry/url").ends_with("/favicon.ico") =>
            {
                self.log(
                    event.text("/entry/level"),
                    &format!("{} {}", event.text("/entry/text"), event.text("/entry/url")),
                );
            }
            "Network.requestWillBeSent" if event.text("/request/url").starts_with("http") => {
                self.conclude(
                    event,
                    params["redirectResponse"]["status"]
                        .as_u64()
                        .map(|status| status.to_string()),
                );
                keep(
                    &mut self.network,
                    Exchange {
                        id: event.text("/requestId").to_owned(),
                        request: format!(
                            "{} {}",
                            event.text("/request/method"),
                            text::clip(event.text("/request/url"), 300)
                        ),
                        kind: event.text("/type").to_lowercase(),
                        outcome: None,
                        open_since: Some(Instant::now()),
                    },
                );
            }
            "Network.responseReceived" => {
                let status = params["response"]["status"].as_u64();
                if is_main_frame && event.text("/type") == "Document" {
                    self.status = status;
                }
                if let Some(exchange) = self.exchange(event) {
                    exchange.outcome = status.map(|status| status.to_string());
                }
            }
            "Network.loadingFinished" => self.conclude(event, None),
            "Network.loadingFailed" => self.conclude(
                event,
                Some(format!("failed ({})", explain(event.text("/errorText")))),
            ),
            _ => {}
        }
    }

    fn log(&mut self, level: &str, message: &str) {
        self.new_errors += usize::from(level == "error");
        keep(
            &mut self.console,
            format!(
                "{level}: {}",
                text::visible(&text::clip(explain(message).trim_end(), 2000))
            ),
        );
    }

    fn exchange(&mut self, event: &Event) -> Option<&mut Exchange> {
        self.network
            .iter_mut()
            .rfind(|exchange| exchange.id == event.text("/requestId"))
    }

    fn conclude(&mut self, event: &Event, outcome: Option<String>) {
        if let Some(exchange) = self.exchange(event) {
            (exchange.outcome, exchange.open_since) = (exchange.outcome.take().or(outcome), None);
        }
    }
}

/// Chrome blames the proxy for every connection that fails.
pub fn explain(message: &str) -> String {
    message.replace(
        "net::ERR_SOCKS_CONNECTION_FAILED",
        "no connection: nothing listens there, or the policy closes it",
    )
}

fn keep<T>(list: &mut VecDeque<T>, item: T) {
    if list.len() == KEPT {
        list.pop_front();
    }
    list.push_back(item);
}

/// A value from the page, much as its console would show it.
fn show(object: &Value) -> String {
    let plain = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    let members = object["preview"]["properties"]
        .as_array()
        .filter(|_| object["subtype"] != "error");
    match (members, object.get("description").or(object.get("value"))) {
        (Some(members), _) => {
            let members = members
                .iter()
                .map(|member| format!("{}: {}", plain(&member["name"]), plain(&member["value"])));
            format!("{{{}}}", members.collect::<Vec<_>>().join(", "))
        }
        (None, value) => plain(value.unwrap_or(&object["type"])),
    }
}

impl fmt::Display for Exchange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{} {} {}",
            self.outcome.as_deref().unwrap_or("pending"),
            self.request,
            self.kind
        )
    }
}
