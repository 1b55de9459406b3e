//! What a new shell gets from the named one that it follows or copies, and what the chat is told.
//!
//! A command that relies on a lost variable can do great harm, as `rm -rf "./$OUT"/*` does. So once
//! variables that the chat set are lost, one command is refused.

use std::time::Duration;

use tokio::time::timeout;

use super::chat_shells::ChatShells;
use super::permissions::ShellPermissions;
use super::slot::{LastShell, ShellKey};
use super::state::SavedState;
use crate::failure::{Failure, Result, failure};

/// Why a shell ends that can do more than the policy now allows.
pub const NARROWED: &str = "the owner narrowed what shells may do";
const NOT_IN_MEMORY: &str = "Longarm restarted, or the chat was idle";
const TOO_LARGE: &str = "they are too large to pass to another shell";
const NOT_SIMPLE: &str = "they hold objects that cannot pass to the new shell, which has the rest";
/// How long a shell that is being ended has for its last report.
const ENDING_TIME: Duration = Duration::from_secs(3);
const NAMES_SHOWN: usize = 8;

/// What a new shell is to be given.
pub struct Inheritance {
    pub state: Option<SavedState>,
    pub notice: Option<String>,
}

/// For the shell that takes the place of the one called `name`, whether that has ended or not.
pub async fn for_successor(
    chat_shells: &ChatShells,
    name: &str,
    permissions: &ShellPermissions,
) -> Result<Inheritance> {
    let last = last_shell(chat_shells, name, permissions).await;
    if let Some(session) = chat_shells.named_session(name) {
        session.hand_over().await?;
    }
    let state = saved_state(chat_shells, name, last.as_ref())?;
    if let (Some(last), Some(state)) = (&last, &state)
        && !state.left_out.is_empty()
    {
        last.state.give_up(&state.left_out);
        return Err(refusal(name, &state.left_out, NOT_SIMPLE));
    }

    let notice = match last {
        Some(LastShell {
            why_ended: Some(why),
            ..
        }) => Some(restart_notice(name, &why, state.as_ref())),
        Some(_) => renewal_notice(name, state.as_ref()),
        None if chat_shells.has_bookmark(name) => Some(restart_notice(name, NOT_IN_MEMORY, None)),
        None => None,
    };
    Ok(Inheritance { state, notice })
}

/// For an ephemeral shell. It gets only the variables, and outside the sandbox not even those: a
/// command that the owner approved must not be steered by a PATH that they never saw.
pub async fn for_copy(
    chat_shells: &ChatShells,
    name: &str,
    command: &str,
    permissions: &ShellPermissions,
) -> Result<Inheritance> {
    if permissions.has_owner_environment() {
        let slot = chat_shells.slot(ShellKey::Named(name.to_owned()));
        let names = slot
            .last_shell()
            .and_then(|last| last.state.exported_or(|name| mentions(command, name)))
            .unwrap_or_else(|| chat_shells.bookmarks().variables(name));
        return Ok(Inheritance {
            state: None,
            notice: lacking_notice("An unsandboxed command", name, &names),
        });
    }
    let last = last_shell(chat_shells, name, permissions).await;
    let mut state = saved_state(chat_shells, name, last.as_ref())?;
    let mut notice = None;
    if let Some(state) = &mut state {
        state.definitions = None;
        notice = lacking_notice("This copy", name, &state.left_out);
    }
    Ok(Inheritance { state, notice })
}

/// The latest shell called `name`. If it could do more than `permissions` allow, it is ended and
/// its state dropped, since that may hold what the policy now hides.
async fn last_shell(
    chat_shells: &ChatShells,
    name: &str,
    permissions: &ShellPermissions,
) -> Option<LastShell> {
    let slot = chat_shells.slot(ShellKey::Named(name.to_owned()));
    let mut last = slot.last_shell()?;
    if !last.permissions.is_allowed_by(permissions) {
        last.state.forget();
        last.why_ended = Some(NARROWED.to_owned());
        if let Some(session) = slot.open_session() {
            session.close(NARROWED);
        }
    } else if last.why_ended.is_some()
        && let Some(session) = slot.session()
    {
        // Without its last report, the one before counts.
        let _ = timeout(ENDING_TIME, session.ended()).await;
    }
    Some(last)
}

/// Fails, once, if there is no state though the chat had set variables.
fn saved_state(
    chat_shells: &ChatShells,
    name: &str,
    last: Option<&LastShell>,
) -> Result<Option<SavedState>> {
    if let Some(state) = last.and_then(|last| last.state.save()) {
        return Ok(Some(state));
    }
    let lost = chat_shells.bookmarks().set_variables(name, Vec::new());
    if lost.is_empty() {
        return Ok(None);
    }
    let why = match last {
        None => NOT_IN_MEMORY,
        Some(last) if last.why_ended.as_deref() == Some(NARROWED) => NARROWED,
        Some(_) => TOO_LARGE,
    };
    Err(refusal(name, &lost, why))
}

fn refusal(name: &str, lost: &[String], why: &str) -> Failure {
    failure!(
        Conflict,
        "nothing ran, since variables that were set in the shell `{name}` are lost ({}): {why}. \
         Set those that you need again. The next command will run, with or without them.",
        list(lost)
    )
}

fn restart_notice(name: &str, why: &str, state: Option<&SavedState>) -> String {
    let Some(state) = state else {
        return format!(
            "The shell `{name}` started afresh in its folder ({why}). Its variables, functions and \
             jobs are lost."
        );
    };
    let kept = if state.definitions.is_some() {
        "variables, functions and aliases, but not its jobs"
    } else if state.lacks_last_command {
        "variables as they were before its last command. Its functions, aliases and jobs are lost"
    } else {
        "variables. Its functions, aliases and jobs are lost"
    };
    format!("The shell `{name}` had ended ({why}). A new one has its folder and its {kept}.")
}

fn renewal_notice(name: &str, state: Option<&SavedState>) -> Option<String> {
    let lost = match state {
        Some(state) if state.definitions.is_some() => return None,
        Some(_) => "functions and aliases",
        None => "variables, functions and aliases",
    };
    Some(format!(
        "The shell `{name}` was renewed to fit the policy. Its {lost} are lost."
    ))
}

fn lacking_notice(subject: &str, name: &str, variables: &[String]) -> Option<String> {
    (!variables.is_empty()).then(|| {
        format!(
            "{subject} lacks variables that were set in the shell `{name}` ({}). Set any that it \
             needs in the command itself.",
            list(variables)
        )
    })
}

/// Whether `variable` is a word of `command`, other than an option such as `-P`.
fn mentions(command: &str, variable: &str) -> bool {
    let is_in_name = |character: char| character.is_alphanumeric() || character == '_';
    command.match_indices(variable).any(|(start, _)| {
        let (before, after) = (&command[..start], &command[start + variable.len()..]);
        !before.ends_with(is_in_name) && !before.ends_with(" -") && !after.starts_with(is_in_name)
    })
}

fn list(names: &[String]) -> String {
    let shown = names[..names.len().min(NAMES_SHOWN)].join(", ");
    if names.len() > NAMES_SHOWN {
        format!("{shown} and more")
    } else {
        shown
    }
}
