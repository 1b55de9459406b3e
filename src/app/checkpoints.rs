//! Joining checkpoints to the audit log.

use super::App;
use crate::files::Event;
use crate::gate::CallLabel;

impl App {
    /// Gives notices for the owner about the commands that the last server left running.
    pub(super) fn start_checkpoints(&self) -> Vec<String> {
        let workspace = &self.chats.workspace;
        let scope = self.gate.scope("owner", workspace, workspace);
        let record = self.gate.event_recorder();
        self.journal.start_checkpoints(&scope, move |event: Event| {
            let label = CallLabel {
                entrance: "server",
                chat: &event.chat,
                tool: "checkpoint",
                summary: event.summary,
            };
            record(label, &event.outcome);
        })
    }
}
