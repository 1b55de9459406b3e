//! The server's terminal and log. A thread writes to the terminal, so one that stops reading holds
//! up no call.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{LazyLock, OnceLock};

use crate::text;

type Log = Box<dyn Fn(&str) + Send + Sync>;

static LOG: OnceLock<Log> = OnceLock::new();
static USES_STANDARD_ERROR: AtomicBool = AtomicBool::new(false);
static TERMINAL: LazyLock<SyncSender<String>> = LazyLock::new(|| {
    let (lines, queue) = sync_channel::<String>(1024);
    std::thread::spawn(move || {
        for text in queue {
            // With the terminal gone there is nobody to tell, and the server goes on.
            if USES_STANDARD_ERROR.load(Ordering::Relaxed) {
                drop(writeln!(std::io::stderr(), "{text}"));
            } else {
                drop(writeln!(std::io::stdout(), "{text}"));
            }
        }
    });
    lines
});

pub fn keep_log(log: impl Fn(&str) + Send + Sync + 'static) {
    LOG.get_or_init(|| Box::new(log));
}

/// For a command that does a server's work itself, and whose standard output is its result.
pub fn use_standard_error() {
    USES_STANDARD_ERROR.store(true, Ordering::Relaxed);
}

/// For the terminal and the log.
pub fn say(text: impl AsRef<str>) {
    log(&text);
    confide(&text);
}

/// For the log alone. It is on disk when this returns.
pub fn log(text: impl AsRef<str>) {
    if let Some(log) = LOG.get() {
        log(&text::visible(text.as_ref()));
    }
}

/// For the terminal alone: text that may hold a file's content, or a password. A stalled terminal
/// misses lines.
pub fn confide(text: impl AsRef<str>) {
    let _ = TERMINAL.try_send(text::visible(text.as_ref()));
}
