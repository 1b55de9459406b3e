//! Web pages in browsers and Electron programs, which describe them only once they have been asked
//! to.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::handle::ElementHandle;
use crate::process::Pid;

const ELECTRON_SWITCH: &str = "AXManualAccessibility";
const ELECTRON_TIMEOUT: Duration = Duration::from_secs(4);
/// A browser gives no sign that it is one, or that it has begun.
const BROWSER_DELAY: Duration = Duration::from_millis(500);
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const MAX_SEARCHED: usize = 300;

/// Asks a program to describe its pages. The first time for each process, it waits for that.
pub fn request_description(pid: Pid, window: &ElementHandle) {
    static ASKED: Mutex<BTreeSet<Pid>> = Mutex::new(BTreeSet::new());
    let application = ElementHandle::application(pid);
    // Chrome takes a question about its own role as the request.
    application.text("AXRole");
    application.set_flag(ELECTRON_SWITCH, true);
    let is_first_time = ASKED.lock().insert(pid);
    if !is_first_time {
        return;
    }
    let deadline = Instant::now() + ELECTRON_TIMEOUT;
    std::thread::sleep(BROWSER_DELAY);
    let is_electron = application.flag(ELECTRON_SWITCH).is_some();
    if is_electron {
        while Instant::now() < deadline && !has_page(window, deadline) {
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}

/// Searches breadth first for a web page that has content.
fn has_page(window: &ElementHandle, deadline: Instant) -> bool {
    let mut queue = VecDeque::from([window.clone()]);
    for _ in 0..MAX_SEARCHED {
        let Some(handle) = queue.pop_front() else {
            break;
        };
        if Instant::now() >= deadline {
            break;
        }
        let children = handle.elements("AXChildren", MAX_SEARCHED);
        if !children.is_empty() && handle.has_role("AXWebArea") {
            return true;
        }
        queue.extend(children);
    }
    false
}
