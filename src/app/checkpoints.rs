//! Joining checkpoints to the audit log.

use jiff::Timestamp;

use super::App;
use crate::files::Event;
use crate::gate::audit::{AuditEntry, Decision};

impl App {
    /// Gives notices for the owner about the commands that the last server left running.
    pub(super) fn start_checkpoints(&self) -> Vec<String> {
        let workspace = &self.chats.workspace;
        let scope = self.gate.scope("owner", workspace, workspace);
        let audit = self.gate.audit.clone();
        self.journal.start_checkpoints(&scope, move |event| {
            if let Err(error) = audit.append(&audit_entry(event)) {
                tracing::warn!("a command's change is missing from the audit log: {error}");
            }
        })
    }
}

/// Nothing is decided here: the command passed the gate when it began.
fn audit_entry(event: Event) -> AuditEntry {
    AuditEntry {
        time: Timestamp::now(),
        call: format!("{:016x}", getrandom::u64().unwrap_or_default()),
        chat: event.chat,
        entrance: "server".to_owned(),
        tool: "checkpoint".to_owned(),
        summary: event.summary,
        effects: Vec::new(),
        decision: Decision::Allow,
        rule: String::new(),
        policy: String::new(),
        outcome: Some(event.outcome),
        milliseconds: None,
        concerns: None,
    }
}
