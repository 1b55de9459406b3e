//! What a server says of itself in its terminal: as it starts, and as its tunnel changes.

use std::sync::Arc;
use std::time::Duration;

use crate::blocking::may_block;
use crate::cli::context::CliContext;
use crate::cli::instructions::{HOW_TO_ADD_A_TUNNEL, STARTED_WITHOUT_TUNNEL, how_to_connect};
use crate::console;
use crate::gate::Mode;
use crate::owner::{Control, ServerStatus};
use crate::tunnel::TunnelState;

/// A bridge's client is waiting for its tools, and trying the sandbox would compete with that.
const HANDSHAKE_TIME: Duration = Duration::from_millis(25);

/// Runs for as long as the tunnel does. `news` is of the last run's unfinished changes.
pub async fn show(context: CliContext, control: Arc<Control>, news: Vec<String>) {
    if control.info.started_by_bridge {
        tokio::time::sleep(HANDSHAKE_TIME).await;
    }
    may_block(async move {
        greet(&context, &control, &news);
        follow_tunnel(&context, &control).await;
    })
    .await;
}

fn greet(context: &CliContext, control: &Control, news: &[String]) {
    // This also tries the sandbox, which spares the first command that wait.
    let status = control.status();
    let warning = if control.app.gate().policy().mode == Mode::Full {
        " (every path of your account is open to the model)"
    } else {
        ""
    };
    let lines = [
        format!("Longarm {}", status.version),
        format!("  Workspace  {}", status.workspace),
        format!("  Policy     {}{warning}", status.policy),
        format!("  Sandbox    {}", status.sandbox),
        format!("  Local URL  {}", status.local_url),
    ];
    console::say(lines.join("\n"));
    if control.info.proxy_address.is_some() {
        console::say(how_to_connect(context, &status));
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
    for line in news {
        console::say(format!("From the last run: {line}"));
    }
}

/// Says each new state. The steps for ChatGPT come once for an address, not at each reconnection.
async fn follow_tunnel(context: &CliContext, control: &Control) {
    let mut tunnel = control.info.tunnel.clone();
    let mut last_said = TunnelState::Off;
    let mut last_explained = TunnelState::Off;
    loop {
        let state = tunnel.borrow_and_update().clone();
        if matches!(state, TunnelState::Connected { .. }) && state != last_explained {
            let status = ServerStatus {
                tunnel: state.clone(),
                ..control.status()
            };
            console::say(how_to_connect(context, &status));
            last_explained = state.clone();
        } else if state != last_said {
            console::say(format!("  Tunnel     {state}"));
        }
        last_said = state;
        if tunnel.changed().await.is_err() {
            return;
        }
    }
}
