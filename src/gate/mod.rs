//! The one path of every call: policy, approval, audit. Acting needs a [`Permit`], which only this
//! module makes.
//!
//! A tool states its [`Effect`]s, and [`Gate::pass`] puts them to `decide`, which applies the
//! [`Policy`] and does no I/O. The call is refused, allowed, or has reasons to ask the owner. A
//! reason that a [`Grant`] covers is dropped. For the rest, a request waits in [`Approvals`] until
//! the owner answers and the call comes by again. The permit is made once the audit line is on
//! disk.
//!
//! The gate starts no task or thread. Its policy, requests and grants each have a lock that is held
//! only for work in memory. The audit log and the grants' file each have another, which puts their
//! writers in order.

mod approvals;
pub mod audit;
mod audit_guard;
mod caches;
mod commands;
mod credentials;
mod decide;
mod effect;
mod environment;
mod grants;
mod path_rules;
mod permit;
mod policy;
mod relay;
mod reload;
mod scope;
mod server_rules;
mod shown;
mod site;
mod system_sources;
mod tool_folders;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::RwLock;

use self::approvals::ApprovalStatus;
pub use self::approvals::{Answer, ApprovalRequest, Approvals, Patience, RequestId};
use self::audit::{Audit, Decision};
pub use self::audit_guard::{AuditGuard, CallLabel};
pub use self::caches::SANDBOX_CACHE;
#[cfg(feature = "fuzzing")]
pub use self::commands::fuzz::fuzz_commands;
pub use self::commands::{Removal, Target, entered_folders, removals};
pub use self::credentials::{gradle_properties_without_credentials, npmrc_without_credentials};
use self::decide::ApprovalReason;
pub use self::effect::{Confinement, Effect, GitEffect, Permission};
pub use self::grants::{Grant, GrantScope, Grants};
pub use self::path_rules::{PathRules, is_within, real_spelling};
pub use self::permit::Permit;
pub use self::policy::{ApprovalMode, Mode, Policy, RuleAction, SandboxUse};
pub use self::relay::{FarRequest, RelayStatus};
pub use self::reload::PolicySource;
pub use self::scope::{Scope, TempFolder};
pub use self::site::{ClosedPorts, Site, Zone};
pub use self::tool_folders::{ToolFolders, moves_a_folder, read_settings};
use crate::failure::{Result, fail, failure};
use crate::{process, text};

/// Judges every call, and keeps the record of it.
pub struct Gate {
    pub audit: Arc<Audit>,
    pub approvals: Approvals,
    pub grants: Grants,
    pub paused: AtomicBool,
    pub ports: ClosedPorts,
    policy: RwLock<Arc<Policy>>,
    /// Longarm's own paths, which no policy opens.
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

/// What becomes of a call that the gate does not refuse.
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
            grants,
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

    /// `workspace` is the chat's own, and `shared` the server's. From now on, the server runs no
    /// program from the scope's folders.
    pub fn scope(&self, chat: &str, workspace: &Path, shared: &Path) -> Scope {
        let policy = self.policy();
        let mut folders = vec![workspace.to_owned(), shared.to_owned()];
        folders.dedup();
        folders.extend(policy.allowed_folders.iter().cloned());
        for grant in self.grants.held_by(chat, workspace) {
            if let Permission::Folder(folder) = grant.permission {
                folders.push(folder);
            }
        }
        if policy.mode != Mode::Full {
            process::distrust(folders.iter().chain(&policy.writable_caches));
        }
        Scope {
            policy,
            folders,
            closed: self.closed.read().clone(),
            ports: self.ports.clone(),
            temp: None,
        }
    }

    /// Refuses a call that could not pass with any arguments.
    pub fn screen(&self, tool: &str, read_only: bool) -> Result<()> {
        self.refuse_if_paused()?;
        decide::screen(&self.policy(), tool, read_only)
    }

    /// The desktop is frozen while any request waits, so that Longarm cannot answer, hide or alter
    /// its own prompt.
    pub fn allows_input(&self) -> Result<()> {
        self.refuse_if_paused()?;
        match self.approvals.first_waiting() {
            Some(id) => Err(failure!(
                Conflict,
                "the desktop is frozen while any request waits for the owner. Ask them to run \
                 `longarm approve {id}` or `longarm deny {id}`, then take a screen_capture."
            )
            .by_rule("frozen")),
            None => Ok(()),
        }
    }

