//! Which command's log gets what a shell's terminal prints, so that the lines of background jobs
//! stay whole where one command gives way to the next.
//!
//! A terminal does not tell who wrote a byte. Only between commands is it sure to be a job's.

use std::sync::Arc;
use std::time::Duration;

use super::output::JobOutput;

/// A line that has been unfinished for longer is taken for a prompt, which nothing will finish.
const LINE_TIME: Duration = Duration::from_secs(2);
/// The longest start of a line that is moved from one log to another.
const MOVE_LIMIT: usize = 4096;
const ERASE_LINE: &[u8] = b"\r\x1b[K";

/// Gives output to the latest command that has begun, or to the one whose last line it finishes.
#[derive(Default)]
pub struct Router {
    latest: Option<Arc<JobOutput>>,
    /// The log that has the terminal's last line.
    receiver: Option<Arc<JobOutput>>,
    line: LastLine,
}

/// The state of the last line that the terminal printed.
#[derive(Default)]
enum LastLine {
    #[default]
    Finished,
    /// All of it came between commands, so it is a job's and can still move to another log.
    Movable(Vec<u8>),
    /// It is unfinished, and has to stay in its log.
    Fixed,
}

impl Router {
    /// `has_jobs` is whether anything runs that could finish an earlier command's last line.
    pub fn begin(&mut self, output: Arc<JobOutput>, has_jobs: bool) {
        self.latest = Some(output);
        match &self.receiver {
            Some(earlier) if has_jobs && self.awaits_rest_of_line(earlier) => earlier.checkpoint(),
            _ => self.switch_to_latest(),
        }
    }

    /// Takes output, and gives the answers to any terminal queries in it.
    pub fn feed(&mut self, mut bytes: &[u8]) -> String {
        let mut answers = String::new();
        if bytes.is_empty() {
            return answers;
        }
        let is_in_command = self.latest.as_ref().is_some_and(|it| !it.has_ended());
        if self.is_behind() && is_in_command {
            self.move_line_to_latest();
        } else if self.is_behind()
            && let Some(end) = memchr::memchr(b'\n', bytes)
        {
            answers = self.deliver(&bytes[..=end]);
            bytes = &bytes[end + 1..];
            self.switch_to_latest();
        }
        answers.push_str(&self.deliver(bytes));
        answers
    }

    /// Makes everything final, once the shell has ended.
    pub fn close(&mut self) {
        self.switch_to_latest();
        self.latest = None;
        self.switch_to_latest();
    }

    fn awaits_rest_of_line(&self, output: &JobOutput) -> bool {
        !matches!(self.line, LastLine::Finished)
            && output.state.lock().last_activity.elapsed() < LINE_TIME
    }

    fn is_behind(&self) -> bool {
        self.receiver.as_ref().map(Arc::as_ptr) != self.latest.as_ref().map(Arc::as_ptr)
    }

    fn switch_to_latest(&mut self) {
        if !self.is_behind() {
            return;
        }
        if let Some(earlier) = &self.receiver {
            earlier.settle();
        }
        self.receiver.clone_from(&self.latest);
        self.line = LastLine::Finished;
    }

    /// What a running command prints must be in its own log, so a job's line has to follow it.
    fn move_line_to_latest(&mut self) {
        let LastLine::Movable(start) = std::mem::take(&mut self.line) else {
            self.switch_to_latest();
            return;
        };
        self.deliver(ERASE_LINE);
        self.switch_to_latest();
        // Any query in it has been answered.
        self.deliver(&start);
    }

    fn deliver(&mut self, bytes: &[u8]) -> String {
        let Some(receiver) = self.receiver.as_ref().filter(|_| !bytes.is_empty()) else {
            return String::new();
        };
        self.line.extend(bytes, receiver);
        receiver.feed(bytes)
    }
}

impl LastLine {
    fn extend(&mut self, mut bytes: &[u8], receiver: &JobOutput) {
        if let Some(end) = memchr::memrchr(b'\n', bytes) {
            *self = Self::Finished;
            bytes = &bytes[end + 1..];
        }
        if bytes.is_empty() {
            return;
        }
        let mut start = match std::mem::replace(self, Self::Fixed) {
            Self::Finished => Vec::new(),
            Self::Movable(start) => start,
            Self::Fixed => return,
        };
        if receiver.has_ended() && start.len() + bytes.len() <= MOVE_LIMIT {
            start.extend_from_slice(bytes);
            *self = Self::Movable(start);
        }
    }
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::path::Path;

    use super::super::record::{End, JobId, JobRecord};
    use super::*;

    /// The logs of a stream in which `<` begins a command and `>` ends it.
    fn logs_of(stream: &str, has_jobs: bool) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        let mut router = Router::default();
        let mut outputs: Vec<Arc<JobOutput>> = Vec::new();
        for part in stream.split_inclusive(['<', '>']) {
            router.feed(part.trim_end_matches(['<', '>']).as_bytes());
            if part.ends_with('<') {
                let own_folder = folder.path().join(outputs.len().to_string());
                let output = JobOutput::create(own_folder, JobRecord::for_tests(JobId(1)));
                let output = Arc::new(output);
                router.begin(output.clone(), has_jobs);
                outputs.push(output);
            } else if part.ends_with('>') {
                let end = End {
                    status: 0,
                    remark: None,
                    change: None,
                };
                outputs.last().unwrap().finish(end, Path::new("/"));
            }
        }
        router.close();
        let text = |output: &Arc<JobOutput>| {
            String::from_utf8(output.state.lock().log.read(0, 999).bytes).unwrap()
        };
        outputs.iter().map(text).collect()
    }

    #[test]
    fn a_line_is_finished_in_the_log_that_has_its_start() {
        let logs = logs_of("<o>n<><>e\r\ntwo\r\n", true);
        assert_eq!(logs, ["one\n", "", "two\n"]);
    }

    #[test]
    fn a_jobs_line_moves_to_the_command_in_which_it_ends() {
        let logs = logs_of("<>one\r\ntw<><o\r\n>", true);
        assert_eq!(logs, ["one\n", "", "two\n"]);
    }

    #[test]
    fn a_commands_unfinished_line_takes_nothing_from_the_next() {
        assert_eq!(logs_of("<one><two\r\n>", true), ["one", "two\n"]);
    }

    #[test]
    fn the_line_of_a_job_that_has_ended_stays_where_it_is() {
        assert_eq!(logs_of("<>one<two\r\n>", false), ["one", "two\n"]);
    }
}
