//! The shell's `apply_patch`: it writes its patch to a mailbox, and waits on a pipe for the answer.
//!
//! An answer does not say which call it is for. So every call gets one, even a cancelled call, and
//! the shell's next command starts only once all are given and the pipe is empty again.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::mailbox::{Mailbox, Message};
use crate::blocking::may_block;
use crate::failure::{Result, fail, failure};
use crate::files::ChangeId;
use crate::text::{self, MIB};

const PATCH_LIMIT: u64 = 16 * MIB;
const QUEUED_PATCHES: usize = 4;
/// How far a patch may lag behind the marker that announces it.
const ARRIVAL_TIME: Duration = Duration::from_secs(5);
/// What fits in any system's pipe, so that an answer is written in one go.
const ANSWER_LIMIT: usize = 8000;
/// How long an answer is left in the pipe for a background process to read.
const READING_TIME: Duration = Duration::from_millis(250);

/// Applies patches for the shell's `apply_patch`.
pub type Patcher =
    Arc<dyn Fn(PatchRequest) -> BoxFuture<'static, Result<AppliedPatch>> + Send + Sync>;

/// A patch that a command has handed to the shell's `apply_patch`.
pub struct PatchRequest {
    pub folder: PathBuf,
    pub patch: String,
    /// Set once the command is being stopped or has ended. After that the patch must not apply.
    pub cancelled: CancellationToken,
}

/// What came of a [`PatchRequest`].
pub struct AppliedPatch {
    pub change: Option<ChangeId>,
    /// For the command to print.
    pub text: String,
}

/// What lets one command apply patches, until it is stopped or ends.
#[derive(Clone)]
pub struct PatchAccess {
    pub patcher: Patcher,
    pub cancelled: CancellationToken,
}

/// The server's end of one shell's `apply_patch`.
pub struct PatchChannel {
    mailbox: Mailbox,
    patches: tokio::sync::Mutex<mpsc::Receiver<Message>>,
    answers: File,
    /// The calls that are not yet answered.
    calls: TaskTracker,
    /// When an answer was last written, unless the pipe has been emptied since.
    last_answer: Mutex<Option<Instant>>,
}

impl PatchChannel {
    /// Makes the mailbox at `path`.
    pub fn open(path: &Path, answers: File) -> io::Result<Self> {
        let (sender, patches) = mpsc::channel(QUEUED_PATCHES);
        let mailbox = Mailbox::open(path, PATCH_LIMIT, move |message| {
            if sender.try_send(message).is_err() {
                tracing::debug!("a shell's patch is dropped, since nothing takes it");
            }
        })?;
        let calls = TaskTracker::new();
        // Only a closed tracker can be waited for, and it still takes new tasks.
        calls.close();
        Ok(Self {
            mailbox,
            patches: tokio::sync::Mutex::new(patches),
            answers,
            calls,
            last_answer: Mutex::default(),
        })
    }

    /// Runs `call`, which is to apply a patch and answer it, as a task.
    pub fn spawn(&self, runtime: &Handle, call: impl Future<Output = ()> + Send + 'static) {
        self.calls.spawn_on(may_block(call), runtime);
    }

    /// Applies the patch that is in the mailbox, with its paths relative to `folder`.
    pub async fn apply(
        &self,
        access: Option<PatchAccess>,
        folder: PathBuf,
    ) -> Result<AppliedPatch> {
        let patch = self.receive().await;
        let Some(PatchAccess { patcher, cancelled }) = access else {
            fail!(
                InvalidArgument,
                "apply_patch works only while its command is in the foreground."
            );
        };
        let request = PatchRequest {
            folder,
            patch: patch?,
            cancelled,
        };
        patcher(request).await
    }

    /// Sends the call's exit status, as one digit, and then what it is to print.
    pub fn answer(&self, outcome: &Result<AppliedPatch>) {
        self.send(&match outcome {
            Ok(applied) => format!("0{}", printable(&applied.text)),
            Err(failure) => format!("1{}", printable(&failure.to_string())),
        });
    }