    /// Starts a call's entry in the audit log.
    pub fn audit_guard(&self, label: CallLabel<'_>) -> AuditGuard {
        let policy = self.policy();
        let named = format!("{} {}", policy.name, policy.digest);
        AuditGuard::new(self.audit.clone(), named, label)
    }

    /// Records something that has happened, and that was no call.
    pub fn record_event(&self, label: CallLabel<'_>) {
        self.audit_guard(label).noted("noted");
    }

    /// As [`Self::record_event`], with an outcome, for a listener that cannot borrow the gate.
    pub fn event_recorder(&self) -> impl Fn(CallLabel<'_>, &str) + Send + Sync + use<> {
        let audit = self.audit.clone();
        move |label: CallLabel<'_>, outcome: &str| {
            AuditGuard::new(audit.clone(), String::new(), label).noted(outcome);
        }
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

    /// For a page that the server reads for itself, outside any call. A stranger can cause that, so
    /// it is not audited.
    pub fn permit_own_fetch(&self, site: Site) -> Permit {
        Permit::issue(&[Effect::Fetch(site)])
    }

    /// Judges a call, and notes the decision in its audit entry.
    pub fn pass(&self, intent: &Intent<'_>, audit_guard: &mut AuditGuard) -> Result<GateOutcome> {
        audit_guard.describe(intent.summary, intent.effects);
        self.screen(intent.tool, intent.read_only)?;
        let reasons = decide::decide(intent.scope, intent.tool, intent.read_only, intent.effects)?;
        if reasons.is_empty() {
            let permit = audit_guard.permit(Decision::Allow, "policy", intent.effects)?;
            return Ok(GateOutcome::Go(permit));
        }

        let grants = self.grants.held_by(intent.chat, intent.project);
        let mut used = Vec::new();
        let mut ungranted = Vec::new();
        for reason in reasons {
            match grants
                .iter()
                .find(|grant| grant.permission == reason.permission)
            {
                Some(grant) => used.push(format!("grant {}", grant.id)),
                None => ungranted.push(reason),
            }
        }
        if !ungranted.is_empty() {
            return self.ask_owner(intent, ungranted, audit_guard);
        }
        self.approvals.withdraw(intent.binding());
        let permit = audit_guard.permit(Decision::Approved, &used.join(", "), intent.effects)?;
        Ok(GateOutcome::Go(permit))
    }

    /// Whether a call that has passed could also have these effects, with no further question to
    /// the owner.
    pub fn allows_also(
        &self,
        scope: &Scope,
        chat: &str,
        project: &Path,
        tool: &str,
        effects: &[Effect],
    ) -> Result<bool> {
        let reasons = decide::decide(scope, tool, true, effects)?;
        let grants = self.grants.held_by(chat, project);
        Ok(reasons.iter().all(|reason| {
            // The tool itself was approved when the call passed.
            matches!(reason.permission, Permission::Tool(_))
                || grants
                    .iter()
                    .any(|grant| grant.permission == reason.permission)
        }))
    }

    /// The permit of a call that has `passed`, with further effects, if they need no question to
    /// the owner.
    pub fn permit_also(
        &self,
        scope: &Scope,
        chat: &str,
        project: &Path,
        tool: &str,
        effects: &[Effect],
        passed: &Permit,
    ) -> Result<Option<Permit>> {
        let is_allowed = self.allows_also(scope, chat, project, tool, effects)?;
        Ok(is_allowed.then(|| passed.extended(effects)))
    }

