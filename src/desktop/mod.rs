//! The owner's desktop: seeing it, reading its accessibility trees, and acting on it.
//!
//! All of that work is done by one thread, so batches of input never interleave. Each job connects afresh, so a display
//! that appears or restarts is picked up.

mod batch;
mod capture;
mod clipboard;
mod geometry;
mod input;
mod keys;
mod launch;
mod outline;
mod picture;
mod window;

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod platform;
#[cfg(not(target_os = "linux"))]
mod portable;

use std::collections::{BTreeMap, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{OnceLock, mpsc};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

pub use self::batch::{Batch, Gesture, Target};
pub use self::capture::{Capture, Subject};
pub use self::clipboard::{CLIPBOARD_LIMIT, hold_clipboard, print_clipboard};
pub use self::geometry::{Point, Rect};
pub use self::input::Button;
pub use self::keys::Key;
pub use self::launch::{AppCommand, Started};
#[cfg(target_os = "macos")]
pub use self::platform::print_layout;
pub use self::window::{Window, WindowAction, WindowId};
use crate::failure::{Failure, Result, failure};
use crate::gate::Permit;

/// After a job's own time is up, how long it has to stop and say what it did.
const GRACE: Duration = Duration::from_secs(3);

/// How long a quick look waits for another chat's batch to end.
const TURN_PATIENCE: Duration = Duration::from_secs(20);

type Job = Box<dyn FnOnce(&mut HashMap<String, ChatState>) + Send>;

#[derive(Default)]
pub struct Desktop {
    jobs: OnceLock<mpsc::Sender<Job>>,
    /// On X11, copied text lives in the process that offers it.
    clipboard_holder: parking_lot::Mutex<Option<tokio::process::Child>>,
}

/// What one chat knows of the desktop.
#[derive(Default)]
struct ChatState {
    view: Option<capture::CaptureView>,
    references: outline::References,
    /// A batch that was checked and has not run, and the window that had the focus then.
    planned: Option<(Batch, Option<Window>)>,
}

/// One job's hold on the desktop.
pub struct DesktopSession<'a> {
    screen: platform::Screen,
    state: &'a mut ChatState,
    deadline: Instant,
}

impl Desktop {
    pub async fn visit<T: Send + 'static>(
        &self,
        _permit: &Permit,
        chat: &str,
        time: Duration,
        work: impl FnOnce(&mut DesktopSession<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run(chat, time, work).await
    }

    /// Fails if there is no desktop to work on.
    pub async fn check(&self) -> Result<()> {
        self.run("", TURN_PATIENCE, |_| Ok(())).await
    }

    /// The name of the program that shows a window.
    pub async fn program_of(&self, id: WindowId) -> Result<String> {
        self.run("", TURN_PATIENCE, move |session| {
            Ok(session.window(id)?.app)
        })
        .await
    }

    /// The displays, and any permission that is missing.
    pub async fn describe(&self) -> Result<String> {
        self.run("", GRACE, |session| {
            let displays = session.screen.displays()?;
            let sizes: Vec<String> = displays
                .iter()
                .map(|display| format!("{}×{}", display.bounds.width, display.bounds.height))
                .collect();
            let lacks: String = session
                .screen
                .lacks()
                .iter()
                .map(|lack| format!("; {}", lack.message))
                .collect();
            Ok(format!("{}{lacks}", sizes.join(", ")))
        })
        .await
    }

    /// What is missing. macOS shows the owner its own prompts for that.
    pub async fn ask_for_permissions(&self) -> Result<Vec<Failure>> {
        self.run("", TURN_PATIENCE, |session| {
            #[cfg(target_os = "macos")]
            drop((
                session.screen.may_capture(),
                session.screen.may_send_input(),
            ));
            Ok(session.screen.lacks())
        })
        .await
    }

    /// Checks a batch without acting, and says in the owner's terms what it is aimed at.
    pub async fn plan(&self, chat: &str, time: Duration, batch: Batch) -> Result<String> {
        self.run(chat, time, |session| session.plan(batch)).await
    }

    pub fn forget_chat(&self, chat: &str) {
        let chat = chat.to_owned();
        if let Some(jobs) = self.jobs.get() {
            drop(jobs.send(Box::new(move |states| drop(states.remove(&chat)))));
        }
    }

    async fn run<T: Send + 'static>(
        &self,
        chat: &str,
        time: Duration,
        work: impl FnOnce(&mut DesktopSession<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (chat, deadline, (answer, answered)) =
            (chat.to_owned(), Instant::now() + time, oneshot::channel());
        let span = tracing::Span::current();
        let job: Job = Box::new(move |states| {
            if !answer.is_closed() && Instant::now() < deadline {
                let state = states.entry(chat).or_default();
                let run = || {
                    platform::Screen::open().and_then(|screen| {
                        work(&mut DesktopSession {
                            screen,
                            state,
                            deadline,
                        })
                    })
                };
                let result = span.in_scope(|| catch_unwind(AssertUnwindSafe(run)));
                drop(answer.send(result.unwrap_or_else(|_| Err(Failure::own_fault()))));
            }
        });
        drop(self.jobs.get_or_init(start_thread).send(job));
        let result = tokio::time::timeout(time + GRACE, answered)
            .await
            .ok()
            .and_then(Result::ok);
        result.unwrap_or_else(|| {
            Err(failure!(
                Timeout,
                "the desktop is busy or does not answer. Take a screen_capture before trying again."
            ))
        })
    }
}

/// What a server that starts outside the desktop's session needs to join it. Only Linux goes by variables.
pub async fn session_variables() -> BTreeMap<String, String> {
    cfg_select! {
        target_os = "linux" => platform::session_variables().await,
        _ => BTreeMap::new(),
    }
}

fn start_thread() -> mpsc::Sender<Job> {
    let ((jobs, queue), runtime) = (mpsc::channel::<Job>(), tokio::runtime::Handle::current());
    std::thread::spawn(move || {
        let (_runtime, mut states) = (runtime.enter(), HashMap::new());
        for job in queue {
            job(&mut states);
        }
    });
    jobs
}

/// Whether `has_happened` came true within `patience`. Window systems act later, and do not say when.
fn comes_true(patience: Duration, mut has_happened: impl FnMut() -> Result<bool>) -> Result<bool> {
    let began = Instant::now();
    while !has_happened()? {
        if began.elapsed() > patience {
            return Ok(false);
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(true)
}
