//! `shell_run`, `shell_poll`, `shell_input`, `shell_stop` and `shell_list`.

use std::sync::Arc;

use futures_util::FutureExt;
use regex::bytes::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::change::ApplyPatch;
use super::jobs::{describe, follow, label};
use super::paging::{budget, fit_lines};
use super::perform::Invocation;
use super::{Action, Call, Tool, ToolEntry, ToolKind, arguments};
use crate::failure::{Result, fail, failure};
use crate::gate::{Effect, is_within, real_spelling};
use crate::reply::Reply;
use crate::shell::{
    self, AppliedPatch, InputMode, JobId, MAIN, PatchRequest, Patcher, PendingInput, RunRequest,
    ShellPermissions, ShellSummary, WaitOptions,
};

const WAIT_MS: u64 = 30_000;
const INPUT_WAIT_MS: u64 = 5000;
/// Long enough for a job that fails at once to say so.
const BACKGROUND_WAIT_MS: u64 = 500;

/// Run a command in a persistent terminal shell that keeps its folder, variables and functions. Returns when the command
/// ends (status=done), asks for input (waiting), or the wait is over (running: it goes on, so use shell_poll).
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
        if self.command.contains('\0') {
            fail!(
                InvalidArgument,
                "the command holds a NUL byte, which no shell can read. Write it as $'\\0' or with printf."
            );
        }
        let (shell, until) = (shell_name(self.shell_name)?, pattern(self.until)?);
        let cwd = self
            .cwd
            .filter(|cwd| !cwd.is_empty())
            .map(|cwd| call.path(Some(&cwd)))
            .transpose()?;
        let cwd = cwd.as_deref().map(real_spelling);
        let permissions = if self.unsandboxed {
            ShellPermissions::unsandboxed(call.scope.clone())
        } else {
            ShellPermissions::usual(call.scope.clone())
        };
        if let Some(missing) = cwd.as_ref().filter(|cwd| {
            !call
                .app
                .shells()
                .has_folder(&call.chat.chat_shells, &permissions, cwd)
        }) {
            fail!(
                NotFound,
                "{} is not a folder that exists, so nothing ran. Create it, or pass another cwd.",
                missing.display()
            );
        }
        let folder = cwd
            .clone()
            .or_else(|| call.chat.chat_shells.folder_of(&shell))
            .unwrap_or_else(|| call.chat.folder());
        let (summary, effect) = (
            self.command.clone(),
            Effect::Command(self.command.clone(), permissions.confinement),
        );
        let wait_ms = self
            .wait_ms
            .unwrap_or(if self.background && until.is_none() {
                BACKGROUND_WAIT_MS
            } else {
                WAIT_MS
            });
        let order = RunRequest {
            shell,
            command: self.command,
            // A command that the owner approved runs where they were told it would.
            cwd: if self.unsandboxed {
                Some(folder.clone())
            } else {
                cwd
            },
            default_folder: call.chat.folder(),
            permissions,
            ephemeral: self.background || self.unsandboxed,
            patcher: patcher(&call),
        };
        let elsewhere =
            Some(folder.clone()).filter(|folder| !is_within(folder, &call.chat.folder()));
        let action = Action::new(summary, vec![effect], async move |permit| {
            let (job, notices) = call
                .app
                .shells()
                .run(&call.chat.chat_shells, order, &permit)
                .await?;
            let mut reply = follow(
                &call,
                &job,
                None,
                WaitOptions {
                    until: until.as_ref(),
                    deadline: call.after(wait_ms),
                },
                self.max_bytes,
            )
            .await;
            reply.notices.splice(..0, notices);
            Ok(reply)
        });
        Ok(Action {
            detail: format!("in {}", folder.display()),
            elsewhere,
            ..action
        })
    }
}

/// Get a command's new output, waiting until it ends, asks for input or matches until. Logs outlive chats and restarts.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ShellPoll {
    id: JobId,
    /// Read the log from this byte instead
    offset: Option<u64>,
    /// Default 30000
    wait_ms: Option<u64>,
    /// Regex
    until: Option<String>,
    max_bytes: Option<usize>,
}

impl Tool for ShellPoll {
    const NAME: &'static str = "shell_poll";
    const KIND: ToolKind = ToolKind::Reads;

    async fn prepare(self, call: Call) -> Result<Action> {
        let (job, until) = (call.app.shells().job(self.id)?, pattern(self.until)?);
        // Whoever pages through a log wants the page now.
        let is_paging = until.is_none()
            && self
                .offset
                .is_some_and(|offset| offset < job.output_length());
        let wait_ms = self.wait_ms.unwrap_or(if is_paging { 0 } else { WAIT_MS });
        Ok(Action::new(
            label(&job.record()),
            Vec::new(),
            async move |_| {
                Ok(follow(
                    &call,
                    &job,
                    self.offset,
                    WaitOptions {
                        until: until.as_ref(),
                        deadline: call.after(wait_ms),
                    },
                    self.max_bytes,
                )
                .await)
            },
        ))
    }
}

