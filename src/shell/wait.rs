//! Waiting on a job until it ends, prints a match, or waits for input. A wait never stops the job.

use std::time::Duration;

use regex::bytes::Regex;
use tokio::time::{Instant, sleep, sleep_until};

use super::activity;
use super::excerpt::{OutputView, Seen};
use super::job::Job;
use super::output::JobOutput;
use super::pty::{InputMode, PseudoTerminal, TtyWaitState};

/// The shortest time between two checks, and how long a command is quiet before the first.
const SHORTEST_PAUSE: Duration = Duration::from_millis(15);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);
/// How far back a match may begin from the text that completes it.
const MATCH_WINDOW: u64 = 16 * 1024;
const SCAN_SIZE: usize = 256 * 1024;
/// Waiting output is given once an idle command has been quiet for so long.
const SETTLE_TIME: Duration = Duration::from_millis(1500);
/// The same, from the start of the wait, for one that is never quiet.
const GATHER_TIME: Duration = Duration::from_secs(4);

/// When a wait ends, if the command has not ended or asked for input before.
pub struct WaitOptions<'a> {
    /// A pattern to look for in the new output.
    pub until: Option<&'a Regex>,
    pub deadline: Instant,
    /// Output that is waiting already ends the wait soon, unless the command is computing.
    pub prefers_waiting_output: bool,
}

/// How sure it is that a command waits for input. This can only ever be a hint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum WantsInput {
    No,
    /// It would take a key, as watchers and remote sessions do while they work.
    Perhaps,
    Yes,
}

/// The result of one check on a running command.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Check {
    last_activity: Instant,
    wants_input: WantsInput,
}

/// What there is to go by in judging whether a command waits for input.
struct Signs {
    wait_state: TtyWaitState,
    mode: InputMode,
    is_full_screen: bool,
    cursor_line: String,
    /// How long the command has printed nothing, and been sent nothing.
    quiet: Duration,
}

/// Looks for a pattern in output that grows, without going over all of it each time.
struct Search<'a> {
    pattern: &'a Regex,
    /// The output up to here is final, and has no match.
    scanned: u64,
}

/// Gives whether the job waits for input. Output before `seen` does not count for `until`.
pub async fn wait(job: &Job, seen: &Seen, options: &WaitOptions<'_>) -> bool {
    let began = Instant::now();
    let mut search = options.until.map(|pattern| Search {
        pattern,
        scanned: 0,
    });
    let gives_waiting_output = options.prefers_waiting_output && has_unseen(&job.output, seen);
    let mut previous = None;
    while !job.has_ended() {
        let printed = job.output.printed.notified();
        if let Some(search) = &mut search
            && search.finds_match(&job.output, seen)
        {
            return false;
        }

        let check = check_on(job).await;
        // Two checks must agree, since output or input may have been on its way during the first.
        let is_confirmed = previous == Some(check);
        previous = Some(check);
        let is_worth_reporting = || match check.wants_input {
            WantsInput::Yes => true,
            WantsInput::Perhaps if options.until.is_none() => {
                check.last_activity + SHORTEST_PAUSE >= began || has_unseen(&job.output, seen)
            }
            WantsInput::Perhaps | WantsInput::No => false,
        };
        if is_confirmed && is_worth_reporting() {
            return true;
        }
        if Instant::now() >= options.deadline {
            return check.wants_input == WantsInput::Yes;
        }
        let is_due = check.last_activity.elapsed() >= SETTLE_TIME || began.elapsed() >= GATHER_TIME;
        let may_want_input = check.wants_input != WantsInput::No;
        if gives_waiting_output && is_due && !may_want_input && is_idle_or_ended(job).await {
            return false;
        }

        let pause = if may_want_input && !is_confirmed {
            SHORTEST_PAUSE
        } else {
            (check.last_activity.elapsed() / 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
        };
        let more_output = async {
            printed.await;
            // This lets a flood be scanned in large pieces.
            sleep(Duration::from_millis(1)).await;
        };
        tokio::select! {
            () = job.ended() => {}
            () = sleep_until(options.deadline.min(Instant::now() + pause)) => {}
            () = more_output, if options.until.is_some() => {}
        }
    }
    false
}

async fn is_idle_or_ended(job: &Job) -> bool {
    tokio::select! {
        () = job.ended() => true,
        is_idle = activity::is_idle(job) => is_idle,
    }
}

/// How the job's terminal takes input, if the job is waiting for some right now.
pub async fn awaited_input(job: &Job) -> Option<InputMode> {
    if job.has_ended() {
        return None;
    }
    let last_activity = job.output.state.lock().last_activity;
    let signs = Signs::gather(job, last_activity.elapsed()).await?;
    (signs.judge() == WantsInput::Yes).then_some(signs.mode)
}

fn has_unseen(output: &JobOutput, seen: &Seen) -> bool {
    let view = OutputView::of(output);
    view.first_unseen(seen) < view.len()
}

async fn check_on(job: &Job) -> Check {
    let last_activity = job.output.state.lock().last_activity;
    let signs = Signs::gather(job, last_activity.elapsed()).await;
    Check {
        last_activity,
        wants_input: signs.map_or(WantsInput::No, |signs| signs.judge()),
    }
}

impl Search<'_> {
    fn finds_match(&mut self, output: &JobOutput, seen: &Seen) -> bool {
        let view = OutputView::of(output);
        let first_unseen = view.first_unseen(seen);
        let mut from = self.scanned.saturating_sub(MATCH_WINDOW).max(first_unseen);
        self.scanned = view.settled;
        loop {
            let chunk = view.read(from, SCAN_SIZE);
            if chunk.bytes.is_empty() {
                break;
            }
            // A chunk that starts in mid-line must not satisfy `^` there.
            let skipped = usize::from(chunk.start > first_unseen);
            if self.pattern.find_at(&chunk.bytes, skipped).is_some() {
                return true;
            }
            if chunk.end() >= view.len() {
                break;
            }
            from = if chunk.bytes.len() == SCAN_SIZE {
                chunk.end() - MATCH_WINDOW
            } else {
                chunk.end()
            };
        }
        view.screen
            .is_some_and(|screen| self.pattern.is_match(screen.as_bytes()))
    }
}

