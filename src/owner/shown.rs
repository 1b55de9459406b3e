//! Text as the owner is shown it: with no secret, and nothing that could pass for something else.

use crate::app::App;
use crate::text;

pub fn shown_text(app: &App, raw: &str) -> String {
    text::visible(&app.gate().audit.redactor.redact(raw))
}

/// On one line of about `limit` bytes at most.
pub fn shown_line(app: &App, raw: &str, limit: usize) -> String {
    let redacted = app.gate().audit.redactor.redact(raw);
    text::one_line(&text::clip(&redacted, limit))
}
