//! What a tool is given: its chat, what it may touch, and how long it has.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Asking;
use crate::app::App;
use crate::chat::ChatGuard;
use crate::desktop::DesktopSession;
use crate::failure::{Failure, Result, fail};
use crate::files::{self, CheckedPath};
use crate::gate::{Effect, Permit, Scope, Site, Zone};
use crate::web::NetworkAllowlist;

const MIN_WORK_TIME: Duration = Duration::from_secs(10);

/// The context of one tool call.
#[derive(Clone)]
pub struct Call {
    pub app: Arc<App>,
    pub chat: ChatGuard,
    pub tool: &'static str,
    /// The policy and the allowed folders, as they were when the call was prepared.
    pub scope: Scope,
    /// No wait goes past this.
    pub deadline: Instant,
    /// Set when the client gives the call up.
    pub cancelled: CancellationToken,
    /// For a request that comes from another machine while the call runs.
    pub asking: Asking,
}

impl Call {
    /// `written` as an absolute path; with none, the chat's working folder.
    pub fn path(&self, written: Option<&str>) -> Result<PathBuf> {
        files::absolute(&self.chat.folder(), written.unwrap_or_default())
    }

    /// As [`Self::path`], where an empty one is a slip that must not mean the working folder.
    pub fn required_path(&self, written: &str) -> Result<PathBuf> {
        refuse_empty(written)?;
        self.path(Some(written))
    }

    /// A required path to something that exists, checked against the scope.
    pub fn existing_path(&self, written: &str) -> Result<CheckedPath> {
        CheckedPath::existing(&self.scope, &self.required_path(written)?)
    }

    /// As [`Self::path`], for one that is only read, and so may start with `$TMPDIR`.
    pub fn path_to_read(&self, written: Option<&str>) -> Result<PathBuf> {
        let path = Path::new(written.unwrap_or_default());
        let below = ["$TMPDIR", "${TMPDIR}"]
            .iter()
            .find_map(|variable| path.strip_prefix(variable).ok());
        match (&self.scope.temp, below) {
            (Some(temp), Some(below)) => {
                let folder = self.scope.shown(&temp.real);
                files::absolute(&folder, &Path::new(".").join(below).to_string_lossy())
            }
            _ => self.path(written),
        }
    }

    /// As [`Self::existing_path`], for one that is only read, and so may be any that the shell
    /// works with.
    pub fn readable_path(&self, written: &str) -> Result<CheckedPath> {
        refuse_empty(written)?;
        CheckedPath::readable(&self.scope, &self.path_to_read(Some(written))?)
    }

    /// `failure`, with the chat's temporary folder spelt as the shell spells it.
    pub fn respell(&self, mut failure: Failure) -> Failure {
        if let Some(temp) = &self.scope.temp {
            let shown = self.scope.shown(&temp.real);
            let real = temp.real.to_string_lossy();
            failure.message = failure.message.replace(&*real, &shown.to_string_lossy());
        }
        failure
    }

    /// A required path to a file that need not exist yet, checked against the scope.
    pub fn target_path(&self, written: &str) -> Result<CheckedPath> {
        files::require_file_name(written)?;
        CheckedPath::target(&self.scope, &self.required_path(written)?)
    }

    /// Extends the permit that the call `passed` with to effects that came to light later. Gives
    /// none if the owner would be asked about them.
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

    /// Where redirects and pages may lead a call that the gate passes for `sites`: to those, and to
    /// any site in their zones except the private one. If the owner would not be asked even about a
    /// private site, to anywhere.
    pub fn allowlist(&self, sites: Vec<Site>) -> Result<NetworkAllowlist> {
        let zones = if self.may_contact_private_sites()? {
            vec![Zone::Local, Zone::Public, Zone::Private]
        } else {
            let zones = sites.iter().map(|site| site.zone);
            zones.filter(|zone| *zone != Zone::Private).collect()
        };
        Ok(NetworkAllowlist {
            zones,
            named: sites,
            closed: self.scope.ports.clone(),
        })
    }

    fn may_contact_private_sites(&self) -> Result<bool> {
        let any_private_site = Site {
            host: String::new(),
            port: 0,
            zone: Zone::Private,
        };
        self.app.gate().allows_also(
            &self.scope,
            &self.chat.id,
            &self.chat.folder(),
            self.tool,
            &[Effect::Contact(any_private_site)],
        )
    }

    /// Does `work` on the desktop's thread once that is free, with this chat's captures and refs.
    pub async fn with_desktop<T: Send + 'static>(
        &self,
        permit: &Permit,
        work: impl FnOnce(&mut DesktopSession<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.app
            .desktop()
            .with_session(permit, &self.chat.id, self.work_time(), work)
            .await
    }

    /// When a wait of `milliseconds` from now ends, which is never past the call's deadline.
    pub fn deadline_after(&self, milliseconds: u64) -> Instant {
        match Instant::now().checked_add(Duration::from_millis(milliseconds)) {
            Some(end) => end.min(self.deadline),
            None => self.deadline,
        }
    }

    /// How long work that is not a wait may take. A short wait limit does not make a search or a
    /// download fail.
    pub fn work_time(&self) -> Duration {
        let time_left = self.deadline.saturating_duration_since(Instant::now());
        time_left.max(MIN_WORK_TIME)
    }
}

fn refuse_empty(written: &str) -> Result<()> {
    if written.is_empty() {
        fail!(InvalidArgument, "path is empty. Name the file or folder.");
    }
    Ok(())
}
