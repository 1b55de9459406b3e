//! Telling the owner that a call waits for approval: in the server's terminal and, if nobody is
//! watching, on their desktop.
//!
//! The request stays in the terminal and in `longarm approvals` even if the desktop shows nothing.

use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::process::Command;

use super::control::Control;
use crate::blocking::may_block;
use crate::config::owner_environment;
use crate::gate::{ApprovalRequest, RequestId};
use crate::{console, process, text};

/// A model that asks for many things opens one page, not many.
const NOTIFICATION_INTERVAL: Duration = Duration::from_secs(60);

/// Announces each new request, for as long as the server runs.
pub async fn announce_approvals(control: Arc<Control>) {
    let approvals = &control.app.gate().approvals;
    let mut changes = approvals.changes();
    let mut last_announced = RequestId::default();
    let mut last_notified: Option<Instant> = None;
    while changes.changed().await.is_ok() {
        for request in approvals.pending() {
            if request.id <= last_announced {
                continue;
            }
            last_announced = request.id;
            console::confide(describe_request(&request));
            let is_due = last_notified.is_none_or(|time| time.elapsed() > NOTIFICATION_INTERVAL);
            if is_due && process::has_desktop() && !control.is_watched() {
                last_notified = Some(Instant::now());
                may_block(async { notify_desktop(&control, &request) }).await;
            }
        }
    }
}

/// Every line from the model is indented behind a bar, so none can pass for Longarm's own.
pub fn describe_request(request: &ApprovalRequest) -> String {
    let ApprovalRequest { id, tool, chat, .. } = request;
    let mut lines = vec![format!("Request {id}: {tool}, from the chat {chat}")];
    for line in request.summary.lines().chain(request.detail.lines()) {
        lines.push(format!("  │ {line}"));
    }
    for reason in &request.reasons {
        lines.push(format!("  Needs approval: {reason}"));
    }
    let flags = if request.standing.is_empty() {
        ""
    } else {
        " [--chat|--always]"
    };
    lines.push(format!(
        "  Answer with: longarm approve {id}{flags}, or: longarm deny {id}"
    ));
    lines.join("\n")
}

fn notify_desktop(control: &Control, request: &ApprovalRequest) {
    // Some notifiers read markup, so the model's own text is left to the dashboard.
    show_notification(&format!(
        "Request {} ({}) waits for your approval.",
        request.id,
        text::one_line(&request.tool)
    ));
    if let Err(error) = open_dashboard(control) {
        tracing::debug!("cannot open the dashboard: {error}");
    }
}

/// Longarm's descendants cannot use the dashboard, so a helper starts the browser and then exits.
fn open_dashboard(control: &Control) -> anyhow::Result<()> {
    let link = control.new_dashboard_link()?;
    let mut helper = Command::new(process::own_program()?);
    Ok(spawn_as_owner(helper.args(["open-page", &link]))?)
}

#[cfg(not(windows))]
fn show_notification(message: &str) {
    const APPLE_SCRIPT: &str =
        "on run argv\ndisplay notification (item 1 of argv) with title \"Longarm\"\nend run";
    let spawned = if cfg!(target_os = "macos") {
        spawn_as_owner(Command::new("/usr/bin/osascript").args(["-e", APPLE_SCRIPT, message]))
    } else {
        spawn_as_owner(Command::new("notify-send").args(["--", "Longarm", message]))
    };
    if let Err(error) = spawned {
        tracing::debug!("cannot show a notification: {error}");
    }
}

#[cfg(windows)]
fn show_notification(message: &str) {
    use tauri_winrt_notification::Toast;

    let message = message.to_owned();
    tokio::task::spawn_blocking(move || {
        // A toast needs the id of an installed app, and every Windows has PowerShell.
        let toast = Toast::new(Toast::POWERSHELL_APP_ID)
            .title("Longarm")
            .text1(&message);
        if let Err(error) = toast.show() {
            tracing::debug!("cannot show a notification: {error}");
        }
    });
}

/// Starts a program without Longarm's own variables, and does not wait for it.
fn spawn_as_owner(command: &mut Command) -> std::io::Result<()> {
    command
        .env_clear()
        .envs(owner_environment())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    Ok(())
}
