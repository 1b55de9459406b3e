//! `project_open` and `skill_load`.

use std::ffi::OsString;
use std::path::Path;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Deserialize;
use tempfile::TempDir;

use super::paging::{budget, fit_lines};
use super::{Action, Call, Tool, ToolKind, jobs, system};
use crate::blocking::blocking;
use crate::config::store;
use crate::failure::{IoContext, Result, fail, failure};
use crate::files::{self, CheckedPath, Page, Walk};
use crate::gate::{Effect, Permit};
use crate::project::{self, Confined, Skills};
use crate::reply::Reply;
use crate::sandbox::{self, SandboxMounts};
use crate::text;

const LISTED_NAMES: usize = 80;

/// Start here. Sets the working folder and returns the system, AGENTS.md instructions, git state, top-level files, skills
/// and running commands. For a folder outside the allowed ones, it asks the owner.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProjectOpen {
    /// Default: the current working folder, at first the workspace
    path: Option<String>,
}

impl Tool for ProjectOpen {
    const NAME: &'static str = "project_open";
    const KIND: ToolKind = ToolKind::Reads;
    const SUBJECT: Option<&'static str> = Some("path");

    async fn prepare(self, call: Call) -> Result<Action> {
        let is_lost = self.path.is_none() && !call.chat.folder().is_dir();
        let path = if is_lost {
            call.chat.workspace.clone()
        } else {
            call.path(self.path.as_deref())?
        };
        let mut folder = files::resolve_links(&path)?;
        call.scope.refuse_denied(&folder)?;
        if call.scope.contains(&folder) {
            CheckedPath::existing(&call.scope, &path)?
                .path()
                .clone_into(&mut folder);
        }
        if !folder.is_dir() {
            fail!(
                NotFound,
                "{} is not a folder that exists. Name the project's folder.",
                folder.display()
            );
        }
        Ok(Action::new(
            folder.display().to_string(),
            vec![Effect::Enter(folder.clone())],
            async move |permit| {
                // The owner's approval has just added the folder.
                let call = Call {
                    scope: call.app.scope(&call.chat),
                    ..call
                };
                let place = CheckedPath::target(&call.scope, &folder)?;
                call.chat.move_to(&folder)?;
                let git = git_state(&call, &folder, &permit).await;
                blocking(move || {
                    Ok(Reply::new(orientation(&call, &place, &git, &permit)?).at("cwd", &folder))
                })
                .await
            },
        ))
    }
}

/// Load a skill's instructions by name. With no name, list the skills.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SkillLoad {
    name: Option<String>,
}

impl Tool for SkillLoad {
    const NAME: &'static str = "skill_load";
    const KIND: ToolKind = ToolKind::Reads;

    async fn prepare(self, call: Call) -> Result<Action> {
        let (name, folder) = (self.name.unwrap_or_default(), call.chat.folder());
        Ok(Action::blocking(
            name.clone(),
            vec![Effect::ReadSkills(folder.clone())],
            move |permit| {
                let skills = Skills::find(&call.scope, &folder, &permit);
                let listed = || {
                    section(
                        &skills.catalogue(400),
                        10_000,
                        "file_list shows the skills folder",
                    )
                };
                if name.is_empty() {
                    let none = "There are no skills. Each is a skills/NAME/SKILL.md or .agents/skills/NAME/SKILL.md.";
                    return Ok(Reply::new(
                        Some(listed())
                            .filter(|list| !list.is_empty())
                            .unwrap_or(none.into()),
                    )
                    .with("skills", skills.usable.len()));
                }
                let found = skills
                    .usable
                    .iter()
                    .find(|skill| skill.name.eq_ignore_ascii_case(name.trim()));
                let read = found.and_then(|skill| {
                    Some((
                        skill.file.path(),
                        files::read_small_text(&skill.file, budget(None) - 500, &permit)?,
                    ))
                });
                let (path, page) = read.ok_or_else(|| {
                    failure!(
                        NotFound,
                        "no usable skill is named `{}`. There are:\n{}",
                        text::clip(&name, 100),
                        listed()
                    )
                })?;
                Ok(Reply::new(with_sequel(path, page)).at("path", path))
            },
        ))
    }
}

