//! What setup asks when the owner is at a terminal.

use std::path::PathBuf;

use anyhow::Result;
use dialoguer::{Confirm, Input, Select};

use super::current::CurrentSettings;
use super::options::Options;
use crate::auth::Devices;
use crate::cli::context::CliContext;
use crate::cli::terminal::print;
use crate::cli::{device, login};
use crate::desktop::Desktop;
use crate::owner::ServerStatus;
use crate::service::Service;
use crate::{config, process};

// Each choice is a setting's value, a colon, and what it means.
const POLICIES: [&str; 3] = [
    "balanced: works in that folder, and asks for more",
    "read-only: only looks",
    "full: your whole account, unasked",
];
const TUNNELS: [&str; 3] = [
    "ngrok: a secret URL, with a free account",
    "openai: OpenAI's tunnel, with no public address, so no approving by phone",
    "none: local clients only",
];
const HOW_TO_MAKE_A_TUNNEL: &str = "Make the tunnel with your ChatGPT workspace's id, or ChatGPT \
    will not list it. Making one needs the Tunnels Manage permission.";

/// Asks for the workspace, and for whatever else the flags left open.
pub fn ask_for_settings(options: &mut Options, current: &CurrentSettings) -> Result<()> {
    let folder = config::choose_workspace(options.workspace.as_deref())?;
    let typed = ask_text("The folder to work in", Some(folder.display().to_string()))?;
    options.workspace = typed.map(PathBuf::from);

    let policy = current.get("LONGARM_POLICY");
    let has_own_file = policy
        .as_ref()
        .is_some_and(|name| !POLICIES.iter().any(|preset| preset.starts_with(name)));
    if options.policy.is_none() && !has_own_file {
        let chosen = ask_choice("What the model may do", &POLICIES, policy.as_deref())?;
        options.policy = Some(chosen);
    }

    if options.tunnel.is_none() {
        let tunnel = current.get("LONGARM_TUNNEL");
        let chosen = ask_choice("How ChatGPT gets here", &TUNNELS, tunnel.as_deref())?;
        options.tunnel = Some(chosen);
    }
    match options.tunnel.as_deref() {
        Some("ngrok") if options.ngrok_url.is_none() => {
            options.ngrok_url = ask_text(
                "Your domain from https://dashboard.ngrok.com/domains, if you know it",
                current.get("NGROK_URL"),
            )?;
        }
        Some("openai") if options.tunnel_id.is_none() => {
            print(HOW_TO_MAKE_A_TUNNEL)?;
            options.tunnel_id = ask_text(
                "The tunnel's id, from https://platform.openai.com",
                current.get("LONGARM_OPENAI_TUNNEL_ID"),
            )?;
        }
        _ => {}
    }
    Ok(())
}

/// Offers subagents, the desktop's permissions and the service.
pub async fn offer_extras(context: &CliContext, options: &mut Options) -> Result<()> {
    if process::has_desktop() {
        offer_subagents(context).await?;
        offer_desktop_permissions(context).await?;
    }
    if !options.service {
        options.service = Service::new(&context.home).is_installed()
            || ask_yes_or_no("Start Longarm whenever you sign in?", true)?;
    }
    Ok(())
}

/// Offers to enrol a phone, unless one is, or says why none can be.
pub async fn offer_device(context: &CliContext, status: &ServerStatus) -> Result<()> {
    let address = match device::enrolment_address(status) {
        Ok(address) => address,
        Err(error) => return print(&format!("Requests cannot be answered by phone: {error}.")),
    };
    let enrolled = Devices::new(&context.home.state).at(address);
    if enrolled.is_ok_and(|devices| !devices.is_empty()) {
        return Ok(());
    }
    if !ask_yes_or_no("Answer requests from your phone, with a passkey?", true)? {
        return print("`longarm device add` does that at any time.");
    }
    if let Err(error) = device::add(context).await {
        print(&format!("No device can be added: {error:#}"))?;
    }
    Ok(())
}

pub fn ask_yes_or_no(prompt: &str, default: bool) -> Result<bool> {
    let question = Confirm::new().with_prompt(prompt).default(default);
    Ok(question.interact()?)
}

async fn offer_subagents(context: &CliContext) -> Result<()> {
    let question = "Sign in to ChatGPT in a window of Longarm's, for subagents?";
    if !ask_yes_or_no(question, false)? {
        return Ok(());
    }
    if let Err(error) = login::login(context, None).await {
        print(&format!("Subagents are not set up: {error:#}"))?;
    }
    Ok(())
}

async fn offer_desktop_permissions(context: &CliContext) -> Result<()> {
    let question = "Ask the system for the permissions that the desktop tools need?";
    if !ask_yes_or_no(question, false)? {
        return Ok(());
    }
    let missing = Desktop::new(&context.home.state)
        .ask_for_permissions()
        .await
        .unwrap_or_else(|failure| vec![failure]);
    if missing.is_empty() {
        return print("The desktop tools have what they need.");
    }
    for failure in missing {
        print(&failure.message)?;
    }
    print("`longarm doctor` checks again.")
}

/// `None` for an empty answer.
fn ask_text(prompt: &str, default: Option<String>) -> Result<Option<String>> {
    let mut input = Input::<String>::new().with_prompt(prompt).allow_empty(true);
    if let Some(default) = default {
        input = input.default(default);
    }
    let typed = input.interact_text()?;
    let answer = config::unquoted(&typed);
    Ok((!answer.is_empty()).then(|| answer.to_owned()))
}

/// Gives the chosen value, without its explanation.
fn ask_choice(prompt: &str, choices: &[&str], default: Option<&str>) -> Result<String> {
    let default_index = choices
        .iter()
        .position(|choice| Some(value_of(choice)) == default)
        .unwrap_or(0);
    let index = Select::new()
        .with_prompt(prompt)
        .items(choices)
        .default(default_index)
        .interact()?;
    Ok(value_of(choices[index]).to_owned())
}

fn value_of(choice: &str) -> &str {
    choice.split_once(':').map_or(choice, |(value, _)| value)
}
