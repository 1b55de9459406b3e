//! Planning a patch section by section, so that later sections see what earlier ones did.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::manage::is_same_entry_in_other_case;
use super::steps::Plan;
use crate::failure::{Code, Failure, Result, fail};
use crate::files::checked_path::CheckedPath;
use crate::files::document::{Document, TextFormat};
use crate::files::file_system::Attributes;
use crate::files::node::Node;
use crate::files::patch::{Chunk, Operation, Patch, Section, apply_chunks};
use crate::files::paths::absolute;
use crate::files::source::Source;
use crate::files::written_path::{names_folder, require_file_name};
use crate::text;

/// How many files that miss are reported.
const REPORTED_FILES: usize = 50;
/// How many bytes of explanations they share, beyond the first line of each.
const REPORTED_BYTES: usize = 12_000;

impl Plan {
    /// Plans all of `patch`. Its relative paths start at `folder`. A failure reports every file and
    /// chunk that was not found, so that one more try can mend them all.
    pub fn patch(&mut self, folder: &Path, patch: &Patch<'_>) -> Result<()> {
        if patch.may_be_cut_short {
            let remark = "Note: the patch had no `*** End Patch`; check that none of it was lost.";
            self.remarks.push(remark.to_owned());
        }
        let mut misses = Vec::new();
        for section in patch.sections() {
            match self.patch_section(folder, section) {
                Err(failure) if failure.code == Code::NotFound => misses.push(failure),
                other => other?,
            }
        }
        combine(&misses).map_or(Ok(()), Err)
    }

    fn patch_section(&mut self, folder: &Path, section: &Section<'_>) -> Result<()> {
        let path = absolute(folder, &section.path)?;
        let file = match &section.operation {
            Operation::Delete(listed) => {
                self.require_lines(&path, listed)?;
                return self.delete_file(&path);
            }
            Operation::Add(content) => {
                require_file_name(&section.path)?;
                let file = self.destination(&path)?;
                self.write(&file, Source::from(content.as_bytes().to_vec()), None)?;
                file
            }
            Operation::Update { move_to, chunks } => {
                let move_to = move_to
                    .as_deref()
                    .map(|written| move_target(folder, &path, written))
                    .transpose()?;
                self.update_file(&path, chunks, move_to.as_deref())?
            }
        };
        if let Some(is_executable) = section.is_executable {
            self.set_executable(file.path(), is_executable);
        }
        Ok(())
    }

    /// Sets the mode of a file that has been written in this plan, as git would.
    fn set_executable(&mut self, real: &Path, is_executable: bool) {
        let Some(step) = self.steps.get_mut(real) else {
            return;
        };
        let Node::File { attributes, .. } = &mut step.after else {
            return;
        };
        let present = attributes.unwrap_or(Attributes {
            mode: 0o644,
            owner: None,
        });
        if (present.mode & 0o100 != 0) == is_executable || cfg!(windows) {
            return;
        }
        if step.in_place {
            let path = real.display();
            let remark = format!("Note: the mode of {path} was left as it is; use chmod.");
            self.remarks.push(remark);
            return;
        }
        let mode = if is_executable {
            present.mode | ((present.mode & 0o444) >> 2)
        } else {
            present.mode & !0o111
        };
        *attributes = Some(Attributes { mode, ..present });
    }

    /// Fails if a diff deletes a file, and lists other lines than the file holds.
    fn require_lines(&mut self, path: &Path, listed: &[&str]) -> Result<()> {
        let entry = CheckedPath::entry(&self.scope, path)?;
        if listed.is_empty() || !self.node(entry.path())?.is_file() {
            return Ok(());
        }
        let content = self.read_existing(&entry)?;
        let text = TextFormat::detect(&content).map(|format| format.decode(&content));
        let listed = listed.join("\n");
        if !text.is_some_and(|text| bare_lines(&text).eq(bare_lines(&listed))) {
            fail!(
                NotFound,
                "{} does not hold the lines that the diff deletes with it, so nothing was changed. \
                 Read it again; `*** Delete File:` deletes it whatever it holds.",
                entry.path().display()
            );
        }
        Ok(())
    }

