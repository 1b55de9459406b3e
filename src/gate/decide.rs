//! The policy's decision on a call. Pure: no file, clock or state is consulted.

use super::commands::Script;
use super::{
    ApprovalMode, Confinement, Effect, GitEffect, Mode, Permission, Policy, RuleAction, SandboxUse,
    Scope, Site, Zone, server_rules,
};
use crate::failure::{Result, failure};

/// It changes nothing, but a policy that limits commands means its commands too.
const SHELL_INSPECT: &str = "shell_inspect";

/// One reason to ask, and the rule that gives it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ApprovalReason {
    pub permission: Permission,
    pub rule: String,
}

/// Refuses what no arguments could make acceptable, before the call's files are looked at.
pub fn screen(policy: &Policy, tool: &str, read_only: bool) -> Result<()> {
    refuse_if_denied(tool_rule(policy, tool))?;
    if policy.mode == Mode::ReadOnly && !counts_as_read(tool, read_only) {
        let does = if read_only {
            "runs commands"
        } else {
            "makes changes"
        };
        return Err(failure!(
            PermissionDenied,
            "{tool} {does}, and the policy's mode is read-only. The owner can choose \
             `--policy balanced`."
        )
        .by_rule("mode"));
    }
    Ok(())
}

/// A refusal, or what the owner must be asked about. With no reasons, the call goes ahead.
pub fn decide(
    scope: &Scope,
    tool: &str,
    read_only: bool,
    effects: &[Effect],
) -> Result<Vec<ApprovalReason>> {
    let policy = &*scope.policy;
    screen(policy, tool, read_only)?;
    let tool_rule = server_rules::find(policy, effects).or(tool_rule(policy, tool));
    refuse_if_denied(tool_rule)?;
    let the_call = || server_rules::permission_for_call(tool, effects);
    let mut findings = Findings {
        scope,
        policy,
        asked: Vec::new(),
        dangers: Vec::new(),
        is_allowed: matches!(tool_rule, Some((_, RuleAction::Allow))),
    };
    for effect in effects {
        findings.judge(effect)?;
    }

    if let Some((name, RuleAction::Ask)) = tool_rule {
        findings.ask(the_call(), format!("tools.{name}"));
    }
    if findings.asks_about_dangers() {
        findings.asked.append(&mut findings.dangers);
        let asks_about_call = policy.approval == ApprovalMode::Always
            || (policy.approval == ApprovalMode::Changes && !counts_as_read(tool, read_only));
        // The owner was asked about the command that git runs in.
        let is_part_of_command = effects
            .iter()
            .any(|effect| matches!(effect, Effect::Git(_)));
        if asks_about_call && !is_part_of_command {
            findings.ask(the_call(), "approval");
        }
    }
    let mut reasons = findings.asked;
    reasons.dedup_by(|later, earlier| later.permission == earlier.permission);
    Ok(reasons)
}

/// The entry under `[tools]` that governs `tool`: its name and its action.
fn tool_rule<'a>(policy: &Policy, tool: &'a str) -> Option<(&'a str, RuleAction)> {
    let entry = |name: &'a str| Some((name, *policy.tools.get(name)?));
    match entry(tool) {
        None if tool == SHELL_INSPECT => entry("shell_run"),
        own => own,
    }
}

fn refuse_if_denied(tool_rule: Option<(&str, RuleAction)>) -> Result<()> {
    let Some((name, RuleAction::Deny)) = tool_rule else {
        return Ok(());
    };
    Err(failure!(
        PermissionDenied,
        "the policy sets {name} to \"deny\" under [tools]. The owner can change that."
    )
    .by_rule(format!("tools.{name}")))
}

fn counts_as_read(tool: &str, read_only: bool) -> bool {
    read_only && tool != SHELL_INSPECT
}

/// What the effects of one call have come to so far.
struct Findings<'a> {
    scope: &'a Scope,
    policy: &'a Policy,
    /// From rules that ask outright.
    asked: Vec<ApprovalReason>,
    /// These count only where no rule allows the call.
    dangers: Vec<ApprovalReason>,
    is_allowed: bool,
}

