//! What a shell is allowed. It is fixed when the shell starts, so other terms need another shell.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::Arc;

use crate::config::owner_environment;
use crate::gate::{Confinement, Mode, PathRules, RuleAction, SandboxUse, Scope, is_within};
use crate::sandbox::{self, Sandbox};

#[derive(Clone)]
pub struct ShellPermissions {
    pub scope: Scope,
    pub confinement: Confinement,
    /// The owner's whole environment, whatever the policy lets other shells inherit.
    as_owner: bool,
}

impl ShellPermissions {
    pub fn usual(scope: Scope) -> Self {
        let confinement = if sandbox::in_use(&scope.policy).is_some() {
            Confinement::Sandboxed
        } else {
            Confinement::Bare
        };
        Self {
            scope,
            confinement,
            as_owner: false,
        }
    }

    pub fn unsandboxed(scope: Scope) -> Self {
        let confinement = if sandbox::in_use(&scope.policy).is_some() {
            Confinement::Escaping
        } else {
            Confinement::Bare
        };
        Self {
            scope,
            confinement,
            as_owner: true,
        }
    }

    pub(super) fn sandbox(&self) -> Option<&'static Sandbox> {
        sandbox::in_use(&self.scope.policy).filter(|_| self.confinement == Confinement::Sandboxed)
    }

    pub(super) fn environment(&self) -> BTreeMap<OsString, OsString> {
        if self.as_owner {
            owner_environment()
        } else {
            self.scope.policy.child_environment()
        }
    }

    pub(super) fn is_as_owner(&self) -> bool {
        self.as_owner
    }

    /// Whether a shell on these terms can do nothing that one on `other` could not.
    pub(super) fn is_subset_of(&self, other: &Self) -> bool {
        let (own, theirs) = (&self.scope.policy, &other.scope.policy);
        if Arc::ptr_eq(own, theirs) && self.scope.folders == other.scope.folders {
            return true;
        }
        if theirs.mode == Mode::ReadOnly || theirs.tools.get("shell_run") == Some(&RuleAction::Deny)
        {
            return false;
        }
        if self.confinement != Confinement::Sandboxed && theirs.sandbox == SandboxUse::Required {
            return false;
        }
        if self.confinement == Confinement::Escaping {
            return true;
        }
        let variables = other.environment();
        let fewer_variables = self
            .environment()
            .keys()
            .all(|name| variables.contains_key(name));
        let includes = |own: &PathRules, theirs: &PathRules| {
            theirs
                .written()
                .iter()
                .all(|rule| own.written().contains(rule))
        };
        let inside_their_walls = self.confinement == Confinement::Sandboxed
            && (theirs.network || !own.network)
            && (theirs.mode == Mode::Full || own.mode != Mode::Full)
            && includes(&own.denied, &theirs.denied)
            && includes(&own.protected, &theirs.protected)
            && self
                .scope
                .folders
                .iter()
                .chain(&own.writable_caches)
                .all(|folder| {
                    other.scope.contains(folder)
                        || theirs
                            .writable_caches
                            .iter()
                            .any(|cache| is_within(folder, cache))
                });
        fewer_variables && (other.confinement != Confinement::Sandboxed || inside_their_walls)
    }
}
