//! `shell_inspect`: any command, where the system lets it change nothing.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::jobs::{self, FollowOptions};
use super::shell::{check_cwd, refuse_nul};
use super::values::non_empty;
use super::{Action, Call, Tool, ToolKind};
use crate::failure::{Result, fail};
use crate::gate::{Confinement, Effect, is_within};
use crate::sandbox::ReadOnlySandbox;
use crate::shell::{InspectRequest, ShellPermissions};

const TIME_LIMIT: Duration = Duration::from_secs(30);
/// The command is one argument of the shell, and Linux takes 128 KiB for one.
const COMMAND_LIMIT: usize = 100_000;

/// Run a command that only looks: git diff or log, rg, ls, python -c. The system lets it write only
/// in $TMPDIR, with no network. A fresh shell each call, for up to 30 s; several can run at once.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ShellInspect {
    command: String,
    cwd: Option<String>,
    max_bytes: Option<usize>,
}

impl Tool for ShellInspect {
    const NAME: &'static str = "shell_inspect";
    const KIND: ToolKind = ToolKind::Reads;
    const SUBJECT: Option<&'static str> = Some("command");

    async fn prepare(self, call: Call) -> Result<Action> {
        refuse_nul(&self.command)?;
        if self.command.len() > COMMAND_LIMIT {
            fail!(
                InvalidArgument,
                "the command is over {COMMAND_LIMIT} bytes, so nothing ran. shell_run takes any \
                 length."
            );
        }
        let sandbox = ReadOnlySandbox::find()?;
        let permissions = ShellPermissions::usual(call.scope.clone());
        let written = non_empty(self.cwd.as_deref()).unwrap_or(".");
        let folder = check_cwd(&call, &permissions, written)?;
        call.scope.refuse_denied_read(&folder)?;
        let is_in_project = is_within(&folder, &call.chat.folder());

        let effects = vec![Effect::Command(
            self.command.clone(),
            Confinement::Sandboxed,
        )];
        let request = InspectRequest {
            sandbox,
            scope: call.scope.clone(),
            chat: call.chat.id.to_string(),
            command: self.command.clone(),
            folder: folder.clone(),
            time_limit: call.work_time().min(TIME_LIMIT),
        };
        let max_bytes = self.max_bytes;
        let action = Action::new(self.command, effects, async move |permit| {
            let job = call.app.shells().inspect(request, &permit).await?;
            let options = FollowOptions {
                max_bytes,
                ..FollowOptions::with_deadline(call.deadline)
            };
            Ok(jobs::follow(&call, &job, options).await)
        });
        Ok(Action {
            detail: format!("read-only, in {}", folder.display()),
            elsewhere: (!is_in_project).then_some(folder),
            ..action
        })
    }
}
