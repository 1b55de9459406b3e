//! The polling loop, and the task that answers each command.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::backoff::Backoff;
use super::command::Command;
use super::control_plane::ControlPlane;
use super::deliveries::{Deliveries, Delivery};
use crate::config::OpenAiSettings;
use crate::tunnel::state::TunnelState;

const MAX_COMMANDS_AT_ONCE: usize = 64;
const LONG_POLL: Duration = Duration::from_secs(15);
/// Until a poll succeeds, so that `longarm status` learns of it soon.
const SHORT_POLL: Duration = Duration::from_secs(1);
/// A service that answers at once with nothing new is not asked again at once.
const EMPTY_POLL_GAP: Duration = Duration::from_millis(200);

/// Serves `router` until `stopping`, and then posts the answers that are still owed.
pub async fn run(
    settings: OpenAiSettings,
    router: Router,
    state: watch::Sender<TunnelState>,
    stopping: CancellationToken,
) {
    let control_plane = match ControlPlane::new(&settings) {
        Ok(control_plane) => Arc::new(control_plane),
        Err(error) => {
            let cause = format!("{error:#}");
            state.send_replace(TunnelState::Failed { cause });
            // The server would take an earlier return for a fault, and stop serving local clients.
            stopping.cancelled().await;
            return;
        }
    };
    let mut poller = Poller {
        control_plane,
        router,
        deliveries: Deliveries::default(),
        free_slots: Arc::new(Semaphore::new(MAX_COMMANDS_AT_ONCE)),
        tasks: TaskTracker::new(),
    };
    let polling = poller.poll_forever(&settings.id, state);
    stopping.run_until_cancelled(polling).await;
    poller.tasks.close();
    poller.tasks.wait().await;
}

struct Poller {
    control_plane: Arc<ControlPlane>,
    router: Router,
    deliveries: Deliveries,
    /// Each command's task holds one.
    free_slots: Arc<Semaphore>,
    tasks: TaskTracker,
}

impl Poller {
    async fn poll_forever(&mut self, tunnel_id: &str, state: watch::Sender<TunnelState>) {
        let mut backoff = Backoff::default();
        let mut is_connected = false;
        loop {
            let room = self.wait_for_room().await;
            let wait = if is_connected { LONG_POLL } else { SHORT_POLL };
            let began = Instant::now();
            let commands = match self.control_plane.poll(room, wait).await {
                Ok(commands) => commands,
                Err(error) => {
                    is_connected = false;
                    state.send_replace(TunnelState::Reconnecting { cause: error.cause });
                    sleep(backoff.next_pause(error.long_pause)).await;
                    continue;
                }
            };
            if !is_connected {
                is_connected = true;
                backoff = Backoff::default();
                let address = tunnel_id.to_owned();
                state.send_replace(TunnelState::Connected { address });
            }
            if self.start_all(commands).await == 0 {
                sleep_until(began + EMPTY_POLL_GAP).await;
            }
        }
    }

    /// How many more commands can be taken, once any can. Until then they wait at OpenAI.
    async fn wait_for_room(&self) -> usize {
        drop(self.free_slots.acquire().await);
        self.free_slots.available_permits()
    }

    /// Starts a task for each command, and says how many had not been delivered before.
    async fn start_all(&mut self, commands: Vec<Command>) -> usize {
        let mut new_count = 0;
        for command in commands {
            if command.has_expired() {
                continue;
            }
            let delivery = self.deliveries.receive(&command.request_id);
            if matches!(delivery, Delivery::First(_)) {
                new_count += 1;
            }
            self.start(command, delivery).await;
        }
        new_count
    }

    async fn start(&self, command: Command, delivery: Delivery) {
        // This fails only for a semaphore that has been closed, which this one never is.
        let Ok(slot) = self.free_slots.clone().acquire_owned().await else {
            return;
        };
        let deadline = command.deadline;
        let control_plane = self.control_plane.clone();
        let answering = answer(control_plane, self.router.clone(), command, delivery);
        self.tasks.spawn(async move {
            if timeout_at(deadline, answering).await.is_err() {
                tracing::debug!("a command from OpenAI's tunnel was not answered in time");
            }
            drop(slot);
        });
    }
}

async fn answer(
    control_plane: Arc<ControlPlane>,
    router: Router,
    command: Command,
    delivery: Delivery,
) {
    let answer = match delivery {
        // It has waited too long for a slot.
        Delivery::First(_) if command.has_expired() => return,
        Delivery::First(repeats) => {
            let answer = command.serve(router).await;
            repeats.publish(answer.clone());
            answer
        }
        Delivery::Repeat(first_answer) => match first_answer.wait().await {
            Some(answer) => answer,
            None => return,
        },
        Delivery::LateRepeat => return,
    };
    control_plane.post(&command.shard_token, answer).await;
}
