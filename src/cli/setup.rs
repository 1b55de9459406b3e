//! `longarm setup`. It asks everything before it writes anything, so an interrupted run changes nothing.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use dialoguer::{Confirm, Input, Select};

use super::context::CliContext;
use super::credentials::{Tunnel, ask_secret};
use super::{banner, confirm, login, print};
use crate::config::{self, Flags, PolicyChoice, Vault};
use crate::desktop::Desktop;
use crate::gate::audit::Audit;
use crate::gate::{ApprovalMode, Mode, Policy};
use crate::owner::{ControlRequest, ServerStatus};
use crate::service::Service;
use crate::tunnel::TunnelState;
use crate::{process, sandbox};

const PAUSE: Duration = Duration::from_millis(300);
const HOW_TO_MAKE_A_TUNNEL: &str = "Make the tunnel with your ChatGPT workspace's id, or ChatGPT will not list it. \
    Making one needs the Tunnels Manage permission.";

#[derive(clap::Args)]
pub struct Options {
    /// The folder to work in [default: the saved one, or the current one]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// read-only, balanced, full, or a policy file
    #[arg(long)]
    policy: Option<String>,
    /// How ChatGPT reaches this computer
    #[arg(long, value_parser = ["auto", "ngrok", "openai", "none"])]
    tunnel: Option<String>,
    /// Read the tunnel's token or key from standard input. Its variable works too
    #[arg(long)]
    secret_stdin: bool,
    /// Your ngrok account's fixed domain
    #[arg(long, value_name = "URL")]
    ngrok_url: Option<String>,
    /// The id of OpenAI's tunnel
    #[arg(long, value_name = "ID")]
    tunnel_id: Option<String>,
    /// Also install the service
    #[arg(long)]
    service: bool,
    /// Wait for ChatGPT's first call, as a run with questions does
    #[arg(long)]
    wait: bool,
    /// Consent, and ask nothing
    #[arg(long)]
    yes: bool,
}

pub async fn setup(context: &CliContext, mut options: Options) -> Result<()> {
    let (home, asks) = (&context.home, !options.yes && io::stdin().is_terminal());
    let saved = config::saved_settings(home)?;
    options.workspace = options
        .workspace
        .or(config::chosen_workspace(home).filter(|folder| folder.is_dir()));
    let current = |variable: &str| {
        std::env::var(variable)
            .ok()
            .or(saved.get(variable).map(|saved| saved.text.clone()))
    };
    if asks {
        options.ask(current)?;
    }
    let flags = Flags {
        workspace: options.workspace.clone(),
        policy: options.policy.clone(),
        tunnel: Some("none".to_owned()),
        ..Flags::default()
    };
    let settings = context.usable_settings(&flags)?;
    let choice = options
        .tunnel
        .clone()
        .or(current("LONGARM_TUNNEL"))
        .unwrap_or("auto".to_owned());
    let tunnel_id = options
        .tunnel_id
        .clone()
        .or(current("LONGARM_OPENAI_TUNNEL_ID"));
    let tunnel = if choice == "openai" || (choice == "auto" && tunnel_id.is_some()) {
        Tunnel::Openai
    } else {
        Tunnel::Ngrok
    };
    let secret = if choice == "none" {
        None
    } else {
        options.secret(context, tunnel, &choice, asks)?
    };
    ensure!(
        choice != "openai" || tunnel_id.is_some(),
        "OpenAI's tunnel needs its id; add --tunnel-id"
    );

    let policy = match &settings.policy {
        PolicyChoice::Preset(name) => (*name).to_owned(),
        PolicyChoice::File(file) => file.display().to_string(),
    };
    let mut changes = vec![
        (
            "LONGARM_WORKSPACE",
            settings.workspace.display().to_string(),
        ),
        ("LONGARM_POLICY", policy),
        ("LONGARM_TUNNEL", choice),
    ];
    let given = [
        (
            "NGROK_URL",
            options.ngrok_url.clone().or(current("NGROK_URL")),
        ),
        ("LONGARM_OPENAI_TUNNEL_ID", tunnel_id),
    ];
    changes.extend(
        given
            .into_iter()
            .filter_map(|(variable, text)| Some((variable, config::unquoted(&text?).to_owned()))),
    );
    config::check_tunnel_settings(&changes)?;
    print(&what_is_granted(
        &Policy::load(&settings.policy, &crate::tools::names())?,
        &settings.workspace,
    ))?;
    confirm("Grant this?", options.yes)?;

    if let Some(secret) = secret {
        let name = tunnel.secret_name();
        print(&format!(
            "{name} is kept in {}.",
            Vault::new(&home.state).set(name, &secret)?
        ))?;
    }
    config::save_settings(home, &changes)?;
    print(&format!(
        "The settings are saved in {}.",
        home.config.join("config.toml").display()
    ))?;
    for (variable, now) in config::saved_settings(home)? {
        let is_replaced = changes
            .iter()
            .any(|(changed, text)| *changed == variable && *text != now.text);
        if is_replaced
            || (variable == tunnel.secret_name() && Vault::new(&home.state).has(variable))
        {
            print(&format!(
                "{} still comes first. Remove it for the new value to apply.",
                now.origin
            ))?;
        }
    }
    if asks {
        options.offer_extras(context).await?;
    }
    connect(context, options.service, options.wait || asks).await
}