impl Findings<'_> {
    fn judge(&mut self, effect: &Effect) -> Result<()> {
        let policy = self.policy;
        match effect {
            Effect::Read(path) | Effect::ReadSkills(path) => self.scope.admit(path)?,
            Effect::Write(path) => {
                self.scope.admit_change(path)?;
                if let Some(pattern) = policy.protected.find(path) {
                    let rule = format!("protected_paths: {pattern}");
                    self.danger(Permission::ProtectedWrite, rule);
                }
            }
            Effect::Irreversible => self.danger(Permission::ProtectedWrite, "too big to undo"),
            Effect::Delete(what) => self.danger(Permission::LastingDeletion, *what),
            Effect::Enter(folder) => {
                self.scope.refuse_denied(folder)?;
                if !self.scope.contains(folder) {
                    self.ask(Permission::Folder(folder.clone()), "allowed_folders");
                }
            }
            Effect::Command(source, confinement) => {
                let script = Script::parse(source);
                self.apply_command_lists(&script)?;
                self.is_allowed |= script.is_covered_by(&policy.commands.allow);
                self.judge_confinement(*confinement, Some(&script))?;
            }
            Effect::Input(confinement) => self.judge_confinement(*confinement, None)?,
            Effect::Stop | Effect::FetchAttachment | Effect::Browse => {}
            Effect::Fetch(site) if site.zone == Zone::Public => require_network(policy, site)?,
            Effect::Fetch(site) | Effect::Contact(site) => {
                self.scope.ports.refuse(site)?;
                if site.zone != Zone::Local {
                    self.danger(Permission::OtherSites, "other sites");
                }
            }
            Effect::Sensitive(what) => self.judge_sensitive_read(what)?,
            Effect::Delegate => self.danger(Permission::Subagents, "subagents"),
            Effect::Launch(source) => {
                self.apply_command_lists(&Script::parse(source))?;
                refuse_if_sandbox_required(policy)?;
                self.danger(Permission::Launch, "app_launch");
            }
            Effect::Show(site) => {
                self.scope.ports.refuse(site)?;
                self.danger(Permission::Launch, "app_launch");
            }
            // Approving input covers its capture. Where input needs no approval, the capture may.
            Effect::Operate
                if policy.sensitive_reads == RuleAction::Ask && !self.asks_about_dangers() =>
            {
                self.ask(Permission::SensitiveRead, "sensitive_reads");
            }
            Effect::Operate | Effect::Arrange => {
                self.danger(Permission::DesktopInput, "desktop input");
            }
            Effect::Git(effect) => self.judge_git(effect),
            Effect::ListServer {
                server,
                is_editable,
            } => {
                if *is_editable {
                    self.danger(Permission::EditableServer(server.clone()), "MCP servers");
                }
            }
            Effect::CallServer(tool) => {
                self.danger(Permission::ServerTool(tool.clone()), "MCP servers");
            }
            Effect::CollectResult => self.is_allowed = true,
            // It comes last, and leaves the dangers to that machine.
            Effect::Forward(_) => self.dangers.clear(),
        }
        Ok(())
    }

    fn judge_git(&mut self, effect: &GitEffect) {
        match effect {
            GitEffect::Routine | GitEffect::SignAgain(_) => {}
            GitEffect::Setting(key) => {
                self.danger(Permission::ProtectedWrite, format!("git config: {key}"));
            }
            GitEffect::Protected(path) => {
                let pattern = self.policy.protected.find(path).unwrap_or("a guarded file");
                self.danger(
                    Permission::ProtectedWrite,
                    format!("protected_paths: {pattern}"),
                );
            }
            GitEffect::Denied(path) => self.ask(Permission::GitFiles(path.clone()), "denied_paths"),
            GitEffect::Outside(work_tree) => {
                self.ask(Permission::GitFiles(work_tree.clone()), "allowed_folders");
            }
            GitEffect::Sign(key) => self.danger(Permission::Signing(key.clone()), "signing"),
        }
    }

    fn apply_command_lists(&mut self, script: &Script) -> Result<()> {
        let policy = self.policy;
        if let Some(rule) = script.find_denied(&policy.commands.deny) {
            return Err(failure!(
                PermissionDenied,
                "`{rule}` is on the policy's commands.deny list. The owner can run it, or change \
                 that list."
            )
            .by_rule(format!("commands.deny: {rule}")));
        }
        if let Some(rule) = script.find_asked(&policy.commands.ask) {
            self.ask(Permission::AskList, format!("commands.ask: {rule}"));
        }
        Ok(())
    }

    /// Input to a running command has no `script`.
    fn judge_confinement(
        &mut self,
        confinement: Confinement,
        script: Option<&Script>,
    ) -> Result<()> {
        match confinement {
            Confinement::Sandboxed => return Ok(()),
            Confinement::Escaping => {
                let prefix = script.and_then(Script::standing_prefix);
                let permission = prefix.map_or(Permission::Escape, Permission::Prefix);
                self.danger(permission, "unsandboxed");
            }
            Confinement::Bare => self.danger(Permission::BareCommands, "no sandbox"),
        }
        refuse_if_sandbox_required(self.policy)
    }

    fn judge_sensitive_read(&mut self, what: &str) -> Result<()> {
        match self.policy.sensitive_reads {
            RuleAction::Allow => {}
            RuleAction::Ask => self.ask(Permission::SensitiveRead, "sensitive_reads"),
            RuleAction::Deny => {
                return Err(failure!(
                    PermissionDenied,
                    "this would show {what}, and the policy has sensitive_reads = \"deny\". The \
                     owner can change that."
                )
                .by_rule("sensitive_reads"));
            }
        }
        Ok(())
    }

    fn asks_about_dangers(&self) -> bool {
        !self.is_allowed && self.policy.approval != ApprovalMode::Never
    }

    fn ask(&mut self, permission: Permission, rule: impl Into<String>) {
        let rule = rule.into();
        self.asked.push(ApprovalReason { permission, rule });
    }

    fn danger(&mut self, permission: Permission, rule: impl Into<String>) {
        let rule = rule.into();
        self.dangers.push(ApprovalReason { permission, rule });
    }
}

