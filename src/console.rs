//! The server's terminal and log. A thread does the writing, so a terminal that stops reading holds up no call.

use std::io::Write;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{LazyLock, OnceLock};

type Log = Box<dyn Fn(&str) + Send + Sync>;

static LOG: OnceLock<Log> = OnceLock::new();
/// Each text, and whether it is for the log too.
static LINES: LazyLock<SyncSender<(String, bool)>> = LazyLock::new(|| {
    let (lines, queue) = sync_channel::<(String, bool)>(1024);
    std::thread::spawn(move || {
        for (text, is_logged) in queue {
            LOG.get().filter(|_| is_logged).inspect(|log| log(&text));
            // With the terminal gone there is nobody to tell, and the server goes on.
            drop(writeln!(std::io::stdout(), "{text}"));
        }
    });
    lines
});

pub fn keep_log(log: impl Fn(&str) + Send + Sync + 'static) {
    LOG.get_or_init(|| Box::new(log));
}

/// Lines are dropped while the terminal is stalled; the audit log has every call.
pub fn say(text: impl AsRef<str>) {
    let _ = LINES.try_send((crate::text::visible(text.as_ref()), true));
}

/// For the terminal alone: text that may hold a file's content, or a password.
pub fn confide(text: impl AsRef<str>) {
    let _ = LINES.try_send((crate::text::visible(text.as_ref()), false));
}
