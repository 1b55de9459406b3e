//! What a server says in its terminal.

use std::time::Duration;

use tokio::sync::broadcast;

use super::context::{CliContext, HOW_TO_ADD_A_TUNNEL, STARTED_WITHOUT_TUNNEL};
use crate::console;
use crate::gate::Mode;
use crate::owner::{Control, ServerStatus};
use crate::tunnel::TunnelState;

pub fn greet(context: &CliContext, control: &Control, news: &[String]) {
    let (status, is_full) = (
        control.status(),
        control.app.gate().policy().mode == Mode::Full,
    );
    let ServerStatus {
        version,
        workspace,
        policy,
        sandbox,
        local_url,
        ..
    } = &status;
    let reach = if is_full {
        " (every path of your account is open to the model)"
    } else {
        ""
    };
    console::say(format!(
        "Longarm {version}\n  Workspace  {workspace}\n  Policy     {policy}{reach}\n  Sandbox    {sandbox}\n  Local URL  {local_url}"
    ));
    if control.proxy_address.is_some() {
        console::say(next_step(context, &status));
    } else if status.started_by_bridge {
        console::say(format!(
            "Only local clients can connect: {STARTED_WITHOUT_TUNNEL}"
        ));
    } else if status.tunnel == TunnelState::Off {
        console::say(format!(
            "There is no tunnel, so only local clients can connect. {HOW_TO_ADD_A_TUNNEL}"
        ));
    }
    if let Err(failure) = control.app.shells().program() {
        console::say(format!("Commands cannot run: {}", failure.message));
    }
    news.iter()
        .for_each(|line| console::say(format!("From the last run: {line}")));
}

pub async fn follow_tunnel(context: &CliContext, control: &Control) {
    let (mut tunnel, mut last, mut explained) =
        (control.tunnel.clone(), TunnelState::Off, TunnelState::Off);
    loop {
        let state = tunnel.borrow_and_update().clone();
        match &state {
            _ if state == last => {}
            TunnelState::Connected { .. } if state != explained => {
                explained = state.clone();
                console::say(next_step(
                    context,
                    &ServerStatus {
                        tunnel: state.clone(),
                        ..control.status()
                    },
                ));
            }
            _ => console::say(format!("  Tunnel     {state}")),
        }
        last = state;
        if tunnel.changed().await.is_err() {
            return;
        }
    }
}

/// How to reach this server from ChatGPT.
pub fn next_step(context: &CliContext, status: &ServerStatus) -> String {
    match (&status.tunnel, context.remote_url(status)) {
        (tunnel @ TunnelState::Connected { address }, _) if tunnel.url().is_none() => {
            let steps = chatgpt_steps(&format!("pick the tunnel {address} and no authentication"));
            format!(
                "  Tunnel     {tunnel}\n{steps}\nKeep Longarm running meanwhile. ChatGPT lists a tunnel some 30 seconds \
                 after it is made, and only if it was made with your ChatGPT workspace's id. The first user to call a \
                 tool through it becomes the owner."
            )
        }
        (_, Some(Ok(url))) if status.is_oauth_only => {
            let steps = chatgpt_steps("paste the remote URL as the Server URL and pick OAuth");
            format!(
                "  Remote URL {url}\n{steps}\nLongarm's consent page asks for the code that `longarm pair` prints. If a \
                 page of ngrok's comes first, press Visit Site."
            )
        }
        (_, Some(Ok(url))) => {
            let steps =
                chatgpt_steps("paste the remote URL as the Server URL and pick no authentication");
            format!(
                "  Remote URL {url}\n{steps}\nKeep the URL secret: the first user to call a tool through it becomes the \
                 owner."
            )
        }
        (_, Some(Err(error))) => format!("There is no remote URL: {error}"),
        (tunnel, None) => format!("  Tunnel     {tunnel}"),
    }
}

fn chatgpt_steps(connection: &str) -> String {
    [
        "In ChatGPT on the web, with a paid plan:",
        "  1. Open https://chatgpt.com/plugins, press +, and choose \"Add custom MCP server\".",
        "     If that is missing, turn on Developer mode under Settings, Security and login.",
        &format!("  2. Give it a name, {connection}."),
        "  3. Confirm \"I understand and want to continue\", and press \"Create as a plugin\".",
        "  4. Open it at https://chatgpt.com/plugins?view=personal, and press + to install it.",
        "  5. In a new chat, type @ and pick it.",
    ]
    .join("\n")
}

pub async fn show_calls(mut calls: broadcast::Receiver<crate::gate::audit::AuditEntry>) {
    loop {
        match calls.recv().await {
            Ok(call) => {
                // The call's answer leaves first, and a burst of calls is shown in one go.
                tokio::time::sleep(Duration::from_millis(10)).await;
                let burst =
                    std::iter::once(call).chain(std::iter::from_fn(|| calls.try_recv().ok()));
                console::say(
                    burst
                        .map(|call| call.readable("%H:%M:%S"))
                        .collect::<Vec<_>>()
                        .join("\n"),
                );
            }
            Err(broadcast::error::RecvError::Lagged(_)) => {}
            Err(broadcast::error::RecvError::Closed) => return,
        }
    }
}
