//! What a tab has logged and loaded, and what its chat has not yet been told.

use std::collections::VecDeque;

use super::earlier_sites::{Clearance, EarlierSites, LogPosition};
use super::requests::{LoggedRequest, RequestLog};
use crate::chrome::LogEntry;
use crate::text;

/// For console messages and for requests.
const KEPT_ENTRIES: usize = 300;
const MAX_NOTES: usize = 5;
const SHOWN_ERRORS: usize = 2;
const MESSAGE_LIMIT: usize = 5000;

/// A tab's latest console messages and requests.
#[derive(Default)]
pub struct TabLog {
    console: VecDeque<String>,
    /// How many console messages there have ever been.
    messages: usize,
    /// How many of them are waiting for the insides of their objects.
    pub expanding: usize,
    pub network: RequestLog,
    pub sites: EarlierSites,
    /// How many console errors there have been since the last result.
    pub new_errors: usize,
    /// Sentences for the chat's next result.
    pub notes: Vec<String>,
    /// The HTTP status of the tab's page.
    pub status: Option<u64>,
}

impl TabLog {
    pub fn add_note(&mut self, note: String) {
        if self.notes.len() < MAX_NOTES && !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// The tab's page is being replaced.
    pub fn leave_page(&mut self) {
        let position = LogPosition {
            messages: self.messages,
            requests: self.network.dropped() + self.network.iter().count(),
        };
        self.sites.leave_page(position);
    }

    /// The messages that `clearance` covers, one a line. Notes say what is missing.
    pub fn read_console(&mut self, clearance: &Clearance) -> String {
        let withheld = self.withheld_messages(clearance);
        self.note_dropped(self.messages - self.console.len(), "messages");
        self.note_withheld(withheld, "messages");
        let shown = self.console.iter().skip(withheld);
        shown.map(|line| format!("{line}\n")).collect()
    }

    /// As [`Self::read_console`], for the requests.
    pub fn read_network(&mut self, clearance: &Clearance) -> String {
        let start = self.sites.readable_from(clearance).requests;
        let earlier = start.saturating_sub(self.network.dropped());
        // A page is asked for before the tab leaves the last one.
        let is_covered = |request: &LoggedRequest| {
            let origin = request.origin();
            origin.is_some_and(|origin| clearance.covers(&origin))
        };
        let mut shown = String::new();
        let mut withheld = 0;
        for (index, request) in self.network.iter().enumerate() {
            if index >= earlier || is_covered(request) {
                shown += &format!("{request}\n");
            } else {
                withheld += 1;
            }
        }
        self.note_dropped_requests();
        self.note_withheld(withheld, "requests");
        shown
    }

    /// How many of the oldest that are kept may come from a site that `clearance` does not cover.
    fn withheld_messages(&self, clearance: &Clearance) -> usize {
        let start = self.sites.readable_from(clearance).messages;
        start.saturating_sub(self.messages - self.console.len())
    }

    fn note_withheld(&mut self, withheld: usize, what: &str) {
        if withheld > 0 {
            // Unlike a page's notes, this one is never dropped for want of room.
            self.notes.push(format!(
                "Earlier {what} are left out ({withheld}), since the tab then showed a site that \
                 this call is not cleared to read. Open that site again to read them."
            ));
        }
    }

    /// For a reader of the network log.
    pub fn note_dropped_requests(&mut self) {
        self.note_dropped(self.network.dropped(), "requests");
    }

    fn note_dropped(&mut self, dropped: usize, what: &str) {
        if dropped > 0 {
            let all = dropped + KEPT_ENTRIES;
            self.add_note(format!(
                "Only the latest {KEPT_ENTRIES} of {all} {what} are kept."
            ));
        }
    }

    /// Each with the top of its stack, if it has one.
    pub fn first_new_errors(&self, clearance: &Clearance) -> Vec<String> {
        let lines = self.console.iter().skip(self.withheld_messages(clearance));
        let errors: Vec<&String> = lines.filter(|line| line.starts_with("error: ")).collect();
        let first_new = errors.len().saturating_sub(self.new_errors);
        let shown = errors[first_new..].iter().take(SHOWN_ERRORS);
        shown.map(|error| summarize_error(error)).collect()
    }

    pub fn record_entry(&mut self, entry: &LogEntry) {
        if entry.level == "verbose" {
            return;
        }
        let message = match &entry.url {
            Some(url) if url.ends_with("/favicon.ico") => return,
            Some(url) => format!("{} {url}", entry.text),
            None => entry.text.clone(),
        };
        self.add_message(&entry.level, &message);
    }

    /// Gives the message's number.
    pub fn add_message(&mut self, level: &str, message: &str) -> usize {
        if level == "error" {
            self.new_errors += 1;
        }
        push_bounded(&mut self.console, console_line(level, message));
        self.messages += 1;
        self.messages - 1
    }

    /// Does nothing if the message is no longer kept.
    pub fn replace_message(&mut self, number: usize, level: &str, message: &str) {
        let first_kept = self.messages - self.console.len();
        let index = number.checked_sub(first_kept);
        if let Some(line) = index.and_then(|index| self.console.get_mut(index)) {
            *line = console_line(level, message);
        }
    }
}

fn console_line(level: &str, message: &str) -> String {
    let message = explain_network_error(message);
    let shown = text::visible(&text::clip(message.trim_end(), MESSAGE_LIMIT));
    format!("{level}: {shown}")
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

/// Drops the oldest item of a list that is full.
pub fn push_bounded<T>(list: &mut VecDeque<T>, item: T) {
    if list.len() == KEPT_ENTRIES {
        list.pop_front();
    }
    list.push_back(item);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_earlier_sites_messages_need_clearance() {
        let mut log = TabLog::default();
        for (page, message) in [
            ("https://bank.example/", "balance"),
            ("http://localhost:3000/", "first"),
            ("http://127.0.0.1:4000/", "second"),
        ] {
            log.leave_page();
            log.sites.show(page);
            log.add_message("error", message);
        }
        assert!(log.read_console(&Clearance::AnySite).contains("balance"));
        assert!(log.notes.is_empty());

        let local = Clearance::Only(Vec::new());
        assert_eq!(log.read_console(&local), "error: first\nerror: second\n");
        assert!(log.notes[0].contains("left out (1)"));
        assert!(!log.first_new_errors(&local).concat().contains("balance"));
    }
}