impl Options {
    fn ask(&mut self, current: impl Fn(&str) -> Option<String>) -> Result<()> {
        let text = |prompt: &str, usual: Option<String>| -> Result<Option<String>> {
            let input = Input::<String>::new().with_prompt(prompt).allow_empty(true);
            let typed = usual
                .into_iter()
                .fold(input, Input::default)
                .interact_text()?;
            Ok(Some(config::unquoted(&typed).to_owned()).filter(|typed| !typed.is_empty()))
        };
        let choose =
            |prompt: &str, choices: &[&str], usual: Option<String>| -> Result<Option<String>> {
                let word = |choice: &str| choice.split(':').next().unwrap_or(choice).to_owned();
                let usual = choices
                    .iter()
                    .position(|choice| Some(word(choice)) == usual)
                    .unwrap_or(0);
                Ok(Some(word(
                    choices[Select::new()
                        .with_prompt(prompt)
                        .items(choices)
                        .default(usual)
                        .interact()?],
                )))
            };
        let folder = config::choose_workspace(self.workspace.as_deref())?
            .display()
            .to_string();
        self.workspace = text("The folder to work in", Some(folder))?.map(PathBuf::from);
        let policies = [
            "balanced: works in that folder, and asks for more",
            "read-only: only looks",
            "full: your whole account, unasked",
        ];
        let policy = current("LONGARM_POLICY");
        let has_own_file = policy
            .as_ref()
            .is_some_and(|name| !policies.iter().any(|preset| preset.starts_with(name)));
        if self.policy.is_none() && !has_own_file {
            self.policy = choose("What the model may do", &policies, policy)?;
        }
        if self.tunnel.is_none() {
            let tunnels = [
                "ngrok: a secret URL, with a free account",
                "openai: OpenAI's tunnel, with no public address",
                "none: local clients only",
            ];
            self.tunnel = choose("How ChatGPT gets here", &tunnels, current("LONGARM_TUNNEL"))?;
        }
        match self.tunnel.as_deref() {
            Some("ngrok") if self.ngrok_url.is_none() => {
                self.ngrok_url = text(
                    "Your domain from https://dashboard.ngrok.com/domains, if you know it",
                    current("NGROK_URL"),
                )?;
            }
            Some("openai") if self.tunnel_id.is_none() => {
                print(HOW_TO_MAKE_A_TUNNEL)?;
                self.tunnel_id = text(
                    "The tunnel's id, from https://platform.openai.com",
                    current("LONGARM_OPENAI_TUNNEL_ID"),
                )?;
            }
            _ => {}
        }
        Ok(())
    }

    /// A new secret to keep, if there is one.
    fn secret(
        &self,
        context: &CliContext,
        tunnel: Tunnel,
        choice: &str,
        asks: bool,
    ) -> Result<Option<String>> {
        let name = tunnel.secret_name();
        let in_variable = std::env::var(name)
            .ok()
            .map(|secret| config::unquoted(&secret).to_owned());
        if self.secret_stdin {
            return ask_secret(name).map(Some);
        } else if let Some(secret) = in_variable.filter(|secret| !secret.is_empty()) {
            return Ok(Some(secret));
        }
        let is_known = config::has_secret(&context.home, name)?;
        if asks
            && !(is_known
                && Confirm::new()
                    .with_prompt(format!("Keep the saved {name}?"))
                    .default(true)
                    .interact()?)
        {
            print(tunnel.where_to_get_it())?;
            return ask_secret(name).map(Some);
        }
        ensure!(
            is_known || choice == "auto",
            "the {choice} tunnel needs {name}; set that variable, or add --secret-stdin"
        );
        Ok(None)
    }