fn orientation(call: &Call, place: &CheckedPath, git: &str, permit: &Permit) -> Result<String> {
    let walk = Walk {
        scope: &call.scope,
        depth: Some(1),
        glob: None,
        include_ignored: false,
        deadline: Instant::now() + Duration::from_secs(5),
    };
    let listing = files::list(place, &walk, LISTED_NAMES, permit)?;
    let more = if listing.is_cut {
        format!(" [… {} in all; see file_list …]", listing.total)
    } else {
        String::new()
    };
    let names = if listing.names.is_empty() {
        "none".to_owned()
    } else {
        listing.names.join(", ")
    };
    let mut body = format!(
        "{}files: {}{more}\ngit: {}\n",
        system::setting(call),
        text::clip(&names, 2000),
        text::clip(git, 2500)
    );
    let skills = Skills::find(&call.scope, place.path(), permit).catalogue(160);
    if !skills.is_empty() {
        body += &format!(
            "skills (skill_load gives one):\n{}",
            section(&skills, 2500, "skill_load lists them all")
        );
    }
    let running: Vec<String> = call
        .app
        .shells()
        .running()
        .iter()
        .map(jobs::describe)
        .collect();
    if !running.is_empty() {
        body += &format!(
            "running commands:\n{}",
            section(&running, 1500, "shell_list has them all")
        );
    }
    for (path, page) in project::instructions(
        &call.scope,
        place.path(),
        budget(None).saturating_sub(body.len() + 1500),
        permit,
    ) {
        body += &format!(
            "\n--- {} ---\n{}\n",
            path.display(),
            with_sequel(&path, page).trim_end()
        );
    }
    Ok(body)
}

async fn git_state(call: &Call, folder: &Path, permit: &Permit) -> String {
    match sandbox_wrapper(call) {
        Ok((wrapper, _scratch)) => {
            project::git_state(
                &Confined {
                    scope: &call.scope,
                    folder,
                    wrapper,
                },
                permit,
            )
            .await
        }
        Err(failure) => format!("unknown ({})", failure.message),
    }
}

/// Empty where there is no sandbox. The folder must be kept for as long as the wrapper is in use.
fn sandbox_wrapper(call: &Call) -> Result<(Vec<OsString>, Option<TempDir>)> {
    let Some(sandbox) = sandbox::in_use(&call.scope.policy) else {
        return Ok((Vec::new(), None));
    };
    let (parent, temp) = (
        call.app.shells().scratch_parent(),
        call.app.shells().temp_folder(&call.chat.id),
    );
    let scratch = store::create_private_folder(&temp)
        .and_then(|()| tempfile::tempdir_in(&parent))
        .context("create a folder in", &parent)?;
    let mounts = SandboxMounts {
        scratch: scratch.path(),
        writable_files: &[],
        temp: &temp,
        terminal: None,
    };
    Ok((
        sandbox::wrap(sandbox, &call.scope, &mounts)?.prefix,
        Some(scratch),
    ))
}

fn section(lines: &[String], budget: usize, rest: &str) -> String {
    let (body, shown) = fit_lines(lines.iter().map(String::as_str), budget);
    if shown < lines.len() {
        format!("{body}[… {} more; {rest} …]\n", lines.len() - shown)
    } else {
        body
    }
}

fn with_sequel(path: &Path, page: Page) -> String {
    match page.next_offset {
        Some(offset) => format!(
            "{}\n[… cut here; file_read goes on with offset={offset} path={} …]",
            page.text.trim_end(),
            path.display()
        ),
        None => page.text,
    }
}
