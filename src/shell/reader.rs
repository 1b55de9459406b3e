//! A shell's two threads: one reads its terminal at all times, and one waits for its exit.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use super::markers::{Piece, Scanner};
use super::pty::{PseudoTerminal, REPAINTS, ReadOutcome, WaitForExit};
use super::session::ShellSession;
use crate::text::MIB;

/// How far the log on disk may lag behind the terminal.
const CHECKPOINT: Duration = Duration::from_millis(100);
/// A shell that has printed this much counts as one that floods.
const FLOOD: u64 = MIB;
/// How long the last output may take after the exit. A process that escaped can hold the terminal
/// open for ever, but the reader of a flood has a low priority, and on a busy machine is slow.
const LAST_OUTPUT_TIME: Duration = Duration::from_millis(2500);

/// Starts the threads that tell `session` of its shell's output, markers and exit.
pub fn start_threads(
    session: &Arc<ShellSession>,
    nonce: &str,
    wait_for_exit: WaitForExit,
) -> io::Result<()> {
    let scanner = if REPAINTS {
        Scanner::with_file(nonce, session.scratch.open_markers()?)
    } else {
        Scanner::new(nonce)
    };
    // Nothing is sent: dropping the sender says that the terminal has closed.
    let (reading, reading_ended) = mpsc::channel::<()>();

    let waiter = session.clone();
    spawn_thread(move || {
        let status = wait_for_exit();
        let _ = reading_ended.recv_timeout(LAST_OUTPUT_TIME);
        waiter.on_exit(status);
    })?;

    let reader = session.clone();
    spawn_thread(move || {
        // With nobody reading its terminal, a command would seem to run for ever.
        if catch_unwind(AssertUnwindSafe(|| read_until_closed(&reader, scanner))).is_err() {
            reader.close("Longarm met an internal error while reading its output");
        }
        drop(reading);
    })
}

fn spawn_thread(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new()
        .name("shell".to_owned())
        .spawn(work)?;
    Ok(())
}

fn read_until_closed(session: &Arc<ShellSession>, mut scanner: Scanner) {
    let mut buffer = vec![0; 16 * 1024];
    let mut unsaved_since: Option<Instant> = None;
    let mut total: u64 = 0;
    loop {
        let timeout = unsaved_since.is_some().then_some(CHECKPOINT);
        let count = match session.pty.read(&mut buffer, timeout) {
            ReadOutcome::Bytes(count) => count,
            ReadOutcome::TimedOut => 0,
            ReadOutcome::Closed => return,
        };
        scanner.scan(&buffer[..count], |piece| match piece {
            Piece::Output([]) => {}
            Piece::Output(bytes) => {
                unsaved_since.get_or_insert_with(Instant::now);
                session.on_output(bytes);
            }
            Piece::Marker(marker) => session.on_marker(marker),
        });

        let was_flooding = total >= FLOOD;
        total += count as u64;
        if !was_flooding && total >= FLOOD {
            session.pty.lower_reader_priority();
        }

        if unsaved_since.is_some_and(|since| since.elapsed() >= CHECKPOINT) {
            unsaved_since = None;
            if let Some(output) = session.latest_output() {
                output.checkpoint();
            }
        }
    }
}
