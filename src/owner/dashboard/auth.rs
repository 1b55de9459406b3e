//! Who may use the dashboard. A link's code works once, and is exchanged for a tab's session.
//!
//! A session is not a cookie, which the browser would also send to a dev server on another port.

use std::cmp::Reverse;
use std::io;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::auth::{new_secret, same_secret};

const CODE_LIFETIME: Duration = Duration::from_secs(5 * 60);
/// Covers the pause between two long polls of a tab that is in view.
const IN_USE_TIME: Duration = Duration::from_secs(3);
const KEPT_SECRETS: usize = 16;

/// The codes and sessions that this server has given out.
#[derive(Default)]
pub struct DashboardAuth {
    codes: Mutex<Vec<Secret>>,
    sessions: Mutex<Vec<Secret>>,
}

struct Secret {
    text: String,
    /// When it was made or, for a session, last used.
    touched: Instant,
}

impl DashboardAuth {
    pub fn new_code(&self) -> io::Result<String> {
        issue(&self.codes)
    }

    /// Uses up a code, and gives a session for it.
    pub fn redeem(&self, offered: &str) -> Option<String> {
        let mut codes = self.codes.lock();
        let index = codes.iter().position(|code| {
            same_secret(offered, &code.text) && code.touched.elapsed() < CODE_LIFETIME
        })?;
        codes.remove(index);
        match issue(&self.sessions) {
            Ok(session) => Some(session),
            Err(error) => {
                tracing::warn!("cannot make a session for the dashboard: {error}");
                None
            }
        }
    }

    /// Whether `offered` is a session. If so, it counts as in use.
    pub fn admits(&self, offered: &str) -> bool {
        let mut sessions = self.sessions.lock();
        let found = sessions
            .iter_mut()
            .find(|session| same_secret(offered, &session.text));
        let Some(session) = found else {
            return false;
        };
        session.touched = Instant::now();
        true
    }

    /// Whether a tab is open and in view. A hidden one stops asking.
    pub fn is_in_use(&self) -> bool {
        let sessions = self.sessions.lock();
        sessions
            .iter()
            .any(|session| session.touched.elapsed() < IN_USE_TIME)
    }
}

/// Adds a new secret, which may push out the one that has been idle longest.
fn issue(secrets: &Mutex<Vec<Secret>>) -> io::Result<String> {
    let text = new_secret()?;
    let mut secrets = secrets.lock();
    secrets.push(Secret {
        text: text.clone(),
        touched: Instant::now(),
    });
    secrets.sort_by_key(|secret| Reverse(secret.touched));
    secrets.truncate(KEPT_SECRETS);
    Ok(text)
}
