//! `longarm doctor`: tries each capability through the real tools, in folders of its own.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use axum::Router;
use axum::response::Html;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::context::{CliContext, HOW_TO_ADD_A_TUNNEL, STARTED_WITHOUT_TUNNEL};
use super::{print, report};
use crate::app::App;
use crate::auth::{OAuth, Owner};
use crate::chat::{Caller, Entrance};
use crate::config::{self, Flags, Home, Settings, TunnelSettings, Vault};
use crate::gate::{ApprovalMode, Grants, Mode, Policy, RuleAction, SandboxUse};
use crate::owner::{ControlRequest, ServerStatus};
use crate::power::{self, IdleSleep};
use crate::redact::Redactor;
use crate::service::Service;
use crate::tunnel::{self, TunnelState};
use crate::{process, sandbox};

const TUNNEL_PATIENCE: Duration = Duration::from_secs(20);
const WORD: &str = "longarm-doctor";

/// A check that did not fail.
enum Finding {
    Works(String),
    /// Not there or not wanted, which is no fault.
    Off(String),
    /// No fault, but likely to surprise the owner.
    Note(String),
}

struct Report {
    failures: usize,
    redactor: Redactor,
}

struct Trial {
    app: Arc<App>,
    settings: Settings,
    /// The owner's own; the trial's asks nobody.
    policy: Policy,
}