    fn delete_file(&mut self, path: &Path) -> Result<()> {
        let entry = CheckedPath::entry(&self.scope, path)?;
        match self.node(entry.path())? {
            Node::Absent => return Err(entry.not_found(&self.scope)),
            Node::Link { .. } => {}
            other => other.require_file(entry.path())?,
        }
        self.put(entry.path(), Node::Absent, None)
    }

    /// Gives the file where it ends up.
    fn update_file(
        &mut self,
        path: &Path,
        chunks: &[Chunk<'_>],
        move_to: Option<&Path>,
    ) -> Result<CheckedPath> {
        let file = self.follow_links(path)?;
        let mut content = self.read_existing(&file)?;
        if !chunks.is_empty() {
            let document = Document::decode(file.path(), &content)?;
            let update = apply_chunks(&document, chunks, file.path())?;
            self.remarks.extend(update.remarks);
            content = Arc::new(document.splice(&update.edits)?);
        }
        // A move onto the file itself is a plain update.
        let Some(move_to) = move_to.filter(|to| !self.leads_to(to, &file)) else {
            self.write(&file, Source::Bytes(content), None)?;
            return Ok(file);
        };
        let attributes = self.attributes(file.path())?;
        self.delete_file(path)?;
        let destination = self.destination(move_to)?;
        self.write(&destination, Source::Bytes(content), attributes)?;
        Ok(destination)
    }

    /// Where a new file at `path` goes. Adds a remark if that overwrites one.
    fn destination(&mut self, path: &Path) -> Result<CheckedPath> {
        let file = self.follow_links(path)?;
        self.overwritten.push(file.path().to_owned());
        if self.node(file.path())?.is_file() {
            self.remarks.push(format!(
                "Note: {} existed and was overwritten; file_undo brings it back.",
                file.path().display()
            ));
        }
        Ok(file)
    }

    fn leads_to(&self, path: &Path, file: &CheckedPath) -> bool {
        self.follow_links(path).is_ok_and(|target| {
            target == *file || is_same_entry_in_other_case(file.path(), target.path())
        })
    }

    /// What `path` leads to. A link that an earlier section deleted no longer leads anywhere.
    fn follow_links(&self, path: &Path) -> Result<CheckedPath> {
        if let Ok(entry) = CheckedPath::entry(&self.scope, path)
            && let Some(step) = self.steps.get(entry.path())
            && !matches!(step.after, Node::Link { .. })
        {
            return Ok(entry);
        }
        CheckedPath::target(&self.scope, path)
    }
}

/// The lines that are not blank, without the space around them or a byte order mark.
fn bare_lines(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']);
    lines.map(str::trim).filter(|line| !line.is_empty())
}

/// Where the file at `from` is to go: into `written`, if that ends with a slash.
fn move_target(folder: &Path, from: &Path, written: &str) -> Result<PathBuf> {
    let mut target = absolute(folder, written)?;
    if names_folder(written) {
        target.extend(from.file_name());
    }
    Ok(target)
}

/// One failure that tells of all of `failures`, if there are any.
fn combine(failures: &[Failure]) -> Option<Failure> {
    let mut combined = failures.first()?.clone();
    let room = REPORTED_BYTES / failures.len().min(REPORTED_FILES);
    let mut messages: Vec<String> = Vec::new();
    for failure in failures.iter().take(REPORTED_FILES) {
        let first_line = failure.message.lines().next().unwrap_or_default();
        messages.push(text::clip(&failure.message, first_line.len() + room).into_owned());
    }
    if failures.len() > REPORTED_FILES {
        let count = failures.len() - REPORTED_FILES;
        messages.push(format!("[… and {count} more files miss …]"));
    }
    combined.message = messages.join("\n");
    Some(combined)
}
