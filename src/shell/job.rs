//! A command as the rest of Longarm sees it.

use std::path::Path;
use std::sync::{Arc, Weak};

use super::excerpt::OutputView;
use super::output::JobOutput;
use super::record::{JobId, JobRecord};
use super::session::ShellSession;

/// One command, running or ended: its output, and its shell for as long as that lives.
pub struct Job {
    pub id: JobId,
    pub(super) output: Arc<JobOutput>,
    session: Weak<ShellSession>,
}

/// The end of a command's output, which may still be redrawn.
#[derive(Hash)]
pub struct OutputTail {
    /// How many bytes before it are final.
    pub settled: u64,
    pub draft: String,
    /// The screen of a full-screen program.
    pub screen: Option<String>,
}

impl Job {
    pub(super) fn new(output: JobOutput, session: Weak<ShellSession>) -> Self {
        Self {
            id: output.id,
            output: Arc::new(output),
            session,
        }
    }

    /// Reads a job that is no longer in memory from its folder.
    pub(super) fn load(folder: &Path) -> Option<Self> {
        Some(Self::new(JobOutput::load(folder)?, Weak::new()))
    }

    pub fn record(&self) -> JobRecord {
        self.output.record()
    }

    pub fn has_ended(&self) -> bool {
        self.output.has_ended()
    }

    pub async fn ended(&self) {
        self.output.ended().await;
    }

    pub fn output_length(&self) -> u64 {
        OutputView::of(&self.output).len()
    }

    /// Up to `limit` bytes of output from `offset` or the next kept one, and where they start.
    pub fn read_output(&self, offset: u64, limit: usize) -> (u64, Vec<u8>) {
        let chunk = OutputView::of(&self.output).read(offset, limit);
        (chunk.start, chunk.bytes)
    }

    /// The screen of a full-screen program, or else the end of the output. It counts as shown to no
    /// chat.
    pub fn latest_output(&self, budget: usize) -> String {
        let view = OutputView::of(&self.output);
        if let Some(screen) = &view.screen {
            return screen.clone();
        }
        let offset = view.len().saturating_sub(budget as u64);
        view.page(offset, budget).text
    }

    pub fn output_tail(&self) -> OutputTail {
        let view = OutputView::of(&self.output);
        let draft = view.read(view.settled, usize::MAX).bytes;
        OutputTail {
            settled: view.settled,
            draft: String::from_utf8_lossy(&draft).into_owned(),
            screen: view.screen,
        }
    }

    pub(super) fn session(&self) -> Option<Arc<ShellSession>> {
        self.session.upgrade()
    }
}
