//! [`Desktop`], through which the rest of Longarm uses this folder.
//!
//! The methods without a permit change nothing on the desktop. They serve a tool's `prepare`, and
//! the owner's own commands.

use std::path::Path;
use std::time::Duration;

use tokio::time::Instant;

use super::backend::{ConnectorBackend, Environment, ScreenBackend};
use super::batch::Batch;
use super::clipboard::Clipboard;
use super::launch::{self, AppCommand, Started};
use super::platform::Screen;
use super::session::DesktopSession;
use super::window::{self, WindowId};
use super::worker::{LONG_TIMEOUT, SHORT_TIMEOUT, Worker};
use super::{permits, plan};
use crate::failure::{Failure, Result};
use crate::gate::{Effect, Permit};

/// The owner's desktop, shared by all chats. It connects to nothing until it is used.
pub struct Desktop {
    worker: Worker,
    clipboard: Clipboard,
}

impl Desktop {
    /// `state` is Longarm's own folder.
    pub fn new(state: &Path) -> Self {
        Self {
            worker: Worker::new(state),
            clipboard: Clipboard::default(),
        }
    }

    /// Runs `work` once the desktop is free. The session does only what `permit` covers.
    pub async fn with_session<T: Send + 'static>(
        &self,
        permit: &Permit,
        chat: &str,
        timeout: Duration,
        work: impl FnOnce(&mut DesktopSession<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let permit = permit.clone();
        self.worker
            .run(chat, timeout, move |job| {
                work(&mut DesktopSession::new(job, permit))
            })
            .await
    }

    /// Starts a program, and waits until it shows a window, fails, or seems set to do neither.
    pub async fn launch(
        &self,
        permit: &Permit,
        command: &AppCommand,
        environment: Environment,
        deadline: Instant,
    ) -> Result<Started> {
        launch::launch(&self.worker, permit, command, environment, deadline).await
    }

    /// The clipboard's text, cut at `CLIPBOARD_LIMIT`.
    pub async fn read_clipboard(&self, permit: &Permit) -> Result<String> {
        permits::require_sensitive_read(permit)?;
        self.clipboard.read(&self.worker).await
    }

    pub async fn write_clipboard(&self, permit: &Permit, text: &str) -> Result<()> {
        permit.require(&Effect::Arrange)?;
        self.clipboard.write(&self.worker, text).await
    }

    /// Fails if there is no desktop to work on.
    pub async fn check(&self) -> Result<()> {
        self.worker.query(LONG_TIMEOUT, |_| Ok(())).await
    }

    /// Fails if there is no desktop, unless a launch can start a private one.
    pub async fn check_for_launch(&self) -> Result<()> {
        self.worker
            .with_connector(LONG_TIMEOUT, |connector| {
                if !connector.lacks_display() {
                    connector.connect()?;
                }
                Ok(())
            })
            .await
    }

    /// Checks a batch without acting, and says for the owner what it is aimed at.
    pub async fn plan(&self, chat: &str, timeout: Duration, batch: Batch) -> Result<String> {
        self.worker
            .run(chat, timeout, move |mut job| plan::plan(&mut job, batch))
            .await
    }

    /// The name of the program that shows a window.
    pub async fn program_of(&self, id: WindowId) -> Result<String> {
        self.worker
            .query(LONG_TIMEOUT, move |screen| {
                let windows = screen.windows()?;
                Ok(window::find(&windows, id)?.app.clone())
            })
            .await
    }

    /// The displays' sizes, and any permission that is missing.
    pub async fn describe(&self) -> Result<String> {
        self.worker.query(SHORT_TIMEOUT, describe).await
    }

    /// What the desktop tools lack. macOS and Wayland show the owner their own prompts for that.
    pub async fn ask_for_permissions(&self) -> Result<Vec<Failure>> {
        self.worker
            .query(LONG_TIMEOUT, |screen| {
                screen.request_access();
                Ok(screen.missing_access())
            })
            .await
    }

    /// Drops the chat's latest capture, its refs and any batch that it planned.
    pub fn forget_chat(&self, chat: &str) {
        self.worker.forget_chat(chat);
    }
}

fn describe(screen: &Screen) -> Result<String> {
    let sizes: Vec<String> = screen
        .displays()?
        .iter()
        .map(|display| format!("{}×{}", display.bounds.width, display.bounds.height))
        .collect();
    let mut description = sizes.join(", ");
    for missing in screen.missing_access() {
        description += &format!("; {}", missing.message);
    }
    Ok(description)
}
