//! Telling the owner that a call waits for approval: in the server's terminal, on their phone and,
//! if nobody is watching, on their desktop.
//!
//! The request stays in the terminal and in `longarm approvals` even if the desktop shows nothing.
//! If none of this can have reached the owner, but a device of theirs could answer, the request is
//! marked as unattended. Its call then ends at once, so that the model hands them the link.

use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::process::Command;
use tokio::task::JoinSet;
use url::Url;

use super::control::Control;
use super::remote::request_link;
use crate::blocking::may_block;
use crate::config::owner_environment;
use crate::gate::{ApprovalRequest, RequestId};
use crate::{console, process, text};

/// A model that asks for many things opens one page, not many.
const NOTIFICATION_INTERVAL: Duration = Duration::from_secs(60);
const RING_TIMEOUT: Duration = Duration::from_secs(5);

/// Announces each new request, for as long as the server runs.
pub async fn announce_approvals(control: Arc<Control>, notify_url: Option<Url>) {
    let approvals = &control.app.gate().approvals;
    let mut changes = approvals.changes();
    let mut last_announced = RequestId::default();
    let mut last_notified: Option<Instant> = None;
    let mut rings = JoinSet::new();
    while changes.changed().await.is_ok() {
        while rings.try_join_next().is_some() {}
        for request in approvals.pending() {
            if request.id <= last_announced {
                continue;
            }
            last_announced = request.id;
            console::confide(describe_request(&request));
            let ringing = reach_phone(control.clone(), request.clone(), notify_url.clone());
            rings.spawn(may_block(ringing));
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

/// Gives the request its link, and rings the owner's phone if they have set that up.
async fn reach_phone(control: Arc<Control>, request: ApprovalRequest, notify_url: Option<Url>) {
    let approvals = &control.app.gate().approvals;
    let id = request.id;
    let link = request_link(&control, id);
    if let Some(link) = &link {
        approvals.set_link(id, link.clone());
    }
    if let Some(url) = notify_url {
        let Err(error) = ring(url, id, link.as_deref()).await else {
            return;
        };
        let cause = anyhow::Error::from(error.without_url());
        console::say(format!(
            "Request {id} was not announced at LONGARM_NOTIFY_URL: {cause:#}"
        ));
    }
    if link.is_some() && !control.is_watched() && !is_asked_at_desk(&control, &request) {
        approvals.mark_unattended(id);
    }
}

/// Posts as ntfy takes it. Others may read that service, so nothing of the call is in it.
async fn ring(url: Url, id: RequestId, link: Option<&str>) -> reqwest::Result<()> {
    let mut client = reqwest::Client::builder().timeout(RING_TIMEOUT);
    if url.scheme() == "http" {
        // That is loopback, which needs neither a proxy nor the system's certificates.
        client = client.no_proxy().tls_certs_only([]);
    }
    let post = client.build()?.post(url).header("Title", "Longarm");
    let message = format!("Request {id} waits for your approval.");
    let post = match link {
        Some(link) => post
            .header("Click", link)
            .body(format!("{message}\n{link}")),
        None => post.body(message),
    };
    post.send().await?.error_for_status()?;
    Ok(())
}

/// The user of a local client sees the desktop's notification. ChatGPT's may be anywhere.
fn is_asked_at_desk(control: &Control, request: &ApprovalRequest) -> bool {
    let chats = control.app.chats().all();
    let asker = chats.iter().find(|chat| chat.id == request.chat);
    process::has_desktop() && asker.is_some_and(|chat| !chat.entrance.is_remote())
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
        .env("PATH", process::trusted_path())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    Ok(())
}
