//! What the owner is told about reaching a server from ChatGPT.

use super::context::CliContext;
use crate::owner::ServerStatus;
use crate::tunnel::TunnelState;

pub const STARTED_WITHOUT_TUNNEL: &str = "a local client started this server, with no tunnel. If \
    you have set one up, `longarm restart` brings it up.";
pub const HOW_TO_ADD_A_TUNNEL: &str = "For ChatGPT, run `longarm setup`, or set NGROK_AUTHTOKEN.";

/// The steps that add this server to ChatGPT, or why there are none yet.
pub fn how_to_connect(context: &CliContext, status: &ServerStatus) -> String {
    let tunnel = &status.tunnel;
    if let TunnelState::Connected { address } = tunnel
        && tunnel.url().is_none()
    {
        let steps = chatgpt_steps(&format!("pick the tunnel {address} and no authentication"));
        return format!(
            "  Tunnel     {tunnel}\n{steps}\nKeep Longarm running meanwhile. ChatGPT lists a \
             tunnel some 30 seconds after it is made, and only if it was made with your ChatGPT \
             workspace's id. The first user to call a tool through it becomes the owner."
        );
    }
    let url = match context.remote_url(status) {
        Ok(Some(url)) => url,
        Ok(None) => return format!("  Tunnel     {tunnel}"),
        Err(error) => return format!("There is no remote URL: {error}"),
    };
    if status.is_oauth_only {
        let steps = chatgpt_steps("paste the remote URL as the Server URL and pick OAuth");
        return format!(
            "  Remote URL {url}\n{steps}\nLongarm's consent page asks for the code that \
             `longarm pair` prints. If a page of ngrok's comes first, press Visit Site."
        );
    }
    let steps = chatgpt_steps("paste the remote URL as the Server URL and pick no authentication");
    format!(
        "  Remote URL {url}\n{steps}\nKeep the URL secret: the first user to call a tool through \
         it becomes the owner."
    )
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
