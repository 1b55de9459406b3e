//! Which sandbox this machine has, and whether the policy uses it.

use std::sync::LazyLock;

use super::backend::Backend;
use super::paths::SandboxPaths;
use super::platform::Sandbox;
use super::wrapped::{SandboxMounts, Wrapped};
use crate::failure::{Result, failure};
use crate::gate::{Policy, SandboxUse, Scope};

/// The sandbox that shells get under `policy`.
pub fn in_use(policy: &Policy) -> Option<&'static Sandbox> {
    if policy.sandbox == SandboxUse::Off {
        return None;
    }
    available().ok()
}

/// The wrapper that confines a program to what `scope` allows.
pub fn wrap(sandbox: &Sandbox, scope: &Scope, mounts: &SandboxMounts<'_>) -> Result<Wrapped> {
    let paths = SandboxPaths::resolve(scope, Sandbox::shared_temp());
    sandbox.wrap(&paths, mounts).map_err(|error| {
        failure!(
            Unavailable,
            "the sandbox cannot be set up: {error}. The owner should check the policy's paths."
        )
    })
}

/// The sandbox's state, for people and models.
pub fn describe(policy: &Policy) -> String {
    if policy.sandbox == SandboxUse::Off {
        return "off; commands act as the owner's whole account".to_owned();
    }
    match available() {
        Ok(sandbox) => describe_working(sandbox, policy),
        Err(why) if policy.sandbox == SandboxUse::Required => {
            format!("none, so commands are refused: {why}")
        }
        Err(why) => format!("none, so commands count as dangerous: {why}"),
    }
}

fn describe_working(sandbox: &Sandbox, policy: &Policy) -> String {
    let network = if policy.network { "on" } else { "off" };
    let mut description = format!(
        "{sandbox}; commands write only in the allowed folders, caches and $TMPDIR; network \
         {network}"
    );
    for limit in Sandbox::LIMITS {
        description.push_str("; ");
        description.push_str(limit);
    }
    description
}

/// This machine's sandbox, or why it has none. The first call runs the trial.
fn available() -> Result<&'static Sandbox, &'static str> {
    static FOUND: LazyLock<Result<Sandbox, String>> = LazyLock::new(Sandbox::probe);
    FOUND.as_ref().map_err(String::as_str)
}
