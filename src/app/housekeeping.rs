//! What a server does between calls: it takes up a changed policy, keeps the guards in place,
//! expires idle chats and says whether it is wanted.
//!
//! An idle server does none of it. The task wakes only after a call, while a command runs, and at a
//! time limit.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::App;
use crate::blocking::may_block;
use crate::chat::IDLE_LIMIT;

/// How soon a changed policy reaches running shells when no call comes.
const POLICY_CHECK: Duration = Duration::from_secs(1);
const EXPIRY_CHECK: Duration = Duration::from_secs(60);
/// For this long after a call, its chat is likely to make another.
const AWAKE_AFTER_CALL: Duration = Duration::from_secs(15 * 60);

impl App {
    /// Runs for as long as the server does.
    pub async fn housekeeping(self: Arc<Self>) {
        may_block(async {
            let mut last_expiry = Instant::now();
            loop {
                self.wait_for_work().await;
                sleep(POLICY_CHECK).await;
                self.refresh_policy();
                self.tend_guards();
                if last_expiry.elapsed() >= EXPIRY_CHECK {
                    last_expiry = Instant::now();
                    self.expire_idle_chats();
                }
            }
        })
        .await
    }

    /// To be called at each end of a call.
    pub fn note_call(&self) {
        *self.last_call.lock() = Some(Instant::now());
        self.called.notify_one();
    }

    /// True while a command runs, or a chat was lately active.
    pub fn is_wanted(&self) -> watch::Receiver<bool> {
        self.is_wanted.subscribe()
    }

    /// Returns at once while a command runs.
    async fn wait_for_work(&self) {
        let chats = self.chats.all();
        let is_at_work = chats.iter().any(|chat| chat.chat_shells.is_at_work());
        let until_unwanted = self
            .last_call
            .lock()
            .and_then(|call| AWAKE_AFTER_CALL.checked_sub(call.elapsed()));
        self.is_wanted
            .send_replace(is_at_work || until_unwanted.is_some());
        if is_at_work {
            return;
        }
        let until_expiry = chats.last().map(|idlest| {
            IDLE_LIMIT
                .saturating_sub(idlest.idle_time())
                .max(EXPIRY_CHECK)
        });
        drop(chats);
        match until_expiry.into_iter().chain(until_unwanted).min() {
            Some(pause) => drop(timeout(pause, self.called.notified()).await),
            None => self.called.notified().await,
        }
    }

    fn expire_idle_chats(&self) {
        self.expire_chats(|chat| chat.idle_time() > IDLE_LIMIT);
        if let Err(error) = self.chats.forget_oldest() {
            tracing::debug!("old chats' files stay until next time: {error}");
        }
    }
}
