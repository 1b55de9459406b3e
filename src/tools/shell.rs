//! The shell tools: `shell_run`, `shell_poll`, `shell_input`, `shell_stop` and `shell_list`.

use std::path::PathBuf;

use regex::bytes::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::jobs::{self, FollowOptions};
use super::paging::{DEFAULT_BUDGET, fit_lines};
use super::shell_git::git_handler;
use super::shell_patch::patcher;
use super::values::non_empty;
use super::{Action, Call, Tool, ToolKind, arguments};
use crate::failure::{Result, fail};
use crate::files::{Watch, WatchRequest};
use crate::gate::{Effect, is_within, real_spelling};
use crate::reply::Reply;
use crate::shell::{
    self, Handlers, InputMode, JobId, MAIN, PendingInput, RunRequest, ShellPermissions,
    ShellSummary,
};

const WAIT_MS: u64 = 30_000;
const INPUT_WAIT_MS: u64 = 5000;
/// Long enough for a job that fails at once to say so.
const BACKGROUND_WAIT_MS: u64 = 500;

/// Run a command in a persistent terminal shell that keeps its folder, variables and functions.
/// Returns when the command ends (status=done), asks for input (waiting), or the wait is over
/// (running: it goes on, so use shell_poll). It has apply_patch, so one call can edit and test.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ShellRun {
    /// Of any length, for the shell that project_open names
    command: String,
    /// Default main. Each shell runs one command at a time
    shell_name: Option<String>,
    /// Move the shell here first
    cwd: Option<String>,
    /// Default 30000
    wait_ms: Option<u64>,
    /// Return once the output matches this regex
    until: Option<String>,
    /// For servers and long jobs: run in a copy of the shell, waiting only briefly or for until
    #[serde(default)]
    background: bool,
    /// Default 16000, up to 200000
    max_bytes: Option<usize>,
    /// A call that repeats this id gets the first one's result and does not run
    #[expect(
        dead_code,
        reason = "`identify` reads it before the arguments are parsed"
    )]
    request_id: Option<String>,
    /// Run once outside the sandbox, with the owner's credentials. Asks the owner
    #[serde(default)]
    unsandboxed: bool,
}

impl Tool for ShellRun {
    const NAME: &'static str = "shell_run";
    const KIND: ToolKind = ToolKind::Runs;
    const SUBJECT: Option<&'static str> = Some("command");

    fn identify(arguments: &mut Value) -> Option<String> {
        let request_id = arguments["request_id"]
            .as_str()
            .filter(|id| !id.trim().is_empty())
            .map(str::to_owned);
        arguments::remove(arguments, &["request_id"]);
        if request_id.is_some() {
            // A retry under one id may wait differently.
            arguments::remove(arguments, &["wait_ms", "max_bytes", "until"]);
        }
        request_id
    }

    async fn prepare(self, call: Call) -> Result<Action> {
        refuse_nul(&self.command)?;
        let shell = parse_shell_name(self.shell_name.as_deref())?;
        let until = parse_regex("until", self.until.as_deref())?;
        let default_wait_ms = if self.background && until.is_none() {
            BACKGROUND_WAIT_MS
        } else {
            WAIT_MS
        };
        let mut request = self.request(&call, shell)?;

        let folder = starting_folder(&call, &request);
        if self.unsandboxed {
            // A command that the owner approved runs where they were told it would.
            request.cwd = Some(folder.clone());
        }
        let is_in_project = is_within(&folder, &call.chat.folder());

        let summary = request.command.clone();
        let effect = Effect::Command(request.command.clone(), request.permissions.confinement);
        let watch = call.app.journal().watch(WatchRequest {
            scope: call.scope.clone(),
            project: call.chat.folder(),
            folder: folder.clone(),
            chat: call.chat.id.clone(),
            command: request.command.clone(),
            seen: call.chat.seen.clone(),
            deadline: call.deadline,
        });
        request.handlers.watch = watch.clone();
        let mut effects = vec![effect];
        effects.extend(watch.lasting_deletion().await.map(Effect::Delete));
        let action = Action::new(summary, effects, async move |permit| {
            let shells = call.app.shells();
            let (job, notices) = shells.run(&call.chat.chat_shells, request, &permit).await?;
            let options = FollowOptions {
                deadline: call.deadline_after(self.wait_ms.unwrap_or(default_wait_ms)),
                until,
                offset: None,
                prefers_waiting_output: false,
                max_bytes: self.max_bytes,
            };
            let mut reply = jobs::follow(&call, &job, options).await;
            watch.note_call_returned();
            reply.notices.splice(..0, notices);
            Ok(reply)
        });
        Ok(Action {
            detail: format!("in {}", folder.display()),
            elsewhere: (!is_in_project).then_some(folder),
            ..action
        })
    }
}

