//! The desktop's one thread, and its queue of jobs.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{OnceLock, mpsc};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::backend::ConnectorBackend;
use super::job::{ChatState, Job};
use super::platform::{Connector, Screen};
use crate::failure::{Failure, Result, fail};

/// For a query that waits its turn behind another chat's batch.
pub const LONG_TIMEOUT: Duration = Duration::from_secs(20);
/// For a query that had better fail than wait.
pub const SHORT_TIMEOUT: Duration = Duration::from_secs(3);
/// After a job's own time is up, how long it has to stop and say what it did.
const GRACE: Duration = Duration::from_secs(3);

/// By the chat's id.
type ChatStates = HashMap<String, ChatState>;
type QueuedJob = Box<dyn FnOnce(&mut Connector, &mut ChatStates) + Send>;

/// Runs jobs one at a time, on a thread that starts with the first and ends when this is dropped.
pub struct Worker {
    /// Longarm's own folder.
    state: PathBuf,
    queue: OnceLock<mpsc::Sender<QueuedJob>>,
}

impl Worker {
    pub fn new(state: &Path) -> Self {
        Self {
            state: state.to_owned(),
            queue: OnceLock::new(),
        }
    }

    /// Runs `work` with what `chat` knows. The `timeout` includes the wait for earlier jobs.
    pub async fn run<T: Send + 'static>(
        &self,
        chat: &str,
        timeout: Duration,
        work: impl FnOnce(Job<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let chat = chat.to_owned();
        let deadline = Instant::now() + timeout;
        let for_chat = move |connector: &mut Connector, states: &mut ChatStates| {
            work(Job {
                screen: &connector.connect()?,
                chat: states.entry(chat).or_default(),
                deadline,
            })
        };
        self.submit(deadline, for_chat).await
    }

    /// Runs `work` that belongs to no chat.
    pub async fn query<T: Send + 'static>(
        &self,
        timeout: Duration,
        work: impl FnOnce(&Screen) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.with_connector(timeout, move |connector| work(&connector.connect()?))
            .await
    }

    /// Runs `work` that may find no desktop to connect to.
    pub async fn with_connector<T: Send + 'static>(
        &self,
        timeout: Duration,
        work: impl FnOnce(&mut Connector) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let without_chat = move |connector: &mut Connector, _: &mut ChatStates| work(connector);
        self.submit(Instant::now() + timeout, without_chat).await
    }

    pub fn forget_chat(&self, chat: &str) {
        let Some(queue) = self.queue.get() else {
            return;
        };
        let chat = chat.to_owned();
        let forget = move |_: &mut Connector, states: &mut ChatStates| {
            states.remove(&chat);
        };
        enqueue(queue, Box::new(forget));
    }

    async fn submit<T: Send + 'static>(
        &self,
        deadline: Instant,
        work: impl FnOnce(&mut Connector, &mut ChatStates) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = oneshot::channel::<Result<T>>();
        let span = tracing::Span::current();
        let job = move |connector: &mut Connector, states: &mut ChatStates| {
            // Input that its caller has given up on must not arrive late.
            if sender.is_closed() || Instant::now() >= deadline {
                return;
            }
            let _entered = span.enter();
            let result = catch_unwind(AssertUnwindSafe(|| work(connector, states)))
                .unwrap_or_else(|_| Err(Failure::own_fault()));
            if sender.send(result).is_err() {
                tracing::debug!("a desktop job ended after its caller had stopped waiting");
            }
        };
        let queue = self.queue.get_or_init(|| start_thread(self.state.clone()));
        enqueue(queue, Box::new(job));
        match tokio::time::timeout_at((deadline + GRACE).into(), receiver).await {
            Ok(Ok(result)) => result,
            _ => fail!(
                Timeout,
                "the desktop is busy or does not answer. Take a screen_capture before trying \
                 again."
            ),
        }
    }
}

fn enqueue(queue: &mpsc::Sender<QueuedJob>, job: QueuedJob) {
    if queue.send(job).is_err() {
        tracing::warn!("the desktop's thread has ended");
    }
}

fn start_thread(state: PathBuf) -> mpsc::Sender<QueuedJob> {
    let (queue, jobs) = mpsc::channel::<QueuedJob>();
    let runtime = tokio::runtime::Handle::current();
    std::thread::spawn(move || {
        // Jobs block on async work, such as D-Bus calls, which needs the runtime.
        let _entered = runtime.enter();
        let mut connector = Connector::new(&state);
        let mut states = ChatStates::new();
        for job in jobs {
            job(&mut connector, &mut states);
        }
    });
    queue
}
