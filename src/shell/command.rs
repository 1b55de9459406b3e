//! What a session knows about its latest command: how it is to end, and whether it may patch.

use std::path::Path;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::output::JobOutput;
use super::patch::{PatchAccess, Patcher};
use super::record::End;
use crate::files::{ChangeId, Watch};
use crate::git;
use crate::process::Pid;

/// The statuses from here up are those of commands that a signal ended.
const SIGNALLED: i32 = 128;
const INTERRUPTED: i32 = 130;

/// What serves the requests that a command hands to the server, and follows what it changes.
#[derive(Clone)]
pub struct Handlers {
    pub patcher: Patcher,
    pub git: git::Handler,
    pub watch: Watch,
}

/// The command that a shell is running, or else the last one that it ran.
pub struct LatestCommand {
    pub output: Arc<JobOutput>,
    /// What was running before the command, and so is not part of it.
    pub earlier_processes: Vec<Pid>,
    /// The last change that `apply_patch` made.
    pub change: Option<ChangeId>,
    /// What to tell the caller at the end.
    pub remark: Option<String>,
    /// Dropped at the end, since they keep their chat from expiring.
    handlers: Option<Handlers>,
    pub watch: Watch,
    cancelled: CancellationToken,
    is_stopped: bool,
}

impl LatestCommand {
    /// Its requests are cancelled when it is stopped, when it ends, and with `shell_closing`.
    pub fn new(
        output: Arc<JobOutput>,
        earlier_processes: Vec<Pid>,
        handlers: Handlers,
        shell_closing: &CancellationToken,
    ) -> Self {
        Self {
            output,
            earlier_processes,
            change: None,
            remark: None,
            watch: handlers.watch.clone(),
            handlers: Some(handlers),
            cancelled: shell_closing.child_token(),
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
        Some(PatchAccess {
            patcher: self.handlers.as_ref()?.patcher.clone(),
            cancelled: self.cancelled.clone(),
        })
    }

    pub fn git_access(&self) -> Option<(git::Handler, CancellationToken)> {
        Some((self.handlers.as_ref()?.git.clone(), self.cancelled.clone()))
    }

    /// To be called before any signal is sent.
    pub fn mark_stopped(&mut self) {
        self.is_stopped = true;
        self.cancel_requests();
    }

    /// Records the end, with the shell in `folder`. Only the first call counts.
    ///
    /// The command's change goes in the journal first, so whoever learns of the end finds it.
    pub fn finish(&mut self, status: i32, remark: Option<String>, folder: &Path) {
        if !self.is_running() {
            return;
        }
        self.cancel_requests();
        // zsh gives an interrupted loop of builtins the status of whatever ran last.
        let status = if self.is_stopped && status < SIGNALLED {
            INTERRUPTED
        } else {
            status
        };
        let outcome = std::mem::take(&mut self.watch).finish(self.change);
        let remarks = [remark.or(self.remark.take()), outcome.notice];
        let remarks: Vec<String> = remarks.into_iter().flatten().collect();
        let end = End {
            status,
            remark: (!remarks.is_empty()).then(|| remarks.join("\n")),
            change: outcome.change,
        };
        self.output.finish(end, folder);
    }

    fn cancel_requests(&mut self) {
        self.handlers = None;
        self.cancelled.cancel();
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
        let git: git::Handler = Arc::new(|_, _| std::future::pending().boxed());
        let handlers = Handlers {
            patcher,
            git,
            watch: Watch::default(),
        };
        let closing = CancellationToken::new();
        let mut command = LatestCommand::new(Arc::new(output), Vec::new(), handlers, &closing);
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
