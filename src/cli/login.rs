//! `longarm browser login`: a window in which the owner signs in by hand.

use anyhow::{Context, Result, ensure};

use super::context::CliContext;
use super::terminal::print;
use crate::browser::{self, Browser};
use crate::config::{Flags, Settings};
use crate::owner::requests::CloseBrowsers;
use crate::{chrome, process, subagent, web};

/// With no `url`, signs in for subagents. With one, in the profile that `browser_act` uses.
pub async fn login(context: &CliContext, url: Option<&str>) -> Result<()> {
    let home = &context.home;
    let settings = Settings::load(home, &Flags::for_one_command(home))?;
    if url.is_none()
        && let Some(address) = &settings.chatgpt.existing_chrome
    {
        return print(&format!(
            "Subagents use the Chrome at {address}. Sign in to {} there.",
            settings.chatgpt.url
        ));
    }
    ensure!(
        process::has_desktop(),
        "there is no display to show a window on. Either connect with `ssh -X` and run this \
         again, or sign in to a Chrome on another computer that was started with \
         --remote-debugging-port=9222 and a --user-data-dir of its own, connect from there with \
         `ssh -R 9222:127.0.0.1:9222`, and set LONGARM_CHATGPT_CDP=http://127.0.0.1:9222."
    );
    let chosen_program = settings.browser.program.as_deref();
    let mut command = if url.is_some() {
        let program = chrome::find_program(chosen_program)?;
        browser::profile_command(&program, &Browser::folder(&home.state))?
    } else {
        subagent::profile_command(&home.state, chosen_program, &settings.chatgpt)?
    };
    let page = match url {
        Some(url) => web::parse_url(url)?,
        None => settings.chatgpt.url,
    };
    // Only one Chrome at a time can use a profile.
    if context.client.has_server() {
        context.client.send(CloseBrowsers {}).await?;
    }
    print(&format!(
        "Sign in to {} in the window that opens, and then close it.",
        page.authority()
    ))?;
    command.arg(page.as_str());
    let status = command.status().context("cannot start Chrome")?;
    ensure!(
        status.success(),
        "Chrome ended with {status}; check that it can reach the display"
    );
    print("The window has closed. What you signed in to is kept in Longarm's own profile.")
}
