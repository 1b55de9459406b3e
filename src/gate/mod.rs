//! The one path of every call: policy, approval, audit. Acting needs a [`Permit`], which only this module makes.

mod approvals;
pub mod audit;
mod audit_guard;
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

use self::approvals::ApprovalStatus;
pub use self::approvals::{Answer, ApprovalRequest, Approvals, RequestId};
use self::audit::{Audit, Decision};
pub use self::audit_guard::{AuditGuard, CallLabel};
#[cfg(feature = "fuzzing")]
pub use self::commands::fuzz::fuzz_commands;
pub use self::effect::{Confinement, Effect, Permission};
pub use self::grants::{Grant, GrantScope, Grants};
pub use self::path_rules::{PathRules, is_within, real_spelling};
pub use self::permit::Permit;
pub use self::policy::{ApprovalMode, Mode, Policy, RuleAction, SandboxUse};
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

pub enum GateOutcome {
    Go(Permit),
    /// The id of the request that the owner must answer.
    Wait(RequestId),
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
            if let Permission::Folder(folder) = &grant.row {
                folders.push(folder.clone());
            }
        }
        Scope {
            policy,
            folders,
            closed: self.closed.read().clone(),
            ports: self.ports.clone(),
        }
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

    /// Starts a call's entry in the audit log.
    pub fn audit_guard(&self, label: CallLabel<'_>) -> AuditGuard {
        AuditGuard::new(self.audit.clone(), &self.policy(), label)
    }

    /// Records something that the owner does in person, which no policy limits.
    pub fn owner_acts(
        &self,
        action: &str,
        summary: String,
        effects: &[Effect],
    ) -> Result<(AuditGuard, Permit)> {
        let mut audit_guard = self.audit_guard(CallLabel {
            entrance: "owner",
            chat: "owner",
            tool: action,
            summary,
        });
        let permit = audit_guard.permit(Decision::Allow, "owner", effects)?;
        Ok((audit_guard, permit))
    }

    /// For a page that the server reads for itself, outside any call. A stranger can cause that, so it is not audited.
    pub fn permit_own_fetch(&self, site: Site) -> Permit {
        Permit::issue(&[Effect::Fetch(site)])
    }

    pub fn pass(&self, intent: &Intent<'_>, audit_guard: &mut AuditGuard) -> Result<GateOutcome> {
        audit_guard.describe(intent.summary, intent.effects);
        self.screen(intent.tool, intent.read_only)?;
        let mut concerns =
            decide::decide(intent.scope, intent.tool, intent.read_only, intent.effects)?;
        if concerns.is_empty() {
            return audit_guard
                .permit(Decision::Allow, "policy", intent.effects)
                .map(GateOutcome::Go);
        }
        let mut used = Vec::new();
        concerns.retain(|concern| {
            let grants = self.grants.lock();
            let grant = grants
                .held_by(intent.chat, intent.project)
                .find(|grant| grant.row == concern.row);
            used.extend(grant.map(|grant| format!("grant {}", grant.id)));
            grant.is_none()
        });
        if concerns.is_empty() {
            self.approvals.withdraw(intent.binding());
            return audit_guard
                .permit(Decision::Approved, &used.join(", "), intent.effects)
                .map(GateOutcome::Go);
        }
        let rules = concerns
            .iter()
            .map(|concern| concern.rule.as_str())
            .collect::<Vec<_>>()
            .join(", ");
        match self.approvals.consult(intent.binding(), |id| self.request(id, intent, &concerns))? {
            ApprovalStatus::Waiting(id) => {
                audit_guard.decide(Decision::Pending, &rules);
                Ok(GateOutcome::Wait(id))
            }
            ApprovalStatus::Denied => Err(failure!(
                PermissionDenied,
                "the owner denied this call ({rules}). Ask them how to go on, and do not try another route to the same end."
            )
            .by_rule("denied by the owner")),
            ApprovalStatus::Approved => {
                // A chat that works in a folder needs it for more than the one call that opened it.
                for concern in concerns.into_iter().filter(|concern| matches!(concern.row, Permission::Folder(_))) {
                    self.grant(concern.row, GrantScope::Chat(intent.chat.to_owned()))?;
                }
                audit_guard.permit(Decision::Approved, &rules, intent.effects).map(GateOutcome::Go)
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
        let (concerns, grants) = (
            decide::decide(scope, tool, true, effects)?,
            self.grants.lock(),
        );
        let is_granted =
            |row: &Permission| grants.held_by(chat, project).any(|grant| grant.row == *row);
        Ok(concerns
            .iter()
            .all(|concern| matches!(concern.row, Permission::Tool(_)) || is_granted(&concern.row)))
    }

    /// A permit for further effects of a call that has passed, if they need no question to the owner.
    pub fn permit_also(
        &self,
        scope: &Scope,
        chat: &str,
        project: &Path,
        tool: &str,
        effects: &[Effect],
        _passed: &Permit,
    ) -> Result<Option<Permit>> {
        Ok(self
            .allows_also(scope, chat, project, tool, effects)?
            .then(|| Permit::issue(effects)))
    }

    /// Takes the owner's answer to a request, and says what came of it.
    pub fn answer(&self, id: RequestId, answer: Answer) -> Result<String> {
        let Some(request) = self.approvals.find(id) else {
            fail!(
                NotFound,
                "request {id} is not waiting; it was answered or has expired. `longarm approvals` lists the rest."
            );
        };
        let mut report = format!(
            "{} request {id}.",
            if answer == Answer::Deny {
                "Denied"
            } else {
                "Approved"
            }
        );
        if matches!(answer, Answer::Chat | Answer::Always) {
            if request.standing.is_empty() {
                report += " It is not one plain command, so the approval covers this call only.";
            }
            for row in request.standing {
                let reach = match (answer, &row) {
                    (Answer::Chat, _) => GrantScope::Chat(request.chat.clone()),
                    (_, Permission::Folder(_)) => GrantScope::Everywhere,
                    _ => GrantScope::Project(request.project.clone()),
                };
                let grant = self.grant(row, reach)?;
                report += &format!(" Grant {} allows {}.", grant.id, grant.describe());
            }
        }
        self.approvals.record(id, answer);
        Ok(report)
    }

    pub fn grant(&self, row: Permission, reach: GrantScope) -> Result<Grant> {
        self.grants
            .lock()
            .add(row, reach)
            .map_err(|error| failure!(Failed, "cannot save the grant: {error}."))
    }

    fn refuse_if_paused(&self) -> Result<()> {
        if self.paused.load(Ordering::SeqCst) {
            return Err(failure!(
                Paused,
                "the owner has paused Longarm. Tell them, and wait for `longarm resume`."
            )
            .by_rule("paused"));
        }
        Ok(())
    }

    fn request(
        &self,
        id: RequestId,
        intent: &Intent<'_>,
        concerns: &[decide::ApprovalReason],
    ) -> ApprovalRequest {
        let shown = |full: &str| {
            let cut = full.len().saturating_sub(SHOWN_LIMIT);
            let warning = if cut > 0 {
                format!("\n[{cut} more bytes are not shown]")
            } else {
                String::new()
            };
            text::visible(&self.audit.redactor.redact(&text::clip(full, SHOWN_LIMIT))) + &warning
        };
        let rows = concerns.iter().map(|concern| concern.row.clone());
        ApprovalRequest {
            id,
            chat: intent.chat.to_owned(),
            tool: intent.tool.to_owned(),
            summary: shown(intent.summary),
            detail: shown(intent.detail),
            reasons: concerns
                .iter()
                .map(|one| text::one_line(&format!("{} ({})", one.row, one.rule)))
                .collect(),
            project: intent.project.to_owned(),
            standing: if rows.clone().any(|row| row == Permission::Escape) {
                Vec::new()
            } else {
                rows.collect()
            },
        }
    }
}

impl Intent<'_> {
    /// Everything that an approval is bound to. If any of it changes, the owner is asked again.
    fn binding(&self) -> blake3::Hash {
        let Self {
            chat,
            tool,
            fingerprint,
            summary,
            detail,
            effects,
            project,
            ..
        } = self;
        let (fingerprint, policy) = (fingerprint(), &self.scope.policy.digest);
        blake3::hash(
            format!(
                "{:?}",
                (
                    chat,
                    tool,
                    fingerprint,
                    summary,
                    detail,
                    effects,
                    project,
                    policy
                )
            )
            .as_bytes(),
        )
    }
}
