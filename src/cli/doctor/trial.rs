//! The checks that call the real tools, in an app with scratch folders.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use axum::Router;
use axum::response::Html;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::finding::Finding;
use crate::app::App;
use crate::chat::{Caller, Entrance};
use crate::config::{self, Flags, Home, Settings};
use crate::gate::{ApprovalMode, Mode, Policy, RuleAction, SandboxUse};
use crate::reply::Reply;
use crate::{process, sandbox, tools};

/// What a check sends through a tool, and expects to get back.
const MARKER: &str = "longarm-doctor";

/// An app with the owner's settings, in folders of its own, that asks for no approval.
pub struct Trial {
    app: Arc<App>,
    pub settings: Settings,
    pub owner_policy: Policy,
}

impl Trial {
    /// `state` and `workspace` are empty scratch folders.
    pub fn open(owner_home: &Home, state: &Path, workspace: &Path) -> Result<Self> {
        // The owner's workspace is checked, but none is made for them.
        let flags = Flags {
            workspace: config::chosen_workspace(owner_home).or(Some(workspace.to_owned())),
            ..Flags::default()
        };
        let settings = Settings {
            workspace: dunce::canonicalize(workspace)?,
            ..Settings::load(owner_home, &flags)?
        };
        let home = Home {
            config: state.to_owned(),
            state: state.to_owned(),
        };
        let app = App::open(&home, &Flags::default(), &settings, tools::names())?.app;
        let owner_policy = Policy::load(&settings.policy, &tools::names())?;
        let trial_policy = Policy {
            mode: Mode::Balanced,
            approval: ApprovalMode::Never,
            sensitive_reads: RuleAction::Allow,
            tools: Default::default(),
            ..Policy::load(&settings.policy, &tools::names())?
        };
        let closed_paths = vec![owner_home.state.clone(), owner_home.config.clone()];
        app.gate().replace_policy(trial_policy, closed_paths);
        Ok(Self {
            app,
            settings,
            owner_policy,
        })
    }

    pub async fn close(&self) {
        self.app.shut_down().await;
    }

    pub async fn files(&self) -> Result<Finding> {
        let write = json!({ "path": "trial", "content": MARKER });
        self.call("file_write", write).await?;
        let read = json!({ "path": "trial" });
        self.expect_marker("file_read", read).await?;
        self.call("file_undo", json!({})).await?;
        Ok(Finding::works("wrote, read and undid"))
    }

    pub async fn shell(&self) -> Result<Finding> {
        if self.owner_policy.mode == Mode::ReadOnly {
            return Ok(Finding::off("the policy is read-only"));
        }
        let reply = self.run_command(&format!("echo {MARKER}")).await?;
        ensure!(
            reply.body.trim() == MARKER,
            "a command gave: {}. Check the shell's start-up files.",
            reply.text()
        );
        let program = self.app.shells().program()?;
        let notices = reply.notices.join(" ");
        Ok(Finding::Works(format!(
            "{} {notices}",
            program.path.display()
        )))
    }

    pub async fn sandbox(&self) -> Result<Finding> {
        let policy = &self.owner_policy;
        let description = sandbox::describe(policy);
        if sandbox::in_use(policy).is_none() {
            ensure!(policy.sandbox != SandboxUse::Required, description);
            return Ok(Finding::Off(description));
        }
        let forbidden_file = self.app.home().state.join("escaped");
        let command = format!("echo x >'{}'", forbidden_file.display());
        self.run_command(&command).await?;
        ensure!(
            !forbidden_file.exists(),
            "a sandboxed command wrote outside its folders. Use --policy read-only, and report \
             this."
        );
        Ok(Finding::Works(description))
    }

    /// `page` is from [`serve_page`].
    pub async fn web(&self, page: &str) -> Result<Finding> {
        let fetch = json!({ "url": page });
        self.expect_marker("web_fetch", fetch).await?;
        Ok(Finding::works("fetched a page"))
    }

    /// A missing Chrome is a fault only if the owner named one.
    pub async fn browser(&self, page: &str) -> Result<Finding> {
        let program = self.app.browser().program();
        if let Err(missing) = &program
            && self.settings.browser.program.is_none()
        {
            return Ok(Finding::off(&missing.message));
        }
        let open = json!({ "steps": [{ "action": "open", "url": page }] });
        self.expect_marker("browser_act", open).await?;
        Ok(Finding::Works(program?.display().to_string()))
    }

    /// Sends no prompt, which would spend the owner's quota.
    pub fn subagents(&self, owner_home: &Home) -> Result<Finding> {
        let has_profile = self.settings.chatgpt.existing_chrome.is_some()
            || owner_home.state.join("chrome/chatgpt").exists();
        if !has_profile {
            return Ok(Finding::off(
                "not signed in; `longarm browser login` does that",
            ));
        }
        if let Err(failure) = self.app.subagents().check() {
            bail!(failure.message);
        }
        Ok(Finding::off(
            "set up, and not tried: only a real prompt shows whether ChatGPT is signed in",
        ))
    }

    pub async fn desktop(&self) -> Result<Finding> {
        let missing = match self.app.desktop().ask_for_permissions().await {
            Ok(missing) => missing,
            Err(failure) if !process::has_desktop() || failure.message.contains("Wayland") => {
                return Ok(Finding::Off(failure.message));
            }
            Err(failure) => bail!(failure.message),
        };
        let messages: Vec<String> = missing.into_iter().map(|failure| failure.message).collect();
        ensure!(messages.is_empty(), messages.join(" "));
        self.call("screen_capture", json!({})).await?;
        Ok(Finding::works("captured the screen; input is permitted"))
    }

    async fn run_command(&self, command: &str) -> Result<Reply> {
        self.call("shell_run", json!({ "command": command })).await
    }

    async fn expect_marker(&self, tool: &str, arguments: Value) -> Result<()> {
        let reply = self.call(tool, arguments).await?;
        ensure!(
            reply.body.contains(MARKER),
            "{tool} gave an unexpected result: {}",
            reply.text()
        );
        Ok(())
    }

    async fn call(&self, tool: &str, arguments: Value) -> Result<Reply> {
        let arguments = arguments.as_object().cloned().unwrap_or_default();
        let caller = Caller::at(Entrance::Local);
        let response = tools::call(&self.app, &caller, tool, arguments).await;
        response.result.map_err(|failure| anyhow!(failure.message))
    }
}

/// Serves a page on loopback for as long as this process runs, and gives its URL.
pub async fn serve_page() -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/", listener.local_addr()?);
    let router = Router::new().fallback(Html(format!("<h1>{MARKER}</h1>")));
    tokio::spawn(axum::serve(listener, router).into_future());
    Ok(url)
}
