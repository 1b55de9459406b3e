//! OpenAI's Secure MCP Tunnel: poll for commands, serve each in process, and post its answer.

mod command;
mod deliveries;
mod plane;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::command::Command;
use self::deliveries::{Deliveries, Delivery};
use self::plane::{Backoff, Plane};
use super::TunnelState;
use crate::config::OpenAiSettings;

const MAX_AT_ONCE: usize = 64;
const LONG_POLL: Duration = Duration::from_secs(15);
/// Until a poll succeeds, so that `status` learns of it soon.
const FIRST_POLL: Duration = Duration::from_secs(1);
/// A service that answers at once with nothing new is not asked again at once.
const EMPTY_POLL_GAP: Duration = Duration::from_millis(200);

/// Serves `router` until `stopping`, and then posts the answers that are still owed.
pub async fn run(
    settings: OpenAiSettings,
    router: Router,
    state: watch::Sender<TunnelState>,
    stopping: CancellationToken,
) {
    let tasks = TaskTracker::new();
    match Plane::new(&settings) {
        Ok(plane) => {
            stopping
                .run_until_cancelled(poll(Arc::new(plane), &settings.id, router, state, &tasks))
                .await;
        }
        Err(error) => drop(state.send_replace(TunnelState::Failed {
            cause: format!("{error:#}"),
        })),
    }
    tasks.close();
    tasks.wait().await;
}

async fn poll(
    plane: Arc<Plane>,
    id: &str,
    router: Router,
    state: watch::Sender<TunnelState>,
    tasks: &TaskTracker,
) {
    let (places, mut deliveries) = (Arc::new(Semaphore::new(MAX_AT_ONCE)), Deliveries::default());
    let (mut backoff, mut wait) = (Backoff::default(), FIRST_POLL);
    loop {
        // With every place taken, commands wait at OpenAI.
        drop(places.acquire().await);
        let began = Instant::now();
        let commands = match plane.poll(places.available_permits(), wait).await {
            Ok(commands) => commands,
            Err(setback) => {
                state.send_replace(TunnelState::Reconnecting {
                    cause: setback.cause,
                });
                wait = FIRST_POLL;
                sleep(backoff.pause(setback.long_pause)).await;
                continue;
            }
        };
        if wait == FIRST_POLL {
            state.send_replace(TunnelState::Connected {
                address: id.to_owned(),
            });
        }
        (backoff, wait) = (Backoff::default(), LONG_POLL);
        let mut is_any_new = false;
        for command in commands
            .into_iter()
            .filter(|command| command.deadline > Instant::now())
        {
            let delivery = deliveries.receive(&command.request_id);
            is_any_new |= matches!(delivery, Delivery::First(_));
            let Ok(place) = places.clone().acquire_owned().await else {
                return;
            };
            let work = timeout_at(
                command.deadline,
                attend(plane.clone(), router.clone(), command, delivery),
            );
            tasks.spawn(async move { (work.await, place) });
        }
        if !is_any_new {
            sleep_until(began + EMPTY_POLL_GAP).await;
        }
    }
}

async fn attend(
    plane: Arc<Plane>,
    router: Router,
    command: Command,
    delivery: Delivery,
) -> Option<()> {
    let answer = match delivery {
        Delivery::First(_) if command.deadline <= Instant::now() => return None,
        Delivery::First(publish) => {
            let answer = command.serve(router).await;
            publish.send_replace(Some(answer.clone()));
            answer
        }
        Delivery::Again(first) => first?.wait_for(Option::is_some).await.ok()?.clone()?,
    };
    plane.answer(&command.shard_token, answer).await;
    Some(())
}
