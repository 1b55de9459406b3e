//! What a shell is allowed, and how that compares with what the policy allows now.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use crate::config::owner_environment;
use crate::gate::{Confinement, Mode, PathRules, RuleAction, SandboxUse, Scope, is_within};
use crate::sandbox::{self, Sandbox};

/// The policy, folders, sandbox and environment that a shell starts with.
#[derive(Clone)]
pub struct ShellPermissions {
    pub scope: Scope,
    pub confinement: Confinement,
    /// The owner's whole environment, whatever the policy lets other shells inherit.
    has_owner_environment: bool,
}

impl ShellPermissions {
    /// In the sandbox if there is one, with the variables that the policy passes.
    pub fn usual(scope: Scope) -> Self {
        let confinement = match sandbox::in_use(&scope.policy) {
            Some(_) => Confinement::Sandboxed,
            None => Confinement::Bare,
        };
        Self {
            scope,
            confinement,
            has_owner_environment: false,
        }
    }

    /// Outside any sandbox, with all the owner's variables.
    pub fn unsandboxed(scope: Scope) -> Self {
        let confinement = match sandbox::in_use(&scope.policy) {
            Some(_) => Confinement::Escaping,
            None => Confinement::Bare,
        };
        Self {
            scope,
            confinement,
            has_owner_environment: true,
        }
    }

    pub(super) fn sandbox(&self) -> Option<&'static Sandbox> {
        match self.confinement {
            Confinement::Sandboxed => sandbox::in_use(&self.scope.policy),
            Confinement::Escaping | Confinement::Bare => None,
        }
    }

    pub(super) fn environment(&self) -> BTreeMap<OsString, OsString> {
        if self.has_owner_environment {
            owner_environment()
        } else {
            self.scope.policy.child_environment()
        }
    }

    pub(super) fn has_owner_environment(&self) -> bool {
        self.has_owner_environment
    }

    /// Whether both have the same confinement and source of variables. With no sandbox, only the
    /// second tells an unsandboxed shell from a usual one.
    pub(super) fn is_same_kind_as(&self, other: &Self) -> bool {
        self.confinement == other.confinement
            && self.has_owner_environment == other.has_owner_environment
    }

    /// The variables that these permissions pass to a shell, and `earlier` did not.
    pub(super) fn variables_beyond(&self, earlier: &Self) -> BTreeMap<OsString, OsString> {
        if Arc::ptr_eq(&self.scope.policy, &earlier.scope.policy) {
            return BTreeMap::new();
        }
        let passed_before = earlier.environment();
        let mut variables = self.environment();
        variables.retain(|name, _| !passed_before.contains_key(name));
        variables
    }

    /// Whether a shell with these permissions may go on, now that new shells get `current`.
    ///
    /// An unsandboxed shell mostly may, since the owner approved its one command. So this does not
    /// say that the shell may run another.
    pub(super) fn is_allowed_by(&self, current: &Self) -> bool {
        let policy = &current.scope.policy;
        if self.has_same_scope_as(current) {
            return true;
        }
        let is_denied = policy.tools.get("shell_run") == Some(&RuleAction::Deny);
        if is_denied || policy.mode == Mode::ReadOnly {
            return false;
        }
        if self.confinement != Confinement::Sandboxed && policy.sandbox == SandboxUse::Required {
            return false;
        }
        if self.confinement == Confinement::Escaping {
            return true;
        }
        if current.confinement == Confinement::Sandboxed
            && !self.is_sandboxed_within(&current.scope)
        {
            return false;
        }
        let allowed_variables = current.environment();
        self.environment()
            .keys()
            .all(|name| allowed_variables.contains_key(name))
    }

    fn has_same_scope_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.scope.policy, &other.scope.policy)
            && self.scope.folders == other.scope.folders
    }

    /// Whether this shell's sandbox allows nothing that one for `scope` would not.
    fn is_sandboxed_within(&self, scope: &Scope) -> bool {
        let own = &self.scope.policy;
        let other = &scope.policy;
        let mut writable_folders = self.scope.folders.iter().chain(&own.writable_caches);
        self.confinement == Confinement::Sandboxed
            && (other.network || !own.network)
            && (other.mode == Mode::Full || own.mode != Mode::Full)
            && includes(&own.denied, &other.denied)
            && includes(&own.protected, &other.protected)
            && writable_folders.all(|folder| is_writable(scope, folder))
    }
}

fn includes(rules: &PathRules, wanted: &PathRules) -> bool {
    wanted
        .written()
        .iter()
        .all(|rule| rules.written().contains(rule))
}

fn is_writable(scope: &Scope, folder: &Path) -> bool {
    let caches = &scope.policy.writable_caches;
    scope.contains(folder) || caches.iter().any(|cache| is_within(folder, cache))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::Policy;

    fn scope_without_sandbox() -> Scope {
        let policy = Policy::parse("sandbox = 'off'", Path::new("test"), &[]).unwrap();
        Scope::for_tests(policy, "/project")
    }

    #[test]
    fn a_shell_is_not_reused_under_another_confinement() {
        let sandboxed = ShellPermissions {
            confinement: Confinement::Sandboxed,
            ..ShellPermissions::usual(scope_without_sandbox())
        };
        let escaping = ShellPermissions {
            confinement: Confinement::Escaping,
            ..sandboxed.clone()
        };
        assert!(sandboxed.is_same_kind_as(&sandboxed));
        assert!(!escaping.is_same_kind_as(&sandboxed));
    }

    #[test]
    fn the_owners_environment_is_not_reused_even_with_no_sandbox() {
        let usual = ShellPermissions::usual(scope_without_sandbox());
        let unsandboxed = ShellPermissions::unsandboxed(usual.scope.clone());
        assert!(!unsandboxed.is_same_kind_as(&usual));
    }

    #[test]
    fn an_unsandboxed_command_goes_on_while_the_policy_stays() {
        let usual = ShellPermissions::usual(scope_without_sandbox());
        let unsandboxed = ShellPermissions::unsandboxed(usual.scope.clone());
        assert!(unsandboxed.is_allowed_by(&usual));
    }
}
