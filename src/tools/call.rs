//! What a tool is given: its chat, what it may touch, and how long it has.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::app::App;
use crate::chat::ChatGuard;
use crate::desktop::DesktopSession;
use crate::failure::{Result, fail};
use crate::gate::{Effect, Permit, Scope, Site, Zone};
use crate::web::NetworkAllowlist;

#[derive(Clone)]
pub struct Call {
    pub app: Arc<App>,
    pub chat: ChatGuard,
    pub tool: &'static str,
    pub scope: Scope,
    /// No wait goes past this.
    pub deadline: Instant,
}

impl Call {
    /// `written` as an absolute path; with none, the chat's working folder.
    pub fn path(&self, written: Option<&str>) -> Result<PathBuf> {
        crate::files::absolute(&self.chat.folder(), written.unwrap_or_default())
    }

    /// As [`Self::path`], where an empty one is a slip that must not mean the working folder.
    pub fn named_path(&self, written: &str) -> Result<PathBuf> {
        if written.is_empty() {
            fail!(InvalidArgument, "path is empty. Name the file or folder.");
        }
        self.path(Some(written))
    }

    /// Whether the call could have these effects too, with no further question to the owner.
    pub fn allows_also(&self, effects: &[Effect]) -> Result<bool> {
        self.app.gate().allows_also(
            &self.scope,
            &self.chat.id,
            &self.chat.folder(),
            self.tool,
            effects,
        )
    }

    /// A permit for effects that came to light after the call had `passed`, if nobody would be asked about them.
    pub fn permit_also(&self, effects: &[Effect], passed: &Permit) -> Result<Option<Permit>> {
        self.app.gate().permit_also(
            &self.scope,
            &self.chat.id,
            &self.chat.folder(),
            self.tool,
            effects,
            passed,
        )
    }

    /// Where a call that the gate passes for `sites` may be led on to: their like, or anywhere if nobody would be asked.
    pub fn allowlist(&self, sites: Vec<Site>) -> Result<NetworkAllowlist> {
        let zones = match self.allows_also(&[Effect::Contact(Site {
            host: String::new(),
            port: 0,
            zone: Zone::Private,
        })])? {
            true => vec![Zone::Local, Zone::Public, Zone::Private],
            false => sites
                .iter()
                .map(|site| site.zone)
                .filter(|zone| *zone != Zone::Private)
                .collect(),
        };
        Ok(NetworkAllowlist {
            zones,
            named: sites,
            closed: self.scope.ports.clone(),
        })
    }

    /// Does `work` when the desktop is free, with what this chat knows of it.
    pub async fn at_desktop<T: Send + 'static>(
        &self,
        permit: &Permit,
        work: impl FnOnce(&mut DesktopSession<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.app
            .desktop()
            .with_session(permit, &self.chat.id, self.work_time(), work)
            .await
    }

    /// When a wait of `milliseconds` from now ends.
    pub fn after(&self, milliseconds: u64) -> Instant {
        let wait = Duration::from_millis(milliseconds);
        Instant::now()
            .checked_add(wait)
            .map_or(self.deadline, |end| end.min(self.deadline))
    }

    /// How long work that is not a wait may take. A short wait limit does not make a search or a download fail.
    pub fn work_time(&self) -> Duration {
        self.deadline
            .saturating_duration_since(Instant::now())
            .max(Duration::from_secs(10))
    }
}
