//! Waiting on a job until it ends, prints a match, or waits for input. A wait never stops the job.

use std::sync::Arc;
use std::time::Duration;

use regex::bytes::Regex;
use tokio::time::{Instant, sleep_until};

use super::Job;
use super::excerpt::{OutputView, Seen};
use super::pty::{InputMode, TtyWaitState};

const FIRST_LOOK: Duration = Duration::from_millis(15);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);
/// How far back a match may begin from the text that completes it.
const MATCH_WINDOW: u64 = 16 * 1024;
const SCAN_SIZE: usize = 256 * 1024;

/// How sure it is that a command waits for input. This can only ever be a hint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Asking {
    No,
    /// It would take a key, as watchers and remote sessions do while they work.
    Perhaps,
    Yes,
}

pub struct WaitOptions<'a> {
    pub until: Option<&'a Regex>,
    pub deadline: Instant,
}

/// Gives whether the job waits for input. Output before `seen` does not count for `until`.
pub async fn wait(job: &Arc<Job>, seen: &Seen, watch: &WaitOptions<'_>) -> bool {
    let (mut scanned, mut previous) = (0, None);
    let began = Instant::now();
    while !job.has_ended() {
        let printed = job.printed.notified();
        if let Some(pattern) = watch.until
            && finds(job, seen, pattern, &mut scanned)
        {
            return false;
        }
        let activity = job.state.lock().last_activity;
        let asking = if activity.elapsed() < FIRST_LOOK {
            Asking::No
        } else {
            look(job, activity.elapsed()).await
        };
        let has_news = || {
            let view = OutputView::of(job);
            activity + FIRST_LOOK >= began || view.first_unseen(seen) < view.len()
        };
        // Two looks must agree, since output or input may have been on its way during the first.
        let confirmed = previous.replace((activity, asking)) == Some((activity, asking));
        if confirmed
            && (asking == Asking::Yes
                || (asking == Asking::Perhaps && watch.until.is_none() && has_news()))
        {
            return true;
        }
        if Instant::now() >= watch.deadline {
            return asking == Asking::Yes;
        }
        let pause = if asking > Asking::No && !confirmed {
            FIRST_LOOK
        } else {
            activity.elapsed() / 2
        };
        tokio::select! {
            () = job.ended() => {}
            () = sleep_until(watch.deadline.min(Instant::now() + pause.clamp(FIRST_LOOK, LONGEST_PAUSE))) => {}
            // The short sleep lets a flood be scanned in large pieces.
            () = async { printed.await; tokio::time::sleep(Duration::from_millis(1)).await }, if watch.until.is_some() => {}
        }
    }
    false
}

fn finds(job: &Job, seen: &Seen, pattern: &Regex, scanned: &mut u64) -> bool {
    let view = OutputView::of(job);
    let first = view.first_unseen(seen);
    let mut from = scanned.saturating_sub(MATCH_WINDOW).max(first);
    *scanned = view.settled();
    loop {
        let (start, bytes) = view.read(from, SCAN_SIZE);
        // A piece that starts in mid-line must not satisfy `^` there.
        if !bytes.is_empty()
            && pattern
                .find_at(&bytes, usize::from(start > first))
                .is_some()
        {
            return true;
        }
        let end = start + bytes.len() as u64;
        if bytes.is_empty() || end >= view.len() {
            return view
                .screen
                .is_some_and(|screen| pattern.is_match(screen.as_bytes()));
        }
        from = if bytes.len() == SCAN_SIZE {
            end - MATCH_WINDOW
        } else {
            end
        };
    }
}

async fn look(job: &Arc<Job>, quiet: Duration) -> Asking {
    let Some(session) = job.session.upgrade() else {
        return Asking::No;
    };
    let looked =
        tokio::task::spawn_blocking(move || (session.pty.wait_state(), session.pty.input_mode()))
            .await;
    let Ok((wait_state, mode)) = looked else {
        return Asking::No;
    };
    let state = job.state.lock();
    judge(
        wait_state,
        mode,
        state.terminal.is_full_screen(),
        &state.terminal.cursor_line(),
        quiet,
    )
}

fn judge(
    wait_state: TtyWaitState,
    mode: InputMode,
    full_screen: bool,
    cursor_line: &str,
    quiet: Duration,
) -> Asking {
    let line = cursor_line.trim_end();
    let question = line.ends_with([':', '?', '>', '$', '#', ')'])
        || (line.ends_with(']') && line.contains('/'));
    let prompted = full_screen
        || if mode == InputMode::Keys {
            !line.is_empty()
        } else {
            question
        };
    let quiet_for = |milliseconds: u64| quiet >= Duration::from_millis(milliseconds);
    match wait_state {
        TtyWaitState::Reading => Asking::Yes,
        // On its way out, vim waits a tenth of a second for the terminal's last answers.
        TtyWaitState::Polling if prompted && quiet_for(if full_screen { 200 } else { 40 }) => {
            Asking::Yes
        }
        TtyWaitState::Polling | TtyWaitState::Unknown
            if mode == InputMode::Secret && quiet_for(100) =>
        {
            Asking::Yes
        }
        TtyWaitState::Unknown if prompted && mode == InputMode::Keys && quiet_for(300) => {
            Asking::Yes
        }
        TtyWaitState::Polling | TtyWaitState::Unknown
            if (prompted || mode == InputMode::Keys) && quiet_for(500) =>
        {
            Asking::Perhaps
        }
        _ if full_screen && quiet_for(500) => Asking::Perhaps,
        _ => Asking::No,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signs_of_waiting_are_weighed_together() {
        for (wait_state, mode, line, expected) in [
            (TtyWaitState::Reading, InputMode::Lines, "", Asking::Yes),
            (
                TtyWaitState::Busy,
                InputMode::Lines,
                "Downloading:",
                Asking::No,
            ),
            (TtyWaitState::Polling, InputMode::Keys, ">>> ", Asking::Yes),
            (TtyWaitState::Polling, InputMode::Keys, "", Asking::Perhaps),
            (TtyWaitState::Polling, InputMode::Lines, "", Asking::No),
            (TtyWaitState::Unknown, InputMode::Secret, "", Asking::Yes),
            (
                TtyWaitState::Unknown,
                InputMode::Lines,
                "Continue? [Y/n] ",
                Asking::Perhaps,
            ),
            (
                TtyWaitState::Unknown,
                InputMode::Lines,
                "Compiling",
                Asking::No,
            ),
        ] {
            assert_eq!(
                judge(wait_state, mode, false, line, Duration::from_secs(1)),
                expected,
                "{wait_state:?} {mode:?} {line:?}"
            );
        }
    }
}
