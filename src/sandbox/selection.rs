//! Which sandbox this machine has, and whether the policy uses it.

use std::io;
use std::path::PathBuf;
use std::sync::LazyLock;

use super::backend::Backend;
use super::platform::Sandbox;
use super::resolver::Resolution;
use super::wrapped::{SandboxMounts, Wrapped};
use crate::failure::{Failure, Result, failure};
use crate::gate::{Policy, SandboxUse, Scope};

/// The sandbox that shells get under `policy`.
pub fn in_use(policy: &Policy) -> Option<&'static Sandbox> {
    if policy.sandbox == SandboxUse::Off {
        return None;
    }
    available().ok()
}

/// The wrapper that confines one short program to what `scope` allows.
pub fn wrap(sandbox: &Sandbox, scope: &Scope, mounts: &SandboxMounts<'_>) -> Result<Wrapped> {
    wrap_opening(sandbox, scope, mounts, &[])
}

/// As [`wrap`], with the real paths `opened` writable and nothing guarded at or below them.
pub fn wrap_opening(
    sandbox: &Sandbox,
    scope: &Scope,
    mounts: &SandboxMounts<'_>,
    opened: &[PathBuf],
) -> Result<Wrapped> {
    let mut paths = Resolution::of(scope, &[]).paths;
    paths.open(opened);
    sandbox.wrap(&paths, mounts).map_err(cannot_set_up)
}

pub fn cannot_set_up(error: io::Error) -> Failure {
    failure!(
        Unavailable,
        "the sandbox cannot be set up: {error}. The owner should check the policy's paths."
    )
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
pub fn available() -> Result<&'static Sandbox, &'static str> {
    static FOUND: LazyLock<Result<Sandbox, String>> = LazyLock::new(Sandbox::probe);
    FOUND.as_ref().map_err(String::as_str)
}
