//! A tab's latest requests: a line for each, and headers and bodies when they are asked for.
//!
//! Headers and short request bodies are kept here. Other bodies stay in Chrome until they are read.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chromiumoxide::cdp::browser_protocol::network::{
    GetRequestPostDataParams, GetResponseBodyParams, RequestId,
};
use serde::Deserialize;
use tokio::time::{Instant, timeout};
use url::Url;

use super::log::{explain_network_error, push_bounded};
use super::redact::{HIDDEN, is_secret_header, secrets_in, without_credentials};
use super::tab::origin_of;
use crate::chrome::{CdpSession, Headers, NetworkEvent, RequestSent, WireHeaders};
use crate::failure::Result;
use crate::text;

/// The resources whose arrival can change what a page says.
const CHANGES_PAGE: [&str; 5] = ["document", "script", "stylesheet", "xhr", "fetch"];
const MAX_HEADERS: usize = 100;
const HEADER_LIMIT: usize = 4096;
const URL_LIMIT: usize = 4096;
const URL_LIMIT_IN_LIST: usize = 300;
const BODY_TIMEOUT: Duration = Duration::from_secs(3);

/// Names in lower case, with their values.
type HeaderList = Vec<(String, String)>;

/// The requests of one tab, the oldest first.
#[derive(Default)]
pub struct RequestLog {
    requests: VecDeque<LoggedRequest>,
    /// How many there have ever been.
    count: usize,
    /// Kept apart, since they can arrive before their request does.
    wire_sent: VecDeque<(RequestId, HeaderList)>,
    wire_received: VecDeque<(RequestId, HeaderList)>,
}

/// A request of the page's. After a redirect, the next one has the same id.
#[derive(Clone)]
pub struct LoggedRequest {
    id: RequestId,
    session: CdpSession,
    method: String,
    url: String,
    /// In lower case.
    resource_type: Option<String>,
    /// The HTTP status, or why it failed.
    outcome: Option<String>,
    /// `None` once it has finished.
    pending_since: Option<Instant>,
    sent_headers: HeaderList,
    has_body: bool,
    short_body: Option<String>,
    received_headers: HeaderList,
    was_redirected: bool,
}

/// Chrome's reply with a request's or a response's body.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Body {
    #[serde(alias = "postData")]
    body: String,
    #[serde(default)]
    base64_encoded: bool,
}

impl RequestLog {
    pub fn iter(&self) -> impl Iterator<Item = &LoggedRequest> {
        self.requests.iter()
    }

    /// How many of the oldest are no longer kept.
    pub fn dropped(&self) -> usize {
        self.count - self.requests.len()
    }

    /// Whether something that could change the page was asked for after `moment`, and is pending.
    pub fn is_fetching_since(&self, moment: Instant) -> bool {
        self.requests.iter().any(|request| {
            let resource_type = request.resource_type.as_deref();
            request.pending_since.is_some_and(|since| since >= moment)
                && resource_type.is_some_and(|kind| CHANGES_PAGE.contains(&kind))
        })
    }

    /// Those whose line holds `wanted` in any letter case, with the fullest headers that are known.
    pub fn matching(&self, wanted: &str) -> Vec<LoggedRequest> {
        let wanted = wanted.to_lowercase();
        let mut found = Vec::new();
        for (index, request) in self.requests.iter().enumerate() {
            if !request.line(URL_LIMIT).to_lowercase().contains(&wanted) {
                continue;
            }
            let mut request = request.clone();
            if let Some(headers) = self.wire_headers(&self.wire_sent, index) {
                request.sent_headers = headers;
            }
            if let Some(headers) = self.wire_headers(&self.wire_received, index) {
                request.received_headers = headers;
            }
            found.push(request);
        }
        found
    }

    pub fn record(&mut self, session: CdpSession, event: NetworkEvent) {
        match event {
            NetworkEvent::RequestSent(sent) if sent.request.url.starts_with("http") => {
                self.add(session, sent);
            }
            NetworkEvent::ResponseReceived(received) => {
                if let Some(request) = self.find(&received.request_id) {
                    request.outcome = received.response.status().map(|code| code.to_string());
                    request.received_headers = header_list(received.response.headers);
                    // A frame's page is asked for by its parent, and received by the frame itself.
                    request.session = session;
                }
            }
            NetworkEvent::LoadingFinished(finished) => self.finish(&finished.request_id, None),
            NetworkEvent::LoadingFailed(failed) => {
                let outcome = format!("failed ({})", explain_network_error(&failed.error_text));
                self.finish(&failed.request_id, Some(outcome));
            }
            _ => {}
        }
    }

    pub fn record_sent_headers(&mut self, wire: WireHeaders) {
        let entry = (wire.request_id, header_list(wire.headers));
        push_bounded(&mut self.wire_sent, entry);
    }

    pub fn record_received_headers(&mut self, wire: WireHeaders) {
        let entry = (wire.request_id, header_list(wire.headers));
        push_bounded(&mut self.wire_received, entry);
    }

    fn add(&mut self, session: CdpSession, sent: RequestSent) {
        if let Some(redirect) = sent.redirect_response
            && let Some(earlier) = self.find(&sent.request_id)
        {
            earlier.outcome = redirect.status().map(|code| code.to_string());
            earlier.received_headers = header_list(redirect.headers);
            earlier.was_redirected = true;
        }
        self.finish(&sent.request_id, None);
        let request = LoggedRequest {
            id: sent.request_id,
            session,
            method: sent.request.method,
            url: text::clip(&sent.request.url, URL_LIMIT).into_owned(),
            resource_type: sent.resource_type.map(|kind| kind.to_lowercase()),
            outcome: None,
            pending_since: Some(Instant::now()),
            sent_headers: header_list(sent.request.headers),
            has_body: sent.request.has_post_data,
            short_body: sent.request.post_data,
            received_headers: Vec::new(),
            was_redirected: false,
        };
        push_bounded(&mut self.requests, request);
        self.count += 1;
    }

