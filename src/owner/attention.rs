//! Telling the owner of a request: in the server's terminal and, if nobody is watching, on their desktop.

use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use tokio::process::Command;

use super::Control;
use crate::config::owner_environment;
use crate::gate::ApprovalRequest;
use crate::{console, process, text};

/// A model that asks for many things opens one page, not many.
const REOPEN_PAUSE: Duration = Duration::from_secs(60);

/// Runs for as long as the server does.
pub async fn attend(control: Arc<Control>) {
    let approvals = &control.app.gate().approvals;
    let (mut changes, mut newest, mut last_opened) = (
        approvals.changes(),
        crate::gate::RequestId::default(),
        None::<Instant>,
    );
    while changes.changed().await.is_ok() {
        for request in approvals.pending() {
            if request.id <= newest {
                continue;
            }
            newest = request.id;
            console::confide(describe_request(&request));
            let is_watched =
                control.watchers.load(Ordering::SeqCst) > 0 || control.passes.is_in_use();
            if process::has_desktop()
                && !is_watched
                && last_opened.is_none_or(|opened| opened.elapsed() > REOPEN_PAUSE)
            {
                last_opened = Some(Instant::now());
                summon(&control, &request);
            }
        }
    }
}

/// Every line from the model is indented behind a bar, so none can pass for Longarm's own.
pub fn describe_request(request: &ApprovalRequest) -> String {
    let quoted: String = request
        .summary
        .lines()
        .chain(request.detail.lines())
        .map(|line| format!("  │ {line}\n"))
        .collect();
    let reasons: String = request
        .reasons
        .iter()
        .map(|reason| format!("  Needs approval: {reason}\n"))
        .collect();
    let standing = if request.standing.is_empty() {
        ""
    } else {
        " [--chat|--always]"
    };
    let ApprovalRequest { id, tool, chat, .. } = request;
    format!(
        "Request {id}: {tool}, from the chat {chat}\n{quoted}{reasons}  Answer with: longarm approve {id}{standing}, or: longarm deny {id}"
    )
}

/// The request stays in the terminal and in `longarm approvals` whether or not these programs work.
fn summon(control: &Control, request: &ApprovalRequest) {
    let start = |command: &mut Command| {
        drop(
            command
                .env_clear()
                .envs(owner_environment())
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn(),
        )
    };
    // Some notifiers read markup, so the model's own text is left to the review page.
    let message = format!(
        "Request {} ({}) waits for your approval.",
        request.id,
        text::one_line(&request.tool)
    );
    if cfg!(target_os = "macos") {
        let script =
            "on run argv\ndisplay notification (item 1 of argv) with title \"Longarm\"\nend run";
        start(Command::new("/usr/bin/osascript").args(["-e", script, &message]));
    } else if cfg!(target_os = "linux") {
        start(Command::new("notify-send").args(["--", "Longarm", &message]));
    }
    #[cfg(windows)]
    tokio::task::spawn_blocking(move || {
        use tauri_winrt_notification::Toast;
        // A toast needs the id of an installed app, and every Windows has PowerShell.
        drop(
            Toast::new(Toast::POWERSHELL_APP_ID)
                .title("Longarm")
                .text1(&message)
                .show(),
        );
    });
    // The browser is started through a helper that exits, since Longarm's descendants cannot use the dashboard.
    if let (Ok(program), Ok(link)) = (process::own_program(), control.dashboard_link()) {
        start(Command::new(program).args(["open-page", &link]));
    }
}
