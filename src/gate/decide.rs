//! The policy's decision on a call. Pure: no file, clock or state is consulted.

use super::commands::Script;
use super::{
    ApprovalMode, Confinement, Effect, Mode, Permission, Policy, RuleAction, SandboxUse, Scope,
    Zone,
};
use crate::failure::{Result, failure};

/// One reason to ask, and the rule that gives it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ApprovalReason {
    pub row: Permission,
    pub rule: String,
}

/// Refuses what no arguments could make acceptable, before the call's files are looked at.
pub fn screen(policy: &Policy, tool: &str, read_only: bool) -> Result<()> {
    if policy.tools.get(tool) == Some(&RuleAction::Deny) {
        return Err(failure!(
            PermissionDenied,
            "the policy sets {tool} to \"deny\" under [tools]. The owner can change that."
        )
        .by_rule(format!("tools.{tool}")));
    }
    if policy.mode == Mode::ReadOnly && !read_only {
        return Err(failure!(
            PermissionDenied,
            "{tool} makes changes, and the policy's mode is read-only. The owner can choose `--policy balanced`."
        )
        .by_rule("mode"));
    }
    Ok(())
}

/// A refusal, or what the owner must be asked about. No concerns means that the call goes ahead.
pub fn decide(
    scope: &Scope,
    tool: &str,
    read_only: bool,
    effects: &[Effect],
) -> Result<Vec<ApprovalReason>> {
    let policy = &*scope.policy;
    screen(policy, tool, read_only)?;
    let concern = |row: Permission, rule: &str| ApprovalReason {
        row,
        rule: rule.to_owned(),
    };
    // `asked` comes from rules that ask outright; `dangers` count only where no rule allows the call.
    let (mut asked, mut dangers) = (Vec::new(), Vec::new());
    let mut allowed = policy.tools.get(tool) == Some(&RuleAction::Allow);
    for effect in effects {
        match effect {
            Effect::Read(path) | Effect::ReadSkills(path) => scope.admit(path)?,
            Effect::Write(path) => {
                scope.admit_change(path)?;
                if let Some(pattern) = policy.protected.find(path) {
                    dangers.push(concern(
                        Permission::ProtectedWrite,
                        &format!("protected_paths: {pattern}"),
                    ));
                }
            }
            Effect::Irreversible => {
                dangers.push(concern(Permission::ProtectedWrite, "too big to undo"))
            }
            Effect::Enter(folder) => {
                scope.refuse_denied(folder)?;
                if !scope.contains(folder) {
                    asked.push(concern(
                        Permission::Folder(folder.clone()),
                        "allowed_folders",
                    ));
                }
            }
            Effect::Command(source, confinement) => {
                let script = Script::parse(source);
                asked.extend(listed(policy, &script)?);
                allowed |= script.is_covered_by(&policy.commands.allow);
                dangers.extend(unconfined(policy, *confinement, || {
                    script.standing_prefix()
                })?);
            }
            Effect::Input(confinement) => {
                dangers.extend(unconfined(policy, *confinement, || None)?)
            }
            Effect::Stop | Effect::FetchAttachment | Effect::Browse => {}
            Effect::Fetch(site) | Effect::Contact(site) => {
                scope.ports.refuse(site)?;
                match (effect, site.zone) {
                    (_, Zone::Local) => {}
                    (Effect::Fetch(_), Zone::Public) if policy.network => {}
                    (Effect::Fetch(_), Zone::Public) => {
                        return Err(failure!(
                            PermissionDenied,
                            "{site} is not on this computer, and the policy has network = false. The owner can change that."
                        )
                        .by_rule("network"));
                    }
                    _ => dangers.push(concern(Permission::OtherSites, "other sites")),
                }
            }
            Effect::Sensitive(what) => match policy.sensitive_reads {
                RuleAction::Allow => {}
                RuleAction::Ask => {
                    asked.push(concern(Permission::SensitiveRead, "sensitive_reads"))
                }
                RuleAction::Deny => {
                    return Err(failure!(
                        PermissionDenied,
                        "this would show {what}, and the policy has sensitive_reads = \"deny\". The owner can change that."
                    )
                    .by_rule("sensitive_reads"));
                }
            },
            Effect::Delegate => dangers.push(concern(Permission::Subagents, "subagents")),
            Effect::Launch(source) => {
                asked.extend(listed(policy, &Script::parse(source))?);
                unconfined(policy, Confinement::Bare, || None)?;
                dangers.push(concern(Permission::Launch, "app_launch"));
            }
            Effect::Show(site) => {
                scope.ports.refuse(site)?;
                dangers.push(concern(Permission::Launch, "app_launch"));
            }
            // Approving input covers its capture. Where input needs no approval, the capture may.
            Effect::Operate
                if policy.sensitive_reads == RuleAction::Ask
                    && (allowed || policy.approval == ApprovalMode::Never) =>
            {
                asked.push(concern(Permission::SensitiveRead, "sensitive_reads"));
            }
            Effect::Operate | Effect::Arrange => {
                dangers.push(concern(Permission::DesktopInput, "desktop input"))
            }
        }
    }
    if policy.tools.get(tool) == Some(&RuleAction::Ask) {
        asked.push(concern(
            Permission::Tool(tool.to_owned()),
            &format!("tools.{tool}"),
        ));
    }
    if !allowed && policy.approval != ApprovalMode::Never {
        asked.append(&mut dangers);
        if policy.approval == ApprovalMode::Always
            || (policy.approval == ApprovalMode::Changes && !read_only)
        {
            asked.push(concern(Permission::Tool(tool.to_owned()), "approval"));
        }
    }
    asked.dedup_by(|later, earlier| later.row == earlier.row);
    Ok(asked)
}