    /// Ends the wait of a call whose command is being stopped.
    ///
    /// An interrupt does not end PowerShell's wait. It then takes one character, and would keep any
    /// others for its next call.
    pub fn answer_with_nothing(&self) {
        self.send("");
    }

    /// Waits until every call is answered, then drops the answers that nobody read. `may_be_read`
    /// says whether any process is left that could still read one.
    pub async fn finish_calls(&self, may_be_read: impl FnOnce() -> bool) {
        self.calls.wait().await;
        // A call that was interrupted before its marker leaves a patch, which must never apply.
        if let Ok(mut patches) = self.patches.try_lock() {
            while patches.try_recv().is_ok() {}
        }
        let Some(last_answer) = *self.last_answer.lock() else {
            return;
        };
        if may_be_read() {
            sleep_until(last_answer + READING_TIME).await;
        }
        // An answer from during the sleep is to a background process, which is alive to read it.
        let unchanged = self.last_answer.lock().take_if(|at| *at == last_answer);
        if unchanged.is_some() {
            // The read fails once the pipe is empty. A pipe on Windows cannot be read at all.
            let _ = (&self.answers).read_to_end(&mut Vec::new());
        }
    }

    async fn receive(&self) -> Result<String> {
        self.mailbox.hurry();
        let mut patches = self.patches.lock().await;
        let Ok(Some(message)) = timeout(ARRIVAL_TIME, patches.recv()).await else {
            fail!(
                InvalidArgument,
                "the patch did not arrive whole. Run one apply_patch at a time."
            );
        };
        if !message.is_whole {
            fail!(
                LimitExceeded,
                "the patch is larger than {}. Split it.",
                text::size(PATCH_LIMIT)
            );
        }
        String::from_utf8(message.fields.join(&b'\0'))
            .map_err(|error| failure!(InvalidArgument, "cannot read the patch: {error}."))
    }

    fn send(&self, answer: &str) {
        *self.last_answer.lock() = Some(Instant::now());
        if let Err(error) = (&self.answers).write_all(format!("{answer}\0").as_bytes()) {
            tracing::debug!("cannot answer a shell's apply_patch: {error}");
        }
    }
}

/// `message` within the limit, and without the NUL that ends an answer.
fn printable(message: &str) -> String {
    text::clip(message.trim_end(), ANSWER_LIMIT).replace('\0', "")
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use futures_util::FutureExt;
    use tokio::sync::oneshot;

    use super::super::pty::{PseudoTerminal, Pty};
    use super::*;

    fn channel_in(folder: &tempfile::TempDir) -> Arc<PatchChannel> {
        let answers = Pty::make_pipe(&folder.path().join("answer")).unwrap();
        Arc::new(PatchChannel::open(&folder.path().join("patch"), answers).unwrap())
    }

    /// What the shell would find in the pipe.
    fn read_answers(channel: &PatchChannel) -> String {
        let mut bytes = Vec::new();
        let _ = (&channel.answers).read_to_end(&mut bytes);
        String::from_utf8(bytes).unwrap()
    }

    #[tokio::test]
    async fn a_late_answer_is_gone_before_the_next_command() {
        let folder = tempfile::tempdir().unwrap();
        let channel = channel_in(&folder);
        let (release, released) = oneshot::channel::<()>();
        let in_task = channel.clone();
        channel.spawn(&Handle::current(), async move {
            released.await.unwrap();
            in_task.answer(&Err(failure!(Failed, "late")));
        });
        assert!(channel.finish_calls(|| false).now_or_never().is_none());

        release.send(()).unwrap();
        channel.finish_calls(|| false).await;
        assert_eq!(read_answers(&channel), "");
    }

    #[tokio::test(start_paused = true)]
    async fn a_background_call_has_time_to_read_its_answer() {
        let folder = tempfile::tempdir().unwrap();
        let channel = channel_in(&folder);
        channel.answer(&channel.apply(None, PathBuf::new()).await);
        assert!(channel.finish_calls(|| true).now_or_never().is_none());
        assert!(read_answers(&channel).ends_with("in the foreground.\0"));
    }
}
