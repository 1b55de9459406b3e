//! Keeping the sandboxes' guards in place between commands, and passing on what they report.

use super::App;
use crate::chat::Chat;
use crate::console;
use crate::gate::CallLabel;

/// A job can make guarded paths for hours with no call. The audit log has them all.
const KEPT_NOTICES: usize = 10;

impl App {
    /// Tells the owner what `chat`'s sandbox has to report, and keeps that for the chat.
    pub fn report_guards(&self, chat: &Chat) {
        for report in chat.chat_shells.take_guard_reports() {
            console::say(format!("Chat {}: {report}", chat.id));
            self.gate.record_event(CallLabel {
                entrance: chat.entrance.name(),
                chat: &chat.id,
                tool: "sandbox",
                summary: report.clone(),
            });
            let mut notices = chat.notices.lock();
            if notices.len() < KEPT_NOTICES {
                notices.push(report);
            }
        }
    }

    /// For commands that run on with no call to follow them.
    pub(super) fn tend_guards(&self) {
        self.shells.refresh_guards();
        for chat in self.chats.all() {
            self.report_guards(&chat);
        }
    }
}
