//! Acting on a running job: typing into it, and stopping it.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::pty::{Force, InputMode};
use super::session::ShellSession;
use super::{Job, keys};
use crate::failure::{Result, fail, failure};
use crate::gate::{Confinement, Effect, Permit};

const PAUSE: Duration = Duration::from_millis(5);
/// How long a terminal may take no input before the rest is given up.
const STALL_LIMIT: Duration = Duration::from_secs(2);
/// Each degree of force, and how long it is given to work.
const ESCALATION: [(Force, Duration); 3] = [
    (Force::Interrupt, Duration::from_millis(1000)),
    (Force::Terminate, Duration::from_millis(1500)),
    (Force::Kill, Duration::from_millis(1500)),
];

/// Input that has been checked, and can be sent.
pub struct PendingInput {
    job: Arc<Job>,
    session: Arc<ShellSession>,
    bytes: Vec<u8>,
    pub mode: InputMode,
}

impl PendingInput {
    pub fn prepare(job: Arc<Job>, text: &str, keys: &[String]) -> Result<Self> {
        let bytes = keys::encode(text, keys, job.state.lock().terminal.application_cursor())?;
        let session = job
            .session
            .upgrade()
            .filter(|_| !job.has_ended())
            .ok_or_else(|| already_ended(&job))?;
        Ok(Self {
            mode: session.pty.input_mode(),
            job,
            session,
            bytes,
        })
    }

    pub fn confinement(&self) -> Confinement {
        self.session.permissions.confinement
    }

    pub async fn send(self, deadline: Instant, permit: &Permit) -> Result<()> {
        permit.require(&Effect::Input(self.confinement()))?;
        let bytes = self.session.pty.fit_to_line_buffer(self.bytes);
        let (mut sent, mut last_progress) = (0, Instant::now());
        while sent < bytes.len() {
            // Checked before each write, so that nothing reaches the shell's next command.
            if self.job.has_ended() {
                return if sent == 0 {
                    Err(already_ended(&self.job))
                } else {
                    Ok(())
                };
            }
            self.job.state.lock().last_activity = Instant::now();
            match self.session.pty.write(&bytes[sent..]) {
                Ok(0) if Instant::now() < deadline.max(last_progress + STALL_LIMIT) => {
                    sleep(PAUSE).await
                }
                Ok(count @ 1..) => (sent, last_progress) = (sent + count, Instant::now()),
                _ => fail!(
                    Timeout,
                    "command {} is not reading its input: it took {sent} of {} bytes. See what it is doing with shell_poll.",
                    self.job.id,
                    bytes.len()
                ),
            }
        }
        Ok(())
    }
}

/// Ends `job` and every process that it started. The shell is kept unless it will not let go of the command.
pub async fn stop(job: &Job, permit: &Permit) -> Result<()> {
    permit.require(&Effect::Stop)?;
    escalate(job).await;
    Ok(())
}

async fn escalate(job: &Job) {
    let Some(session) = job.session.upgrade() else {
        return;
    };
    let Some(earlier) = session.processes_before(job) else {
        return;
    };
    let is_current = || session.processes_before(job).is_some();
    for (force, patience) in ESCALATION {
        session.interrupt(job);
        let gone = async {
            while is_current()
                && !(job.has_ended() && session.pty.processes_since(&earlier).is_empty())
            {
                sleep(PAUSE).await;
            }
        };
        if is_current() {
            session.pty.signal_since(&earlier, force);
        }
        if timeout(patience, gone).await.is_ok() {
            return;
        }
    }
    if !job.has_ended() {
        session.close("its command could not be stopped in any other way");
        session.ended().await;
    }
}

fn already_ended(job: &Job) -> crate::failure::Failure {
    let id = job.id;
    failure!(
        Conflict,
        "command {id} has ended, so nothing was sent. shell_poll id={id} shows its last output."
    )
}
