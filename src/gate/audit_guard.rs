//! One call's entry in the audit log, from its arrival to its outcome.

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;

use super::audit::{Audit, AuditEntry, Decision};
use super::{Effect, Permit};
use crate::failure::{Code, Failure, Result, failure};

const LISTED_EFFECTS: usize = 20;

/// Who calls what, as the audit log names them.
pub struct CallLabel<'a> {
    pub entrance: &'a str,
    pub chat: &'a str,
    pub tool: &'a str,
    /// What the call is about, until its tool has said so itself.
    pub summary: String,
}

/// The audit entry of one call. However the call ends, dropping this writes its outcome.
pub struct AuditGuard {
    audit: Arc<Audit>,
    entry: AuditEntry,
    began: Instant,
    has_permit: bool,
}

impl AuditGuard {
    /// `policy` names the one in force, if it has any say.
    pub(super) fn new(audit: Arc<Audit>, policy: String, label: CallLabel<'_>) -> Self {
        let entry = AuditEntry {
            time: Timestamp::now(),
            call: format!("{:016x}", getrandom::u64().unwrap_or_default()),
            chat: label.chat.to_owned(),
            entrance: label.entrance.to_owned(),
            tool: label.tool.to_owned(),
            summary: label.summary,
            effects: Vec::new(),
            decision: Decision::Invalid,
            rule: String::new(),
            policy,
            outcome: None,
            milliseconds: None,
            concerns: None,
        };
        Self {
            audit,
            entry,
            began: Instant::now(),
            has_permit: false,
        }
    }

    pub fn call_id(&self) -> &str {
        &self.entry.call
    }

    /// Names the chat that an act of the owner's is aimed at.
    pub fn concern(&mut self, chat: &str) {
        self.entry.concerns = Some(chat.to_owned());
    }

    /// Whether the call passed the gate, and so may have acted.
    pub fn has_permit(&self) -> bool {
        self.has_permit
    }

    pub(super) fn describe(&mut self, summary: &str, effects: &[Effect]) {
        summary.clone_into(&mut self.entry.summary);
        self.entry.effects = effects
            .iter()
            .take(LISTED_EFFECTS)
            .map(Effect::to_string)
            .collect();
        if effects.len() > LISTED_EFFECTS {
            self.entry
                .effects
                .push(format!("and {} more", effects.len() - LISTED_EFFECTS));
        }
    }

    pub(super) fn decide(&mut self, decision: Decision, rule: &str) {
        self.entry.decision = decision;
        rule.clone_into(&mut self.entry.rule);
    }

    /// The permit is given only once the line that allows the call is on disk.
    pub(super) fn permit(
        &mut self,
        decision: Decision,
        rule: &str,
        effects: &[Effect],
    ) -> Result<Permit> {
        self.decide(decision, rule);
        if let Err(error) = self.audit.append(&self.entry) {
            let refusal = failure!(
                Unavailable,
                "nothing was done, because the audit log {} cannot be written: {error}. The owner \
                 must free disk space or repair that file.",
                self.audit.file.display()
            );
            return Err(refusal.by_rule("audit"));
        }
        self.has_permit = true;
        Ok(Permit::issue(effects))
    }

    /// For something that has happened, and that there was no deciding about.
    pub(super) fn noted(mut self, outcome: &str) {
        self.entry.decision = Decision::Allow;
        self.succeeded(outcome);
    }

    pub fn replayed(mut self) {
        self.entry.decision = Decision::Replayed;
        self.succeeded("given the earlier result");
    }

    pub fn succeeded(mut self, outcome: &str) {
        self.entry.outcome = Some(outcome.to_owned());
    }

    /// Only the failure's first line is kept; the rest may quote a file.
    pub fn failed(mut self, failure: &Failure) {
        if let Some(rule) = &failure.rule
            && failure.code != Code::ApprovalPending
        {
            self.decide(Decision::Deny, rule);
        }
        self.entry.outcome = failure.to_string().lines().next().map(str::to_owned);
    }

    /// Records how something that the owner did went, and hands its result on.
    pub fn close<T>(self, result: Result<T>) -> Result<T> {
        match &result {
            Ok(_) => self.succeeded("ok"),
            Err(failure) => self.failed(failure),
        }
        result
    }
}

impl Drop for AuditGuard {
    fn drop(&mut self) {
        self.entry
            .outcome
            .get_or_insert_with(|| "the caller hung up".to_owned());
        self.entry.milliseconds = self.began.elapsed().as_millis().try_into().ok();
        let AuditEntry {
            decision,
            rule,
            outcome,
            milliseconds,
            ..
        } = &self.entry;
        // What follows a failure's code may quote the call's arguments.
        let outcome = outcome
            .as_deref()
            .and_then(|outcome| outcome.split(':').next());
        tracing::debug!(?decision, rule, outcome, milliseconds, "ended");
        // The call is over, so there is nothing left to refuse; the next one meets the same fault
        // before it acts.
        if let Err(error) = self.audit.append(&self.entry) {
            tracing::warn!("a call's outcome is missing from the audit log: {error}");
        }
    }
}