impl ShellRun {
    fn request(&self, call: &Call, shell: String) -> Result<RunRequest> {
        let permissions = if self.unsandboxed {
            ShellPermissions::unsandboxed(call.scope.clone())
        } else {
            ShellPermissions::usual(call.scope.clone())
        };
        let cwd = match non_empty(self.cwd.as_deref()) {
            Some(written) => Some(check_cwd(call, &permissions, written)?),
            None => None,
        };
        let (app, chat) = (call.app.clone(), call.chat.clone());
        Ok(RunRequest {
            shell,
            command: self.command.clone(),
            cwd,
            default_folder: call.chat.folder(),
            permissions,
            current_permissions: Box::new(move || ShellPermissions::usual(app.scope(&chat))),
            ephemeral: self.background || self.unsandboxed,
            handlers: Handlers {
                patcher: patcher(call),
                git: git_handler(call),
                // Set once it is known where the command starts.
                watch: Watch::default(),
            },
        })
    }
}

pub(super) fn refuse_nul(command: &str) -> Result<()> {
    if command.contains('\0') {
        fail!(
            InvalidArgument,
            "the command holds a NUL byte, which no shell can read. Write it as $'\\0' or with \
             printf."
        );
    }
    Ok(())
}

pub(super) fn check_cwd(
    call: &Call,
    permissions: &ShellPermissions,
    written: &str,
) -> Result<PathBuf> {
    let cwd = real_spelling(&call.path(Some(written))?);
    let shells = call.app.shells();
    if !shells.has_folder(&call.chat.chat_shells, permissions, &cwd) {
        fail!(
            NotFound,
            "{} is not a folder that exists, so nothing ran. Create it, or pass another cwd.",
            cwd.display()
        );
    }
    Ok(cwd)
}

/// Where the command would run: its `cwd`, or where its shell is, or the chat's working folder.
fn starting_folder(call: &Call, request: &RunRequest) -> PathBuf {
    if let Some(cwd) = &request.cwd {
        return cwd.clone();
    }
    let shell_folder = call.chat.chat_shells.folder_of(&request.shell);
    shell_folder.unwrap_or_else(|| request.default_folder.clone())
}

/// Get a command's new output, waiting until it ends, asks for input or matches until. Logs outlive
/// chats and restarts.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ShellPoll {
    id: JobId,
    /// Read the log from this byte instead
    offset: Option<u64>,
    /// Default 30000, or less if an idle command has output waiting
    wait_ms: Option<u64>,
    /// Regex
    until: Option<String>,
    /// Regex: give the log's matching lines, at once
    find: Option<String>,
    max_bytes: Option<usize>,
}

impl Tool for ShellPoll {
    const NAME: &'static str = "shell_poll";
    const KIND: ToolKind = ToolKind::Reads;

    async fn prepare(self, call: Call) -> Result<Action> {
        let job = call.app.shells().job(self.id)?;
        let until = parse_regex("until", self.until.as_deref())?;
        let summary = jobs::label(&job.record());
        if let Some(pattern) = parse_regex("find", self.find.as_deref())? {
            if until.is_some() {
                fail!(
                    InvalidArgument,
                    "give either find, to search the log now, or until, to wait for a match."
                );
            }
            let offset = self.offset.unwrap_or(0);
            return Ok(Action::blocking(summary, Vec::new(), move |_| {
                Ok(jobs::find(&job, &pattern, offset, self.max_bytes))
            }));
        }
        // A caller who names a time or a pattern means to wait for it.
        let prefers_waiting_output = self.wait_ms.is_none() && until.is_none();
        let default_wait_ms = match self.offset {
            // Whoever pages through a log wants the page now.
            Some(offset) if until.is_none() && offset < job.output_length() => 0,
            _ => WAIT_MS,
        };
        Ok(Action::new(summary, Vec::new(), async move |_| {
            let options = FollowOptions {
                deadline: call.deadline_after(self.wait_ms.unwrap_or(default_wait_ms)),
                until,
                offset: self.offset,
                prefers_waiting_output,
                max_bytes: self.max_bytes,
            };
            Ok(jobs::follow(&call, &job, options).await)
        }))
    }
}

/// Type into a running command: a prompt, a REPL or a full-screen program. Returns its new output,
/// or its screen.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ShellInput {
    id: JobId,
    /// Sent as is; \n is Enter
    #[serde(default)]
    text: String,
    /// Sent after text: enter, tab, escape, up, ctrl-c, ctrl-d, f1…
    #[serde(default)]
    keys: Vec<String>,
    /// Default 5000
    wait_ms: Option<u64>,
}

impl Tool for ShellInput {
    const NAME: &'static str = "shell_input";
    const KIND: ToolKind = ToolKind::Runs;

