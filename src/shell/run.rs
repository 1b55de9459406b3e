//! Starting a command: choosing its shell, and starting that if it must.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{Instant, sleep, timeout};

use super::chat_shells::ChatShells;
use super::command::Handlers;
use super::inheritance::{self, Inheritance, NARROWED};
use super::job::Job;
use super::launch::{ShellLaunch, StartedShell};
use super::limits::make_room;
use super::output::JobOutput;
use super::permissions::ShellPermissions;
use super::record::JobRecord;
use super::session::ShellSession;
use super::shells::{STOPPED, Shells};
use super::slot::{ShellKey, ShellSlot};
use super::{fish, startup_caches};
use crate::blocking::may_block;
use crate::failure::{Result, fail};
use crate::gate::{Confinement, Effect, Permit};
use crate::sandbox::ChatSandbox;
use crate::text;

/// Calls sent together should not fail because one was a moment ahead.
const QUEUE_TIME: Duration = Duration::from_secs(1);
/// How often a retired shell is checked for jobs that still run.
const RETIRED_CHECK: Duration = Duration::from_secs(1);
const REPLACED: &str = "another shell took its place";

/// A command, and where and how to run it.
pub struct RunRequest {
    /// The name of the shell to run it in, or to copy.
    pub shell: String,
    pub command: String,
    /// Where to move first.
    pub cwd: Option<PathBuf>,
    /// Where a shell that has never run starts.
    pub default_folder: PathBuf,
    pub permissions: ShellPermissions,
    /// What the chat's shells may do at the moment of asking, which may be less by then.
    pub current_permissions: Box<dyn Fn() -> ShellPermissions + Send + Sync>,
    /// Run in a new shell, which starts as a copy of the named one and takes no other command.
    /// Unsandboxed permissions imply this.
    pub ephemeral: bool,
    pub handlers: Handlers,
}

impl Shells {
    /// Starts a command. Also gives what the caller should be told about its shell.
    pub async fn run(
        &self,
        chat_shells: &ChatShells,
        request: RunRequest,
        permit: &Permit,
    ) -> Result<(Arc<Job>, Vec<String>)> {
        require_command(permit, &request.command, &request.permissions)?;
        let key = if request.ephemeral || request.permissions.has_owner_environment() {
            self.new_ephemeral_key(chat_shells)
        } else {
            ShellKey::Named(request.shell.clone())
        };
        let slot = chat_shells.slot(key);
        let _reservation = slot.reservation.lock().await;
        wait_until_free(&slot).await?;
        // A stop up to here was for an earlier command.
        slot.take_stop();
        *slot.last_used.lock() = Instant::now();

        let folder = request
            .cwd
            .clone()
            .or_else(|| chat_shells.folder_of(&request.shell))
            .unwrap_or_else(|| request.default_folder.clone());
        let sandbox = self.sandbox_for(chat_shells, &request.permissions)?;
        let StartedShell {
            session,
            mut notices,
        } = match slot.open_session() {
            Some(session) if can_serve(&session, &request.permissions, sandbox.as_ref()) => {
                session.adopt_permissions(&request.permissions).await?;
                StartedShell {
                    session,
                    notices: Vec::new(),
                }
            }
            _ => {
                self.start_shell(chat_shells, &slot, &request, &folder, sandbox)
                    .await?
            }
        };
        refuse_if_stopped(chat_shells, &slot, &session)?;
        refuse_if_narrowed(&session, &request)?;
        // The last guard: what counts is the shell that will run the command.
        require_command(permit, &request.command, &session.permissions())?;

        let record = self.new_record(chat_shells, &slot.key, &request, &folder);
        if session.sandbox.is_some() {
            let scope = &request.permissions.scope;
            chat_shells.guards.begin_command(scope, record.id);
        }
        notices.extend(request.handlers.watch.begin(record.id.0).await);
        let output = JobOutput::create(self.archive.folder_of(record.id), record);
        let job = Arc::new(Job::new(output, Arc::downgrade(&session)));
        // First, since a job that is found only on disk counts as one that a restart ended.
        self.archive.add(job.clone());
        let sent = session.run(
            job.output.clone(),
            &request.command,
            &folder,
            request.handlers,
        );
        if matches!(slot.key, ShellKey::Ephemeral(_)) {
            tokio::spawn(may_block(close_after_command(session, job.clone())));
        }
        sent?;
        chat_shells.announce_when_ended(job.clone());
        Ok((job, notices))
    }

