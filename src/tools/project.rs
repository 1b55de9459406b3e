//! The tools that tell a model about its project: `project_open` and `skill_load`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Deserialize;
use tempfile::TempDir;

use super::instructions::{section, text_with_note};
use super::paging::{DEFAULT_BUDGET, fit_lines};
use super::{Action, Call, Tool, ToolKind, hand_over, jobs, system};
use crate::blocking::blocking;
use crate::config::store;
use crate::failure::{IoContext, Result, fail};
use crate::files::{self, CheckedPath, Walk};
use crate::gate::{Effect, Mode, Permit, Scope};
use crate::project::{self, Confined, InstructionReader, Skills};
use crate::reply::Reply;
use crate::sandbox::{self, SandboxMounts};
use crate::text;

const LISTED_NAMES: usize = 80;
const LISTING_TIME: Duration = Duration::from_secs(5);
/// Room for the headings and notes around a project's instructions.
const INSTRUCTION_NOTES_ROOM: usize = 1500;
/// What the instructions get even when a long note has taken their room.
const MIN_INSTRUCTIONS_ROOM: usize = 4000;
/// Room for the head and the note around a skill's text.
const SKILL_NOTES_ROOM: usize = 500;

/// Start here. Sets the working folder and returns the system, instructions, git state, top-level
/// files, skills, the last chats' note and work, and running commands. For a folder outside the
/// allowed ones, it asks the owner.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProjectOpen {
    /// Default: the current working folder, at first the workspace
    path: Option<String>,
    /// Moves the chat to a listed machine, or back with local
    #[allow(dead_code, reason = "routing.rs takes it out of the arguments")]
    machine: Option<String>,
}

impl Tool for ProjectOpen {
    const NAME: &'static str = "project_open";
    const KIND: ToolKind = ToolKind::Reads;
    const SUBJECT: Option<&'static str> = Some("path");

    async fn prepare(self, call: Call) -> Result<Action> {
        let folder = self.folder(&call)?;
        let summary = folder.display().to_string();
        let effects = vec![Effect::Enter(folder.clone())];
        Ok(Action::new(summary, effects, move |permit| {
            open_project(call, folder, permit)
        }))
    }
}

impl ProjectOpen {
    /// The folder to open, without links. It may be outside the scope, since the owner can add it.
    fn folder(&self, call: &Call) -> Result<PathBuf> {
        let path = match self.path.as_deref() {
            None if !call.chat.folder().is_dir() => call.chat.workspace.clone(),
            written => call.path(written)?,
        };
        let resolved = files::resolve_links(&path)?;
        call.scope.refuse_denied(&resolved)?;
        let folder = if call.scope.contains(&resolved) {
            CheckedPath::existing(&call.scope, &path)?.path().to_owned()
        } else {
            resolved
        };
        if !folder.is_dir() {
            fail!(
                NotFound,
                "{} is not a folder that exists. Name the project's folder.",
                folder.display()
            );
        }
        Ok(folder)
    }
}

async fn open_project(mut call: Call, folder: PathBuf, permit: Permit) -> Result<Reply> {
    permit.require(&Effect::Enter(folder.clone()))?;
    // The owner's approval may just have added the folder.
    call.scope = call.app.scope(&call.chat);
    let checked = CheckedPath::target(&call.scope, &folder)?;
    call.chat.move_to(&folder)?;
    // Where no command can run, there is nothing to take a checkpoint for.
    if call.scope.policy.mode != Mode::ReadOnly {
        call.app.journal().open_project(&call.scope, &folder);
    }
    let git = git_state(&call, &folder, &permit).await;
    blocking(move || {
        let body = describe_project(&call, &checked, &git, &permit)?;
        Ok(Reply::new(body).at("cwd", &folder))
    })
    .await
}

/// Each part has a limit of its own, and the instructions get the room that is left.
fn describe_project(
    call: &Call,
    folder: &CheckedPath,
    git: &str,
    permit: &Permit,
) -> Result<String> {
    let mut body = system::overview(call);
    body += &format!("files: {}\n", top_level_names(call, folder, false, permit)?);
    body += &format!("git: {}\n", text::clip(git, 2500));

    body += &rule_files(call, folder.path(), permit);

    let skills = Skills::find(&call.scope, folder.path(), permit).catalogue(160);
    if !skills.is_empty() {
        body += "skills (skill_load gives one):\n";
        body += &bounded_list(&skills, 2500, "skill_load lists them all");
    }

    let running = call.app.shells().running();
    if !running.is_empty() {
        let lines: Vec<String> = running.iter().map(jobs::describe).collect();
        body += "running commands:\n";
        body += &bounded_list(&lines, 1500, "shell_list has them all");
    }

    body += &hand_over::recent_work(call, folder.path());
    body += &hand_over::notes(call, folder.path());

    let room = DEFAULT_BUDGET.saturating_sub(body.len() + INSTRUCTION_NOTES_ROOM);
    let reader = InstructionReader::new(&call.scope, room.max(MIN_INSTRUCTIONS_ROOM), permit);
    for file in reader.for_project(folder.path()) {
        call.chat
            .given_instructions
            .lock()
            .insert(file.path.clone());
        body += &format!("\n{}", section(&call.scope, file));
    }
    Ok(body)
}