fn listed(policy: &Policy, script: &Script) -> Result<Option<ApprovalReason>> {
    if let Some(rule) = script.find(&policy.commands.deny) {
        return Err(failure!(
            PermissionDenied,
            "`{rule}` is on the policy's commands.deny list. The owner can run it, or change that list."
        )
        .by_rule(format!("commands.deny: {rule}")));
    }
    Ok(script
        .find(&policy.commands.ask)
        .map(|rule| ApprovalReason {
            row: Permission::AskList,
            rule: format!("commands.ask: {rule}"),
        }))
}

fn unconfined(
    policy: &Policy,
    confinement: Confinement,
    prefix: impl FnOnce() -> Option<String>,
) -> Result<Option<ApprovalReason>> {
    let (row, rule) = match confinement {
        Confinement::Sandboxed => return Ok(None),
        Confinement::Escaping => (
            prefix().map_or(Permission::Escape, Permission::Prefix),
            "unsandboxed",
        ),
        Confinement::Bare => (Permission::BareCommands, "no sandbox"),
    };
    if policy.sandbox == SandboxUse::Required {
        return Err(failure!(
            PermissionDenied,
            "this would run with no sandbox, and the policy has sandbox = \"required\". system_info shows the sandbox's \
             state; the owner can set sandbox = \"auto\"."
        )
        .by_rule("sandbox"));
    }
    Ok(Some(ApprovalReason {
        row,
        rule: rule.to_owned(),
    }))
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::path::Path;
    use std::sync::Arc;

    use super::Confinement::{Bare, Escaping, Sandboxed};
    use super::*;
    use crate::gate::Site;

    /// "allow", "deny RULE" or "ask RULE + RULE".
    fn verdict(policy: &str, effect: Effect) -> String {
        let policy = Arc::new(Policy::parse(policy, Path::new("test"), &["tool"]).unwrap());
        let scope = Scope {
            policy,
            folders: vec!["/project".into()],
            closed: Arc::new(["/state".into()]),
            ports: Default::default(),
        };
        scope.ports.close(3333);
        let read_only = matches!(effect, Effect::Read(_) | Effect::Enter(_));
        match decide(&scope, "tool", read_only, &[effect]) {
            Ok(concerns) if concerns.is_empty() => "allow".to_owned(),
            Ok(concerns) => format!(
                "ask {}",
                concerns
                    .into_iter()
                    .map(|one| one.rule)
                    .collect::<Vec<_>>()
                    .join(" + ")
            ),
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
