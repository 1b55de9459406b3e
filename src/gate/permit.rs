//! A call's record on its way through the gate, and the proof that it passed.

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;

use super::audit::{Audit, Decision, Entry};
use super::{Effect, Gate};
use crate::failure::{Code, Failure, Result, failure};

const LISTED_EFFECTS: usize = 20;

/// Proof that a call was allowed and is in the audit log.
#[derive(Clone, Debug)]
pub struct Permit(());

/// The audit entry of one call. However the call ends, dropping this writes its outcome.
pub struct Docket {
    audit: Arc<Audit>,
    entry: Entry,
    began: Instant,
}

impl Gate {
    pub fn docket(&self, entrance: &str, chat: &str, tool: &str, summary: String) -> Docket {
        let policy = self.policy();
        let entry = Entry {
            time: Timestamp::now(),
            call: format!("{:016x}", getrandom::u64().unwrap_or_default()),
            chat: chat.to_owned(),
            entrance: entrance.to_owned(),
            tool: tool.to_owned(),
            summary,
            effects: Vec::new(),
            decision: Decision::Invalid,
            rule: String::new(),
            policy: format!("{} {}", policy.name, policy.digest),
            outcome: None,
            milliseconds: None,
        };
        Docket { audit: self.audit.clone(), entry, began: Instant::now() }
    }

    /// Records something that the owner does in person, which no policy limits.
    pub fn owner_acts(&self, action: &str, summary: String) -> Result<(Docket, Permit)> {
        let mut docket = self.docket("owner", "owner", action, summary);
        let permit = docket.permit(Decision::Allow, "owner")?;
        Ok((docket, permit))
    }
}

impl Docket {
    pub fn call_id(&self) -> &str {
        &self.entry.call
    }

    pub(super) fn describe(&mut self, summary: &str, effects: &[Effect]) {
        summary.clone_into(&mut self.entry.summary);
        self.entry.effects = effects.iter().take(LISTED_EFFECTS).map(Effect::to_string).collect();
        if effects.len() > LISTED_EFFECTS {
            self.entry.effects.push(format!("and {} more", effects.len() - LISTED_EFFECTS));
        }
    }

    pub(super) fn await_approval(&mut self, rule: &str) {
        (self.entry.decision, self.entry.rule) = (Decision::Pending, rule.to_owned());
    }

    pub(super) fn permit(&mut self, decision: Decision, rule: &str) -> Result<Permit> {
        (self.entry.decision, self.entry.rule) = (decision, rule.to_owned());
        self.audit.append(&self.entry).map(|()| Permit(())).map_err(|error| {
            failure!(
                Unavailable,
                "nothing was done, because the audit log {} cannot be written: {error}. The owner must free disk space \
                 or repair that file.",
                self.audit.file.display()
            )
            .by_rule("audit")
        })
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
        if let Some(rule) = failure.rule.as_ref().filter(|_| failure.code != Code::ApprovalPending) {
            (self.entry.decision, self.entry.rule) = (Decision::Deny, rule.clone());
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

impl Drop for Docket {
    fn drop(&mut self) {
        self.entry.outcome.get_or_insert_with(|| "the caller hung up".to_owned());
        self.entry.milliseconds = self.began.elapsed().as_millis().try_into().ok();
        let Entry { decision, rule, outcome, milliseconds, .. } = &self.entry;
        tracing::debug!(?decision, rule, outcome, milliseconds, "ended");
        // The call is over, so there is nothing left to refuse; the next one meets the same fault before it acts.
        let _ = self.audit.append(&self.entry);
    }
}

#[cfg(all(test, unix))]
impl Permit {
    pub fn for_tests() -> Self {
        Self(())
    }
}