pub async fn doctor(context: &CliContext, is_for_bug_report: bool) -> Result<ExitCode> {
    let mut report = Report {
        failures: 0,
        redactor: Redactor::new(config::written_secrets(&context.home)),
    };
    if is_for_bug_report {
        report.print(&report::opening(context).await)?;
    }
    let (scratch, workspace) = (
        tempfile::TempDir::with_prefix_in("doctor-", &context.home.state)?,
        tempfile::tempdir()?,
    );
    match Trial::open(
        context,
        &Home {
            config: scratch.path().into(),
            state: scratch.path().into(),
        },
        workspace.path(),
    ) {
        Err(error) => report.add("settings", Err(error))?,
        Ok(trial) => {
            report.add(
                "settings",
                Ok(Finding::Works(format!("policy {}", trial.policy.name))),
            )?;
            report.add("state", state(&context.home))?;
            report.add("server", server(context, &trial.settings).await)?;
            report.add("tunnel", trial.tunnel(context).await)?;
            report.add("sleep", Ok(trial.sleep().await))?;
            report.add("files", trial.files().await)?;
            report.add("shell", trial.shell().await)?;
            report.add("sandbox", trial.sandbox(scratch.path()).await)?;
            let page = serve_page().await?;
            report.add(
                "web",
                trial
                    .expect_word("web_fetch", json!({ "url": page }))
                    .await
                    .map(|()| works("fetched a page")),
            )?;
            report.add("browser", trial.browser(&page).await)?;
            report.add("subagents", trial.subagents(&context.home))?;
            report.add("desktop", trial.desktop().await)?;
            trial.app.shut_down().await;
        }
    }
    print(&match report.failures {
        0 => "Nothing failed.".to_owned(),
        count => format!("{count} of the checks failed."),
    })?;
    if is_for_bug_report {
        report.print(&report::closing(&context.home))?;
    }
    Ok(if report.failures == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

impl Report {
    fn add(&mut self, name: &str, finding: Result<Finding>) -> Result<()> {
        self.failures += usize::from(finding.is_err());
        let (verdict, detail) = match finding {
            Ok(Finding::Works(detail)) => ("ok", detail),
            Ok(Finding::Off(detail)) => ("off", detail),
            Ok(Finding::Note(detail)) => ("note", detail),
            Err(error) => ("FAILED", format!("{error:#}")),
        };
        self.print(&format!("{verdict:<7}{name:<11}{detail}"))
    }

    fn print(&self, text: &str) -> Result<()> {
        print(&self.redactor.redact(text))
    }
}

impl Trial {
    fn open(context: &CliContext, home: &Home, workspace: &std::path::Path) -> Result<Self> {
        // The owner's workspace is checked, but none is made for them.
        let flags = Flags {
            workspace: config::chosen_workspace(&context.home).or(Some(workspace.to_owned())),
            ..Flags::default()
        };
        let settings = Settings {
            workspace: dunce::canonicalize(workspace)?,
            ..Settings::load(&context.home, &flags)?
        };
        let load = || Policy::load(&settings.policy, &crate::tools::names());
        let app = App::open(home, &Flags::default(), &settings, crate::tools::names())?.app;
        let (approval, sensitive_reads, tools) =
            (ApprovalMode::Never, RuleAction::Allow, Default::default());
        let unasked = Policy {
            mode: Mode::Balanced,
            approval,
            sensitive_reads,
            tools,
            ..load()?
        };
        app.gate().replace_policy(
            unasked,
            vec![context.home.state.clone(), context.home.config.clone()],
        );
        Ok(Self {
            app,
            policy: load()?,
            settings,
        })
    }

    async fn call(&self, tool: &str, arguments: Value) -> Result<crate::reply::Reply> {
        let arguments = arguments.as_object().cloned().unwrap_or_default();
        let response =
            crate::tools::call(&self.app, &Caller::at(Entrance::Local), tool, arguments).await;
        response.result.map_err(|failure| anyhow!(failure.message))
    }

    async fn expect_word(&self, tool: &str, arguments: Value) -> Result<()> {
        let reply = self.call(tool, arguments).await?;
        ensure!(
            reply.body.contains(WORD),
            "{tool} gave an unexpected result: {}",
            reply.text()
        );
        Ok(())
    }

    async fn files(&self) -> Result<Finding> {
        self.call("file_write", json!({ "path": "trial", "content": WORD }))
            .await?;
        self.expect_word("file_read", json!({ "path": "trial" }))
            .await?;
        self.call("file_undo", json!({}))
            .await
            .map(|_| works("wrote, read and undid"))
    }

    async fn shell(&self) -> Result<Finding> {
        if self.policy.mode == Mode::ReadOnly {
            return Ok(Finding::Off("the policy is read-only".to_owned()));
        }
        let reply = self
            .call("shell_run", json!({ "command": format!("echo {WORD}") }))
            .await?;
        ensure!(
            reply.body.trim() == WORD,
            "a command gave: {}. Check the shell's start-up files.",
            reply.text()
        );
        Ok(Finding::Works(format!(
            "{} {}",
            self.app.shells().program()?.path.display(),
            reply.notices.join(" ")
        )))
    }

    async fn sandbox(&self, outside: &std::path::Path) -> Result<Finding> {
        let description = sandbox::describe(&self.policy);
        if sandbox::in_use(&self.policy).is_none() {
            ensure!(self.policy.sandbox != SandboxUse::Required, description);
            return Ok(Finding::Off(description));
        }
        let target = outside.join("escaped");
        self.call(
            "shell_run",
            json!({ "command": format!("echo x >'{}'", target.display()) }),
        )
        .await?;
        ensure!(
            !target.exists(),
            "a sandboxed command wrote outside its folders. Use --policy read-only, and report this."
        );
        Ok(Finding::Works(description))
    }

    async fn browser(&self, page: &str) -> Result<Finding> {
        match self.app.browser().program() {
            Err(missing) if self.settings.browser.program.is_none() => {
                Ok(Finding::Off(missing.message))
            }
            program => {
                self.expect_word(
                    "browser_act",
                    json!({ "steps": [{ "action": "open", "url": page }] }),
                )
                .await?;
                Ok(Finding::Works(program?.display().to_string()))
            }
        }
    }

    /// A real turn would spend the owner's quota.
    fn subagents(&self, home: &Home) -> Result<Finding> {
        let has_profile = self.settings.chatgpt.existing_chrome.is_some()
            || home.state.join("chrome/chatgpt").exists();
        if !has_profile {
            return Ok(Finding::Off(
                "not signed in; `longarm browser login` does that".to_owned(),
            ));
        }
        self.app
            .subagents()
            .check()
            .map_err(|failure| anyhow!(failure.message))?;
        Ok(Finding::Off(
            "set up, and not tried: only a real prompt shows whether ChatGPT is signed in"
                .to_owned(),
        ))
    }

    async fn desktop(&self) -> Result<Finding> {
        match self.app.desktop().ask_for_permissions().await {
            Err(missing) if !process::has_desktop() || missing.message.contains("Wayland") => {
                Ok(Finding::Off(missing.message))
            }
            Err(failure) => bail!(failure.message),
            Ok(lacks) => {
                ensure!(
                    lacks.is_empty(),
                    lacks
                        .into_iter()
                        .map(|lack| lack.message)
                        .collect::<Vec<_>>()
                        .join(" ")
                );
                self.call("screen_capture", json!({}))
                    .await
                    .map(|_| works("captured the screen; input is permitted"))
            }
        }
    }

    /// A sleeping computer answers no remote call, and no call can wake it.
    async fn sleep(&self) -> Finding {
        let Some(IdleSleep { after, remedy }) = power::idle_sleep().await else {
            return works("found no setting that puts this computer to sleep");
        };
        let when = match self.settings.keeps_awake {
            true => match power::try_hold().await {
                Ok(()) => "unless a command runs or a chat was lately active".to_owned(),
                Err(cause) => {
                    return Finding::Note(format!(
                        "this computer may sleep in mid-command: {cause}. {remedy}."
                    ));
                }
            },
            false => "even while a command runs, since LONGARM_KEEP_AWAKE is off".to_owned(),
        };
        let sleeps = format!(
            "this computer sleeps after {} idle minutes, {when}",
            after.as_secs().div_ceil(60)
        );
        match self.settings.is_remote() {
            true => Finding::Note(format!("{sleeps}. ChatGPT then cannot reach it. {remedy}.")),
            false => Finding::Works(sleeps),
        }
    }

    /// A running server holds the tunnel, so its state is asked for. Otherwise this connects, and serves nothing.
    async fn tunnel(&self, context: &CliContext) -> Result<Finding> {
        let status = context
            .client
            .order::<ServerStatus>(&ControlRequest::Status)
            .await
            .ok();
        if status
            .as_ref()
            .is_some_and(|status| status.started_by_bridge)
            && self.settings.is_remote()
        {
            return Ok(Finding::Note(STARTED_WITHOUT_TUNNEL.to_owned()));
        }
        let running = status.map(|status| status.tunnel);
        let (state, mut watched) = watch::channel(
            running
                .filter(|state| *state != TunnelState::Off)
                .unwrap_or(TunnelState::Connecting),
        );
        let attempt = async {
            match self.settings.tunnel.clone() {
                TunnelSettings::Ngrok(ngrok) => {
                    tunnel::ngrok::run(ngrok, Router::new(), state).await
                }
                TunnelSettings::OpenAi(openai) => {
                    tunnel::openai::run(openai, Router::new(), state, Default::default()).await
                }
                TunnelSettings::None(cause) => drop(state.send_replace(
                    cause.map_or(TunnelState::Off, |cause| TunnelState::Failed { cause }),
                )),
            }
        };
        let outcome = tokio::time::timeout(
            TUNNEL_PATIENCE,
            watched.wait_for(|state| *state != TunnelState::Connecting),
        );
        tokio::select! {
            biased;
            _ = outcome => {}
            () = attempt => {}
        }
        match watched.borrow().clone() {
            TunnelState::Off => Ok(Finding::Off(format!(
                "local clients only. {HOW_TO_ADD_A_TUNNEL}"
            ))),
            state @ TunnelState::Connected { .. } => Ok(Finding::Works(state.to_string())),
            TunnelState::Connecting => bail!("it did not connect. Check the network."),
            TunnelState::Reconnecting { cause } | TunnelState::Failed { cause } => bail!(cause),
        }
    }
}

fn state(home: &Home) -> Result<Finding> {
    let (owner, vault) = (Owner::new(&home.state).describe()?, Vault::new(&home.state));
    OAuth::new(&home.state)
        .list()
        .and(Grants::load(&home.state))?;
    for (name, _) in vault.list()? {
        vault
            .get(&name)
            .with_context(|| format!("{name} cannot be read"))?;
    }
    Ok(Finding::Works(format!(
        "{}; owner: {owner}",
        home.state.display()
    )))
}

async fn server(context: &CliContext, settings: &Settings) -> Result<Finding> {
    let has_service = Service::new(&context.home).is_installed();
    if !context.client.has_server() {
        let port = settings.port;
        TcpListener::bind(("127.0.0.1", port))
            .await
            .with_context(|| format!("port {port} is taken; set LONGARM_PORT to another"))?;
        ensure!(
            !has_service,
            "the service is installed, but not running. See `longarm logs`; `longarm restart` starts it."
        );
        return Ok(Finding::Off("not running; `longarm` starts it".to_owned()));
    }
    let ServerStatus {
        version, local_url, ..
    } = context.client.order(&ControlRequest::Status).await?;
    ensure!(
        version == env!("CARGO_PKG_VERSION"),
        "it is still version {version}; run `longarm restart`"
    );
    Ok(Finding::Works(format!(
        "{local_url}{}",
        if has_service {
            ", with a service installed"
        } else {
            ""
        }
    )))
}

async fn serve_page() -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/", listener.local_addr()?);
    tokio::spawn(
        axum::serve(
            listener,
            Router::new().fallback(Html(format!("<h1>{WORD}</h1>"))),
        )
        .into_future(),
    );
    Ok(url)
}

fn works(detail: &str) -> Finding {
    Finding::Works(detail.to_owned())
}