    /// The chat's sandbox, brought up to date, if `permissions` have one.
    fn sandbox_for(
        &self,
        chat_shells: &ChatShells,
        permissions: &ShellPermissions,
    ) -> Result<Option<Arc<ChatSandbox>>> {
        let Some(kind) = permissions.sandbox() else {
            return Ok(None);
        };
        let parent = self.scratch_parent();
        let temp = self.temp_folder(&chat_shells.chat);
        let guards = &chat_shells.guards;
        let sandbox = guards.sandbox_for(kind, &permissions.scope, &parent, &temp)?;
        Ok(Some(sandbox))
    }

    /// Skips an id whose `job-N` is the name of a shell already, so that the two can be told apart.
    fn new_ephemeral_key(&self, chat_shells: &ChatShells) -> ShellKey {
        loop {
            let key = ShellKey::Ephemeral(self.archive.next_id());
            if chat_shells.folder_of(&key.to_string()).is_none() {
                return key;
            }
        }
    }

    fn new_record(
        &self,
        chat_shells: &ChatShells,
        key: &ShellKey,
        request: &RunRequest,
        folder: &Path,
    ) -> JobRecord {
        let id = match key {
            ShellKey::Named(_) | ShellKey::Retired(..) => self.archive.next_id(),
            ShellKey::Ephemeral(id) => *id,
        };
        JobRecord {
            id,
            chat: chat_shells.chat.clone(),
            shell: key.to_string(),
            command: text::clip(&request.command, 500).into_owned(),
            started: Timestamp::now(),
            sandboxed: request.permissions.confinement == Confinement::Sandboxed,
            folder: folder.to_owned(),
            end: None,
        }
    }

    /// Puts a new shell in `slot`. One that is still open there is retired, but only once the new
    /// one has its state.
    async fn start_shell(
        &self,
        chat_shells: &ChatShells,
        slot: &Arc<ShellSlot>,
        request: &RunRequest,
        folder: &Path,
        sandbox: Option<Arc<ChatSandbox>>,
    ) -> Result<StartedShell> {
        if !self.has_folder(chat_shells, &request.permissions, folder) {
            chat_shells.move_shell(&request.shell, &request.default_folder);
            fail!(
                NotFound,
                "the shell's folder {} no longer exists, so nothing ran. Send the command again to \
                 run it in {}, or pass cwd.",
                folder.display(),
                request.default_folder.display()
            );
        }
        let name = &request.shell;
        let is_named = matches!(slot.key, ShellKey::Named(_));
        let Inheritance { state, notice } = if is_named {
            inheritance::for_successor(chat_shells, name, &request.permissions).await?
        } else {
            inheritance::for_copy(chat_shells, name, &request.command, &request.permissions).await?
        };
        make_room(self, chat_shells, slot)?;

        let login_path = fish::login_path().await;
        let on_move = chat_shells.folder_listener(&slot.key);
        let launch = ShellLaunch {
            program: self.program()?,
            permissions: request.permissions.clone(),
            folder: folder.to_owned(),
            login_path,
            scratch_parent: self.scratch_parent(),
            sandbox,
            on_move: on_move.clone(),
        };
        let StartedShell {
            session,
            notices: startup_notices,
        } = launch.clone().start().await?;
        startup_caches::follow(launch, &session)
            .await
            .inspect_err(|_| session.close("it could not start"))?;
        if let Some(state) = state {
            session.restore(state).await?;
        }
        // A start-up file may have moved the shell.
        session.enter_folder_again();

        let mut notices = Vec::from_iter(notice);
        if let Some(previous) = slot.open_session() {
            notices.extend(retire(chat_shells, name, previous));
        }
        notices.extend(startup_notices);
        slot.fill(session.clone());
        on_move(folder);
        if is_named {
            let listener = chat_shells.names_listener(name);
            session.scratch.state.listen(listener);
        }
        Ok(StartedShell { session, notices })
    }
}

/// Whether `session`, as it is, can run a command that has `permissions` and belongs in `sandbox`.
/// If not, a new shell takes its place.
fn can_serve(
    session: &ShellSession,
    permissions: &ShellPermissions,
    sandbox: Option<&Arc<ChatSandbox>>,
) -> bool {
    let own = session.permissions();
    own.is_same_kind_as(permissions)
        && own.is_allowed_by(permissions)
        && session.sandbox.as_ref().map(Arc::as_ptr) == sandbox.map(Arc::as_ptr)
}

