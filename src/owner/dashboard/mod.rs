//! The dashboard: its files, its credentials, and the one document that it draws itself from.
//!
//! The page asks for a whole new overview each time, so a stalled tab has nothing queued for it.

use std::io;
use std::time::{Duration, Instant};

use axum::Router;
use axum::http::{HeaderValue, header};
use axum::routing::get;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tower_http::set_header::SetResponseHeaderLayer;

use super::Control;
use crate::auth::{new_secret, same_secret};
use crate::files::ChangeId;
use crate::shell::JobId;
use crate::text;

const CODE_LIFETIME: Duration = Duration::from_secs(5 * 60);
const KEPT_PASSES: usize = 16;
const SHOWN_ROWS: usize = 60;
const SHOWN_OUTPUT: usize = 32_000;
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

/// A link's code works once, and is exchanged for a session that the tab keeps.
///
/// It is not a cookie, which the browser would also send to a dev server on another local port.
#[derive(Default)]
pub struct Passes {
    codes: Mutex<Vec<(String, Instant)>>,
    sessions: Mutex<Vec<(String, Instant)>>,
}

impl Passes {
    pub fn new_code(&self) -> io::Result<String> {
        issue(&self.codes)
    }

    pub fn redeem(&self, offered: &str) -> Option<String> {
        let mut codes = self.codes.lock();
        let index = codes.iter().position(|(code, made)| {
            same_secret(offered, code) && made.elapsed() < CODE_LIFETIME
        })?;
        codes.remove(index);
        issue(&self.sessions).ok()
    }

    pub fn admits(&self, offered: &str) -> bool {
        let mut sessions = self.sessions.lock();
        sessions
            .iter_mut()
            .find(|(session, _)| same_secret(offered, session))
            .map(|(_, used)| *used = Instant::now())
            .is_some()
    }

    /// Whether a tab is open and in view. A hidden one stops asking.
    pub fn is_in_use(&self) -> bool {
        self.sessions
            .lock()
            .iter()
            .any(|(_, used)| used.elapsed() < Duration::from_secs(3))
    }
}

fn issue(passes: &Mutex<Vec<(String, Instant)>>) -> io::Result<String> {
    let (secret, mut passes) = (new_secret()?, passes.lock());
    passes.push((secret.clone(), Instant::now()));
    passes.sort_by_key(|(_, used)| std::cmp::Reverse(*used));
    passes.truncate(KEPT_PASSES);
    Ok(secret)
}

/// These hold no data, and need no credential.
pub fn assets() -> Router {
    let file = |kind: &'static str, text: &'static str| get(([(header::CONTENT_TYPE, kind)], text));
    let always = |name, value: &'static str| {
        SetResponseHeaderLayer::overriding(name, HeaderValue::from_static(value))
    };
    Router::new()
        .route(
            "/dashboard",
            file("text/html; charset=utf-8", include_str!("index.html")),
        )
        .route(
            "/dashboard/style.css",
            file("text/css; charset=utf-8", include_str!("style.css")),
        )
        .route(
            "/dashboard/app.js",
            file("text/javascript; charset=utf-8", include_str!("app.js")),
        )
        .layer(always(header::CONTENT_SECURITY_POLICY, CONTENT_POLICY))
        .layer(always(header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .layer(always(header::REFERRER_POLICY, "no-referrer"))
        .layer(always(header::CACHE_CONTROL, "no-store"))
}

/// `job` and `change` are the ones whose output and diff are open. With no `job`, the latest is shown.
pub fn overview(control: &Control, job: Option<JobId>, change: Option<ChangeId>) -> Value {
    let app = &control.app;
    let policy = app.gate().policy();
    let shown = |raw: &str| text::visible(&app.gate().audit.redactor.redact(raw));
    let line = |raw: &str| text::one_line(&text::clip(&app.gate().audit.redactor.redact(raw), 400));
    let chats = app.chats().all().into_iter().take(SHOWN_ROWS).map(|chat| {
        json!({ "id": chat.id, "entrance": chat.entrance.name(), "folder": line(&chat.folder().to_string_lossy()) })
    });
    let calls = app.gate().audit.recent().into_iter().rev().take(SHOWN_ROWS).map(|call| {
        json!({
            "id": call.call, "time": call.time, "chat": call.chat, "tool": line(&call.tool), "summary": line(&call.summary),
            "decision": call.decision, "outcome": call.outcome.as_deref().map(line),
        })
    });
    let mut jobs = app.shells().recent_jobs();
    jobs.sort_by_key(|job| (job.has_ended(), std::cmp::Reverse(job.id)));
    let open_job = job
        .and_then(|id| app.shells().job(id).ok())
        .or_else(|| jobs.first().cloned());
    let jobs = jobs.iter().take(SHOWN_ROWS).map(|job| job.record()).map(|record| {
        json!({ "id": record.id, "command": line(&record.command), "shell": line(&record.shell), "exit": record.end.map(|end| end.status) })
    });
    let headers = app.journal().recent(SHOWN_ROWS / 2);
    let changes = headers.iter().map(|header| {
        json!({
            "id": header.id, "time": header.time, "tool": header.tool, "summary": line(&header.summary), "reversible": header.reversible,
            "undone": headers.iter().any(|later| later.undoes == Some(header.id)),
            "diff": (change == Some(header.id)).then(|| shown(&header.diff)),
        })
    });
    json!({
        "status": control.status(),
        "policy": policy.outline(),
        "approvals": app.gate().approvals.pending(),
        "grants": control.grants().unwrap_or(json!([])),
        "chats": chats.collect::<Value>(),
        "calls": calls.collect::<Value>(),
        "jobs": jobs.collect::<Value>(),
        "output": open_job.map(|job| json!({ "id": job.id, "text": shown(&job.latest_output(SHOWN_OUTPUT)) })),
        "changes": changes.collect::<Value>(),
    })
}