    /// Takes the owner's answer to a request, and says what came of it.
    pub fn answer(&self, id: RequestId, answer: Answer) -> Result<String> {
        let Some(request) = self.approvals.find(id) else {
            fail!(
                NotFound,
                "request {id} is not waiting; it was answered or has expired. `longarm approvals` \
                 lists the rest."
            );
        };
        let mut report = match answer {
            Answer::Deny => format!("Denied request {id}."),
            Answer::Once | Answer::Chat | Answer::Always => format!("Approved request {id}."),
        };
        if matches!(answer, Answer::Chat | Answer::Always) {
            if request.standing.is_empty() {
                report += " It is not one plain command, so the approval covers this call only.";
            }
            for permission in request.standing {
                if let Permission::OnMachine(what) = &permission {
                    report += &format!(" It allows {what}, for the rest of that chat.");
                    if answer == Answer::Always {
                        report += " That is not for good: --always must be given on that machine.";
                    }
                    continue;
                }
                let scope = match (answer, &permission) {
                    (Answer::Chat, _) => GrantScope::Chat(request.chat.clone()),
                    (_, Permission::Folder(_)) => GrantScope::Everywhere,
                    _ => GrantScope::Project(request.project.clone()),
                };
                let grant = self.grant(permission, scope)?;
                report += &format!(" Grant {} allows {}.", grant.id, grant.describe());
            }
        }
        self.approvals.record(id, answer);
        Ok(report)
    }

    pub fn grant(&self, permission: Permission, scope: GrantScope) -> Result<Grant> {
        self.grants
            .add(permission, scope)
            .map_err(|error| failure!(Failed, "cannot save the grant: {error}."))
    }

    /// Files a request for the call, or acts on the owner's answer to the one that it has.
    fn ask_owner(
        &self,
        intent: &Intent<'_>,
        reasons: Vec<ApprovalReason>,
        audit_guard: &mut AuditGuard,
    ) -> Result<GateOutcome> {
        shown::refuse_if_too_long(intent.tool, intent.summary, intent.detail)?;
        let rules: Vec<&str> = reasons.iter().map(|reason| reason.rule.as_str()).collect();
        let rules = rules.join(", ");
        let request = |id| self.request(id, intent, &reasons);
        match self.approvals.consult(intent.binding(), request)? {
            ApprovalStatus::Waiting(id) => {
                audit_guard.decide(Decision::Pending, &rules);
                Ok(GateOutcome::Wait(id))
            }
            ApprovalStatus::Denied => Err(failure!(
                PermissionDenied,
                "the owner denied this call ({rules}). Ask them how to go on, and do not try \
                 another route to the same end."
            )
            .by_rule("denied by the owner")),
            ApprovalStatus::Approved => {
                // A chat that works in a folder needs it for more than the one call that opened it.
                for reason in reasons {
                    if matches!(reason.permission, Permission::Folder(_)) {
                        self.grant(reason.permission, GrantScope::Chat(intent.chat.to_owned()))?;
                    }
                }
                let permit = audit_guard.permit(Decision::Approved, &rules, intent.effects)?;
                Ok(GateOutcome::Go(permit))
            }
        }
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
        reasons: &[ApprovalReason],
    ) -> ApprovalRequest {
        let mut standing: Vec<Permission> = reasons
            .iter()
            .map(|reason| reason.permission.clone())
            .collect();
        if standing.contains(&Permission::Escape) {
            standing.clear();
        }
        let describe = |reason: &ApprovalReason| {
            text::one_line(&format!("{} ({})", reason.permission, reason.rule))
        };
        ApprovalRequest {
            id,
            chat: intent.chat.to_owned(),
            tool: intent.tool.to_owned(),
            summary: self.printable(intent.summary),
            detail: self.printable(&shown::cut_if_too_long(intent.detail)),
            reasons: reasons.iter().map(describe).collect(),
            project: intent.project.to_owned(),
            standing,
            opens_far_folder: false,
        }
    }

    /// A command or a diff as the owner sees it: with no secrets or control characters.
    fn printable(&self, raw: &str) -> String {
        text::visible(&self.audit.redactor.redact(raw))
    }
}

impl Intent<'_> {
    /// Everything that an approval is bound to. If any of it changes, the owner is asked again.
    fn binding(&self) -> blake3::Hash {
        let parts = (
            self.chat,
            self.tool,
            (self.fingerprint)(),
            self.summary,
            self.detail,
            self.effects,
            self.project,
            &self.scope.policy.digest,
        );
        blake3::hash(format!("{parts:?}").as_bytes())
    }
}