fn require_network(policy: &Policy, site: &Site) -> Result<()> {
    if policy.network {
        return Ok(());
    }
    Err(failure!(
        PermissionDenied,
        "{site} is not on this computer, and the policy has network = false. The owner can change \
         that."
    )
    .by_rule("network"))
}

fn refuse_if_sandbox_required(policy: &Policy) -> Result<()> {
    if policy.sandbox != SandboxUse::Required {
        return Ok(());
    }
    Err(failure!(
        PermissionDenied,
        "this would run with no sandbox, and the policy has sandbox = \"required\". system_info \
         shows the sandbox's state; the owner can set sandbox = \"auto\"."
    )
    .by_rule("sandbox"))
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::path::Path;
    use std::sync::Arc;

    use super::Confinement::{Bare, Escaping, Sandboxed};
    use super::*;

    /// "allow", "deny RULE" or "ask RULE + RULE".
    fn verdict(policy: &str, effect: Effect) -> String {
        let policy = Arc::new(Policy::parse(policy, Path::new("test"), &["tool"]).unwrap());
        let scope = Scope {
            policy,
            folders: vec!["/project".into()],
            closed: Arc::new(["/state".into()]),
            ports: Default::default(),
            temp: None,
        };
        scope.ports.close(3333);
        let read_only = matches!(effect, Effect::Read(_) | Effect::Enter(_));
        match decide(&scope, "tool", read_only, &[effect]) {
            Ok(reasons) if reasons.is_empty() => "allow".to_owned(),
            Ok(reasons) => {
                let rules: Vec<String> = reasons.into_iter().map(|reason| reason.rule).collect();
                format!("ask {}", rules.join(" + "))
            }
            Err(failure) => format!("deny {}", failure.rule.unwrap()),
        }
    }

    #[test]
    fn the_table_of_decisions() {
        let read = |path: &str| Effect::Read(path.into());
        let write = |path: &str| Effect::Write(path.into());
        let run = |source: &str, confinement| Effect::Command(source.into(), confinement);
        let site = |port, zone| Site {
            host: "host".into(),
            port,
            zone,
        };
        let full = include_str!("../../policies/full.toml");
        let lists =
            "[commands]\nallow = ['git', 'rm']\nask = ['git push']\ndeny = ['git push --force']";
        for (policy, effect, expected) in [
            ("", read("/project/a"), "allow"),
            ("", read("/projects/a"), "deny allowed_folders"),
            (
                "",
                read("/project/.ssh/id"),
                "deny denied_paths: **/.ssh/**",
            ),
            ("", write("/project/a"), "allow"),
            (
                "",
                write("/project/.git/hooks/x"),
                "ask protected_paths: **/.git/hooks/**",
            ),
            ("", Effect::Irreversible, "ask too big to undo"),
            ("", Effect::Delete("a repository"), "ask a repository"),
            ("", Effect::Enter("/other".into()), "ask allowed_folders"),
            ("", Effect::Enter("/state/x".into()), "deny own files"),
            ("", run("make", Sandboxed), "allow"),
            ("", run("make", Bare), "ask no sandbox"),
            ("", run("make", Escaping), "ask unsandboxed"),
            (
                "",
                run("git clean -f", Escaping),
                "ask commands.ask: git clean + unsandboxed",
            ),
            ("", run("git clean -nd", Sandboxed), "allow"),
            (
                lists,
                run("git push -n --force", Sandboxed),
                "deny commands.deny: git push --force",
            ),
            ("", Effect::Launch("xterm".into()), "ask app_launch"),
            (
                lists,
                Effect::Launch("/usr/bin/git push --force".into()),
                "deny commands.deny: git push --force",
            ),
            (lists, Effect::Launch("rm a".into()), "ask app_launch"),
            (
                "sandbox = 'required'",
                Effect::Launch("xterm".into()),
                "deny sandbox",
            ),
            ("", Effect::Show(site(80, Zone::Local)), "ask app_launch"),
            (lists, run("git log \\; curl a", Bare), "ask no sandbox"),
            (lists, run("git log '’; curl a; ‘'", Bare), "ask no sandbox"),
            (
                lists,
                run("Git.exe push --force", Bare),
                "deny commands.deny: git push --force",
            ),
            ("", Effect::Operate, "ask desktop input"),
            ("approval = 'never'", Effect::Operate, "ask sensitive_reads"),
            ("approval = 'never'", Effect::Arrange, "allow"),
            ("", Effect::Input(Sandboxed), "allow"),
            ("", Effect::Input(Bare), "ask no sandbox"),
            ("mode = 'read-only'", read("/project/a"), "allow"),
            (
                "mode = 'read-only'\n[tools]\ntool = 'allow'",
                write("/project/a"),
                "deny mode",
            ),
            ("approval = 'always'", read("/project/a"), "ask approval"),
            ("approval = 'changes'", read("/project/a"), "allow"),
            ("approval = 'changes'", write("/project/a"), "ask approval"),
            ("approval = 'never'", run("make", Bare), "allow"),
            (
                "approval = 'never'",
                run("git clean", Sandboxed),
                "ask commands.ask: git clean",
            ),
            (
                "approval = 'never'\n[tools]\ntool = 'ask'",
                read("/project/a"),
                "ask tools.tool",
            ),
            (
                "approval = 'always'\n[tools]\ntool = 'allow'",
                write("/project/a"),
                "allow",
            ),
            (
                "[tools]\ntool = 'allow'",
                write("/other"),
                "deny allowed_folders",
            ),
            (
                "[tools]\ntool = 'deny'",
                read("/project/a"),
                "deny tools.tool",
            ),
            ("sandbox = 'required'", run("make", Bare), "deny sandbox"),
            (lists, run("git status && rm x", Bare), "allow"),
            (lists, run("git status && make", Bare), "ask no sandbox"),
            (lists, run("git push", Bare), "ask commands.ask: git push"),
            (
                lists,
                run("git push origin --force", Bare),
                "deny commands.deny: git push --force",
            ),
            ("", Effect::Fetch(site(443, Zone::Public)), "allow"),
            (
                "",
                Effect::Fetch(site(80, Zone::Private)),
                "ask other sites",
            ),
            (
                "",
                Effect::Contact(site(443, Zone::Public)),
                "ask other sites",
            ),
            ("", Effect::Contact(site(8080, Zone::Local)), "allow"),
            (
                "network = false",
                Effect::Fetch(site(443, Zone::Public)),
                "deny network",
            ),
            (
                "network = false",
                Effect::Fetch(site(8080, Zone::Local)),
                "allow",
            ),
            (
                "approval = 'never'",
                Effect::Sensitive("it"),
                "ask sensitive_reads",
            ),
            (
                "sensitive_reads = 'deny'",
                Effect::Sensitive("it"),
                "deny sensitive_reads",
            ),
            ("", Effect::Delegate, "ask subagents"),
            (
                "approval = 'changes'",
                Effect::Git(GitEffect::Routine),
                "allow",
            ),
            (
                "",
                Effect::Git(GitEffect::Sign("key".into())),
                "ask signing",
            ),
            (
                "approval = 'never'",
                Effect::Git(GitEffect::Outside("/".into())),
                "ask allowed_folders",
            ),
            (full, Effect::Contact(site(80, Zone::Private)), "allow"),
            (
                full,
                Effect::Fetch(site(3333, Zone::Local)),
                "deny own ports",
            ),
            (full, write("/other/.ssh/config"), "allow"),
            (full, run("git clean", Bare), "allow"),
            (full, read("/state/owner.json"), "deny own files"),
            (full, read("/proc/1/environ"), "deny own files"),
        ] {
            assert_eq!(
                verdict(policy, effect.clone()),
                expected,
                "{effect:?} under {policy:?}"
            );
        }
    }
}
