//! The desktop's one thread, and its queue of jobs.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{OnceLock, mpsc};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::backend::ScreenBackend;
use super::job::{ChatState, Job};
use super::platform::Screen;
use crate::failure::{Failure, Result, fail};

/// For a query that waits its turn behind another chat's batch.
pub const LONG_TIMEOUT: Duration = Duration::from_secs(20);
/// For a query that had better fail than wait.
pub const SHORT_TIMEOUT: Duration = Duration::from_secs(3);
/// After a job's own time is up, how long it has to stop and say what it did.
const GRACE: Duration = Duration::from_secs(3);

/// By the chat's id.
type ChatStates = HashMap<String, ChatState>;
type QueuedJob = Box<dyn FnOnce(&mut ChatStates) + Send>;

/// Runs jobs one at a time, on a thread that starts with the first and ends when this is dropped.
#[derive(Default)]
pub struct Worker {
    queue: OnceLock<mpsc::Sender<QueuedJob>>,
}

impl Worker {
    /// Runs `work` with what `chat` knows. The `timeout` includes the wait for earlier jobs.
    pub async fn run<T: Send + 'static>(
        &self,
        chat: &str,
        timeout: Duration,
        work: impl FnOnce(Job<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let chat = chat.to_owned();
        let deadline = Instant::now() + timeout;
        let for_chat = move |screen: &Screen, states: &mut ChatStates| {
            work(Job {
                screen,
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
        let without_chat = move |screen: &Screen, _: &mut ChatStates| work(screen);
        self.submit(Instant::now() + timeout, without_chat).await
    }

    pub fn forget_chat(&self, chat: &str) {
        let Some(queue) = self.queue.get() else {
            return;
        };
        let chat = chat.to_owned();
        let forget = move |states: &mut ChatStates| {
            states.remove(&chat);
        };
        enqueue(queue, Box::new(forget));
    }

    async fn submit<T: Send + 'static>(
        &self,
        deadline: Instant,
        work: impl FnOnce(&Screen, &mut ChatStates) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = oneshot::channel::<Result<T>>();
        let span = tracing::Span::current();
        let job = move |states: &mut ChatStates| {
            // Input that its caller has given up on must not arrive late.
            if sender.is_closed() || Instant::now() >= deadline {
                return;
            }
            let _entered = span.enter();
            let connect_and_work = || -> Result<T> { work(&Screen::open()?, states) };
            let result = catch_unwind(AssertUnwindSafe(connect_and_work))
                .unwrap_or_else(|_| Err(Failure::own_fault()));
            if sender.send(result).is_err() {
                tracing::debug!("a desktop job ended after its caller had stopped waiting");
            }
        };
        enqueue(self.queue.get_or_init(start_thread), Box::new(job));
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

fn start_thread() -> mpsc::Sender<QueuedJob> {
    let (queue, jobs) = mpsc::channel::<QueuedJob>();
    let runtime = tokio::runtime::Handle::current();
    std::thread::spawn(move || {
        // Jobs block on async work, such as D-Bus calls, which needs the runtime.
        let _entered = runtime.enter();
        let mut states = ChatStates::new();
        for job in jobs {
            job(&mut states);
        }
    });
    queue
}
