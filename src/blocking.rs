//! Keeping disk and CPU work off the async workers, of which there may be only two.
//!
//! A read of a dead network mount never returns. On a worker it would stop every chat, and the
//! owner's `pause` too.

use std::future::poll_fn;
use std::pin::pin;

use tokio::runtime::{Handle, RuntimeFlavor};

use crate::failure::Result;

/// Runs `work` on a thread of its own, so that its caller can stop waiting for it. A panic in it
/// fails one call.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let span = tracing::Span::current();
    tokio::task::spawn_blocking(move || span.in_scope(work)).await?
}

/// Runs a future that touches the disk between its waits. While it is polled, another thread does
/// its worker's job.
pub async fn may_block<F: Future>(future: F) -> F::Output {
    // A command that runs on one thread has nothing else to hold up.
    if Handle::current().runtime_flavor() == RuntimeFlavor::CurrentThread {
        return future.await;
    }
    let mut future = pin!(future);
    poll_fn(|context| tokio::task::block_in_place(|| future.as_mut().poll(context))).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn a_future_that_hangs_on_the_disk_leaves_the_worker_free() {
        let (release, released) = std::sync::mpsc::channel::<()>();
        let (begin, began) = tokio::sync::oneshot::channel();
        let hung = tokio::spawn(may_block(async move {
            begin.send(()).unwrap();
            released.recv().unwrap();
        }));
        began.await.unwrap();
        tokio::spawn(async move { release.send(()).unwrap() })
            .await
            .unwrap();
        hung.await.unwrap();
    }
}