    async fn offer_extras(&mut self, context: &CliContext) -> Result<()> {
        let wants = |prompt: &str, usual: bool| {
            Confirm::new().with_prompt(prompt).default(usual).interact()
        };
        if process::has_desktop()
            && wants(
                "Sign in to ChatGPT in a window of Longarm's, for subagents?",
                false,
            )?
        {
            login::login(context, None)
                .await
                .or_else(|error| print(&format!("Subagents are not set up: {error:#}")))?;
        }
        if process::has_desktop()
            && wants(
                "Ask the system for the permissions that the desktop tools need?",
                false,
            )?
        {
            let lacks = Desktop::default()
                .ask_for_permissions()
                .await
                .unwrap_or_else(|failure| vec![failure]);
            lacks.iter().try_for_each(|lack| print(&lack.message))?;
            print(if lacks.is_empty() {
                "The desktop tools have what they need."
            } else {
                "`longarm doctor` checks again."
            })?;
        }
        self.service = self.service
            || Service::new(&context.home).is_installed()
            || wants("Start Longarm whenever you sign in?", true)?;
        Ok(())
    }
}

fn what_is_granted(policy: &Policy, workspace: &Path) -> String {
    let files = match policy.mode {
        Mode::ReadOnly => format!("read the files in {}", workspace.display()),
        Mode::Balanced => format!("read and change the files in {}", workspace.display()),
        Mode::Full => "read and change every file of your account".to_owned(),
    };
    let commands = match (policy.mode, sandbox::in_use(policy), policy.approval) {
        (Mode::ReadOnly, ..) => "not run commands",
        (_, Some(_), _) => {
            "run commands in a sandbox, from which most of your other files can be read"
        }
        (_, None, ApprovalMode::Never) => "run any command as you, with no sandbox",
        (_, None, _) => "run commands as you once you approve them, since there is no sandbox",
    };
    let rest = match (policy.mode, policy.approval) {
        (Mode::ReadOnly, _) => "see your screen only as the policy's sensitive_reads allows",
        (_, ApprovalMode::Never) => {
            "use the browser, your mouse and keyboard and your programs, unasked"
        }
        _ => "use other sites, your screen, mouse and programs only once you approve",
    };
    format!(
        "\nYour ChatGPT, and MCP clients on this computer, will be able to:\n  - {files};\n  - {commands};\n  - {rest}.\n\
         What they read is sent to the model's provider, and a model can be misled by text that it reads.\n\
         Every call is logged, and `longarm pause` or `longarm stop` halts it at any time.\n"
    )
}

/// With a tunnel, starts the server and says what to do in ChatGPT.
async fn connect(context: &CliContext, as_service: bool, waits: bool) -> Result<()> {
    let has_tunnel = !matches!(
        context.usable_settings(&Flags::default())?.tunnel,
        config::TunnelSettings::None(None)
    );
    let began = jiff::Timestamp::now();
    if as_service {
        context.install_service().await?;
    } else if has_tunnel {
        // One that runs may have flags that beat the new settings.
        context.stop().await?;
        print(context.restart().await?)?;
    } else if context.client.has_server() {
        print("`longarm restart` applies the settings to the running server.")?;
    }
    if !has_tunnel {
        return print(
            "Give a local MCP client the command `longarm stdio`. `longarm doctor` checks everything.",
        );
    }
    let status = || {
        context
            .client
            .order::<ServerStatus>(&ControlRequest::Status)
    };
    while status().await?.tunnel == TunnelState::Connecting {
        tokio::time::sleep(PAUSE).await;
    }
    let status = status().await?;
    let is_connected = matches!(status.tunnel, TunnelState::Connected { .. });
    is_connected.then_some(()).with_context(|| {
        format!(
            "the settings are saved, but the tunnel is {}",
            status.tunnel
        )
    })?;
    print(&banner::next_step(context, &status))?;
    if waits {
        print(
            "Ask that chat to open your project. Waiting for that first call; Ctrl-C leaves the server running.",
        )?;
        let audit = Audit::new(&context.home.state, Vec::new());
        let is_remote = |entrance: &str| ["ngrok", "openai", "proxy"].contains(&entrance);
        let call = loop {
            match audit.history()?.into_iter().find(|call| {
                call.time > began && is_remote(&call.entrance) && call.outcome.is_some()
            }) {
                Some(call) => break call,
                None => tokio::time::sleep(PAUSE).await,
            }
        };
        print(&format!(
            "ChatGPT has called:\n{}",
            call.readable("%H:%M:%S")
        ))?;
    }
    Ok(())
}
