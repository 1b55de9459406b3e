//! Reading standard input on the runtime's own thread, which saves each call the waking of another.

use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use tokio::io::{AsyncRead, ReadBuf};
use tokio::net::unix::pipe::Receiver;

/// Standard input, when it is a pipe or a socket.
///
/// It stays in blocking mode, since standard output or another process may share that mode.
pub struct WatchedInput(Receiver);

impl WatchedInput {
    /// `None` for a terminal, and for what the system cannot watch, such as a file.
    pub fn open() -> Option<Self> {
        let input = io::stdin();
        if input.is_terminal() {
            return None;
        }
        let copy = input.as_fd().try_clone_to_owned().ok()?;
        Receiver::from_owned_fd_unchecked(copy).ok().map(Self)
    }

    fn read_without_waiting(&self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut watched = [PollFd::new(&self.0, PollFlags::IN)];
        let no_time = Timespec::default();
        if retry_on_intr(|| poll(&mut watched, Some(&no_time)))? == 0 {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        Ok(rustix::io::read(&self.0, buffer)?)
    }
}

impl AsyncRead for WatchedInput {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        loop {
            ready!(self.0.poll_read_ready(context))?;
            let read = || self.read_without_waiting(buffer.initialize_unfilled());
            match self.0.try_io(read) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                outcome => return Poll::Ready(outcome.map(|count| buffer.advance(count))),
            }
        }
    }
}
