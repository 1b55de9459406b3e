//! Instruction files in words for a model, and the notice of a nested one when a chat first uses
//! its folder.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::project::ProjectOpen;
use super::{Call, Tool};
use crate::files::{Page, absolute};
use crate::gate::{Effect, Permit, Scope, entered_folders, is_within, real_spelling};
use crate::project::{InstructionFile, InstructionReader};
use crate::reply::Reply;
use crate::text;

/// The bytes of nested instructions that one call brings.
const NESTED_BUDGET: usize = 4000;
/// The files that one call brings. The rest come when their folders are next used.
const NESTED_FILES: usize = 6;
/// The most folders of one call that are looked into.
const USED_FOLDERS: usize = 200;
/// Tools that look through files without working on them.
const SURVEYING_TOOLS: [&str; 3] = ["file_search", "file_list", "project_changes"];

/// A file under its name, or why it is left out.
pub fn section(scope: &Scope, file: InstructionFile) -> String {
    let name = text::one_line(&file.path.to_string_lossy());
    match file.content {
        Ok(page) => {
            let text = text_with_note(scope, &file.path, page);
            format!("--- {name} ---\n{}\n", text.trim_end())
        }
        Err(reason) => format!("[{name} is left out: {reason}.]\n"),
    }
}

/// The first page of a file, with a note on how to read on if there is more.
pub fn text_with_note(scope: &Scope, path: &Path, page: Page) -> String {
    let Some(offset) = page.next_offset else {
        return page.text;
    };
    let next_step = if scope.admit(path).is_ok() {
        format!(
            "file_read goes on with offset={offset} path={}",
            path.display()
        )
    } else {
        format!("the rest, from byte {offset}, is outside the allowed folders")
    };
    format!("{}\n[… cut here; {next_step} …]", page.text.trim_end())
}

/// Gives the chat the instructions of the folders that a call has used, unless it has had them.
pub fn announce_nested(call: &Call, effects: &[Effect], reply: &Reply, permit: &Permit) {
    let project = call.chat.folder();
    let files = used_files(call, effects);
    let shell_folder = reply.location("cwd").map_or(project.as_path(), Path::new);
    let entered = folders_of_commands(shell_folder, effects);
    let mut folders: BTreeSet<&Path> = files.iter().filter_map(|file| file.parent()).collect();
    if call.tool.starts_with("shell_") {
        folders.extend(reply.location("cwd").map(Path::new));
        folders.extend(entered.iter().map(PathBuf::as_path));
    }
    let folders: Vec<PathBuf> = folders
        .into_iter()
        .filter(|folder| !is_within(&project, folder))
        .take(USED_FOLDERS)
        .map(Path::to_owned)
        .collect();
    if folders.is_empty() {
        return;
    }
    // A policy that refuses `project_open` refuses instructions.
    let opening = Call {
        tool: ProjectOpen::NAME,
        ..call.clone()
    };
    let Ok(Some(permit)) = opening.permit_also(&[Effect::Enter(project.clone())], permit) else {
        return;
    };

    let given = &call.chat.given_instructions;
    let known = given.lock().clone();
    let reader = InstructionReader::new(&call.scope, NESTED_BUDGET, &permit);
    let mut notice = String::new();
    let mut count = 0;
    for file in reader.nested(&project, &folders, known) {
        if count == NESTED_FILES {
            notice += "[… more come when their folders are next used …]";
            break;
        }
        // Another call of this chat may have given it meanwhile.
        let is_new = given.lock().insert(file.path.clone());
        // The call itself may have read or written it.
        if is_new && !files.contains(&file.path.as_path()) {
            notice += &section(&call.scope, file);
            count += 1;
        }
    }
    if !notice.is_empty() {
        let heading = "A folder that this call used has instructions of its own:";
        // A shell's `apply_patch` drops its reply's notices, and the chat's are never lost.
        let notice = format!("{heading}\n{}", notice.trim_end());
        call.chat.notices.lock().push(notice);
    }
}

/// The folders that a command's text enters from `base`, even if its shell does not stay there.
fn folders_of_commands(base: &Path, effects: &[Effect]) -> Vec<PathBuf> {
    let mut written = Vec::new();
    for effect in effects {
        if let Effect::Command(command, _) = effect {
            written.extend(entered_folders(command));
        }
    }
    written
        .iter()
        .take(USED_FOLDERS)
        .filter_map(|folder| absolute(base, &folder.to_string_lossy()).ok())
        .map(|folder| real_spelling(&folder))
        .filter(|folder| folder.is_dir())
        .collect()
}

fn used_files<'a>(call: &Call, effects: &'a [Effect]) -> Vec<&'a Path> {
    if SURVEYING_TOOLS.contains(&call.tool) {
        return Vec::new();
    }
    let path_of = |effect: &'a Effect| match effect {
        Effect::Read(path) | Effect::Write(path) => Some(path.as_path()),
        _ => None,
    };
    effects.iter().filter_map(path_of).collect()
}
