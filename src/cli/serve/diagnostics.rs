//! What a server records of its own workings: `tracing` events, panics, and tasks that died.
//!
//! All of it reaches the server's log through [`console::log`], which leaves secrets out.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::io;
use std::panic::{AssertUnwindSafe, PanicHookInfo};
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::ReentrantMutex;
use tracing::{Level, Metadata};
use tracing_subscriber::filter::{FilterExt, Targets, filter_fn};
use tracing_subscriber::layer::{Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use crate::cli::server_log::ServerLog;
use crate::failure::HOW_TO_REPORT;
use crate::redact::Redactor;
use crate::{console, text};

const FIRST_DELAY: Duration = Duration::from_secs(1);
const LONGEST_DELAY: Duration = Duration::from_secs(60);
const EVENT_LIMIT: usize = 8000;

/// Sends this process's messages, events and panics to `log`. `filter` chooses the events.
pub fn start(log: ServerLog, redactor: Redactor, filter: Targets) {
    // The lock keeps two threads from rotating the log at once. It is reentrant because a panic
    // under it must still be logged.
    let log = ReentrantMutex::new(log);
    console::keep_log(move |message| {
        let redacted = redactor.redact(message);
        // A log that cannot be written stops nothing; the audit log is the record.
        let _ = log.lock().append(&text::clip(&redacted, EVENT_LIMIT));
    });

    // Without the hint, events of every level would be made, only to be filtered out.
    let most_verbose = Layer::<tracing_subscriber::Registry>::max_level_hint(&filter);
    let fit_to_log =
        filter_fn(is_fit_to_log).with_max_level_hint(most_verbose.unwrap_or(Level::TRACE.into()));
    let events = tracing_subscriber::fmt::layer()
        .without_time()
        .with_writer(|| LogWriter);
    let events = events.with_filter(filter.and(fit_to_log));
    // It fails only if a subscriber is in place already.
    let _ = tracing_subscriber::registry().with(events).try_init();
    std::panic::set_hook(Box::new(report_panic));
}

/// At their lowest level, libraries dump raw bytes, in which no secret could be found.
fn is_fit_to_log(metadata: &Metadata<'_>) -> bool {
    let is_own = metadata.target().starts_with(env!("CARGO_CRATE_NAME"));
    // This target has whole messages from Chrome, which may hold a site's tokens.
    let is_raw = *metadata.level() == Level::TRACE || metadata.target().contains("raw_ws");
    is_own || !is_raw
}

/// The formatter writes each event in one piece.
struct LogWriter;

impl io::Write for LogWriter {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        console::log(String::from_utf8_lossy(event));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn report_panic(panic: &PanicHookInfo<'_>) {
    let location = panic
        .location()
        .map_or("an unknown place".to_owned(), ToString::to_string);
    let message = panic.payload_as_str().unwrap_or("no message");
    // As an event too, it carries the id of the call that it ended.
    tracing::error!("panic at {location}");
    console::log(format!("panic at {location}: {message}"));
    let backtrace = Backtrace::capture();
    if backtrace.status() == BacktraceStatus::Captured {
        console::log(backtrace.to_string());
    }
    console::say(format!(
        "Longarm met a fault of its own, at {location}. {HOW_TO_REPORT}"
    ));
}

/// Runs a task to its end, starting it afresh whenever it panics.
pub async fn restart_on_panic<F: Future<Output = ()>>(name: &str, start: impl Fn() -> F) {
    let mut delay = FIRST_DELAY;
    while AssertUnwindSafe(start()).catch_unwind().await.is_err() {
        console::say(format!(
            "The task for {name} died, and starts again in {} s.",
            delay.as_secs()
        ));
        tokio::time::sleep(delay).await;
        delay = (delay * 2).min(LONGEST_DELAY);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use tracing::Instrument;

    use super::*;
    use crate::config::Home;

    /// One test, since a process has one log.
    #[tokio::test(start_paused = true)]
    async fn a_restarted_task_leaves_its_panics_in_the_log_without_secrets() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home {
            config: folder.path().into(),
            state: folder.path().into(),
        };
        let usual_hook = std::panic::take_hook();
        start(
            ServerLog::new(&home),
            Redactor::new(vec!["hunter2".to_owned()]),
            "trace".parse().unwrap(),
        );
        let starts = AtomicU32::new(0);
        let task = || async {
            assert!(
                starts.fetch_add(1, Ordering::SeqCst) == 2,
                "broken by hunter2"
            )
        };
        restart_on_panic("the trial", task)
            .instrument(tracing::error_span!("call", id = "0abc"))
            .await;
        std::panic::set_hook(usual_hook);
        tracing::debug!(target: "library", "sent hunter2");
        tracing::trace!(target: "library", "raw bytes");

        let log = ServerLog::new(&home).last_lines(usize::MAX);
        assert_eq!(starts.into_inner(), 3);
        for part in [
            "broken by [secret]",
            "call{id=\"0abc\"}",
            "fault of its own",
            "the trial died",
            "library: sent [secret]",
        ] {
            assert!(log.contains(part), "{part} is not in:\n{log}");
        }
        assert!(
            !log.contains("hunter2") && !log.contains("raw bytes"),
            "{log}"
        );
    }
}
