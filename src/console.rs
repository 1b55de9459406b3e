//! The server's terminal. A thread does the printing, so a terminal that stops reading holds up no call.

use std::io::Write;
use std::sync::LazyLock;
use std::sync::mpsc::{SyncSender, sync_channel};

static LINES: LazyLock<SyncSender<String>> = LazyLock::new(|| {
    let (lines, queue) = sync_channel::<String>(1024);
    // With the terminal gone there is nobody to tell, and the server goes on.
    std::thread::spawn(move || queue.iter().for_each(|line| drop(writeln!(std::io::stdout(), "{line}"))));
    lines
});

/// Lines are dropped while the terminal is stalled; the audit log has every call.
pub fn say(text: impl AsRef<str>) {
    let _ = LINES.try_send(crate::text::visible(text.as_ref()));
}
