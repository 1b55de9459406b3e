//! Messages from a shell to the server. They pass through a pipe, so they never touch the disk,
//! and a sandbox need not let the shell write any file.
//!
//! A message is a list of fields that each end with a NUL, between two fields that mark its ends.
//! A message that an interrupt cut short is dropped when the next begins.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::mpsc;
use std::thread::{self, Thread};
use std::time::Duration;

use parking_lot::Mutex;

use super::pty::{InboundPipe, KeepOpen, PseudoTerminal, Pty};

const BEGIN: &[u8] = b"longarm:begin";
const END: &[u8] = b"longarm:end";
const BUFFER_SIZE: usize = 16 * 1024;
const SHORT_READ: usize = 4096;
const BATCH_TIME: Duration = Duration::from_millis(2);

/// What a shell sent in one go.
#[derive(Debug, PartialEq)]
pub struct Message {
    pub fields: Vec<Vec<u8>>,
    /// False if it was over the limit. Then only its first fields are here.
    pub is_whole: bool,
}

/// A pipe, and the thread that drains it. The thread ends once this and the shell are gone.
pub struct Mailbox {
    keep_open: Mutex<Option<KeepOpen>>,
    reader: Thread,
    /// Nothing is sent: the thread drops the sender at its end.
    reading_ended: Mutex<mpsc::Receiver<()>>,
}

/// Pauses after a short read. A shell writes line by line, and waking a thread for each line would
/// cost more than the rest of a command.
struct Batched<R> {
    pipe: R,
    was_short: bool,
}

impl Mailbox {
    /// Makes the pipe at `path`. `limit` is the most bytes that are kept of a message.
    pub fn open(
        path: &Path,
        limit: u64,
        deliver: impl FnMut(Message) + Send + 'static,
    ) -> io::Result<Self> {
        let InboundPipe { reader, keep_open } = Pty::make_inbound_pipe(path)?;
        let pipe = Batched {
            pipe: reader,
            was_short: false,
        };
        let (reading, reading_ended) = mpsc::channel::<()>();
        let builder = thread::Builder::new().name("shell-mailbox".to_owned());
        let handle = builder.spawn(move || {
            read_messages(pipe, limit, deliver);
            drop(reading);
        })?;
        Ok(Self {
            keep_open: Mutex::new(Some(keep_open)),
            reader: handle.thread().clone(),
            reading_ended: Mutex::new(reading_ended),
        })
    }

    /// Has what the shell has written so far read without a pause.
    pub fn hurry(&self) {
        self.reader.unpark();
    }

    /// Blocks until the last messages of a shell that has ended are delivered, or for `limit`.
    pub fn finish(&self, limit: Duration) {
        *self.keep_open.lock() = None;
        self.hurry();
        // A process that escaped can hold the pipe open for ever.
        let _ = self.reading_ended.lock().recv_timeout(limit);
    }
}

impl<R: Read> Read for Batched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.was_short {
            thread::park_timeout(BATCH_TIME);
        }
        let count = self.pipe.read(buffer)?;
        self.was_short = count < SHORT_READ;
        Ok(count)
    }
}

fn read_messages(pipe: impl Read, limit: u64, mut deliver: impl FnMut(Message)) {
    let mut pipe = BufReader::with_capacity(BUFFER_SIZE, pipe);
    let mut open: Option<Message> = None;
    let mut size: u64 = 0;
    loop {
        let mut field = Vec::new();
        let Ok(count @ 1..) = pipe.by_ref().take(limit + 1).read_until(0, &mut field) else {
            return;
        };
        field.pop_if(|byte| *byte == 0);
        if field == BEGIN {
            size = 0;
            open = Some(Message {
                fields: Vec::new(),
                is_whole: true,
            });
        } else if field == END {
            if let Some(message) = open.take() {
                deliver(message);
            }
        } else if let Some(message) = &mut open {
            // Empty fields take memory too.
            size += count.max(size_of::<Vec<u8>>()) as u64;
            message.is_whole = size <= limit;
            if message.is_whole {
                message.fields.push(field);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn messages_in(stream: &str) -> Vec<Message> {
        let mut messages = Vec::new();
        read_messages(stream.as_bytes(), 100, |message| messages.push(message));
        messages
    }

    #[test]
    fn a_message_that_was_cut_short_is_dropped() {
        let messages = messages_in("\0longarm:begin\0cu\0longarm:begin\0a\0b\0longarm:end\0");
        let whole = Message {
            fields: vec![b"a".to_vec(), b"b".to_vec()],
            is_whole: true,
        };
        assert_eq!(messages, [whole]);
    }

    #[test]
    fn a_message_over_the_limit_says_so() {
        let long = "x".repeat(500);
        let messages = messages_in(&format!("\0longarm:begin\0a\0{long}\0longarm:end\0"));
        let start = Message {
            fields: vec![b"a".to_vec()],
            is_whole: false,
        };
        assert_eq!(messages, [start]);
    }
}
