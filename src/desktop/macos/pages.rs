//! Web pages in browsers and Electron programs, which describe them only once they have been asked to.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::element::Handle;
use crate::process::Pid;

const ELECTRON_SWITCH: &str = "AXManualAccessibility";
const ELECTRON_PATIENCE: Duration = Duration::from_secs(4);
/// A browser gives no sign that it is one, or that it has begun.
const BROWSER_DELAY: Duration = Duration::from_millis(500);
const MAX_SEARCHED: usize = 300;

/// The first time for each process, this waits for the description to be built.
pub fn ask_for_pages(pid: Pid, window: &Handle) {
    static ASKED: Mutex<BTreeSet<Pid>> = Mutex::new(BTreeSet::new());
    let application = Handle::application(pid);
    // Chrome takes a question about its own role as the request.
    application.text("AXRole");
    application.set_flag(ELECTRON_SWITCH, true);
    if !ASKED.lock().insert(pid) {
        return;
    }
    let deadline = Instant::now() + ELECTRON_PATIENCE;
    std::thread::sleep(BROWSER_DELAY);
    if application.flag(ELECTRON_SWITCH).is_some() {
        while Instant::now() < deadline && !has_page(window, deadline) {
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}

fn has_page(window: &Handle, deadline: Instant) -> bool {
    let mut queue = VecDeque::from([window.clone()]);
    for _ in 0..MAX_SEARCHED {
        let Some(handle) = queue.pop_front().filter(|_| Instant::now() < deadline) else {
            break;
        };
        let children = handle.many("AXChildren", MAX_SEARCHED);
        if !children.is_empty() && handle.text("AXRole").as_deref() == Some("AXWebArea") {
            return true;
        }
        queue.extend(children);
    }
    false
}