    fn find(&mut self, id: &RequestId) -> Option<&mut LoggedRequest> {
        self.requests.iter_mut().rfind(|request| request.id == *id)
    }

    /// A status that has arrived stays the request's outcome.
    fn finish(&mut self, id: &RequestId, outcome: Option<String>) {
        let Some(request) = self.find(id) else {
            return;
        };
        request.pending_since = None;
        if request.outcome.is_none() {
            request.outcome = outcome;
        }
    }

    /// Those of the request at `index`. Along redirects they are paired by their order, so none is
    /// used unless each request has its own.
    fn wire_headers(
        &self,
        wire: &VecDeque<(RequestId, HeaderList)>,
        index: usize,
    ) -> Option<HeaderList> {
        let id = &self.requests.get(index)?.id;
        let has_id = |request: &&LoggedRequest| request.id == *id;
        let lists: Vec<_> = wire.iter().filter(|(own, _)| own == id).collect();
        if lists.len() != self.requests.iter().filter(has_id).count() {
            return None;
        }
        let earlier = self.requests.iter().take(index).filter(has_id).count();
        lists.get(earlier).map(|(_, headers)| headers.clone())
    }
}

impl LoggedRequest {
    pub fn origin(&self) -> Option<Url> {
        origin_of(&self.url)
    }

    /// Its line, then what was sent after `>`, and what came back after `<`.
    pub async fn describe(&self, body_limit: usize) -> String {
        let (sent, received) = tokio::join!(self.sent_body(), self.received_body());
        let mut shown = self.line(URL_LIMIT) + "\n";
        let sides = [
            ('>', &self.sent_headers, sent),
            ('<', &self.received_headers, received),
        ];
        for (mark, headers, body) in sides {
            // Those that start with a colon only repeat the line.
            for (name, value) in headers.iter().filter(|(name, _)| !name.starts_with(':')) {
                let value = if is_secret_header(name) {
                    HIDDEN.to_owned()
                } else {
                    without_credentials(value)
                };
                shown += &format!("{mark} {}\n", text::one_line(&format!("{name}: {value}")));
            }
            if let Some(body) = body {
                shown += &format!("{mark} body:\n{}\n", self.shown_body(&body, body_limit));
            }
        }
        shown
    }

    fn line(&self, url_limit: usize) -> String {
        let outcome = self.outcome.as_deref().unwrap_or("pending");
        let url = without_credentials(&self.url);
        let mut line = format!("{outcome} {} {}", self.method, text::clip(&url, url_limit));
        if let Some(resource_type) = &self.resource_type {
            line += &format!(" {resource_type}");
        }
        line
    }

    async fn sent_body(&self) -> Option<String> {
        if self.short_body.is_some() || !self.has_body {
            return self.short_body.clone();
        }
        let command = GetRequestPostDataParams::new(self.id.clone());
        Some(read_body(self.session.send_as(command)).await)
    }

    async fn received_body(&self) -> Option<String> {
        if self.was_redirected || self.received_headers.is_empty() {
            return None;
        }
        let command = GetResponseBodyParams::new(self.id.clone());
        Some(read_body(self.session.send_as(command)).await)
    }

    fn shown_body(&self, body: &str, limit: usize) -> String {
        let mut body = without_credentials(body);
        for (name, value) in self.sent_headers.iter().chain(&self.received_headers) {
            for secret in secrets_in(name, value) {
                body = body.replace(secret, HIDDEN);
            }
        }
        let (kept, rest) = body.split_at(body.floor_char_boundary(limit));
        let mut shown = text::visible(kept.replace("\r\n", "\n").trim_end());
        if !rest.is_empty() {
            shown += &format!(
                "\n[… {} more bytes of this body are left out …]",
                rest.len()
            );
        }
        shown
    }
}

impl fmt::Display for LoggedRequest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.line(URL_LIMIT_IN_LIST))
    }
}

/// The body as text, or else in brackets why there is none.
async fn read_body(reply: impl Future<Output = Result<Body>>) -> String {
    let body = match timeout(BODY_TIMEOUT, reply).await {
        Ok(Ok(body)) => body,
        Ok(Err(_)) => {
            return "[Chrome does not have it: it is unfinished, too big or from an earlier page]"
                .to_owned();
        }
        Err(_) => return "[the page is busy or held by a dialog, and did not give it]".to_owned(),
    };
    if body.body.is_empty() {
        return "[empty, or read by the page in a way that leaves Chrome no copy]".to_owned();
    }
    if !body.base64_encoded {
        return body.body;
    }
    let bytes = STANDARD.decode(&body.body).unwrap_or_default();
    let size = bytes.len();
    String::from_utf8(bytes).unwrap_or_else(|_| format!("[{size} bytes that are not text]"))
}

fn header_list(headers: Headers) -> HeaderList {
    let count = headers.len();
    let mut list = HeaderList::new();
    for (name, value) in headers.into_iter().take(MAX_HEADERS) {
        let value = text::clip(value.as_str().unwrap_or_default(), HEADER_LIMIT);
        list.push((name.to_lowercase(), value.into_owned()));
    }
    if count > MAX_HEADERS {
        list.push(("…".to_owned(), format!("{} more", count - MAX_HEADERS)));
    }
    list
}
