//! Caches that the owner's start-up files move, which are known only once a shell has started.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use super::launch::ShellLaunch;
use super::session::ShellSession;
use crate::failure::Result;
use crate::gate::moves_a_folder;

/// Has the sandbox open those caches, and gives `session`, which `launch` has just started, the
/// variables that then apply.
pub async fn follow(launch: ShellLaunch, session: &Arc<ShellSession>) -> Result<()> {
    let Some(sandbox) = &session.sandbox else {
        return Ok(());
    };
    let mut given = launch.permissions.environment();
    given.extend(sandbox.variables().iter().cloned());
    let started = session.scratch.state.first_environment();
    let is_moved = |(name, value): (&OsString, &OsString)| {
        moves_a_folder(&name.to_string_lossy().to_ascii_uppercase())
            && given.get(name) != Some(value)
    };
    if !started.iter().any(is_moved) {
        return Ok(());
    }
    if sandbox.started_variables().is_none() {
        given.extend(environment_away_from_project(launch).await?);
        sandbox.adopt_started(&given);
    }
    let variables = sandbox.started_variables().unwrap_or_default().iter();
    let differing = variables.filter(|(name, value)| started.get(name) != Some(value));
    session.export(differing.cloned().collect()).await
}

/// Start-up files may read a project's own settings, which a command can write. Those must not
/// choose what the sandbox opens.
async fn environment_away_from_project(
    launch: ShellLaunch,
) -> Result<BTreeMap<OsString, OsString>> {
    let launch = ShellLaunch {
        folder: PathBuf::from("/"),
        on_move: Arc::new(|_| {}),
        ..launch
    };
    let session = launch.start().await?.session;
    let environment = session.scratch.state.first_environment();
    session.close("it had told its variables");
    Ok(environment)
}
