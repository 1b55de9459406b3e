//! `longarm browser login`: a window in which the owner signs in by hand.

use anyhow::{Context, Result, bail, ensure};

use super::context::CliContext;
use super::print;
use crate::browser::{self, Browser};
use crate::config::{Flags, Settings};
use crate::owner::ControlRequest;
use crate::{chrome, process, subagent, web};

/// With no `url`, for subagents. With one, in the profile that `browser_act` uses.
pub async fn login(context: &CliContext, url: Option<&str>) -> Result<()> {
    let (state, settings) = (
        &context.home.state,
        Settings::load(&context.home, &Flags::for_one_command(&context.home))?,
    );
    if let Some(address) = settings
        .chatgpt
        .existing_chrome
        .as_ref()
        .filter(|_| url.is_none())
    {
        return print(&format!(
            "Subagents use the Chrome at {address}. Sign in to {} there.",
            settings.chatgpt.url
        ));
    }
    ensure!(
        process::has_desktop(),
        "there is no display to show a window on. Either connect with `ssh -X` and run this again, or sign in to a Chrome \
         on another computer that was started with --remote-debugging-port=9222 and a --user-data-dir of its own, connect \
         from there with `ssh -R 9222:127.0.0.1:9222`, and set LONGARM_CHATGPT_CDP=http://127.0.0.1:9222."
    );
    let program = settings.browser.program.as_deref();
    let (mut command, url) = match url {
        Some(url) => (
            browser::profile_command(&chrome::find_program(program)?, &Browser::folder(state))?,
            web::parse_url(url)?,
        ),
        None => (
            subagent::profile_command(state, program, &settings.chatgpt)?,
            settings.chatgpt.url,
        ),
    };
    if context.client.has_server() {
        context
            .client
            .order::<()>(&ControlRequest::CloseBrowsers)
            .await?;
    }
    print(&format!(
        "Sign in to {} in the window that opens, and then close it.",
        url.authority()
    ))?;
    let status = command
        .arg(url.as_str())
        .status()
        .context("cannot start Chrome")?;
    if !status.success() {
        bail!("Chrome ended with {status}; check that it can reach the display");
    }
    print("The window has closed. What you signed in to is kept in Longarm's own profile.")
}