/// Names what `.claude/rules` holds. A rule may be for some paths only, so none is loaded.
fn rule_files(call: &Call, folder: &Path, permit: &Permit) -> String {
    let mut lines = String::new();
    for folder in project::project_folders(&call.scope, folder) {
        let path = folder.join(".claude").join("rules");
        let rules = CheckedPath::existing(&call.scope, &path).ok();
        let Some(rules) = rules.filter(CheckedPath::is_folder) else {
            continue;
        };
        let names = top_level_names(call, &rules, true, permit)
            .unwrap_or_else(|_| "see file_list".to_owned());
        let path = text::one_line(&path.to_string_lossy());
        lines += &format!("rules in {path} (not loaded; file_read gives them): {names}\n");
    }
    lines
}

fn top_level_names(
    call: &Call,
    folder: &CheckedPath,
    include_ignored: bool,
    permit: &Permit,
) -> Result<String> {
    let walk = Walk {
        scope: &call.scope,
        depth: Some(1),
        glob: None,
        include_ignored,
        deadline: Instant::now() + LISTING_TIME,
    };
    let listing = files::list(folder, &walk, LISTED_NAMES, permit)?;
    let mut names = if listing.names.is_empty() {
        "none".to_owned()
    } else {
        text::clip(&listing.names.join(", "), 2000).into_owned()
    };
    if listing.is_cut {
        names += &format!(" [… {} in all; see file_list …]", listing.total);
    }
    Ok(names)
}

/// Git runs in the sandbox, since a repository's settings can make it run programs.
async fn git_state(call: &Call, folder: &Path, permit: &Permit) -> String {
    let wrapper = match sandbox_wrapper(call) {
        Ok(wrapper) => wrapper,
        Err(failure) => return format!("unknown ({})", failure.message),
    };
    let confined = Confined {
        scope: &call.scope,
        folder,
        wrapper: wrapper.prefix,
    };
    project::git_state(&confined, permit).await
}

/// The words that put a command in the sandbox. There are none where no sandbox is in use.
#[derive(Default)]
struct SandboxWrapper {
    prefix: Vec<OsString>,
    /// Must last for as long as the command runs.
    _scratch: Option<TempDir>,
}

fn sandbox_wrapper(call: &Call) -> Result<SandboxWrapper> {
    let Some(sandbox) = sandbox::in_use(&call.scope.policy) else {
        return Ok(SandboxWrapper::default());
    };
    let parent = call.app.shells().scratch_parent();
    let temp = call.app.shells().temp_folder(&call.chat.id);
    let scratch = store::create_private_folder(&temp)
        .and_then(|()| tempfile::tempdir_in(&parent))
        .context("create a folder in", &parent)?;
    let mounts = SandboxMounts {
        scratch: scratch.path(),
        writable_files: &[],
        temp: &temp,
        terminal: None,
    };
    let prefix = sandbox::wrap(sandbox, &call.scope, &mounts)?.prefix;
    Ok(SandboxWrapper {
        prefix,
        _scratch: Some(scratch),
    })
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
        let name = self.name.unwrap_or_default();
        let folder = call.chat.folder();
        let effects = vec![Effect::ReadSkills(folder.clone())];
        Ok(Action::blocking(name.clone(), effects, move |permit| {
            let skills = Skills::find(&call.scope, &folder, &permit);
            if name.is_empty() {
                Ok(list_skills(&skills))
            } else {
                load_skill(&call.scope, &skills, &name, &permit)
            }
        }))
    }
}

fn list_skills(skills: &Skills) -> Reply {
    let mut body = skill_catalogue(skills);
    if body.is_empty() {
        body += "There are no skills. Each is a NAME/SKILL.md in skills, .agents/skills or \
                 .claude/skills.";
    }
    Reply::new(body).with("skills", skills.usable.len())
}

fn load_skill(scope: &Scope, skills: &Skills, name: &str, permit: &Permit) -> Result<Reply> {
    let room = DEFAULT_BUDGET - SKILL_NOTES_ROOM;
    let found = skills
        .usable
        .iter()
        .find(|skill| skill.name.eq_ignore_ascii_case(name.trim()));
    if let Some(skill) = found
        && let Some(page) = files::read_small_text(&skill.file, room, permit)
    {
        let path = skill.file.path();
        let mut reply = Reply::new(text_with_note(scope, path, page)).at("path", path);
        if scope.admit(path).is_err() {
            let notice = "This skill is outside the allowed folders, so the file tools cannot read \
                          its other files. The owner can run `longarm allow DIR`.";
            reply.notices.push(notice.to_owned());
        }
        return Ok(reply);
    }
    fail!(
        NotFound,
        "no usable skill is named `{}`. There are:\n{}",
        text::clip(name, 100),
        skill_catalogue(skills)
    )
}

fn skill_catalogue(skills: &Skills) -> String {
    let lines = skills.catalogue(400);
    bounded_list(&lines, 10_000, "file_list shows the skills folder")
}

/// The lines that fit in `budget`. If some do not, a note gives `hint` on where to find them.
fn bounded_list(lines: &[String], budget: usize, hint: &str) -> String {
    let shown = fit_lines(lines, budget);
    match lines.len() - shown.count {
        0 => shown.text,
        left_out => format!("{}[… {left_out} more; {hint} …]\n", shown.text),
    }
}
