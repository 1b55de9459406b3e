//! Starting a command: choosing its shell, and starting that if it must.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{Instant, timeout};

use super::chat_shells::ChatShells;
use super::job::Job;
use super::launch::{ShellLaunch, StartedShell};
use super::limits::make_room;
use super::output::JobOutput;
use super::patch::Patcher;
use super::permissions::ShellPermissions;
use super::record::JobRecord;
use super::session::ShellSession;
use super::shells::Shells;
use super::slot::{ShellKey, ShellSlot};
use crate::blocking::may_block;
use crate::failure::{Result, fail};
use crate::gate::{Confinement, Effect, Permit};
use crate::text;

/// Calls sent together should not fail because one was a moment ahead.
const QUEUE_TIME: Duration = Duration::from_secs(1);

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
    /// Run in a new shell, which starts as a copy of the named one and takes no other command.
    /// Unsandboxed permissions imply this.
    pub ephemeral: bool,
    pub patcher: Patcher,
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
        *slot.last_used.lock() = Instant::now();

        let folder = request
            .cwd
            .clone()
            .or_else(|| chat_shells.folder_of(&request.shell))
            .unwrap_or_else(|| request.default_folder.clone());
        let StartedShell { session, notices } = match reuse_or_close(&slot, &request.permissions) {
            Some(session) => StartedShell {
                session,
                notices: Vec::new(),
            },
            None => {
                self.start_shell(chat_shells, &slot, &request, &folder)
                    .await?
            }
        };
        // The last guard: what counts is the shell that will run the command.
        require_command(permit, &request.command, &session.permissions)?;

        let record = self.new_record(chat_shells, &slot.key, &request, &folder);
        let output = JobOutput::create(self.archive.folder_of(record.id), record);
        let job = Arc::new(Job::new(output, Arc::downgrade(&session)));
        let sent = session.run(
            job.output.clone(),
            &request.command,
            &folder,
            request.patcher,
        );
        self.archive.add(job.clone());
        if matches!(slot.key, ShellKey::Ephemeral(_)) {
            tokio::spawn(may_block(close_after_command(session, job.clone())));
        }
        sent?;
        chat_shells.announce_when_ended(job.clone());
        Ok((job, notices))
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
            ShellKey::Named(_) => self.archive.next_id(),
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

    async fn start_shell(
        &self,
        chat_shells: &ChatShells,
        slot: &Arc<ShellSlot>,
        request: &RunRequest,
        folder: &Path,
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
        make_room(self, chat_shells, slot)?;

        let on_move = chat_shells.folder_listener(&slot.key);
        let launch = ShellLaunch {
            program: self.program()?,
            permissions: request.permissions.clone(),
            folder: folder.to_owned(),
            inherited: match slot.key {
                ShellKey::Named(_) => Vec::new(),
                ShellKey::Ephemeral(_) => variables_to_copy(chat_shells, request),
            },
            scratch_parent: self.scratch_parent(),
            temp: self.temp_folder(&chat_shells.chat),
            on_move: on_move.clone(),
        };
        let mut started = launch.start().await?;

        let why_previous_ended = slot.fill(started.session.clone());
        if let ShellKey::Named(name) = &slot.key
            && chat_shells.has_bookmark(name)
        {
            started
                .notices
                .insert(0, restart_notice(name, why_previous_ended.as_deref()));
        }
        on_move(folder);
        Ok(started)
    }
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

/// The slot's session, if it has just these `permissions`. One that has others is closed.
fn reuse_or_close(slot: &ShellSlot, permissions: &ShellPermissions) -> Option<Arc<ShellSession>> {
    let session = slot.open_session()?;
    if !session.guards.hold() {
        session.close("a file that its sandbox guards was replaced, as git does with its config");
        return None;
    }
    if !session.permissions.is_equivalent_to(permissions) {
        session.close("the policy or the allowed folders changed");
        return None;
    }
    Some(session)
}

/// The named shell's exported variables. They never pass into a sandbox or out of one.
fn variables_to_copy(chat_shells: &ChatShells, request: &RunRequest) -> Vec<u8> {
    let Some(original) = chat_shells.named_session(&request.shell) else {
        return Vec::new();
    };
    if !original.permissions.is_same_kind_as(&request.permissions) {
        return Vec::new();
    }
    original.scratch.exports().unwrap_or_else(|error| {
        tracing::debug!("cannot copy a shell's variables: {error}");
        Vec::new()
    })
}

fn restart_notice(name: &str, why_previous_ended: Option<&str>) -> String {
    let why = why_previous_ended.unwrap_or("Longarm restarted, or the chat was idle");
    format!(
        "The shell `{name}` started afresh in its folder ({why}). Its variables, functions and \
         jobs are lost."
    )
}

/// An ephemeral shell stays for what its command left running, unless that was unsandboxed.
async fn close_after_command(session: Arc<ShellSession>, job: Arc<Job>) {
    job.ended().await;
    if session.permissions.has_owner_environment() || !session.has_background_processes() {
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
