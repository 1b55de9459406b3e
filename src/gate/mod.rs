//! The one path of every call: policy, approval, audit. Acting needs a [`Permit`], which only this module makes.

mod approvals;
pub mod audit;
mod commands;
mod decide;
mod effect;
mod environment;
mod grants;
mod path_rules;
mod permit;
mod policy;
mod reload;
mod scope;
mod site;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, RwLock};

use self::approvals::Standing;
pub use self::approvals::{Answer, Approvals, Request};
use self::audit::{Audit, Decision};
pub use self::effect::{Confinement, Effect, Row};
pub use self::grants::{Grant, Grants, Reach};
pub use self::path_rules::{PathRules, is_within, real_spelling};
pub use self::permit::{Docket, Permit};
pub use self::policy::{Approval, Mode, Policy, Ruling, SandboxUse};
pub use self::reload::PolicySource;
pub use self::scope::Scope;
pub use self::site::{ClosedPorts, Site, Zone};
use crate::failure::{Result, fail, failure};
use crate::text;

/// The most of a command or a diff that a request shows.
const SHOWN_LIMIT: usize = 256 * 1024;

pub struct Gate {
    pub audit: Arc<Audit>,
    pub approvals: Approvals,
    pub grants: Mutex<Grants>,
    pub paused: AtomicBool,
    pub ports: ClosedPorts,
    policy: RwLock<Arc<Policy>>,
    closed: RwLock<Arc<[PathBuf]>>,
}

/// A call, as far as the gate needs to know it.
pub struct Intent<'a> {
    pub scope: &'a Scope,
    pub chat: &'a str,
    /// The chat's working folder.
    pub project: &'a Path,
    pub tool: &'a str,
    pub read_only: bool,
    /// Stands for the call's arguments. Only an approval needs it.
    pub fingerprint: &'a (dyn Fn() -> blake3::Hash + Sync),
    pub summary: &'a str,
    pub detail: &'a str,
    pub effects: &'a [Effect],
}

pub enum Passage {
    Go(Permit),
    /// The id of the request that the owner must answer.
    Wait(u64),
}

impl Gate {
    pub fn new(policy: Policy, closed: Vec<PathBuf>, grants: Grants, audit: Audit) -> Self {
        Self {
            audit: Arc::new(audit),
            approvals: Approvals::new(),
            grants: Mutex::new(grants),
            paused: AtomicBool::new(false),
            ports: ClosedPorts::default(),
            policy: RwLock::new(Arc::new(policy)),
            closed: RwLock::new(closed.into()),
        }
    }

    pub fn policy(&self) -> Arc<Policy> {
        self.policy.read().clone()
    }

    pub fn replace_policy(&self, policy: Policy, closed: Vec<PathBuf>) {
        *self.closed.write() = closed.into();
        *self.policy.write() = Arc::new(policy);
    }

    /// `workspace` is the chat's own, and `shared` the server's.
    pub fn scope(&self, chat: &str, workspace: &Path, shared: &Path) -> Scope {
        let policy = self.policy();
        let mut folders = vec![workspace.to_owned(), shared.to_owned()];
        folders.dedup();
        folders.extend(policy.allowed_folders.iter().cloned());
        for grant in self.grants.lock().held_by(chat, workspace) {
            if let Row::Folder(folder) = &grant.row {
                folders.push(folder.clone());
            }
        }
        Scope { policy, folders, closed: self.closed.read().clone(), ports: self.ports.clone() }
    }

    /// Refuses a call that could not pass with any arguments.
    pub fn screen(&self, tool: &str, read_only: bool) -> Result<()> {
        self.refuse_if_paused()?;
        decide::screen(&self.policy(), tool, read_only)
    }

    /// The desktop is frozen while any request waits, so that Longarm cannot answer, hide or alter its own prompt.
    pub fn allows_input(&self) -> Result<()> {
        self.refuse_if_paused()?;
        match self.approvals.first_waiting() {
            Some(id) => Err(failure!(
                Conflict,
                "the desktop is frozen while any request waits for the owner. Ask them to run `longarm approve {id}` or \
                 `longarm deny {id}`, then take a screen_capture."
            )
            .by_rule("frozen")),
            None => Ok(()),
        }
    }