    async fn prepare(self, call: Call) -> Result<Action> {
        if self.text.is_empty() && self.keys.is_empty() {
            fail!(
                InvalidArgument,
                "there is nothing to send: give text or keys. shell_poll only waits."
            );
        }
        let job = call.app.shells().job(self.id)?;
        let input = PendingInput::prepare(job.clone(), &self.text, &self.keys)?;

        let typed = format!("{:?} {}", self.text, self.keys.join(" "));
        let typed = typed.trim_end();
        // With echo off it may be a password, which must stay out of the audit log.
        let logged = match input.mode {
            InputMode::Lines => typed,
            InputMode::Keys | InputMode::Secret => "(input with echo off)",
            InputMode::Unknown => "(input that may be a password)",
        };
        let summary = format!("{logged} to {}", jobs::label(&job.record()));
        // A REPL does its own echoing, and an owner who is asked must see the code.
        let detail = match input.mode {
            InputMode::Keys | InputMode::Unknown => typed.to_owned(),
            InputMode::Lines | InputMode::Secret => String::new(),
        };
        let effects = vec![Effect::Input(input.confinement())];
        let action = Action::new(summary, effects, async move |permit| {
            let deadline = call.deadline_after(self.wait_ms.unwrap_or(INPUT_WAIT_MS));
            input.send(deadline, &permit).await?;
            Ok(jobs::follow(&call, &job, FollowOptions::with_deadline(deadline)).await)
        });
        Ok(action.with_detail(detail))
    }
}

/// End a command with all it started and keep its shell (id), or close a shell with all its
/// processes (shell_name).
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ShellStop {
    id: Option<JobId>,
    shell_name: Option<String>,
}

impl Tool for ShellStop {
    const NAME: &'static str = "shell_stop";
    const KIND: ToolKind = ToolKind::Stops;

    async fn prepare(self, call: Call) -> Result<Action> {
        match (self.id, non_empty(self.shell_name)) {
            (Some(id), None) => stop_command(call, id),
            (None, Some(name)) => Ok(close_shell(call, name)),
            _ => fail!(
                InvalidArgument,
                "give either id, to end a command, or shell_name, to close a shell."
            ),
        }
    }
}

fn stop_command(call: Call, id: JobId) -> Result<Action> {
    let job = call.app.shells().job(id)?;
    let summary = jobs::label(&job.record());
    let action = Action::new(summary, vec![Effect::Stop], async move |permit| {
        shell::stop(&job, &permit).await?;
        let at_once = FollowOptions::with_deadline(call.deadline_after(0));
        Ok(jobs::follow(&call, &job, at_once).await)
    });
    Ok(action)
}

fn close_shell(call: Call, name: String) -> Action {
    let summary = format!("the shell {name}");
    Action::new(summary, vec![Effect::Stop], async move |permit| {
        let shells = call.app.shells();
        let mut own_shells = call.chat.chat_shells.list().into_iter();
        let running = own_shells
            .find(|shell| shell.name == name)
            .and_then(|shell| shell.running);
        let job = running.and_then(|record| shells.job(record.id).ok());
        let closing = shells.close(&call.chat.chat_shells, &name, &permit).await?;
        if matches!(closing, shell::Closing::AfterStart) {
            let body = format!(
                "The shell `{name}` is still starting. It ends as soon as it has started, and its \
                 command will not run."
            );
            return Ok(Reply::new(body).with("status", "closing"));
        }
        let body = format!("The shell `{name}` and its processes have ended.");
        let reply = Reply::new(body).with("status", "closed");
        Ok(match job {
            Some(job) => jobs::with_change(&call, &job, reply).await,
            None => reply,
        })
    })
}

/// List this chat's shells, and the commands that other chats are running.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ShellList {}

impl Tool for ShellList {
    const NAME: &'static str = "shell_list";
    const KIND: ToolKind = ToolKind::Reads;

    async fn prepare(self, call: Call) -> Result<Action> {
        Ok(Action::new(String::new(), Vec::new(), async move |_| {
            let own_shells = call.chat.chat_shells.list();
            let all_running = call.app.shells().running();
            let mut lines: Vec<String> = own_shells.iter().map(describe_shell).collect();
            for command in &all_running {
                if command.chat != call.chat.id {
                    lines.push(format!("another chat: {}", jobs::describe(command)));
                }
            }
            let shown = fit_lines(&lines, DEFAULT_BUDGET);
            Ok(Reply::new(shown.text)
                .with("shells", own_shells.len())
                .with("running", all_running.len())
                .flag("more", shown.count < lines.len()))
        }))
    }
}

fn describe_shell(shell: &ShellSummary) -> String {
    if let Some(command) = &shell.running {
        return jobs::describe(command);
    }
    let state = if shell.is_open {
        "idle"
    } else {
        "closed; starts again"
    };
    format!("shell={} {state} in {}", shell.name, shell.folder.display())
}

fn parse_shell_name(written: Option<&str>) -> Result<String> {
    let name = non_empty(written).unwrap_or(MAIN);
    if name.len() > 64 || name.contains(char::is_control) {
        fail!(
            InvalidArgument,
            "a shell_name is at most 64 bytes, on one line. Choose a short one, such as dev."
        );
    }
    Ok(name.to_owned())
}

fn parse_regex(argument: &str, written: Option<&str>) -> Result<Option<Regex>> {
    let Some(pattern) = non_empty(written) else {
        return Ok(None);
    };
    match RegexBuilder::new(pattern).multi_line(true).build() {
        Ok(regex) => Ok(Some(regex)),
        Err(error) => fail!(
            InvalidArgument,
            "{argument} is not a valid regex, so nothing ran. Put a backslash before special \
             characters. {error}"
        ),
    }
}