/// Type into a running command: a prompt, a REPL or a full-screen program. Returns its new output, or its screen.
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
        let typing = PendingInput::prepare(job.clone(), &self.text, &self.keys)?;
        let typed = format!("{:?} {}", self.text, self.keys.join(" "))
            .trim_end()
            .to_owned();
        // With echo off it may be a password. A REPL does its own echoing, and an owner who is asked must see the code.
        let (logged, shown) = match typing.mode {
            InputMode::Lines => (typed, String::new()),
            InputMode::Keys => ("(input with echo off)".to_owned(), typed),
            InputMode::Unknown => ("(input that may be a password)".to_owned(), typed),
            InputMode::Secret => ("(input with echo off)".to_owned(), String::new()),
        };
        let summary = format!("{logged} to {}", label(&job.record()));
        let action = Action::new(
            summary,
            vec![Effect::Input(typing.confinement())],
            async move |permit| {
                let deadline = call.after(self.wait_ms.unwrap_or(INPUT_WAIT_MS));
                typing.send(deadline, &permit).await?;
                Ok(follow(
                    &call,
                    &job,
                    None,
                    WaitOptions {
                        until: None,
                        deadline,
                    },
                    None,
                )
                .await)
            },
        );
        Ok(Action {
            detail: shown,
            ..action
        })
    }
}

/// End a command with all it started and keep its shell (id), or close a shell with all its processes (shell_name).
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
        match (self.id, self.shell_name) {
            (Some(id), None) => {
                let job = call.app.shells().job(id)?;
                Ok(Action::new(
                    label(&job.record()),
                    vec![Effect::Stop],
                    async move |permit| {
                        shell::stop(&job, &permit).await?;
                        Ok(follow(
                            &call,
                            &job,
                            None,
                            WaitOptions {
                                until: None,
                                deadline: call.after(0),
                            },
                            None,
                        )
                        .await)
                    },
                ))
            }
            (None, Some(name)) => Ok(Action::new(
                format!("the shell {name}"),
                vec![Effect::Stop],
                async move |permit| {
                    call.app
                        .shells()
                        .close(&call.chat.chat_shells, &name, &permit)
                        .await?;
                    Ok(
                        Reply::new(format!("The shell `{name}` and its processes have ended."))
                            .with("status", "closed"),
                    )
                },
            )),
            _ => fail!(
                InvalidArgument,
                "give either id, to end a command, or shell_name, to close a shell."
            ),
        }
    }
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
            let (shells, running) = (call.chat.chat_shells.list(), call.app.shells().running());
            let own = shells.iter().map(
                |ShellSummary {
                     name,
                     folder,
                     is_open,
                     running,
                 }| match running {
                    Some(record) => describe(record),
                    None => format!(
                        "shell={name} {} in {}",
                        if *is_open {
                            "idle"
                        } else {
                            "closed; starts again"
                        },
                        folder.display()
                    ),
                },
            );
            let others = running.iter().filter(|record| record.chat != call.chat.id);
            let lines: Vec<String> = own
                .chain(others.map(|record| format!("another chat: {}", describe(record))))
                .collect();
            let (body, count) = fit_lines(lines.iter().map(String::as_str), budget(None));
            Ok(Reply::new(body)
                .with("shells", shells.len())
                .with("running", running.len())
                .flag("more", count < lines.len()))
        }))
    }
}

/// The shell's `apply_patch` is a call like any other, with its own way through the gate.
fn patcher(call: &Call) -> Patcher {
    static APPLY_PATCH: ToolEntry = ToolEntry::of::<ApplyPatch>();
    let Call { app, chat, .. } = call.clone();
    Arc::new(
        move |PatchRequest {
                  folder,
                  patch,
                  cancelled,
              }| {
            let invocation = Invocation {
                app: app.clone(),
                chat: chat.clone(),
                tool: &APPLY_PATCH,
                arguments: json!({ "cwd": folder.to_string_lossy(), "patch": patch }),
                deadline: tokio::time::Instant::now() + app.max_wait(),
                cancelled,
            };
            async move {
                let reply = invocation.perform().await.result?;
                let change = reply.field("change").and_then(|change| change.parse().ok());
                Ok(AppliedPatch {
                    change,
                    text: reply.text(),
                })
            }
            .boxed()
        },
    )
}

fn shell_name(name: Option<String>) -> Result<String> {
    match name.filter(|name| !name.is_empty()) {
        None => Ok(MAIN.to_owned()),
        Some(name) if name.len() <= 64 && !name.contains(char::is_control) => Ok(name),
        Some(_) => {
            fail!(
                InvalidArgument,
                "a shell_name is at most 64 bytes, on one line. Choose a short one, such as dev."
            )
        }
    }
}

fn pattern(until: Option<String>) -> Result<Option<Regex>> {
    let compile = |source: String| RegexBuilder::new(&source).multi_line(true).build();
    until.filter(|source| !source.is_empty()).map(compile).transpose().map_err(|error| {
        failure!(
            InvalidArgument,
            "until is not a valid regex, so nothing ran. Put a backslash before special characters. {error}"
        )
    })
}