impl Signs {
    /// `None` if the command has only just been active, or its shell is gone.
    async fn gather(job: &Job, quiet: Duration) -> Option<Self> {
        if quiet < SHORTEST_PAUSE {
            return None;
        }
        let session = job.session()?;
        let ask_system = move || (session.pty.wait_state(), session.pty.input_mode());
        let (wait_state, mode) = tokio::task::spawn_blocking(ask_system).await.ok()?;
        let state = job.output.state.lock();
        Some(Self {
            wait_state,
            mode,
            is_full_screen: state.terminal.is_full_screen(),
            cursor_line: state.terminal.cursor_line(),
            quiet,
        })
    }

    fn judge(&self) -> WantsInput {
        use TtyWaitState::{Polling, Reading, Unknown};

        let has_prompt = self.has_prompt();
        let takes_keys = self.mode == InputMode::Keys;
        let takes_secret = self.mode == InputMode::Secret;
        let is_quiet_for = |milliseconds: u64| self.quiet >= Duration::from_millis(milliseconds);
        // On its way out, vim waits a tenth of a second for the terminal's last answers.
        let after_prompt = if self.is_full_screen { 200 } else { 40 };
        match self.wait_state {
            Reading => WantsInput::Yes,
            Polling if has_prompt && is_quiet_for(after_prompt) => WantsInput::Yes,
            Polling | Unknown if takes_secret && is_quiet_for(100) => WantsInput::Yes,
            Unknown if has_prompt && takes_keys && is_quiet_for(300) => WantsInput::Yes,
            Polling | Unknown if (has_prompt || takes_keys) && is_quiet_for(500) => {
                WantsInput::Perhaps
            }
            _ if self.is_full_screen && is_quiet_for(500) => WantsInput::Perhaps,
            _ => WantsInput::No,
        }
    }

    fn has_prompt(&self) -> bool {
        if self.is_full_screen {
            return true;
        }
        let line = self.cursor_line.trim_end();
        if self.mode == InputMode::Keys {
            return !line.is_empty();
        }
        let offers_choices = line.ends_with(']') && line.contains('/');
        offers_choices || line.ends_with([':', '?', '>', '$', '#', ')'])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signs_of_waiting_are_weighed_together() {
        use InputMode::{Keys, Lines, Secret};
        use TtyWaitState::{Busy, Polling, Reading, Unknown};

        for (wait_state, mode, line, expected) in [
            (Reading, Lines, "", WantsInput::Yes),
            (Busy, Lines, "Downloading:", WantsInput::No),
            (Polling, Keys, ">>> ", WantsInput::Yes),
            (Polling, Keys, "", WantsInput::Perhaps),
            (Polling, Lines, "", WantsInput::No),
            (Unknown, Secret, "", WantsInput::Yes),
            (Unknown, Lines, "Continue? [Y/n] ", WantsInput::Perhaps),
            (Unknown, Lines, "Compiling", WantsInput::No),
        ] {
            let signs = Signs {
                wait_state,
                mode,
                is_full_screen: false,
                cursor_line: line.to_owned(),
                quiet: Duration::from_secs(1),
            };
            assert_eq!(signs.judge(), expected, "{wait_state:?} {mode:?} {line:?}");
        }
    }
}
