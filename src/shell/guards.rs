//! A chat's sandbox: bringing it up to date before a command, and looking at what commands did.

use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use super::record::JobId;
use crate::failure::Result;
use crate::gate::Scope;
use crate::sandbox::{self, ChatSandbox, GuardReview, Sandbox};

const LOCK_TIME: Duration = Duration::from_secs(1);

/// The sandbox in which a chat's next shell starts, and what the chat is yet to be told about it.
#[derive(Default)]
pub struct ChatGuards {
    /// Its shells keep it alive.
    sandbox: Mutex<Weak<ChatSandbox>>,
    review: Mutex<Review>,
}

#[derive(Default)]
struct Review {
    /// From a command's start until nothing of the chat's runs, with its latest command.
    open: Option<(GuardReview, JobId)>,
    has_told_of_limit: bool,
    reports: Vec<String>,
}

impl ChatGuards {
    /// A sandbox that opens and guards what `scope` does now: the present one if it can be made to,
    /// or else a new one, whose folder goes in `parent`.
    pub fn sandbox_for(
        &self,
        kind: &'static Sandbox,
        scope: &Scope,
        parent: &Path,
        temp: &Path,
    ) -> Result<Arc<ChatSandbox>> {
        let mut current = self.sandbox.lock();
        if let Some(sandbox) = current.upgrade()
            && sandbox.update(scope)
        {
            return Ok(sandbox);
        }
        let opened = ChatSandbox::open(kind, scope, parent, temp);
        let sandbox = Arc::new(opened.map_err(sandbox::cannot_set_up)?);
        *current = Arc::downgrade(&sandbox);
        Ok(sandbox)
    }

    /// To be called just before a sandboxed command starts.
    pub fn begin_command(&self, scope: &Scope, job: JobId) {
        let mut review = self.review.lock();
        review.look();
        let guards = match review.open.take() {
            Some((guards, _)) if guards.is_for(scope) => guards,
            _ => GuardReview::begin(scope),
        };
        if !review.has_told_of_limit
            && let Some(folders) = guards.unsearched()
        {
            review.has_told_of_limit = true;
            review.reports.push(format!(
                "The sandbox guards no denied or protected path in {folders}: there is too much \
                 to search, or they cannot be listed. The file tools still check every path. A \
                 smaller workspace would be guarded whole."
            ));
        }
        review.open = Some((guards, job));
    }

    /// What the chat and the owner should be told. Each report is given once.
    pub fn take_reports(&self, is_at_work: impl FnOnce() -> bool) -> Vec<String> {
        // Whoever holds the lock may be waiting for a dead disk, and the reports can wait too.
        let Some(mut review) = self.review.try_lock_for(LOCK_TIME) else {
            return Vec::new();
        };
        // Asked first, so that the last look comes after the last command.
        let is_over = review.open.is_some() && !is_at_work();
        review.look();
        if is_over {
            review.open = None;
        }
        std::mem::take(&mut review.reports)
    }
}

impl Review {
    fn look(&mut self) {
        if let Some((guards, job)) = &mut self.open
            && let Some(paths) = guards.take_new()
        {
            self.reports.push(format!(
                "While command {job} ran, these appeared, which the policy guards since they hold \
                 credentials or settings that act outside the sandbox: {paths}. The owner is told \
                 too."
            ));
        }
    }
}