    pub fn pass(&self, intent: &Intent<'_>, docket: &mut Docket) -> Result<Passage> {
        docket.describe(intent.summary, intent.effects);
        self.screen(intent.tool, intent.read_only)?;
        let mut concerns = decide::decide(intent.scope, intent.tool, intent.read_only, intent.effects)?;
        if concerns.is_empty() {
            return docket.permit(Decision::Allow, "policy").map(Passage::Go);
        }
        let mut used = Vec::new();
        concerns.retain(|concern| {
            let grants = self.grants.lock();
            let grant = grants.held_by(intent.chat, intent.project).find(|grant| grant.row == concern.row);
            used.extend(grant.map(|grant| format!("grant {}", grant.id)));
            grant.is_none()
        });
        if concerns.is_empty() {
            self.approvals.withdraw(intent.binding());
            return docket.permit(Decision::Approved, &used.join(", ")).map(Passage::Go);
        }
        let rules = concerns.iter().map(|concern| concern.rule.as_str()).collect::<Vec<_>>().join(", ");
        match self.approvals.consult(intent.binding(), |id| self.request(id, intent, &concerns))? {
            Standing::Waiting(id) => {
                docket.await_approval(&rules);
                Ok(Passage::Wait(id))
            }
            Standing::Denied => Err(failure!(
                PermissionDenied,
                "the owner denied this call ({rules}). Ask them how to go on, and do not try another route to the same end."
            )
            .by_rule("denied by the owner")),
            Standing::Approved => {
                // A chat that works in a folder needs it for more than the one call that opened it.
                for concern in concerns.into_iter().filter(|concern| matches!(concern.row, Row::Folder(_))) {
                    self.grant(concern.row, Reach::Chat(intent.chat.to_owned()))?;
                }
                docket.permit(Decision::Approved, &rules).map(Passage::Go)
            }
        }
    }

    /// Whether a call that has passed could also have these effects, with no further question to the owner.
    pub fn allows_also(
        &self,
        scope: &Scope,
        chat: &str,
        project: &Path,
        tool: &str,
        effects: &[Effect],
    ) -> Result<bool> {
        let (concerns, grants) = (decide::decide(scope, tool, true, effects)?, self.grants.lock());
        let is_granted = |row: &Row| grants.held_by(chat, project).any(|grant| grant.row == *row);
        Ok(concerns.iter().all(|concern| matches!(concern.row, Row::Tool(_)) || is_granted(&concern.row)))
    }

    /// Takes the owner's answer to a request, and says what came of it.
    pub fn answer(&self, id: u64, answer: Answer) -> Result<String> {
        let Some(request) = self.approvals.find(id) else {
            fail!(
                NotFound,
                "request {id} is not waiting; it was answered or has expired. `longarm approvals` lists the rest."
            );
        };
        let mut report = format!("{} request {id}.", if answer == Answer::Deny { "Denied" } else { "Approved" });
        if matches!(answer, Answer::Chat | Answer::Always) {
            if request.standing.is_empty() {
                report += " It is not one plain command, so the approval covers this call only.";
            }
            for row in request.standing {
                let reach = match (answer, &row) {
                    (Answer::Chat, _) => Reach::Chat(request.chat.clone()),
                    (_, Row::Folder(_)) => Reach::Everywhere,
                    _ => Reach::Project(request.project.clone()),
                };
                let grant = self.grant(row, reach)?;
                report += &format!(" Grant {} allows {}.", grant.id, grant.describe());
            }
        }
        self.approvals.record(id, answer);
        Ok(report)
    }

    pub fn grant(&self, row: Row, reach: Reach) -> Result<Grant> {
        self.grants.lock().add(row, reach).map_err(|error| failure!(Failed, "cannot save the grant: {error}."))
    }

    fn refuse_if_paused(&self) -> Result<()> {
        if self.paused.load(Ordering::SeqCst) {
            return Err(failure!(Paused, "the owner has paused Longarm. Tell them, and wait for `longarm resume`.")
                .by_rule("paused"));
        }
        Ok(())
    }

    fn request(&self, id: u64, intent: &Intent<'_>, concerns: &[decide::Concern]) -> Request {
        let shown = |full: &str| {
            let cut = full.len().saturating_sub(SHOWN_LIMIT);
            let warning = if cut > 0 { format!("\n[{cut} more bytes are not shown]") } else { String::new() };
            text::visible(&self.audit.redactor.redact(&text::clip(full, SHOWN_LIMIT))) + &warning
        };
        let rows = concerns.iter().map(|concern| concern.row.clone());
        Request {
            id,
            chat: intent.chat.to_owned(),
            tool: intent.tool.to_owned(),
            summary: shown(intent.summary),
            detail: shown(intent.detail),
            reasons: concerns.iter().map(|one| text::one_line(&format!("{} ({})", one.row, one.rule))).collect(),
            project: intent.project.to_owned(),
            standing: if rows.clone().any(|row| row == Row::Escape) { Vec::new() } else { rows.collect() },
        }
    }
}

impl Intent<'_> {
    /// Everything that an approval is bound to. If any of it changes, the owner is asked again.
    fn binding(&self) -> blake3::Hash {
        let Self { chat, tool, fingerprint, summary, detail, effects, project, .. } = self;
        let (fingerprint, policy) = (fingerprint(), &self.scope.policy.digest);
        blake3::hash(format!("{:?}", (chat, tool, fingerprint, summary, detail, effects, project, policy)).as_bytes())
    }
}
