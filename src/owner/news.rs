//! The dashboard's long poll: all that the page shows, once some of it has changed.
//!
//! The answer has the timeline or the log that is open too, so that each piece of news costs one
//! request. A tunnel may count those. `dashboard/types.js` names these fields.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::Ordering;
use std::time::Duration;

use serde::Serialize;
use tokio::time::{Instant, sleep};

use super::chats::ChatSummary;
use super::control::Control;
use super::handlers::Handler;
use super::jobs::{JobSummary, LogPiece};
use super::requests::GetNews;
use super::responses::{GrantSummary, ServerStatus};
use super::timeline::Timeline;
use crate::app::App;
use crate::failure::Result;
use crate::gate::{ApprovalRequest, Permission};
use crate::shell::{InputMode, JobId, awaited_input};
use crate::text;

/// An idle page then makes under one request a minute.
const LONG_POLL: Duration = Duration::from_secs(80);
const LOOK_INTERVAL: Duration = Duration::from_millis(200);
/// Finding out whether commands wait for input asks the system, so it is done less often.
const PROMPT_INTERVAL: Duration = Duration::from_secs(1);

/// All that the dashboard shows, with secrets left out.
#[derive(Serialize)]
pub struct News {
    /// For the next request's `known`.
    stamp: String,
    status: ServerStatus,
    /// The policy's main settings, which the page lists whatever their names are.
    policy: serde_json::Value,
    requests: Vec<RequestCard>,
    grants: Vec<GrantSummary>,
    chats: Vec<ChatSummary>,
    /// How many older chats are not listed.
    more_chats: usize,
    running: Vec<JobSummary>,
    prompts: Vec<Prompt>,
    timeline: Option<Timeline>,
    log: Option<LogPiece>,
    /// Why a part is missing. The others are still sent, so that the owner can always answer.
    faults: Vec<String>,
}

/// A request, with all that each lasting answer to it would allow.
#[derive(Serialize)]
struct RequestCard {
    #[serde(flatten)]
    request: ApprovalRequest,
    once_allows: Vec<String>,
    chat_allows: Vec<String>,
    always_allows: Vec<String>,
}

/// A command that waits for input.
#[derive(Serialize, Hash)]
pub(super) struct Prompt {
    pub id: JobId,
    is_secret: bool,
}

impl Handler for GetNews {
    async fn run(self, control: &Control) -> Result<News> {
        let _watcher = control.watchers.add();
        let app = &control.app;
        let deadline = Instant::now() + LONG_POLL;
        let mut prompts = find_prompts(app).await;
        let mut prompts_found = Instant::now();
        loop {
            // Taken before the rest is read, so that what happens meanwhile is news next time.
            let stamp = self.stamp(control, &prompts);
            let is_over = Instant::now() >= deadline || app.stopping().is_cancelled();
            if is_over || self.known.as_ref() != Some(&stamp) {
                return Ok(self.gather(control, stamp, prompts));
            }
            sleep(LOOK_INTERVAL).await;
            if prompts_found.elapsed() >= PROMPT_INTERVAL {
                prompts = find_prompts(app).await;
                prompts_found = Instant::now();
            }
        }
    }
}

impl GetNews {
    /// Differs whenever the page would. Nearly all that happens adds a line to the audit log.
    fn stamp(&self, control: &Control, prompts: &[Prompt]) -> String {
        let app = &control.app;
        let gate = app.gate();
        let mut hasher = DefaultHasher::new();
        std::process::id().hash(&mut hasher);
        gate.audit.appended().hash(&mut hasher);
        gate.paused.load(Ordering::SeqCst).hash(&mut hasher);
        gate.policy().digest.hash(&mut hasher);
        gate.grants.all().len().hash(&mut hasher);
        let tunnel = serde_json::to_string(&*control.info.tunnel.borrow());
        tunnel.ok().hash(&mut hasher);
        for request in gate.approvals.pending() {
            request.id.hash(&mut hasher);
        }
        for record in app.shells().running() {
            record.id.hash(&mut hasher);
        }
        prompts.hash(&mut hasher);
        if let Some(log) = &self.log {
            // A command that is only on disk prints no more.
            let jobs = app.shells().recent_jobs();
            let job = jobs.iter().find(|job| job.id == log.id);
            job.map(|job| job.output_tail()).hash(&mut hasher);
        }
        format!("{:016x}", hasher.finish())
    }

    fn gather(&self, control: &Control, stamp: String, prompts: Vec<Prompt>) -> News {
        let app = &control.app;
        let mut faults = Vec::new();
        let requests = app.gate().approvals.pending();
        let running = app.shells().running();

        let mut chats = noting_fault(&mut faults, control.chats.list(app)).unwrap_or_default();
        let chat_count = chats.len();
        let mut rank = 0;
        chats.retain(|chat| {
            rank += 1;
            rank <= self.chats
                || requests.iter().any(|request| request.chat == chat.id)
                || running.iter().any(|record| record.chat == chat.id)
        });
        let timeline = self.timeline.as_ref().map(|wanted| wanted.read(app));
        let log = self.log.as_ref().map(|wanted| wanted.read(app));
        News {
            stamp,
            status: control.status(),
            policy: app.gate().policy().outline(),
            requests: requests.into_iter().map(RequestCard::new).collect(),
            grants: control.grants(&mut faults),
            more_chats: chat_count - chats.len(),
            chats,
            running: running
                .into_iter()
                .map(|record| JobSummary::new(app, record))
                .collect(),
            prompts,
            timeline: timeline.and_then(|read| noting_fault(&mut faults, read)),
            log: log.and_then(|read| noting_fault(&mut faults, read)),
            faults,
        }
    }
}

impl RequestCard {
    /// The reach of each answer is that which `Gate::answer` gives it.
    fn new(request: ApprovalRequest) -> Self {
        let project = request.project.display();
        let mut once_allows = Vec::new();
        let mut chat_allows = Vec::new();
        let mut always_allows = Vec::new();
        for permission in &request.standing {
            let for_chat = text::one_line(&format!("{permission}, for this chat"));
            let always = if matches!(permission, Permission::Folder(_)) {
                once_allows.push(for_chat.clone());
                format!("{permission}, for every chat")
            } else if matches!(permission, Permission::OnMachine(_)) {
                format!("{permission}, for this chat only, since that machine takes no more")
            } else {
                format!("{permission}, for every chat that works in or below {project}")
            };
            chat_allows.push(for_chat);
            always_allows.push(text::one_line(&always));
        }
        Self {
            request,
            once_allows,
            chat_allows,
            always_allows,
        }
    }
}

pub(super) async fn find_prompts(app: &App) -> Vec<Prompt> {
    let mut prompts = Vec::new();
    for job in app.shells().recent_jobs() {
        if let Some(mode) = awaited_input(&job).await {
            prompts.push(Prompt {
                id: job.id,
                is_secret: matches!(mode, InputMode::Secret | InputMode::Unknown),
            });
        }
    }
    prompts
}

fn noting_fault<T>(faults: &mut Vec<String>, result: Result<T>) -> Option<T> {
    result.map_err(|failure| faults.push(failure.message)).ok()
}