/// [`Shells::close`] cannot reach a shell that is still starting, so its work is finished here.
fn refuse_if_stopped(
    chat_shells: &ChatShells,
    slot: &ShellSlot,
    session: &ShellSession,
) -> Result<()> {
    if slot.take_stop() {
        let name = slot.key.to_string();
        slot.reset(STOPPED);
        chat_shells.bookmarks().set_variables(&name, Vec::new());
        session.close(STOPPED);
        fail!(
            Conflict,
            "nothing ran, since shell_stop closed the shell `{name}` as the command was to start. \
             Send it again if it is still wanted."
        );
    }
    Ok(())
}

/// [`Shells::enforce`] misses a shell that is still starting. `session` must be in its slot, so
/// that a change after this check is not missed too.
fn refuse_if_narrowed(session: &ShellSession, request: &RunRequest) -> Result<()> {
    let current = (request.current_permissions)();
    if !request.permissions.is_allowed_by(&current) {
        session.close(NARROWED);
        fail!(
            Conflict,
            "nothing ran, since {NARROWED} just as the command was to start. Send it again."
        );
    }
    Ok(())
}

fn require_command(permit: &Permit, command: &str, permissions: &ShellPermissions) -> Result<()> {
    permit.require(&Effect::Command(
        command.to_owned(),
        permissions.confinement,
    ))
}

/// Fails unless the shell is soon done with its last command, and with that command's patches.
async fn wait_until_free(slot: &ShellSlot) -> Result<()> {
    let Some(session) = slot.open_session() else {
        return Ok(());
    };
    let name = &slot.key;
    if let Some(output) = session.running()
        && timeout(QUEUE_TIME, output.ended()).await.is_err()
    {
        let JobRecord { id, command, .. } = output.record();
        fail!(
            ShellBusy,
            "the shell `{name}` is still running command {id} ({}). Use shell_poll, shell_input or \
             shell_stop with id={id}, or run this with another shell_name or background=true.",
            text::clip(&text::one_line(&command), 100)
        );
    }
    if timeout(QUEUE_TIME, session.finish_patches()).await.is_err() {
        fail!(
            ShellBusy,
            "the shell `{name}` is still finishing an apply_patch of its last command, so nothing \
             ran. Send the command again, or run it with another shell_name."
        );
    }
    Ok(())
}

/// Closes a shell that gives up `name`, or keeps it for the jobs that it runs. Gives a notice then.
fn retire(chat_shells: &ChatShells, name: &str, session: Arc<ShellSession>) -> Option<String> {
    let last_command = session.latest_output();
    let Some(last_command) = last_command.filter(|_| session.has_background_processes()) else {
        session.close(REPLACED);
        return None;
    };
    let slot = chat_shells.slot(ShellKey::Retired(name.to_owned(), last_command.id));
    slot.fill(session.clone());
    tokio::spawn(may_block(close_after_jobs(session)));
    Some(format!(
        "The shell `{name}` was renewed to fit the policy. Its jobs go on in the shell `{}`, where \
         `jobs` and `wait` do not see them. shell_stop with that shell_name ends them.",
        slot.key
    ))
}

async fn close_after_jobs(session: Arc<ShellSession>) {
    while !session.has_ended() && session.has_background_processes() {
        sleep(RETIRED_CHECK).await;
    }
    session.close(REPLACED);
}

/// An ephemeral shell stays for what its command left running, unless that was unsandboxed.
async fn close_after_command(session: Arc<ShellSession>, job: Arc<Job>) {
    job.ended().await;
    if session.permissions().has_owner_environment() || !session.has_background_processes() {
        session.close("its one command had ended");
    }
}

#[cfg(test)]
mod tests {
    use super::super::record::JobId;
    use super::*;

    #[test]
    fn an_ephemeral_shell_does_not_take_the_name_of_a_named_one() {
        let state = tempfile::tempdir().unwrap();
        let shells = Shells::new(state.path(), None).unwrap();
        let chat_shells = shells.chat_shells("chat");
        let on_move = chat_shells.folder_listener(&ShellKey::Named("job-1".to_owned()));
        on_move(state.path());
        assert_eq!(
            shells.new_ephemeral_key(&chat_shells),
            ShellKey::Ephemeral(JobId(2))
        );
    }
}
