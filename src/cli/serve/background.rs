//! The tasks that run beside the calls. Each is started again if it panics.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::broadcast::error::RecvError;
use tokio::task::JoinSet;

use super::diagnostics::restart_on_panic;
use crate::blocking::may_block;
use crate::cli::approvals::{HOW_TO_ANSWER, parse_answer};
use crate::cli::terminal::input_lines;
use crate::config::Settings;
use crate::owner::{self, Control};
use crate::{console, power, process};

/// Lets a call's answer leave before its line is written, and gathers a burst of calls.
const CALL_LINE_DELAY: Duration = Duration::from_millis(10);

type Task = fn(Arc<Control>) -> BoxFuture<'static, ()>;

/// The tasks run until the set is dropped.
pub fn start(control: &Arc<Control>, settings: &Settings) -> JoinSet<()> {
    let mut tasks = JoinSet::new();
    let announce = {
        let control = control.clone();
        let notify_url = settings.notify_url.clone();
        move || owner::announce_approvals(control.clone(), notify_url.clone())
    };
    tasks.spawn(restart_on_panic("notifications", announce));
    let mut spawn = |name: &'static str, task: Task| {
        let control = control.clone();
        tasks.spawn(restart_on_panic(name, move || task(control.clone())));
    };
    spawn("upkeep", |control| {
        control.app.clone().housekeeping().boxed()
    });
    if settings.keeps_awake {
        spawn("staying awake", |control| {
            power::keep_awake(control.app.is_wanted()).boxed()
        });
    }
    // A server that a bridge started has no terminal.
    if !control.info.started_by_bridge {
        spawn("showing calls", |control| show_calls(control).boxed());
        spawn("typed answers", |control| take_answers(control).boxed());
    }
    tasks
}

/// Writes a line for each call as it ends.
async fn show_calls(control: Arc<Control>) {
    let mut ended_calls = control.app.gate().audit.subscribe();
    loop {
        let first = match ended_calls.recv().await {
            Ok(call) => call,
            Err(RecvError::Lagged(_)) => continue,
            Err(RecvError::Closed) => return,
        };
        tokio::time::sleep(CALL_LINE_DELAY).await;
        let mut calls = vec![first];
        while let Ok(call) = ended_calls.try_recv() {
            calls.push(call);
        }
        let lines: Vec<String> = calls.iter().map(|call| call.readable("%H:%M:%S")).collect();
        say(lines.join("\n")).await;
    }
}

/// Acts on the answers that the owner types in the server's own terminal.
async fn take_answers(control: Arc<Control>) {
    // Reading the terminal would stop a background job, so wait for something to answer.
    let mut changes = control.app.gate().approvals.changes();
    while changes.changed().await.is_ok() && !process::owns_terminal() {}

    let mut typed = input_lines();
    while let Some(line) = typed.recv().await {
        let report = match parse_answer(&line) {
            Some(answer) => {
                let outcome = control.handle(answer).await;
                outcome.unwrap_or_else(|failure| failure.message)
            }
            None => HOW_TO_ANSWER.to_owned(),
        };
        say(report).await;
    }
}

/// What is said goes to the log too, which is on disk.
async fn say(text: String) {
    may_block(async move { console::say(text) }).await;
}
