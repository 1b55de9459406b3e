//! What a session knows about its latest command: how it is to end, and whether it may patch.

use std::path::Path;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::output::JobOutput;
use super::patch::{PatchAccess, Patcher};
use super::record::End;
use crate::files::ChangeId;
use crate::process::Pid;

/// The statuses from here up are those of commands that a signal ended.
const SIGNALLED: i32 = 128;
const INTERRUPTED: i32 = 130;

/// The command that a shell is running, or else the last one that it ran.
pub struct LatestCommand {
    pub output: Arc<JobOutput>,
    /// What was running before the command, and so is not part of it.
    pub earlier_processes: Vec<Pid>,
    /// The last change that `apply_patch` made.
    pub change: Option<ChangeId>,
    /// What to tell the caller at the end.
    pub remark: Option<String>,
    /// Dropped at the end, since a patcher keeps its chat from expiring.
    patch_access: Option<PatchAccess>,
    is_stopped: bool,
}

impl LatestCommand {
    /// Its patches are cancelled when it is stopped, when it ends, and with `shell_closing`.
    pub fn new(
        output: Arc<JobOutput>,
        earlier_processes: Vec<Pid>,
        patcher: Patcher,
        shell_closing: &CancellationToken,
    ) -> Self {
        Self {
            output,
            earlier_processes,
            change: None,
            remark: None,
            patch_access: Some(PatchAccess {
                patcher,
                cancelled: shell_closing.child_token(),
            }),
            is_stopped: false,
        }
    }

    pub fn is_running(&self) -> bool {
        !self.output.has_ended()
    }

    pub fn is_stopped(&self) -> bool {
        self.is_stopped
    }

    pub fn patch_access(&self) -> Option<PatchAccess> {
        self.patch_access.clone()
    }

    /// To be called before any signal is sent.
    pub fn mark_stopped(&mut self) {
        self.is_stopped = true;
        self.cancel_patches();
    }

    /// Records the end, with the shell in `folder`. Only the first call counts.
    pub fn finish(&mut self, status: i32, remark: Option<String>, folder: &Path) {
        if !self.is_running() {
            return;
        }
        self.cancel_patches();
        // zsh gives an interrupted loop of builtins the status of whatever ran last.
        let status = if self.is_stopped && status < SIGNALLED {
            INTERRUPTED
        } else {
            status
        };
        let end = End {
            status,
            remark: remark.or(self.remark.take()),
            change: self.change,
        };
        self.output.finish(end, folder);
    }

    fn cancel_patches(&mut self) {
        if let Some(access) = self.patch_access.take() {
            access.cancelled.cancel();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::super::patch::{AppliedPatch, PatchRequest};
    use super::super::record::{JobId, JobRecord};
    use super::*;
    use crate::failure::Result;

    /// Whether `event` cancels a patch that a running command has asked for. It is given the
    /// command, and the token that says that the shell is closing.
    fn cancels_a_patch(event: impl FnOnce(&mut LatestCommand, &CancellationToken)) -> bool {
        let folder = tempfile::tempdir().unwrap();
        let output = JobOutput::create(folder.path().to_owned(), JobRecord::for_tests(JobId(1)));
        let patcher: Patcher =
            Arc::new(|_: PatchRequest| std::future::pending::<Result<AppliedPatch>>().boxed());
        let closing = CancellationToken::new();
        let mut command = LatestCommand::new(Arc::new(output), Vec::new(), patcher, &closing);
        let access = command.patch_access().unwrap();
        assert!(!access.cancelled.is_cancelled());
        event(&mut command, &closing);
        access.cancelled.is_cancelled()
    }

    #[test]
    fn stopping_a_command_cancels_its_patch() {
        assert!(cancels_a_patch(|command, _| command.mark_stopped()));
    }

    #[test]
    fn the_end_of_a_command_cancels_its_patch() {
        assert!(cancels_a_patch(|command, _| command.finish(
            0,
            None,
            Path::new("/")
        )));
    }

    #[test]
    fn closing_the_shell_cancels_its_patch() {
        assert!(cancels_a_patch(|_, closing| closing.cancel()));
    }
}
